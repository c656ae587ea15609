"""Every repair worth trying on a kernel, the likeliest first."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from ....simulator import program as ir
from . import buffers, formulas, omissions, positions
from .coverage import value_of
from .listing import Entry, Key, Listing, Part, at, tile_shape
from .loose_ends import LooseEnds
from .repair import Computed, Repair, Site

_EXTENTS = ("grid", "extent", "extents", "start")


def likeliest_first(listing: Listing, suspects: Collection[Key] = ()) -> list[Repair]:
    """`suspects` are statements that have something else against them."""
    ends = LooseEnds(listing)
    repairs = [repair for entry in listing.entries.values() for repair in _of_statement(entry, ends)]
    repairs = [
        replace(repair, doubt=repair.doubt - 1.2) if repair.changes[0][0].key in suspects else repair
        for repair in repairs
    ]
    return sorted([*repairs, *_repeated(repairs, listing)], key=lambda repair: repair.doubt)


def _of_statement(entry: Entry, ends: LooseEnds) -> Iterator[Repair]:
    statement = entry.statement
    yield from positions.extent_repairs(entry, ends) if entry.counters else ()
    if isinstance(statement, ir.Launch):
        yield from buffers.allocation_repairs(entry)
    if isinstance(statement, ir.Reduce | ir.Gemm):
        yield from buffers.tile_operation_repairs(entry, ends)
    if isinstance(statement, ir.TileOperation):
        return
    parts = [part for part in entry.parts if part.path[0] not in _EXTENTS]
    elements = formulas.values_in_scope(entry) if parts else {}
    values = {
        value: template
        for value, template in elements.items()
        if isinstance(value, ir.Var) or ends.is_ready(value.buffer.allocation, entry)
    }
    if isinstance(statement, ir.Store):
        yield from buffers.store_repairs(entry, elements, ends)
        yield from positions.index_swaps(entry, (), statement)
    yield from formulas.value_swaps(entry)
    for part in parts:
        for repair in _of_part(entry, part, values, ends):
            if isinstance(statement, ir.Launch):
                repair = replace(repair, line=_first_read(entry, part))
            yield repair
            if entry.in_tile_operation and "indices" in part.path and (resizing := _whole_tile(entry)):
                yield replace(repair, changes=repair.changes + resizing)


def _of_part(entry: Entry, part: Part, values: dict[Any, Any], ends: LooseEnds) -> Iterator[Repair]:
    node, above = part.node, part.above
    if isinstance(node, ir.Load):
        yield from positions.index_swaps(entry, part.path, node)
    stored_as_float = part.path == ("value",) and "float" in getattr(_target(entry), "dtype", "")
    if "float" in node.dtype or stored_as_float:
        repairs = formulas.formula_repairs(entry, part, values, ends)
        if not (entry.in_tile_operation or isinstance(node, ir.Const) or _comparison_around(part)):
            yield from omissions.omission_repairs(entry, part, values, ends)
    elif node.dtype == "bool":
        repairs = formulas.condition_repairs(entry, part)
    elif isinstance(above, ir.Op) and positions.is_whole(above):
        return  # its root has dealt with it
    else:
        repairs = positions.number_repairs(entry, part, ends)
    comparison = _comparison_around(part)
    if comparison is None:
        yield from repairs
        return
    usual = positions.is_usual_bound(comparison, entry.listing)
    resembles = ("zero_padding",) if positions.never_holds_back(comparison, entry.listing) else ()
    for repair in repairs:
        doubt = repair.doubt + (0.6 if usual else -0.5 if repair.doubt > 1 else 0.0)
        yield Repair("wrong_comparison", doubt, repair.changes, resembles)


def _target(entry: Entry) -> Any:
    return entry.statement.buffer.allocation if isinstance(entry.statement, ir.Store) else None


def _comparison_around(part: Part) -> ir.Op | None:
    while part.parent and isinstance(part.above, ir.Op):
        if part.above.name in positions.COMPARISONS:
            return part.above
        part = part.parent
    return None


def _first_read(launch: Entry, part: Part) -> ir.Line | None:
    """`T.annotate_safe_value` has no line in the IR, so its value is blamed where it is first used."""
    allocation = at(launch.statement, part.path[:2])[0]
    reads = (entry for entry, _, access in launch.listing.accesses if access.buffer.allocation is allocation)
    return next((entry.statement.line for entry in reads), None)


def _own_extents(entry: Entry, _old: Any) -> tuple[ir.Expr, ...]:
    return tile_shape(entry.statement)


def _whole_tile(store: Entry) -> tuple[tuple[Site, Any], ...]:
    """A slip in a slice's start changes the length of the slice too."""
    listing = store.listing
    loop = next(each for each in listing.entries.values() if each.statement is store.around[-1])
    wanted = [value_of(size, listing) for size in tile_shape(loop.statement)]
    given = [value_of(size, listing) for size in loop.statement.extents]
    resized = len(wanted) == len(given) and wanted != given
    return ((Site(loop.key, ("extents",)), Computed(_own_extents)),) if resized else ()


def _outline(node: Any) -> Any:
    if isinstance(node, ir.Op) and node.name != "cast":
        return node.name
    return node if isinstance(node, ir.Const) else None


def _repeated(repairs: list[Repair], listing: Listing) -> Iterator[Repair]:
    """One token can stand in many places of the IR: in `+=`, in a helper, in a macro or in a named constant."""
    groups: dict[Any, list[Repair]] = {}
    for repair in repairs:
        (site, template), *others = repair.changes
        if others or repair.doubt > 3.3 or not site.path:
            continue
        statement = listing.entries[site.key].statement
        old = at(statement, site.path)
        likenesses: list[Any] = [("in a macro", site.key[:2], site.path)]
        if "indices" in site.path:
            cut = len(site.path) - site.path[::-1].index("indices") - 1
            access = at(statement, site.path[:cut])
            likenesses.append(("an element", site.key, access.buffer, access.indices, site.path[cut:]))
            if isinstance(old, ir.Var) and repair.doubt < 1.5:
                likenesses.append(("a name for a number", old))
        elif isinstance(old, ir.Expr):
            likenesses.append(("in a line", site.key, old))
            above = _outline(at(statement, site.path[:-2])) if site.path[-2:-1] == ("args",) else None
            if isinstance(old, ir.Op) and not positions.is_whole(old):
                likenesses.append(("by its operands", old.name, *map(_outline, old.args)))
                likenesses.append(("by its use", old.name, above, site.path[-1]))
            elif isinstance(old, ir.Const) and not positions.is_whole(old):
                likenesses += [("a constant", old), ("by its use", old, above, site.path[-1])]
            elif positions.is_whole(old) and repair.doubt < 1.5:
                likenesses.append(("a name for a number", old))
        for likeness in likenesses:
            groups.setdefault((likeness, template), []).append(repair)
    seen = set()
    for group in groups.values():
        changes = tuple(dict.fromkeys(repair.changes[0] for repair in group))
        if len(changes) > 1 and changes not in seen:
            seen.add(changes)
            # A name that serves as an index and in a bound is a position, whatever else it is.
            named = min(group, key=lambda repair: (repair.mistake == "wrong_comparison", repair.doubt))
            yield replace(named, doubt=min(repair.doubt for repair in group) + 0.1, changes=changes)
