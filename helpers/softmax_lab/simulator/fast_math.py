"""What `tl.enable_fast_math` changes in fp32, beyond the last bits."""

from collections.abc import Callable
from typing import Any

import numpy as np

_SMALLEST_NORMAL = np.finfo(np.float32).smallest_normal
# These move a value without computing with it.
_MOVES = {"select", "reinterpret", "copysign", "isnan"}


def flushed(values: Any) -> Any:
    """A number too small to be normal counts as 0, as an operand and as a result."""
    if values.dtype != np.float32:
        return values
    tiny = abs(values) < _SMALLEST_NORMAL
    return values * ~tiny if tiny.any() else values


def flushes(name: str) -> bool:
    return name not in _MOVES


def _divide(a: Any, b: Any) -> Any:
    """By way of the reciprocal, which is flushed too."""
    huge = abs(b) > 1 / _SMALLEST_NORMAL
    return np.where(huge, a * np.copysign(np.float32(0), b), a / b) if huge.any() else a / b


OPERATIONS: dict[str, Callable[..., Any]] = {
    "div": _divide,
    "pow": lambda x, y: np.exp2(flushed(y * np.log2(x))),
}
