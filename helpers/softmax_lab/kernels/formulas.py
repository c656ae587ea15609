"""What each operation adds up along a row, and what it then writes. All else is the same for all of them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tilelang.language as T

LOG2_E = math.log2(math.e)


def minus_infinity() -> Any:
    return T.cast(-math.inf, T.float32)


def exp(x: Any) -> Any:
    return T.exp2(x * LOG2_E)


def weight(x: Any, m: Any) -> Any:
    """exp(x - m), subtracting first. While m is -inf every score is masked, and any finite shift gives 0."""
    return exp(x - T.if_then_else(m == minus_infinity(), 0.0, m))


def log_of_sum(s: Any) -> Any:
    """s is often just above 1, where the fast logarithm has few correct digits."""
    return T.log1p(s - 1)


class Formula(NamedTuple):
    """s is the sum of a row's `term`s, and c is `constant(s)`. The forward ones also get the row's maximum, m."""

    term: Callable[..., Any]
    constant: Callable[[Any], Any]
    result: Callable[..., Any]


FORMULAS = {
    "softmax": Formula(weight, lambda s: 1 / s, lambda x, m, c: exp(x - m) * c),
    "log_softmax": Formula(weight, log_of_sum, lambda x, m, c: (x - m) - c),
    # y is the forward result, and g its gradient.
    "softmax_backward": Formula(lambda y, g: y * g, lambda s: s, lambda y, g, c: y * (g - c)),
    "log_softmax_backward": Formula(lambda y, g: g, lambda s: s, lambda y, g, c: g - exp(y) * c),
}
