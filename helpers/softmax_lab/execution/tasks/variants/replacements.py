"""Edits that put one token in the place of another. Rank 0 is for the usual slips, and 1 for rarer ones."""

import ast
import itertools
import math
import re
from collections.abc import Iterator
from typing import Any

from .observation import Sort
from .own_code import Edit
from .sites import Site, called_name

_ARITHMETIC = {"Add": "+", "Sub": "-", "Mult": "*", "Div": "/", "FloorDiv": "//", "Mod": "%"}
_SYMBOLS = {**_ARITHMETIC, "MatMult": "@", "Pow": "**", "BitAnd": "&", "BitOr": "|", "BitXor": "^"}
_SYMBOLS |= {"LShift": "<<", "RShift": ">>"}
_OPPOSITES = {frozenset("+-"): "sign", frozenset("*/"): "reciprocal"}
_NEUTRAL = {"+": 0, "-": 0, "*": 1, "/": 1, "//": 1, "**": 1}  # with this operand, the operator does nothing
_COMPARISONS = {"Lt": "<", "LtE": "<=", "Gt": ">", "GtE": ">=", "Eq": "==", "NotEq": "!="}
_REDUCTIONS = "sum mean prod amax amin max min argmax argmin cumsum logsumexp nansum"
_WITH_AXIS = {*_REDUCTIONS.split(), "softmax", "log_softmax", "cat", "stack", "concatenate"}
_WITH_AXIS |= {"unsqueeze", "squeeze", "size", "unbind", "expand_dims", "transpose", "swapaxes", "any", "all"}
_FAMILIES = [
    family.split()
    for family in (
        "sum mean prod amax amin max min",
        "max argmax argmin cumsum sum",
        "maximum minimum add",
        "max min maximum minimum",
        "fmax fmin",
        "clamp_min clamp_max",
        "exp exp2 expm1 log log2 log10 log1p sqrt abs tanh sigmoid",
        "sqrt rsqrt square",
        "softmax log_softmax",
        "ceil floor round int",
        "add sub mul div",
        "add subtract multiply divide",
        "zeros ones empty",
        "zeros_like ones_like empty_like",
        "new_zeros new_ones new_empty",
        "cat stack hstack vstack",
        "concatenate stack hstack vstack",
        "split chunk",
        "squeeze unsqueeze",
        "isinf isnan isfinite isneginf isposinf",
        "any all",
        "gcd lcm max min",
        "append extend",
    )
]
_TYPES = [
    ["float", "half", "double", "bfloat16", "int"],
    ["float32", "float16", "float64", "bfloat16", "int32"],
    ["int64", "uint64", "float32"],
]
_ATTRIBUTES = [["max", "min", "tiny", "eps"], ["values", "indices"], ["T", "mT"]]
_SPECIAL_NUMBERS = ("inf", "nan", "e", "pi")
_OTHER_BASE = ({"exp", "exp2"}, {"log", "log2"}, {"log", "log10"}, {"log2", "log10"})
_BASES = (2, 10, math.log2(math.e), math.log(2))


def _between(site: Site, left: Any, right: Any, symbol: str) -> tuple[int, int]:
    """Where an operator stands. It is replaced in the text, so that precedence changes as it would by hand."""
    file = site.around.file
    start, end = file.span(left)[1], file.span(right)[0]
    start += re.sub("#.*", lambda comment: " " * len(comment[0]), file.text[start:end]).index(symbol)
    return start, start + len(symbol)


def operators(site: Site) -> Iterator[Edit]:
    match node := site.node:
        case ast.BinOp(left=left, right=right) | ast.AugAssign(target=left, value=right):
            old = _SYMBOLS[type(node.op).__name__]
            suffix = "=" if isinstance(node, ast.AugAssign) else ""
            place = _between(site, left, right, old + suffix)
            others = {"&": "|", "|": "&", "<<": (">>",), ">>": ("<<",)}.get(old) or [*_ARITHMETIC.values()]
            # A power of two variables can be a number too long to compute.
            has_constant = isinstance(left, ast.Constant) or isinstance(right, ast.Constant)
            could_raise = has_constant or site.of(left).endswith(".e")
            for new in (*others, *["**"] * could_raise, *["@"] * (site.sort is Sort.VALUE)):
                if new != old:
                    kind = _OPPOSITES.get(frozenset((old, new)), "operator")
                    idle = not suffix and _NEUTRAL.get(new, math.nan) in (
                        _number_in(site, left),
                        _number_in(site, right),
                    )
                    yield site.splice(kind, 2 if idle else 0, new + suffix, *place)
            if suffix:
                yield site.splice("operator", 0, "=", *place)
        case ast.Assign(targets=[ast.Name() | ast.Subscript() | ast.Attribute() as target], value=value):
            if not isinstance(target, ast.Name) or target.id in site.variables:
                for new in ("+=", "-=", "*=", "/="):
                    yield site.splice("update", 0, new, *_between(site, target, value, "="))
        case ast.BoolOp(values=values):
            old, new = ("and", "or") if isinstance(node.op, ast.And) else ("or", "and")
            for left, right in itertools.pairwise(values):
                yield site.splice("comparison", 0, new, *_between(site, left, right, old))
        case ast.Compare(left=first, ops=ops, comparators=rest):
            for op, (left, right) in zip(ops, itertools.pairwise([first, *rest]), strict=True):
                if symbol := _COMPARISONS.get(type(op).__name__):
                    place = _between(site, left, right, symbol)
                    for new in _COMPARISONS.values():
                        yield site.splice("comparison", 0, new, *place)


