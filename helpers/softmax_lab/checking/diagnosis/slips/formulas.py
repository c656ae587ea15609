"""Repairs of formulas: operators, functions, constants, conditions, and which value stands where."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

from ....simulator import program as ir
from . import sizes
from .listing import Entry, Part
from .loose_ends import LooseEnds
from .positions import COMPARISONS, is_usual_bound
from .repair import FIRST, OLD, SECOND, Computed, Old, Repair, Site, Variable, borrowed, filled, op, site_of

LOG2_E = math.log2(math.e)
_OPERATORS = {"add": "sub", "sub": "add", "mul": "div", "div": "mul"}  # each with its inverse
_OTHER_BASE = {"exp": "exp2", "exp2": "exp", "log": "log2", "log2": "log", "exp10": "exp2", "log10": "log2"}
_FUNCTIONS = ("exp", "exp2", "log", "log2", "sqrt", "rsqrt")
_WARP_REDUCTIONS = ("warp_reduce_sum", "warp_reduce_max", "warp_reduce_min")
_USUAL_CONSTANTS = (-math.inf, 0.0, 1.0, LOG2_E)
_BASES = ("mixed_log_bases",)
_LEFT_OUT = ("missing_rescale", "no_max_shift", "merge_overflow")
_MISNAMED = ("missing_rescale", "stale_tile", "merge_overflow", "masked_tile_nan")

Option = tuple[
    Any, str, float, tuple[str, ...]
]  # a template, then a repair's mistake, doubt and resemblances


def _number(value: float) -> ir.Const:
    return ir.Const(value, "float32")


def _is_base_factor(node: Any) -> bool:
    return isinstance(node, ir.Const) and any(
        math.isclose(node.value, factor, rel_tol=1e-4) for factor in (LOG2_E, 1 / LOG2_E)
    )


def is_value(node: Any) -> bool:
    return isinstance(node, ir.Load | ir.Var) and "float" in node.dtype


def _from_buffer(entry: Entry, old: ir.Load, name: str) -> ir.Load:
    return ir.Load(entry.buffers[name], old.indices)


def values_in_scope(entry: Entry) -> dict[Any, Any]:
    """Each name, and each element that the kernel reaches elsewhere and could reach here, with its template."""
    found: dict[Any, Any] = {var: Variable(var.name) for var in entry.variables.values() if is_value(var)}
    for source, path, access in entry.listing.accesses:
        if entry.buffers.get(access.buffer.allocation.name) == access.buffer:
            template = Computed(borrowed, (Site(source.key, path),))
            try:
                found.setdefault(filled(template, None, entry), template)
            except LookupError:
                continue
    for name, buffer in entry.buffers.items():
        if buffer.shape == (ir.Const(1),):
            found.setdefault(ir.Load(buffer, (ir.Const(0),)), Computed(_only_element, (name,)))
    return found


def _only_element(entry: Entry, _old: Any, name: str) -> ir.Load:
    return ir.Load(entry.buffers[name], (ir.Const(0),))


def _operations(node: ir.Op) -> Iterator[Option]:
    name, is_binary = node.name, len(node.args) == 2
    if name in _OPERATORS:
        by_factor = name in ("mul", "div") and _is_base_factor(node.args[1])
        for other in _OPERATORS:
            yield op(other, FIRST, SECOND), "wrong_operator", 1.5 if other == _OPERATORS[name] else 2.1, ()
        yield op("max", FIRST, SECOND), "wrong_operator", 2.9, ()
        if name in ("sub", "div"):
            yield op(name, SECOND, FIRST), "swapped_operands", 1.6, ()
        yield FIRST, "wrong_operator", 2.7, _BASES if by_factor else ()
        yield SECOND, "wrong_operator", 3.2, ()
        yield from _regroupings(node)
    elif name in ("max", "min"):
        yield (
            op("min" if name == "max" else "max", FIRST, SECOND),
            "wrong_function",
            2 if name == "max" else 0.8,
            (),
        )
        yield op("add", FIRST, SECOND), "wrong_function", 2.9, ()
    elif name in _WARP_REDUCTIONS:
        yield from ((op(other, FIRST), "wrong_function", 1.5, ()) for other in _WARP_REDUCTIONS)
    elif name == "select":
        yield op(name, FIRST, Old(("args", 2)), SECOND), "swapped_operands", 2.0, ()
    elif name == "cast":
        if node.dtype != "float32":
            yield ir.Op(name, (FIRST,), "float32"), "wrong_dtype", 2.2, ("rounded_early", "low_precision_sum")
    elif is_binary:
        yield from ((op(other, FIRST, SECOND), "wrong_operator", 1.0, ()) for other in _OPERATORS)
    elif len(node.args) == 1:
        for other in _FUNCTIONS:
            same_kind = other[:3] == name[:3] and name in _OTHER_BASE
            yield op(other, FIRST), "wrong_function", 1.3 if same_kind else 2.4, _BASES if same_kind else ()
        yield FIRST, "wrong_function", 3.0, ()


def _regroupings(node: ir.Op) -> Iterator[Option]:
    """Brackets that were left out, or that moved because an operator changed."""
    left, right = node.args
    if isinstance(left, ir.Op) and left.name in _OPERATORS:
        a, b = Old(("args", 0, "args", 0)), Old(("args", 0, "args", 1))
        for inner in _OPERATORS:
            yield op(left.name, a, op(inner, b, SECOND)), "wrong_operator", 3.1, ()
    if isinstance(right, ir.Op) and right.name in _OPERATORS:
        b, c = Old(("args", 1, "args", 0)), Old(("args", 1, "args", 1))
        yield op(right.name, op(node.name, FIRST, b), c), "wrong_operator", 3.1, ()


def _constants(entry: Entry, part: Part, node: ir.Const) -> Iterator[Option]:
    value = float(node.value)
    is_usual = any(math.isclose(value, usual, rel_tol=1e-7) for usual in _USUAL_CONSTANTS)
    is_operand = isinstance(part.above, ir.Op) and part.above.name in _OPERATORS
    base = 1.9 if is_usual else 0.9
    for other in _USUAL_CONSTANTS:
        resembles: tuple[str, ...] = ()
        if other == -math.inf and math.isfinite(value):
            resembles = ("finite_sentinel", "zero_padding", "zero_for_mask")
        elif other == LOG2_E and (value == 1 or _is_base_factor(node)):
            resembles = _BASES
        suits = other in (1, LOG2_E) if is_operand else other != LOG2_E
        yield _number(other), "wrong_constant", base + (0 if suits else 1.4), resembles
    if math.isfinite(value):
        base += 1.0 if is_operand else 1.8
        yield from (
            (argument, "wrong_constant", base - 0.6, ()) for argument in sizes.arguments(entry.listing, float)
        )
        yield from ((op("mul", OLD, _number(by)), "wrong_constant", base, ()) for by in (-1, 2, 0.5))
        yield from ((op("add", OLD, _number(by)), "wrong_constant", base + 0.3, ()) for by in (-1, 1))
        yield op("div", _number(1), OLD), "wrong_constant", base + 0.3, ()
    if is_operand:
        for length in sizes.dimensions(entry.listing):
            root = op("sqrt", op("cast", length))
            scales = (op("cast", length), root, op("div", _number(1), root), op("div", _number(LOG2_E), root))
            yield from ((scale, "wrong_constant", base + 0.8, ()) for scale in scales)


def _additions(entry: Entry, part: Part, values: dict[Any, Any], ends: LooseEnds) -> Iterator[Option]:
    """For a part that was left out. There are many of these, so all but a few come late."""
    statement, above = entry.statement, getattr(part.above, "name", "")
    is_whole_value = part.path == ("value",)
    if above.startswith("exp") or is_value(part.node) or getattr(part.node, "name", "").startswith("log"):
        doubt = 2.2 if above.startswith("exp") else 3.0
        yield op("mul", OLD, _number(LOG2_E)), "missing_term", doubt, _BASES
        yield op("div", OLD, _number(LOG2_E)), "missing_term", doubt + 1, _BASES
    yield op("mul", OLD, _number(-1)), "wrong_operator", 3.9, ()
    yield op("div", _number(1), OLD), "missing_term", 4.2, ()
    yield from ((op(name, OLD), "missing_term", 3.7, ()) for name in _FUNCTIONS[:5])
    for argument in sizes.arguments(entry.listing, float):
        yield op("mul", OLD, argument), "missing_term", 2.8, ()
    own = ir.Load(statement.buffer, statement.indices) if isinstance(statement, ir.Store) else None
    for value, template in values.items():
        carries = value == own and is_whole_value
        if carries or value not in (each.node for each in entry.parts):
            base = 2.3 if carries else 4.1
            for name in (*_OPERATORS, "max"):
                yield op(name, OLD, template), "missing_term", base + (name == "max") * 0.1, _LEFT_OUT
            if carries or getattr(getattr(value, "buffer", None), "allocation", value) in ends.unread:
                yield from (
                    (op(name, template, OLD), "missing_term", base + 0.2, ()) for name in ("sub", "div")
                )


def _other_values(entry: Entry, node: Any, values: dict[Any, Any], ends: LooseEnds) -> Iterator[Option]:
    found = dict(values)
    if isinstance(node, ir.Load):
        for name, buffer in entry.buffers.items():
            if len(buffer.shape) == len(node.indices) and ends.is_ready(buffer.allocation, entry):
                found[ir.Load(buffer, node.indices)] = Computed(_from_buffer, (name,))
    for value, template in found.items():
        if isinstance(node, ir.Load) and isinstance(value, ir.Load) and value.buffer == node.buffer:
            yield template, "wrong_index", 3.0, ()
            continue
        alike = getattr(getattr(value, "buffer", None), "shape", (ir.Const(1),)) == getattr(
            getattr(node, "buffer", None), "shape", (ir.Const(1),)
        )
        doubt = 3.8 if isinstance(node, ir.Const) else 2.4 if alike else 3.0
        yield template, "wrong_variable", doubt, _MISNAMED
    if not isinstance(node, ir.Const):
        constants = (*map(_number, _USUAL_CONSTANTS), *sizes.arguments(entry.listing, float))
        yield from ((constant, "wrong_variable", 3.6, ()) for constant in constants)


def formula_repairs(entry: Entry, part: Part, values: dict[Any, Any], ends: LooseEnds) -> Iterator[Repair]:
    """`values` are those in scope that already hold something."""
    node = part.node
    options = list(_operations(node) if isinstance(node, ir.Op) else _other_values(entry, node, values, ends))
    options += (
        _constants(entry, part, node) if isinstance(node, ir.Const) else _additions(entry, part, values, ends)
    )
    site = site_of(entry, part.path)
    old = replace(node, dtype="float32") if isinstance(node, ir.Const) else node
    for template, mistake, doubt, resembles in options:
        if (new := filled(template, old, entry)) != old:
            yield Repair(mistake, doubt + ends.doubt(old, new), ((site, template),), resembles)


def value_swaps(entry: Entry) -> Iterator[Repair]:
    """Two values that changed places, wherever each stands in the statement, as a helper's arguments would."""
    places: dict[Any, list[Site]] = {}
    for part in entry.parts:
        if is_value(part.node):
            places.setdefault(part.node, []).append(Site(entry.key, part.path))
    for first, second in combinations(places.values(), 2):
        changes = [
            (site, Computed(borrowed, (b[0],))) for a, b in ((first, second), (second, first)) for site in a
        ]
        yield Repair("swapped_operands", 2.3, tuple(changes))


def condition_repairs(entry: Entry, part: Part) -> Iterator[Repair]:
    node, options = part.node, []
    name = getattr(node, "name", "") if isinstance(node, ir.Op) else ""
    if name in COMPARISONS:
        doubt = 3.6 if is_usual_bound(node, entry.listing) else 1.0 if name != "eq" else 2.0
        others = (other for other in COMPARISONS if other != name)
        options = [(op(other, FIRST, SECOND), doubt + 0.4 * (other not in ("lt", "eq"))) for other in others]
    elif name in ("and", "or"):
        options = [(op("or" if name == "and" else "and", FIRST, SECOND), 2.4 if name == "and" else 0.8)]
        options += [(FIRST, 3.2), (SECOND, 3.2)]
    else:
        options = [(op("not", OLD), 1.2 if name == "not" else 2.2)]
    site = site_of(entry, part.path)
    yield from (Repair("wrong_comparison", doubt, ((site, template),)) for template, doubt in options)
