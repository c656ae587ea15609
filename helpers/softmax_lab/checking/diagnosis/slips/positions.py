"""Repairs of whole numbers: indices, the names that hold them, the two sides of a bound, and extents."""

import math
from collections.abc import Iterator
from itertools import combinations, product
from typing import Any

from ....simulator import program as ir
from . import sizes
from .coverage import Terms, axes_walked, covers, terms_of, value_of
from .listing import Entry, Key, Listing, Part, Path, at, is_tile_operation
from .loose_ends import LooseEnds
from .repair import FIRST, OLD, SECOND, Computed, Repair, Site, Variable, filled, op, site_of

COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_BOUNDS = ("lt", "ge")  # a position is below its limit, or it is not
_ARITHMETIC = ("add", "sub", "mul", "floordiv", "floormod")
_SIBLINGS = {"min": ("max",), "max": ("min",), "div": _ARITHMETIC, **dict.fromkeys(_ARITHMETIC, _ARITHMETIC)}
_ONE = ir.Const(1)
_ROUNDED_UP = op("floordiv", op("add", FIRST, op("sub", SECOND, _ONE)), SECOND)
DROPPED_TAILS = ("dropped_tail_columns", "dropped_tail_rows")

# An index that depends on the number under repair, the length of its axis, and whether that axis is guarded.
Use = tuple[ir.Expr, int | None, bool]
_UNDER_REPAIR = ir.Var("")


def is_whole(node: Any) -> bool:
    return "int" in getattr(node, "dtype", "")


def _whole_names(entry: Entry, ends: LooseEnds) -> list[ir.Var]:
    launch = next((each for each in entry.around if isinstance(each, ir.Launch)), None)
    idle_threads = {var for var in launch.thread_vars if not ends.uses[var]} if launch else set()
    return [var for var in entry.variables.values() if is_whole(var) and var not in idle_threads]


def _fresh_positions(entry: Entry, ends: LooseEnds) -> Iterator[Any]:
    """The usual ways to write a position from what is in scope."""
    names, extents = _whole_names(entry, ends), entry.listing.extents
    yield ir.Const(0)
    yield from (Variable(var.name) for var in names)
    for outer, inner in combinations(names, 2):
        if inner in extents:
            start: Any = Variable(outer.name)
            if outer in extents:
                start = op("mul", start, Computed(sizes.extent_of, (inner.name,)))
            yield op("add", start, Variable(inner.name))


def _token_changes(entry: Entry, root: Part, ends: LooseEnds) -> Iterator[tuple[Path, Any, str, float]]:
    """(where, template, the slip's name outside an index, its doubt)."""
    names = [Variable(var.name) for var in _whole_names(entry, ends)]
    tiles = sizes.tile_sizes(entry)
    named_sizes = [*tiles, *sizes.dimensions(entry.listing)]
    for part in _arithmetic_below(entry, root):
        node, path = part.node, part.path
        for sign in ("add", "sub"):
            yield path, op(sign, OLD, _ONE), "off_by_one", 0.2 if part is root else 0.4
        if isinstance(node, ir.Op) and node.name in _SIBLINGS:
            mistake = "wrong_function" if node.name in ("min", "max") else "wrong_operator"
            for name in _SIBLINGS[node.name]:
                is_rare = name.startswith("floor") and not node.name.startswith("floor")
                yield path, op(name, FIRST, SECOND), mistake, 1.0 if is_rare else 0.0
            if node.name not in ("add", "mul", "min", "max"):
                yield path, op(node.name, SECOND, FIRST), "swapped_operands", 0.1
            if node.name == "floordiv":
                yield path, _ROUNDED_UP, "wrong_operator", 0.0
            yield from ((path, side, "wrong_operator", 1.2) for side in (FIRST, SECOND))
            yield from ((path, op("min", OLD, size), "missing_term", 2.0) for size in named_sizes)
        elif not isinstance(node, ir.Op):
            is_number = isinstance(node, ir.Const) and not isinstance(node.value, bool)
            mistake = "wrong_constant" if is_number else "wrong_variable"
            yield from ((path, size, mistake, 0.3 if is_number else 0.7) for size in named_sizes)
            doubt = 0.9 if is_number else -0.8 if part.repeats_its_sibling else 0.5
            yield from ((path, name, "wrong_variable", doubt) for name in names)
            yield from ((path, op("mul", OLD, size), "missing_term", 1.0) for size in tiles)
            if is_number:
                scaled = (op("mul", OLD, ir.Const(2)), op("floordiv", OLD, ir.Const(2)), ir.Const(0), _ONE)
                yield from ((path, each, mistake, 1.0) for each in scaled)
        if part is root or not isinstance(node, ir.Op):
            offsets = [*names, *named_sizes, *(op("mul", *pair) for pair in product(names, tiles))]
            if part is root or not (isinstance(part.above, ir.Op) and part.above.name == "add"):
                yield from ((path, op("add", OLD, each), "missing_offset", 1.1) for each in offsets)
            elif not (isinstance(root.node, ir.Op) and root.node.name == "add"):
                yield from ((path, op("add", OLD, each), "missing_offset", 1.3) for each in names)


