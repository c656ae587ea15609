"""From one number type to another, as CUDA converts."""

from typing import Any

import numpy as np


def is_integer(dtype: np.dtype) -> bool:
    return dtype.kind in "iu"


def convert(values: Any, dtype: np.dtype) -> Any:
    source = values.dtype
    if source == dtype:
        return values
    if is_integer(dtype) and source.kind not in "iub":
        return _saturated(values, dtype)
    if dtype.itemsize == 2 and not is_integer(dtype):
        values = values.astype(np.float32, copy=False)  # CUTLASS's 16-bit floats are made from fp32
        if is_integer(source) and dtype != np.float16:  # and its bf16 cuts an integer short, without rounding
            values = (values.view(np.uint32) & np.uint32(0xFFFF0000)).view(np.float32)
    return values.astype(dtype)


def _saturated(values: Any, dtype: np.dtype) -> Any:
    """PTX's `cvt` gives the nearest end of the range. What it gives for NaN depends on the types."""
    limits, wide = np.iinfo(dtype), values.astype(np.float64)
    low, high = wide <= limits.min, wide >= float(limits.max)
    result = np.where(low | high | np.isnan(wide), 0, wide).astype(dtype)
    result[low], result[high] = limits.min, limits.max
    if 8 in (values.dtype.itemsize, dtype.itemsize):
        result[np.isnan(wide)] = limits.min or limits.max // 2 + 1
    return result