def _exchanged(site: Site, kind: str, first: Any, second: Any, rank: int = 0) -> Edit:
    file = site.around.file
    (start, inner_start), (inner_end, end) = file.span(first), file.span(second)
    one, other = (
        f"({site.of(each)})" if _needs_brackets(each) else site.of(each) for each in (first, second)
    )
    return site.splice(kind, rank, other + file.text[inner_start:inner_end] + one, start, end)


def _needs_brackets(node: Any) -> bool:
    return isinstance(node, ast.BinOp | ast.UnaryOp | ast.IfExp | ast.Compare)


def swaps(site: Site) -> Iterator[Edit]:
    match site.node:
        case ast.BinOp(left=left, op=op, right=right) if not isinstance(op, ast.Add | ast.Mult):
            kind = {"Sub": "swapped_difference", "Div": "swapped_quotient"}.get(type(op).__name__, "swap")
            yield _exchanged(site, kind, left, right)
            if isinstance(left, ast.BinOp):  # the neighbours in `a * b - c`
                yield _exchanged(site, "swap", left.right, right, rank=1)
        case ast.IfExp(body=body, orelse=otherwise):
            yield _exchanged(site, "swap", body, otherwise)
        case ast.Call(args=parts) | ast.Tuple(elts=parts) | ast.List(elts=parts):
            kind = "swapped_indices" if site.is_index and isinstance(site.node, ast.Tuple) else "swap"
            for first, second in itertools.combinations(parts[:6], 2):
                yield _exchanged(site, kind, first, second)
        case ast.Slice():
            bounds = [
                site.of(each) if each else "" for each in (site.node.lower, site.node.upper, site.node.step)
            ]
            for order in itertools.permutations(bounds):
                yield site.edit("index", 1, ":".join(order), shown=_subscript_around(site))


def _subscript_around(site: Site) -> Any:
    while site.parent and not isinstance(site.above, ast.Subscript):
        site = site.parent
    return site.above


def _shown(site: Site) -> Any:
    """A name or a number, with enough around it to be found on its line."""
    if site.is_index:
        return _subscript_around(site)
    while site.parent and (
        isinstance(site.above, ast.UnaryOp | ast.keyword) or not hasattr(site.above, "lineno")
    ):
        site = site.parent
    return site.above or site.node


def _is_idle(site: Site, number: float) -> bool:
    """Whether this number here would only do what leaving the term out does."""
    above = site.above
    if not isinstance(above, ast.BinOp) or (
        above.left is site.node and not isinstance(above.op, ast.Add | ast.Mult)
    ):
        return False
    return number == _NEUTRAL.get(_SYMBOLS[type(above.op).__name__])


def variables(site: Site) -> Iterator[Edit]:
    node = site.node
    if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self":
        for name in dict.fromkeys(re.findall(r"self\.\w+", site.around.file.text)):
            yield site.edit("variable", 0, name)
    if not isinstance(node, ast.Name) or site.is_module(node) or getattr(site.above, "func", None) is node:
        return
    kind, shown = "index" if site.is_index else "variable", _shown(site)
    sorts = {Sort.POSITION} if site.is_position else site.variables.get(node.id)
    stores = isinstance(node.ctx, ast.Store)
    # A right answer seldom computes a value for nothing. An edit may end that, or bring it about.
    orphans = not stores and site.around.reads[node.id] == 1 and node.id in site.variables
    for name, other_sorts in site.variables.items():
        usual = (not sorts or bool(sorts & other_sorts) or site.raised) and not stores
        adopts = site.is_unused(name) and not stores
        rank = orphans - 1 if adopts else int(orphans or not usual)
        yield site.edit(kind, rank, name, shown=shown)
    if stores:
        for name in site.around.reads:
            if name not in site.variables and name not in site.around.modules:
                yield site.edit(kind, 1, name, shown=shown)
    elif site.is_operand:
        numbers = [str(number) for number in (0, 1, 2, -1) if not _is_idle(site, number)]
        yield from (site.edit(kind, 1, each, shown=shown) for each in (*numbers, *[":"] * site.is_index))


def _number_in(site: Site, node: Any) -> float | None:
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            number = _number_in(site, operand)
            return None if number is None else -number
        case ast.Attribute(attr=name) if name in _SPECIAL_NUMBERS and site.is_module(node):
            return float(getattr(math, name))
        case ast.Call(func=ast.Name(id="float"), args=[ast.Constant(value="inf" | "-inf" | "nan" as name)]):
            return float(name)
    return None