def _arithmetic_below(entry: Entry, root: Part) -> list[Part]:
    parts = [root]
    for part in entry.parts:
        if part.parent in parts and isinstance(part.above, ir.Op) and is_whole(part.node):
            parts.append(part)
    return parts


def _uses(entry: Entry, root: Part) -> list[Use]:
    listing, statement = entry.listing, entry.statement
    holder = root.above or statement

    def use(index: ir.Expr, access: Any, axis: int) -> Use:
        return index, value_of(access.buffer.shape[axis], listing), access.buffer.allocation.scope == "global"

    if isinstance(holder, ir.Load | ir.Store) and root.path[-2:-1] == ("indices",):
        return [use(_UNDER_REPAIR, holder, int(root.path[-1]))]
    if isinstance(holder, ir.Op) and holder.name in _BOUNDS and root.path[-1] == 0:
        return [(_UNDER_REPAIR, _bounded_length(holder, listing), True)]
    if not isinstance(holder, ir.Let):
        return []
    opaque = {var: value for var, value in listing.definitions.items() if var is not holder.var}
    return [
        use(index, access, axis)
        for _, _, access in listing.accesses
        for axis, index in enumerate(access.indices)
        if holder.var in (terms_of(index, opaque) or ())
    ]


def _share_covered(value: ir.Expr, uses: list[Use], entry: Entry) -> float | None:
    listing = entry.listing
    definitions = listing.definitions | {_UNDER_REPAIR: value}
    if (
        isinstance(entry.statement, ir.Let)
        and is_whole(entry.statement.var)
        and uses[0][0] is not _UNDER_REPAIR
    ):
        definitions[entry.statement.var] = value
    verdicts = [covers(terms_of(index, definitions), size, guarded, listing) for index, size, guarded in uses]
    return None if None in verdicts else sum(map(bool, verdicts)) / len(verdicts)


def _index_mistake(old: Terms | None, new: Terms | None) -> str:
    if old is None or new is None:
        return "wrong_index"
    if all(old.get(var) == new.get(var) for var in old | new if var):
        return "off_by_one" if abs(old[None] - new[None]) == 1 else "wrong_index"
    kept = all(new.get(var) == stride for var, stride in old.items())
    strides = [abs(stride) for var, stride in old.items() if var]
    outer = strides and all(abs(new[var]) > max(strides) for var in new.keys() - old.keys())
    return "missing_offset" if kept and outer else "wrong_index"


def _with_part(root: Part, path: Path, template: Any, entry: Entry) -> ir.Expr:
    def rebuilt(node: Any, rest: Path) -> Any:
        if not rest:
            return filled(template, node, entry)
        args = list(node.args)
        args[int(rest[1])] = rebuilt(args[int(rest[1])], rest[2:])
        return ir.Op(node.name, tuple(args), node.dtype)

    return rebuilt(root.node, path[len(root.path) :])  # type: ignore[no-any-return]


