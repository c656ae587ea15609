"""Repairs of formulas: operators, functions, constants, conditions, and which value stands where."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product
from typing import Any

from ....simulator import program as ir
from . import sizes
from .coverage import value_of, walks_its_buffer
from .listing import Entry, Part
from .loose_ends import LooseEnds, names_read
from .positions import COMPARISONS, is_usual_bound
from .repair import FIRST, OLD, SECOND, Computed, Old, Repair, Site, Variable, borrowed, filled, op, site_of

LOG2_E = math.log2(math.e)
OPERATORS = {"add": "sub", "sub": "add", "mul": "div", "div": "mul"}  # each with its inverse
_OTHER_BASE = {"exp": "exp2", "exp2": "exp", "log": "log2", "log2": "log", "exp10": "exp2", "log10": "log2"}
_FUNCTIONS = ("exp", "exp2", "log", "log2", "sqrt", "rsqrt")
_WARP_REDUCTIONS = ("warp_reduce_sum", "warp_reduce_max", "warp_reduce_min")
_USUAL_CONSTANTS = (-math.inf, 0.0, 1.0, LOG2_E)
BASES = ("mixed_log_bases",)
_MISNAMED = ("missing_rescale", "stale_tile", "merge_overflow", "masked_tile_nan")

Option = tuple[
    Any, str, float, tuple[str, ...]
]  # a template, then a repair's mistake, doubt and resemblances


def number(value: float) -> ir.Const:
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
        for indices in _own_indices(entry, buffer) if buffer.allocation.scope != "global" else ():
            template = Computed(_element, (name, indices))
            found.setdefault(filled(template, None, entry), template)
    return found


def _own_indices(entry: Entry, buffer: ir.Buffer) -> Iterator[tuple[Any, ...]]:
    """The ways to walk a buffer by the variables of the loops around the statement."""
    listing, axes = entry.listing, []
    counters = [var for loop in entry.around if isinstance(loop, ir.Parallel) for var in loop.vars]
    for size in (value_of(size, listing) for size in buffer.shape):
        fitting: list[Any] = [
            Variable(var.name) for var in counters if value_of(listing.extents[var], listing) == size
        ]
        axes.append(fitting or [ir.Const(0)] * (size == 1))
    return (indices for indices in product(*axes) if len(set(indices)) == len(indices))


def _element(entry: Entry, _old: Any, name: str, indices: tuple[Any, ...]) -> ir.Load:
    return ir.Load(entry.buffers[name], tuple(filled(index, None, entry) for index in indices))


def _operations(node: ir.Op) -> Iterator[Option]:
    name, is_binary = node.name, len(node.args) == 2
    if name in OPERATORS:
        by_factor = name in ("mul", "div") and _is_base_factor(node.args[1])
        for other in OPERATORS:
            yield op(other, FIRST, SECOND), "wrong_operator", 1.5 if other == OPERATORS[name] else 2.1, ()
        yield op("max", FIRST, SECOND), "wrong_operator", 3.4, ()
        if name in ("sub", "div"):
            yield op(name, SECOND, FIRST), "swapped_operands", 1.6, ()
        yield FIRST, "wrong_operator", 3.0, BASES if by_factor else ()
        yield SECOND, "wrong_operator", 3.6, ()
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
            yield (
                replace(op(name, FIRST), dtype="float32"),
                "wrong_dtype",
                2.2,
                ("rounded_early", "low_precision_sum"),
            )
    elif is_binary:
        yield from ((op(other, FIRST, SECOND), "wrong_operator", 1.0, ()) for other in OPERATORS)
    elif len(node.args) == 1:
        for other in _FUNCTIONS:
            same_kind = other[:3] == name[:3] and name in _OTHER_BASE
            yield op(other, FIRST), "wrong_function", 1.3 if same_kind else 2.9, BASES if same_kind else ()
        yield FIRST, "wrong_function", 3.0, ()


def _regroupings(node: ir.Op) -> Iterator[Option]:
    """Brackets that were left out, or that moved because an operator changed."""
    left, right = node.args
    if isinstance(left, ir.Op) and left.name in OPERATORS:
        a, b = Old(("args", 0, "args", 0)), Old(("args", 0, "args", 1))
        for inner in OPERATORS:
            yield op(left.name, a, op(inner, b, SECOND)), "wrong_operator", 3.1, ()
    if isinstance(right, ir.Op) and right.name in OPERATORS:
        b, c = Old(("args", 1, "args", 0)), Old(("args", 1, "args", 1))
        yield op(right.name, op(node.name, FIRST, b), c), "wrong_operator", 3.1, ()


def _constants(entry: Entry, part: Part, node: ir.Const) -> Iterator[Option]:
    value = float(node.value)
    lengths = [length for tensor in entry.listing.case.tensors for length in tensor.shape[-1:] if length > 2]
    is_usual = any(math.isclose(value, usual, rel_tol=1e-7) for usual in (*_USUAL_CONSTANTS, *lengths))
    is_operand = isinstance(part.above, ir.Op) and part.above.name not in (
        "select",
        "max",
        "min",
        *COMPARISONS,
    )
    base = 0.9 if not is_usual else 2.9 if value in (-math.inf, LOG2_E) else 1.6
    for other in _USUAL_CONSTANTS:
        resembles: tuple[str, ...] = ()
        if other == -math.inf and math.isfinite(value):
            resembles = ("finite_sentinel", "zero_padding", "zero_for_mask")
        elif other == LOG2_E and (value == 1 or _is_base_factor(node)):
            resembles = BASES
        suits = other in (1, LOG2_E) if is_operand else other != LOG2_E
        yield number(other), "wrong_constant", base + (0 if suits else 1.4), resembles
    if math.isfinite(value):
        base += 1.0 if is_operand else 1.8
        yield from (
            (argument, "wrong_constant", base - 0.6, ()) for argument in sizes.arguments(entry.listing, float)
        )
        yield from ((op("mul", OLD, number(by)), "wrong_constant", base, ()) for by in (-1, 2, 0.5))
        yield from ((op("add", OLD, number(by)), "wrong_constant", base + 0.3, ()) for by in (-1, 1))
        yield op("div", number(1), OLD), "wrong_constant", base + 0.3, ()
    if is_operand:
        for length in sizes.dimensions(entry.listing):
            root = op("sqrt", op("cast", length))
            scales = (op("cast", length), root, op("div", number(1), root), op("div", number(LOG2_E), root))
            yield from ((scale, "wrong_constant", base + 0.8, ()) for scale in scales)


def shape_of(value: Any) -> tuple[ir.Expr, ...]:
    return value.buffer.shape if isinstance(value, ir.Load) else (ir.Const(1),)


def exponent_above(part: Part) -> ir.Op | None:
    """The exponential of which this is the argument, apart from factors and casts."""
    while part.parent and isinstance(part.above, ir.Op):
        if part.above.name in ("exp", "exp2"):
            return part.above
        if part.above.name not in ("mul", "div", "cast"):
            break
        part = part.parent
    return None


def _usualness(entry: Entry, part: Part) -> float:
    """Above 0 for a step that kernels are full of, and below 0 for one that they seldom mean."""
    node, statement = part.node, entry.statement
    if not isinstance(node, ir.Op):
        return 0.0
    if not names_read(node):
        return 0.8
    has_factor = any(map(_is_base_factor, ir.walk(node)))
    if node.name in ("exp", "exp2") and has_factor:
        return 1.2 if node.name == "exp2" else -0.7
    if node.name in OPERATORS and any(map(_is_base_factor, node.args)):
        return 1.3 if node.name == "mul" else -1.0
    if node.name in ("add", "sub") and exponent_above(part):
        return 0.3 if node.name == "sub" else -0.9
    if node.name in ("add", "sub") and isinstance(statement, ir.Store) and part.path == ("value",):
        accumulates = ir.Load(statement.buffer, statement.indices) in ir.walk(node.args[0])
        varies = set(names_read(statement.indices)) <= set(names_read(node.args[1]))
        return 0.0 if not accumulates else 0.6 if node.name == "add" and varies else -0.7
    return 0.0


def _other_values(entry: Entry, node: Any, values: dict[Any, Any], ends: LooseEnds) -> Iterator[Option]:
    found = dict(values)
    if isinstance(node, ir.Load):
        for name, buffer in entry.buffers.items():
            if len(buffer.shape) == len(node.indices) and ends.is_ready(buffer.allocation, entry):
                found[ir.Load(buffer, node.indices)] = Computed(_from_buffer, (name,))
    is_stray = isinstance(node, ir.Load) and not walks_its_buffer(node, entry.listing)
    for value, template in found.items():
        if isinstance(node, ir.Load) and isinstance(value, ir.Load) and value.buffer == node.buffer:
            yield template, "wrong_index", 3.0, ()
        elif isinstance(node, ir.Const):
            yield template, "wrong_variable", 4.0, ()
        else:
            doubt = 2.4 if shape_of(value) == shape_of(node) else 2.9
            if isinstance(value, ir.Load) and value not in values:
                doubt += 0.0 if walks_its_buffer(value, entry.listing) else 1.8
            yield template, "wrong_variable", doubt - is_stray, _MISNAMED
    if not isinstance(node, ir.Const):
        constants = (*map(number, _USUAL_CONSTANTS), *sizes.arguments(entry.listing, float))
        yield from ((constant, "wrong_variable", 4.0, ()) for constant in constants)


def formula_repairs(entry: Entry, part: Part, values: dict[Any, Any], ends: LooseEnds) -> Iterator[Repair]:
    """`values` are those in scope that already hold something."""
    node = part.node
    options = list(_operations(node) if isinstance(node, ir.Op) else _other_values(entry, node, values, ends))
    options += _constants(entry, part, node) if isinstance(node, ir.Const) else ()
    site, usualness = site_of(entry, part.path), _usualness(entry, part)
    old = replace(node, dtype="float32") if isinstance(node, ir.Const) else node
    for template, mistake, doubt, resembles in options:
        if (new := filled(template, old, entry)) != old:
            keeps_its_names = isinstance(template, ir.Op) and len(template.args) == len(
                getattr(old, "args", ())
            )
            doubt -= part.repeats_its_sibling * (mistake == "wrong_variable") * 1.5
            doubt += usualness + (0.0 if keeps_its_names else ends.doubt(old, new))
            yield Repair(mistake, doubt, ((site, template),), resembles)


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
    node = part.node
    options: list[tuple[Any, float]]
    name = getattr(node, "name", "") if isinstance(node, ir.Op) else ""
    if name in COMPARISONS:
        is_usual = is_usual_bound(node, entry.listing)
        doubt = 3.6 if is_usual and name == "lt" else 2.0 if name == "eq" else 1.4 if is_usual else 1.0
        others = (other for other in COMPARISONS if other != name)
        options = [(op(other, FIRST, SECOND), doubt + 0.4 * (other not in ("lt", "eq"))) for other in others]
    elif name in ("and", "or"):
        options = [(op("or" if name == "and" else "and", FIRST, SECOND), 2.4 if name == "and" else 0.8)]
        options += [(FIRST, 3.2), (SECOND, 3.2)]
    else:
        options = [(op("not", OLD), 1.2 if name == "not" else 2.2)]
    site = site_of(entry, part.path)
    yield from (Repair("wrong_comparison", doubt, ((site, template),)) for template, doubt in options)
