"""nvcc turns a * b + c into one instruction, with one rounding. That matters at large magnitudes."""

from collections import Counter
from collections.abc import Callable
from typing import Any, TypeGuard

import numpy as np

from .program import Const, Expr, Let, Op, Var

_SPLITTER = 2.0**27 + 1


def unrounded_product(a: Any, b: Any) -> Any:
    """The product of two fp32 values is exact in float64."""
    wide = np.longdouble if a.dtype == np.float64 else np.float64
    return a.astype(wide) * b.astype(wide)


def multiply_add(a: Any, b: Any, c: Any) -> Any:
    product = unrounded_product(a, b)
    if a.dtype != np.float64:
        return product + c.astype(np.float64)
    # Dekker's method recovers what even the wider type lost.
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    lost = (a_high * b_high - product) + a_high * b_low + a_low * b_high + a_low * b_low
    return (product + c) + np.where(np.isfinite(lost), lost, 0)


def _halves(x: Any) -> tuple[Any, Any]:
    high = x * _SPLITTER - (x * _SPLITTER - x)
    return high.astype(np.longdouble), (x - high).astype(np.longdouble)


# By whether the product, and the other term, are negated.
_SIGNED: dict[tuple[bool, bool], Callable[..., Any]] = {
    (False, False): multiply_add,
    (False, True): lambda a, b, c: multiply_add(a, b, -c),
    (True, False): lambda a, b, c: multiply_add(-a, b, c),
    (True, True): lambda a, b, c: multiply_add(-a, b, -c),
}


def fused(expr: Op) -> tuple[Callable[..., Any], tuple[Expr, ...]] | None:
    """The one instruction for a sum or a difference with a product in it, and its operands."""
    if not _is_sum(expr):
        return None
    for position, term in enumerate(expr.args):
        negated = expr.name == "sub" and position == 1
        while _is_product(term) and term.args[1] == Const(-1, term.dtype):  # how -x is spelled
            term, negated = term.args[0], not negated
        if _is_product(term):
            return _SIGNED[negated, expr.name == "sub" and position == 0], (
                *term.args,
                expr.args[1 - position],
            )
    return None


def unrounded_names(nodes: list[Any]) -> set[Var]:
    """The names of products that are only ever added or subtracted, and so are fused too."""
    products = {node.var for node in nodes if isinstance(node, Let) and _is_product(node.value)}
    if not products:
        return products
    mentions = Counter(node for node in nodes if isinstance(node, Var))
    terms = Counter(term for node in nodes if _is_sum(node) for term in node.args if isinstance(term, Var))
    return {var for var in products if mentions[var] == terms[var] + 1}


def _is_sum(node: Any) -> bool:
    return isinstance(node, Op) and node.name in ("add", "sub") and "float" in node.dtype


def _is_product(node: Any) -> TypeGuard[Op]:
    return isinstance(node, Op) and node.name == "mul" and "float" in node.dtype