def number_repairs(entry: Entry, root: Part, ends: LooseEnds) -> Iterator[Repair]:
    """`root` is a whole index, a name's whole value, one side of a comparison, or an extent."""
    definitions, uses = entry.listing.definitions, _uses(entry, root)
    before, old_terms = (
        _share_covered(root.node, uses, entry) if uses else None,
        terms_of(root.node, definitions),
    )
    candidates = [
        (root.path, each, "wrong_variable", 0.0 if uses else 1.2) for each in _fresh_positions(entry, ends)
    ]
    fresh = len(candidates)
    if (
        isinstance(root.node, ir.Var)
        and getattr(root.above or entry.statement, "indices", ()).count(root.node) > 1
    ):
        before = 0  # a diagonal, even if both axes happen to be as long
    if before != 1 or getattr(root.above, "name", "") in _BOUNDS:
        candidates += _token_changes(entry, root, ends)
    seen = [old_terms]
    for number, (path, template, mistake, doubt) in sorted(
        enumerate(candidates), key=lambda each: each[1][3]
    ):
        new = _with_part(root, path, template, entry)
        terms = terms_of(new, definitions)
        if new == root.node or (terms is not None and terms in seen and doubt > 0.5):
            continue
        seen.append(terms)
        if uses:
            after = _share_covered(new, uses, entry)
            if before == 1 and after != 1 and number < fresh:
                continue
            doubt += 2.7 if before == 1 else 0.4 if after == 1 else 2.6 if old_terms is None or after else 3.2
            mistake = _index_mistake(old_terms, terms)
        else:
            doubt += 2.0
        site = Site(entry.key, path) if number < fresh else site_of(entry, path)
        yield Repair(mistake, doubt + ends.doubt(root.node, new), ((site, template),))


def index_swaps(entry: Entry, path: Path, access: Any) -> Iterator[Repair]:
    listing, guarded = entry.listing, access.buffer.allocation.scope == "global"

    def fits(index: int, axis: int) -> bool:
        terms = terms_of(access.indices[index], listing.definitions)
        return bool(covers(terms, value_of(access.buffer.shape[axis], listing), guarded, listing))

    for a, b in combinations(range(len(access.indices)), 2):
        order = [{a: b, b: a}.get(axis, axis) for axis in range(len(access.indices))]
        doubt = 3.0 - 1.3 * (fits(a, b) + fits(b, a)) + 1.0 * (fits(a, a) + fits(b, b))
        change = Site(entry.key, (*path, "indices")), Computed(reordered, (tuple(order),))
        yield Repair("wrong_index", doubt, (change,))


def reordered(_entry: Entry, old: tuple[Any, ...], order: tuple[int, ...]) -> tuple[Any, ...]:
    return tuple(old[position] for position in order)


def _walks(entry: Entry, axis: int) -> list[tuple[int, int]]:
    return axes_walked(entry.counters[axis][0], entry.listing)


def needed_extent(entry: Entry, _old: Any, axis: int, use: int) -> ir.Const:
    stride, length = _walks(entry, axis)[use]
    return ir.Const(math.ceil(length / stride))


def _needed_at(entry: Entry, old: Any, key: Key, axis: int, use: int) -> ir.Const:
    return needed_extent(entry.listing.entries[key], old, axis, use)


def _copies(extent: ir.Expr, own: Site, listing: Listing) -> list[Site]:
    """A name for a count of `T.dynamic` sizes is written out wherever it is used."""
    entries = listing.entries.values() if isinstance(extent, ir.Op) else ()
    sites = [Site(entry.key, part.path) for entry in entries for part in entry.parts if part.node == extent]
    return [site for site in sites if site != own]


