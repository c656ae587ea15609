"""What `tl.enable_fast_math` changes in fp32, beyond the last bits."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .conversions import convert
from .program import Op

_SMALLEST_NORMAL = np.finfo(np.float32).smallest_normal
_MOVES = {
    "copysign",
    "isnan",
    "clamp_symmetric",
    "to_tf32",
    "from_tf32",
}  # these do not compute with the value
_BF16_BY_WAY_OF_FP32 = {"exp", "log", "log1p", "sin", "cos", "pow", "fmod"}


def flushed(values: Any) -> Any:
    """A number too small to be normal counts as 0, as an operand and as a result."""
    if values.dtype != np.float32:
        return values
    tiny = abs(values) < _SMALLEST_NORMAL
    return values * ~tiny if tiny.any() else values


def compute(expr: Op, function: Callable[..., Any], values: list[Any]) -> Any:
    """`function` is what `expr` would be without fast math."""
    name, types = expr.name, (expr.dtype, expr.args[0].dtype)
    if "bfloat16" in types and name in _BF16_BY_WAY_OF_FP32:
        values = [each.astype(np.float32) for each in values]
    elif "bfloat16" in types or "float32" not in types or name in _MOVES:
        return function(*values)
    result = _OPERATIONS.get(name, function)(*map(flushed, values))
    return flushed(convert(result, np.dtype(np.float32)) if expr.dtype == "float32" else result)


def _divide(a: Any, b: Any) -> Any:
    """By way of the reciprocal, which is flushed too."""
    huge = abs(b) > 1 / _SMALLEST_NORMAL
    return np.where(huge, a * np.copysign(np.float32(0), b), a / b) if huge.any() else a / b


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "div": _divide,
    "pow": lambda x, y: np.exp2(flushed(y * np.log2(x))),
}
