"""Number types and operations, with the GPU's rounding and its treatment of NaN."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from .fast_math import flushed
from .fusing import multiply_add
from .number_types import as_tf32, bits_of, numpy_type
from .philox import philox


def constant(value: float, dtype: str) -> Any:
    if dtype == "tfloat32":
        return OPERATIONS["to_tf32"](np.float32(value))
    kind = numpy_type(dtype)
    return kind.type(np.float32(value) if dtype.endswith("float16") else value)


def _power_by_products(x: Any, exponent: Any) -> Any:
    result = x
    for _ in range(1, int(exponent)):
        result = result * x
    return result


def _divide(a: Any, b: Any) -> Any:
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def _round_half_away(x: Any) -> Any:
    whole = np.trunc(x)
    return np.where(abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _popcount(x: Any) -> Any:
    return np.bitwise_count(bits_of(x))


def _leading_zeros(x: Any) -> Any:
    smeared, width = bits_of(x), 8 * x.dtype.itemsize
    for level in range(width.bit_length() - 1):
        smeared = smeared | (smeared >> (1 << level))
    return width - np.bitwise_count(smeared)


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
    "round": np.rint,
    "round_ties_away_from_zero": _round_half_away,
    "erf": lambda x: torch.erf(torch.from_numpy(np.array(x, np.float64))).numpy(),
    "philox": philox,
    "popcount": _popcount,
    "clz": _leading_zeros,
    "ffs": lambda x: np.where(x == 0, 0, _popcount(x ^ (x - 1))),
    "clamp_symmetric": lambda x, limit: (
        np.copysign(np.minimum(abs(x), abs(limit)), x) * np.copysign(1, limit)
    ),
    # Under these names nvcc neither fuses them nor takes a faster way.
    "ieee_add": np.add,
    "ieee_sub": np.subtract,
    "ieee_mul": np.multiply,
    "ieee_fdiv": np.divide,
    "ieee_frcp": lambda x: 1 / x,
    "ieee_fsqrt": np.sqrt,
    "ieee_frsqrt": lambda x: 1 / np.sqrt(x.astype(np.float64)),
    # A tf32 is an fp32 whose last 13 bits do not count. CUTLASS rounds a tie away from 0.
    "to_tf32": lambda x: as_tf32(np.where(np.isfinite(x), (bits_of(x) + 0x1000).view(np.float32), x)),
    "from_tf32": as_tf32,
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
    },
    **{name: getattr(np, name) for name in ("tan", "sinh", "cosh", "hypot")},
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

REDUCTIONS: dict[str, np.ufunc] = {
    "sum": np.add,
    "max": np.fmax,
    "min": np.fmin,
    "bitand": np.bitwise_and,
    "bitor": np.bitwise_or,
    "bitxor": np.bitwise_xor,
}
SHUFFLES = {"shfl", "shfl_xor", "shfl_down", "shfl_up"}
ACROSS_THREADS = {
    *SHUFFLES,
    *(f"{reach}_reduce_{kind}" for reach in ("warp", "block") for kind in REDUCTIONS),
    "ballot",
}
_SCAN_SEGMENT = 32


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
    if kind.startswith("bit"):
        return REDUCTIONS[kind].reduce(values, axis=axis)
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


def scan(values: np.ndarray, combine: np.ufunc, axis: int, reverse: bool) -> np.ndarray:
    """As one warp does it: by doubling within each 32 values, with a carry from one such segment to the next."""
    result = np.moveaxis(values, axis, -1).copy()
    segments = [
        result[..., start : start + _SCAN_SEGMENT] for start in range(0, result.shape[-1], _SCAN_SEGMENT)
    ]
    carry: Any = -np.inf if combine is np.fmax and result.dtype.kind not in "iub" else None
    for segment in [each[..., ::-1] for each in segments[::-1]] if reverse else segments:
        for distance in (1, 2, 4, 8, 16):
            segment[..., distance:] = combine(segment[..., distance:], segment[..., :-distance])
        if carry is not None:
            segment[...] = combine(segment, carry)
        carry = segment[..., -1:]
    return np.moveaxis(result, -1, axis)


def identity(kind: str, dtype: np.dtype) -> Any:
    """The value that a reduction of this kind leaves any other alone with."""
    if kind not in ("max", "min"):
        return ~dtype.type(0) if kind == "bitand" else dtype.type(0)
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).min if kind == "max" else np.iinfo(dtype).max)
    return dtype.type(-np.inf if kind == "max" else np.inf)
