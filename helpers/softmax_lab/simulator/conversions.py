"""From one number type to another, as CUDA converts."""

from typing import Any

import ml_dtypes
import numpy as np

from .number_types import NARROW, bit_width, bits_of, from_bits, is_integer


def convert(values: Any, dtype: np.dtype) -> Any:
    source = values.dtype
    if source == dtype:
        return values
    if source in NARROW:
        return convert(values.astype(np.int32 if is_integer(source) else np.float32), dtype)
    if dtype in NARROW:
        return _narrowed(values, dtype)
    if is_integer(dtype) and source.kind not in "iub":
        return _saturated(values, dtype)
    if dtype.itemsize == 2 and not is_integer(dtype):
        values = values.astype(np.float32, copy=False)  # CUTLASS's 16-bit floats are made from fp32
        if is_integer(source) and dtype != np.float16:  # and its bf16 cuts an integer short, without rounding
            values = (values.view(np.uint32) & np.uint32(0xFFFF0000)).view(np.float32)
    return values.astype(dtype)


def _narrowed(values: Any, dtype: np.dtype) -> Any:
    """An integer keeps its low bits. A float stops at the largest finite value, which in fp4 stands for NaN too."""
    if is_integer(dtype):
        return from_bits(convert(values, np.dtype(np.int32)), dtype)
    largest, values = np.float32(ml_dtypes.finfo(dtype).max), values.astype(np.float32)
    limit = np.fmin if bit_width(dtype) == 4 else np.minimum
    return np.maximum(limit(values, largest), -largest).astype(dtype)


def reinterpreted(parts: list[Any], dtype: np.dtype) -> Any:
    """The value with these bits. The lowest come first."""
    if len(parts) == 1:
        return parts[0].view(dtype)
    width = bit_width(parts[0].dtype)
    shifted = [
        bits_of(part).astype(np.uint64) << np.uint64(width * place) for place, part in enumerate(parts)
    ]
    return from_bits(sum(shifted[1:], shifted[0]), dtype)


def bit_field(values: Any, place: int, dtype: np.dtype) -> Any:
    """One of the parts that `reinterpreted` joins."""
    return from_bits(bits_of(values) >> (place * bit_width(dtype)), dtype)


def _saturated(values: Any, dtype: np.dtype) -> Any:
    """PTX's `cvt` gives the nearest end of the range. What it gives for NaN depends on the types."""
    limits, wide = np.iinfo(dtype), values.astype(np.float64)
    low, high = wide <= limits.min, wide >= float(limits.max)
    result = np.where(low | high | np.isnan(wide), 0, wide).astype(dtype)
    result[low], result[high] = limits.min, limits.max
    if 8 in (values.dtype.itemsize, dtype.itemsize):
        result[np.isnan(wide)] = limits.min or limits.max // 2 + 1
    return result
