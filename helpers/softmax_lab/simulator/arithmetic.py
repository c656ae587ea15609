"""Number types and operations, with the GPU's rounding and its treatment of NaN."""

from collections.abc import Callable
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
import torch

from .fast_math import flushed
from .fusing import multiply_add
from .program import Unsupported

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@cache
def numpy_type(dtype: str) -> np.dtype:
    if dtype == "bfloat16":
        return np.dtype(ml_dtypes.bfloat16)
    if dtype in ("float16", "float32", "float64", "bool", *_INTEGERS):
        return np.dtype(dtype)
    raise Unsupported(f"the type {dtype}")


def is_float(dtype: str) -> bool:
    return "float" in dtype


def to_numpy(tensor: torch.Tensor) -> np.ndarray:
    tensor = tensor.detach().cpu().contiguous()
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16).copy()
    return tensor.numpy().copy()


def to_torch(array: np.ndarray) -> torch.Tensor:
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def constant(value: float, dtype: str) -> Any:
    kind = numpy_type(dtype)
    return kind.type(np.float32(value) if dtype.endswith("float16") else value)


def _power_by_products(x: Any, exponent: Any) -> Any:
    result = x
    for _ in range(1, int(exponent)):
        result = result * x
    return result


def _divide(a: Any, b: Any) -> Any:
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": _divide,
    "mod": np.fmod,
    "floordiv": np.floor_divide,
    "floormod": np.mod,
    # CUDA's max and min ignore a NaN, unlike torch's.
    "max": np.fmax,
    "min": np.fmin,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "not": np.logical_not,
    "cast": lambda x: x,
    "assume": lambda x: x,
    "fma": multiply_add,
    "exp10": lambda x: np.power(10.0, x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "fast_rcp": lambda x: flushed(1 / flushed(x)),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "pow": np.float_power,  # np.power takes a square root for 0.5, which differs at -inf
    "pow_of_int": _power_by_products,
    "nearbyint": np.rint,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
    "bitwise_not": np.invert,
    "isinf": np.isinf,
    **{
        name: getattr(np, name)
        for name in ("exp", "exp2", "log", "log2", "log10", "log1p", "sqrt", "tanh", "sin", "cos", "fabs")
    },
    **{
        name: getattr(np, name)
        for name in ("floor", "ceil", "trunc", "fmod", "copysign", "isnan", "isfinite")
    },
    **{name: getattr(np, name) for name in ("bitwise_and", "bitwise_or", "bitwise_xor")},
}

# Operations that need more than their arguments' values; the interpreter has them.
CONTROL = {"select", "and", "or", "reinterpret"}
ACROSS_THREADS = {"warp_reduce_sum", "warp_reduce_max", "warp_reduce_min", "shfl_xor", "shfl_down", "shfl"}
REDUCTIONS: dict[str, np.ufunc] = {"sum": np.add, "max": np.fmax, "min": np.fmin}


def across_warp(kind: str, mine: Any, theirs: Any) -> Any:
    """One step of a warp's reduction. In fp64 it only compares, so a lane that holds NaN keeps it."""
    combined = REDUCTIONS[kind](mine, theirs)
    return np.where(mine != mine, mine, combined) if mine.dtype == np.float64 else combined


def reduce(values: np.ndarray, kind: str, axis: int) -> np.ndarray:
    """Combine in pairs, rounding at each level, as the threads of a block do."""
    if kind.startswith("abs"):
        values, kind = np.abs(values), kind.removeprefix("abs")
        if kind == "max":  # it starts from 0, which shows in a row of NaN
            return np.fmax.reduce(values, axis=axis, initial=0)
    if kind != "sum":
        start: dict[str, Any] = {}
        if values.dtype.kind not in "iub":
            start["initial"] = -np.inf if kind == "max" else np.inf
        return REDUCTIONS[kind].reduce(values, axis=axis, **start)
    values = np.moveaxis(values, axis, -1)
    if values.dtype.itemsize >= 4:
        return np.ascontiguousarray(values).sum(axis=-1, dtype=values.dtype)
    while values.shape[-1] > 1:
        half = values.shape[-1] // 2
        pairs = values[..., :half] + values[..., half : 2 * half]
        values = np.concatenate([pairs, values[..., 2 * half :]], axis=-1)
    return values[..., 0]