def rounded_down(listing: Listing, site: Site) -> bool:
    """Whether the extent at this site counts the whole tiles alone, or one if there is none."""
    entry = listing.entries[site.key]
    axis = [path for _, path in entry.counters].index(site.path)
    extent = value_of(at(entry.statement, site.path), listing)
    return any(
        extent in (length // stride, max(length // stride, 1)) for stride, length in _walks(entry, axis)
    )


def extent_repairs(entry: Entry, ends: LooseEnds) -> Iterator[Repair]:
    listing, all_fit = entry.listing, True
    tiles, lengths = sizes.tile_sizes(entry), sizes.dimensions(listing)
    counts = [
        op("floordiv", op("add", n, op("sub", tile, _ONE)), tile) for n, tile in product(lengths, tiles)
    ]
    for axis, (_, path) in enumerate(entry.counters):
        site, old = Site(entry.key, path), at(entry.statement, path)
        extent = value_of(old, listing)
        needs = {math.ceil(length / stride): use for use, (stride, length) in enumerate(_walks(entry, axis))}
        fits = extent in needs
        all_fit &= fits
        if fits and is_tile_operation(entry.statement):
            continue
        for need, use in needs.items():
            if need != extent:
                doubt = 2.6 if fits or (extent is None and not is_tile_operation(entry.statement)) else 0.5
                yield Repair("wrong_size", doubt, ((site, Computed(needed_extent, (axis, use))),))
                if copies := _copies(old, site, listing):
                    size: Any = Computed(_needed_at, (entry.key, axis, use))
                    changes = tuple((each, size) for each in (site, *copies))
                    yield Repair("wrong_size", doubt + 0.1, changes)
        for size in (*tiles, *lengths, *counts, _ONE, op("add", OLD, _ONE), op("sub", OLD, _ONE)):
            yield Repair("wrong_size", 4.4 if fits or extent is None else 2.4, ((site, size),))
        if getattr(old, "name", "") == "floordiv" and not isinstance(old.args[0], ir.Op):
            changes = tuple((each, _ROUNDED_UP) for each in (site, *_copies(old, site, listing)))
            yield Repair("wrong_size", 0.4, changes, DROPPED_TAILS)
        if not isinstance(old, ir.Const) and not fits:
            root = next(part for part in entry.parts if part.path == path)
            yield from (
                Repair("wrong_size", repair.doubt, repair.changes)
                for repair in number_repairs(entry, root, ends)
            )
    for (_, a), (_, b) in combinations(entry.counters, 2):
        order = [{a: b, b: a}.get(path, path)[-1] for _, path in entry.counters]
        names = "vars" if isinstance(entry.statement, ir.Parallel) else "block_vars"
        for field in (a[0], names):
            change = Site(entry.key, (field,)), Computed(reordered, (tuple(order),))
            yield Repair("swapped_operands", 3.4 if all_fit else 0.6, (change,))
    if isinstance(entry.statement, ir.Serial) and entry.statement.start != ir.Const(0):
        yield Repair("wrong_size", 0.8, ((Site(entry.key, ()), Computed(_from_zero)),))


def _from_zero(_entry: Entry, loop: ir.Serial) -> ir.Serial:
    return ir.Serial(
        loop.line, loop.var, ir.Const(0), ir.Op("add", (loop.start, loop.extent), "int32"), loop.body
    )


def _bounded_length(comparison: ir.Op, listing: Listing) -> int | None:
    """In `position < limit`. A limit that changes, as a causal one does, stays within some axis that is walked."""
    position, limit = comparison.args
    if (length := value_of(limit, listing)) is not None:
        return length
    counters = [var for var in terms_of(position, listing.definitions) or () if var in listing.extents]
    return max((length for var in counters for _, length in axes_walked(var, listing)), default=None)


def never_holds_back(comparison: ir.Op, listing: Listing) -> bool:
    """Whether it is a mask whose limit lies beyond every position, so that it masks nothing."""
    position, limit = terms_of(comparison.args[0], listing.definitions), value_of(comparison.args[1], listing)
    if comparison.name != "lt" or position is None or limit is None:
        return False
    extents = {var: value_of(listing.extents.get(var), listing) or 1 for var in position if var}
    widest = max(length for tensor in listing.case.tensors for length in tensor.shape)
    return limit > widest + 1 and limit > position[None] + sum(
        position[var] * (n - 1) for var, n in extents.items()
    )


def is_usual_bound(comparison: ir.Op, listing: Listing) -> bool:
    """Whether it reads `position < length`, for a position that walks an axis of that length."""
    if comparison.name not in _BOUNDS:
        return False
    position = terms_of(comparison.args[0], listing.definitions)
    return bool(covers(position, _bounded_length(comparison, listing), True, listing))
