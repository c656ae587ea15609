"""Repairs that put back a part of a formula. There are many, so few of them come early."""

from collections.abc import Iterator
from itertools import permutations, product
from typing import Any

from ....simulator import program as ir
from . import sizes
from .formulas import BASES, LOG2_E, OPERATORS, exponent_above, is_value, number, shape_of
from .listing import Entry, Part
from .loose_ends import LooseEnds, names_read
from .repair import OLD, Repair, op, site_of

_LEFT_OUT = ("missing_rescale", "no_max_shift", "merge_overflow")
_FUNCTIONS = ("exp", "exp2", "log", "log2")


def _holds(node: Any, *operations: str) -> bool:
    return any(isinstance(each, ir.Op) and each.name in operations for each in ir.walk(node))


def _is_whole_value(part: Part) -> bool:
    """What the statement stores, before any rounding to the buffer's type."""
    top = part.parent if part.parent and getattr(part.above, "name", "") == "cast" else part
    return top.path == ("value",) and not (top is part and getattr(part.node, "name", "") == "cast")


def _factors_and_functions(entry: Entry, part: Part) -> Iterator[tuple[Any, float, tuple[str, ...]]]:
    node, above = part.node, getattr(part.above, "name", "")
    if above == "exp2" or is_value(node) or getattr(node, "name", "").startswith("log"):
        is_bare = above == "exp2" and not _holds(node, "mul")
        yield op("mul", OLD, number(LOG2_E)), 1.2 if is_bare else 2.6 if _is_input(node) else 3.2, BASES
        yield op("div", OLD, number(LOG2_E)), 4.0, BASES
    for argument in sizes.arguments(entry.listing, float):
        yield op("mul", OLD, argument), 2.8, ()
    if above.startswith("exp") or _is_whole_value(part):
        for length, top in product(sizes.dimensions(entry.listing), (1.0, LOG2_E)):
            yield op("mul", OLD, op("div", number(top), op("sqrt", op("cast", length)))), 4.1, ()
    if _is_whole_value(part) or is_value(node):
        yield from ((op(name, OLD), 3.9, ()) for name in _FUNCTIONS)
        yield op("mul", OLD, number(-1)), 4.0, ()
        yield op("div", number(1), OLD), 4.2, ()


def _is_input(node: Any) -> bool:
    return isinstance(node, ir.Load) and node.buffer.allocation.scope == "global"


def _terms(entry: Entry, part: Part, values: dict[Any, Any], ends: LooseEnds) -> Iterator[tuple[Any, float]]:
    statement, node = entry.statement, part.node
    own = ir.Load(statement.buffer, statement.indices) if isinstance(statement, ir.Store) else None
    is_whole_value, exponential = _is_whole_value(part), exponent_above(part)
    unshifted = exponential is not None and not _holds(exponential, "sub")
    in_a_loop = any(isinstance(each, ir.Serial | ir.While) for each in entry.around)
    others = {value: template for value, template in values.items() if value != node and is_value(value)}
    for value, template in others.items():
        if value == own and is_whole_value and own not in ir.walk(node):
            doubt = 1.6 if in_a_loop and entry in ends.idle_stores else 2.5
            yield from (
                (op(name, template, OLD), doubt + 0.1 * n) for n, name in enumerate(("add", "max", "mul"))
            )
        if names_read(value)[0] in ends.unread:
            far = min(0.15 * ends.stores_since(names_read(value)[0], entry), 0.5)
            doubt = far + (1.0 if is_whole_value or (unshifted and is_value(node)) else 1.7)
            yield from ((op(name, OLD, template), doubt) for name in (*OPERATORS, "max"))
            yield from ((op(name, template, OLD), 2.4) for name in ("sub", "div"))
            for name, function in product(OPERATORS, _FUNCTIONS):
                yield op(name, OLD, op(function, template)), doubt + 1.2
            for other, name in product(others.values(), ("mul", "add")):
                inner = "sub" if name == "mul" else "mul"
                yield from (
                    (op(name, OLD, op(inner, *pair)), doubt + 1.4) for pair in permutations((template, other))
                )
        elif unshifted:
            yield op("sub", OLD, template), 1.8 if is_value(node) else 2.3
        elif is_whole_value or is_value(node):
            yield from (
                (op(name, OLD, template), 3.8 if is_whole_value else 4.3) for name in (*OPERATORS, "max")
            )
            if is_whole_value:
                for name, function in product(("add", "sub"), ("log", "log2")):
                    yield op(name, OLD, op(function, template)), 4.2
    if node == own and not _holds(statement.value, "exp", "exp2", "max"):
        alike = [
            template
            for value, template in others.items()
            if shape_of(value) in (shape_of(own), shape_of(None))
        ]
        for function, pair in product(("exp", "exp2"), permutations(alike, 2)):
            yield op("mul", OLD, op(function, op("sub", *pair))), 3.7 if function == "exp" else 4.0


def omission_repairs(entry: Entry, part: Part, values: dict[Any, Any], ends: LooseEnds) -> Iterator[Repair]:
    site = site_of(entry, part.path)
    for template, doubt, resembles in _factors_and_functions(entry, part):
        yield Repair("missing_term", doubt, ((site, template),), resembles)
    for template, doubt in _terms(entry, part, values, ends):
        yield Repair("missing_term", doubt, ((site, template),), _LEFT_OUT)
