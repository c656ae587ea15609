"""TileLang's number types in NumPy, and the way to and from torch. A 4-bit number has a byte to itself here."""

from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
import torch

from .program import Unsupported

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_FP8 = ("float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu")
_IN_TORCH_BY_PAIRS = {"float4_e2m1fn": torch.float4_e2m1fn_x2, "int4": torch.int8, "uint4": torch.uint8}
_ALIASES = {"float8_e4m3": "float8_e4m3fn", "tfloat32": "float32", "float4_e2m1fn_x2": "float4_e2m1fn"}
NARROW = frozenset(np.dtype(getattr(ml_dtypes, name)) for name in (*_FP8, *_IN_TORCH_BY_PAIRS))


@cache
def numpy_type(dtype: str) -> np.dtype:
    dtype = _ALIASES.get(dtype, dtype)
    if dtype in ("bfloat16", *_FP8, *_IN_TORCH_BY_PAIRS):
        return np.dtype(getattr(ml_dtypes, dtype))
    if dtype in ("float16", "float32", "float64", "bool", *_INTEGERS):
        return np.dtype(dtype)
    raise Unsupported(f"the type {dtype}")


def is_float(dtype: str) -> bool:
    return "float" in dtype


def is_integer(dtype: np.dtype) -> bool:
    return dtype.kind in "iu" or dtype.type in (ml_dtypes.int4, ml_dtypes.uint4)


@cache
def bit_width(dtype: np.dtype) -> int:
    return 4 if dtype.name in _IN_TORCH_BY_PAIRS else 8 * dtype.itemsize


def bits_of(values: Any) -> Any:
    """As unsigned integers."""
    bits = values.view(f"u{values.dtype.itemsize}")
    return bits & 15 if bit_width(values.dtype) == 4 else bits


def from_bits(integers: Any, dtype: np.dtype) -> Any:
    """The high bits, for which `dtype` has no room, are dropped."""
    bits = integers.astype(f"u{dtype.itemsize}")
    return (bits & 15 if bit_width(dtype) == 4 else bits).view(dtype)


def as_tf32(values: Any) -> Any:
    """Only 10 bits of an fp32's fraction are kept."""
    return (values.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)


@cache
def _every_value(dtype: np.dtype) -> np.ndarray:
    return np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype).astype(np.float32)


def widened(values: np.ndarray) -> np.ndarray:
    """A short float as fp32. A table is several times faster than NumPy's own conversion."""
    return (
        values if values.itemsize > 2 else _every_value(values.dtype).take(values.view(f"u{values.itemsize}"))
    )


def to_numpy(tensor: torch.Tensor, dtype: str | None = None) -> np.ndarray:
    """A copy. A tensor of 4-bit numbers has two in each byte of its last axis, the first in the low bits."""
    kind = numpy_type(dtype or str(tensor.dtype).removeprefix("torch."))
    flat = tensor.detach().cpu().clone(memory_format=torch.contiguous_format).view(-1)
    data = flat.view(torch.uint8).numpy()
    if bit_width(kind) == 4:
        pairs = np.stack([data & 15, data >> 4], axis=-1).view(kind)
        return pairs.reshape(*tensor.shape[:-1], 2 * tensor.element_size() * tensor.shape[-1])
    return data.view(kind).reshape(tensor.shape)


def as_float64(tensor: torch.Tensor) -> torch.Tensor:
    """torch itself cannot convert fp4."""
    is_packed = tensor.dtype == torch.float4_e2m1fn_x2
    return torch.from_numpy(to_numpy(tensor).astype(np.float64)) if is_packed else tensor.double()


def to_torch(array: np.ndarray) -> torch.Tensor:
    if array.dtype.name in _IN_TORCH_BY_PAIRS:
        if array.shape[-1] % 2:
            raise Unsupported("a tensor of 4-bit numbers whose rows have an odd length")
        bits = bits_of(array)
        return torch.from_numpy(bits[..., ::2] | bits[..., 1::2] << 4).view(
            _IN_TORCH_BY_PAIRS[array.dtype.name]
        )
    if array.dtype.name in ("bfloat16", *_FP8):
        return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name))
    return torch.from_numpy(array)