def _is_axis(site: Site) -> bool:
    above = site.above
    if isinstance(above, ast.keyword):
        return above.arg in ("dim", "axis")
    return called_name(above) in _WITH_AXIS and isinstance(above.func, ast.Attribute)


def _spelled(number: float) -> str:
    return f"({number!r})" if math.isfinite(number) else f"float('{number}')"


def _is_round(number: float) -> bool:
    """Whether a person would write it: a small whole number, or a power of 2 or of 10."""
    if not math.isfinite(number) or (abs(number) <= 16 and number == int(number)):
        return True
    return math.log2(abs(number)).is_integer() or f"{abs(number):.12e}".startswith("1.000000000000")


def flags(site: Site) -> Iterator[Edit]:
    node, above = site.node, site.above
    if isinstance(node, ast.Constant) and isinstance(node.value, bool):
        keeps = getattr(above, "arg", "") in ("keepdim", "keepdims") or called_name(above) in _WITH_AXIS
        yield site.edit(
            "keepdim" if keeps and not node.value else "flag", 0, str(not node.value), shown=_shown(site)
        )


def _other_numbers(site: Site, old: float) -> Iterator[tuple[str, int, float]]:
    """Each with its kind and its rank."""
    kind = "index" if site.is_index else "constant"
    is_added = isinstance(getattr(site.above, "op", None), ast.Add | ast.Sub)
    counts = site.is_position or bool(is_added and site.parent and site.parent.sort is Sort.POSITION)
    multiples: list[float] = [0, 1, -1, 2]
    if math.isfinite(old):
        yield from (("one_off" if counts else kind, 0, old + step) for step in (1, -1))
        multiples += [old * 2, old // 2 if isinstance(old, int) else old / 2]
    yield kind if site.is_index else "negated", 0, -old
    if not counts:
        if 0 < abs(old) < math.inf:
            yield "inverted_number", 0, 1 / old
        yield "lowest" if math.isfinite(old) else kind, 0, -math.inf
        multiples += [float(f"{old * 10.0**power:.12g}") for power in (1, -1, 3, -3, 6, -6)]
        multiples += [0.0, math.inf, math.nan]
        for new in (math.e, math.log2(math.e), math.log(2)):
            is_a_base = any(math.isclose(old, each, rel_tol=0.01) for each in _BASES)
            yield "base" if is_a_base and abs(old / new - 1) > 0.1 else kind, 1, new
    # In a product, any factor can make up for a wrong one. The slip is where a round number would come back.
    for new in multiples:
        if _is_round(new) or not _is_round(old):
            yield kind, -1 if _is_round(new) and not _is_round(old) and new not in (0, 1, -1, 2) else 0, new
    yield from ((kind, 1, new) for new in (*site.around.numbers, 3, 4, 8, 16))


def constants(site: Site) -> Iterator[Edit]:
    old, above, shown = _number_in(site, site.node), site.above, _shown(site)
    if old is None or _number_in(site, above) is not None:
        return
    is_size = isinstance(above, ast.Subscript) and site.of(above.value).endswith("shape")
    if _is_axis(site) or is_size:
        kind = "size" if is_size or called_name(above) == "size" else "axis"
        yield from (site.edit(kind, 0, str(axis), shown=shown) for axis in (0, 1, -1, 2, -2, 3))
        return
    for kind, rank, new in _other_numbers(site, old):
        if new != old and not _is_idle(site, new):
            yield site.edit(kind, rank, _spelled(new), shown=shown)
    for name, sorts in site.variables.items():
        if Sort.POSITION in sorts or (Sort.VALUE in sorts and not site.is_position):
            kind = "index" if site.is_index else "fixed_number"
            yield site.edit(kind, 0 if site.is_unused(name) else 1, name, shown=shown)


def functions(site: Site) -> Iterator[Edit]:
    node = site.node
    if isinstance(node, ast.Attribute):
        old, prefix = node.attr, site.text.removesuffix(node.attr)
    elif isinstance(node, ast.Name) and node.id not in site.variables:
        old, prefix = node.id, ""
    else:
        return
    is_called = getattr(site.above, "func", None) is node
    in_place = "_" * old.endswith("_")
    old = old.removesuffix("_")
    end = site.around.file.span(node)[1]
    start = end - len(site.text) + len(prefix)
    shown = site.above if is_called else node
    for kind, families in (("function", _FAMILIES if is_called else _ATTRIBUTES), ("dtype", _TYPES)):
        for new in dict.fromkeys(name for family in families if old in family for name in family):
            finer = "base" if {old, new} in _OTHER_BASE else "rounding" if new == "ceil" else kind
            yield site.splice(finer, int(kind == "dtype"), new + in_place, start, end, shown)
            if not prefix and new in ("ceil", "floor"):
                yield site.splice(finer, 0, f"_math.{new}", start, end, shown)


RULES = (operators, swaps, variables, flags, constants, functions)
