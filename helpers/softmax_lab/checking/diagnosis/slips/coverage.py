"""Does an index walk its axis once, from end to end? One that does not is a likely place for a slip."""

import math
import operator
from typing import Any

from ....simulator import program as ir
from .listing import Listing

# An index as a sum: each counter's stride, and under None the constant.
Terms = dict[ir.Var | None, int]
_ON_CONSTANTS = {
    **dict.fromkeys(("floordiv", "div"), operator.floordiv),
    **dict.fromkeys(("floormod", "mod"), operator.mod),
    "min": min,
    "max": max,
}


def terms_of(expr: Any, definitions: dict[ir.Var, ir.Expr]) -> Terms | None:
    """None for an expression that is no such sum."""
    if isinstance(expr, ir.Const):
        return {None: int(expr.value)} if "int" in expr.dtype else None
    if isinstance(expr, ir.Var):
        return terms_of(definitions[expr], definitions) if expr in definitions else {expr: 1, None: 0}
    if not isinstance(expr, ir.Op) or len(expr.args) > 2:
        return None
    a = terms_of(expr.args[0], definitions)
    if expr.name == "cast" or a is None:
        return a
    if (b := terms_of(expr.args[-1], definitions)) is None:
        return None
    if expr.name in ("add", "sub"):
        sign = 1 if expr.name == "add" else -1
        total = {var: a.get(var, 0) + sign * b.get(var, 0) for var in a | b}
    elif expr.name == "mul" and 1 in (len(a), len(b)):
        factor, other = (a[None], b) if len(a) == 1 else (b[None], a)
        total = {var: stride * factor for var, stride in other.items()}
    elif expr.name in _ON_CONSTANTS and len(a) == len(b) == 1 and b[None]:
        total = {None: _ON_CONSTANTS[expr.name](a[None], b[None])}  # type: ignore[operator]
    else:
        return None
    return {var: stride for var, stride in total.items() if stride or var is None}


def value_of(expr: Any, listing: Listing) -> int | None:
    terms = terms_of(expr, listing.definitions)
    return terms[None] if terms and len(terms) == 1 else None


def covers(terms: Terms | None, size: int | None, guarded: bool, listing: Listing) -> bool | None:
    """None where it cannot be told. On a `guarded` axis, the last tile may hang over the end."""
    if terms is None or size is None:
        return None
    first, span, last_stride = terms[None], 1, 1
    strides = sorted(((var, n) for var, n in terms.items() if var), key=lambda term: abs(term[1]))
    for var, stride in strides:
        extent = value_of(listing.extents.get(var), listing)
        if extent == 1:
            continue
        if abs(stride) != span:
            return False
        extent = math.ceil(size / span) if extent is None else extent
        first += min(0, stride * (extent - 1))
        span, last_stride = span * extent, span
    overhangs = guarded and span > size and (last_stride == 1 or span - last_stride < size)
    return first == 0 and (span == size or overhangs)


def axes_walked(var: ir.Var, listing: Listing) -> list[tuple[int, int]]:
    """For each index that holds this counter: its stride, and the length that its steps have to cover."""
    found = []
    for _, _, access in listing.accesses:
        for index, size in zip(access.indices, access.buffer.shape, strict=False):
            terms, length = terms_of(index, listing.definitions), value_of(size, listing)
            if terms and var in terms and length:
                stride = abs(terms[var])
                outer = [abs(n) for other, n in terms.items() if other and abs(n) > stride]
                found.append((stride, min(outer, default=length)))
    return found


def walks_its_buffer(access: Any, listing: Listing) -> bool:
    """False only if some index is known not to cover its axis."""
    guarded = access.buffer.allocation.scope == "global"
    return not any(
        covers(terms_of(index, listing.definitions), value_of(size, listing), guarded, listing) is False
        for index, size in zip(access.indices, access.buffer.shape, strict=False)
    )
