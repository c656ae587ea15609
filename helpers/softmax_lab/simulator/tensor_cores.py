"""The product of two tiles, in the precision that `T.gemm` has on a GPU."""

import numpy as np

_DEPTH = 16  # of one instruction on 16-bit tiles


def multiply_add(left: np.ndarray, right: np.ndarray, total: np.ndarray) -> np.ndarray:
    """In the type of `total`."""
    if left.dtype.kind in "iu":
        exact = left.astype(np.float64) @ right.astype(np.float64)
        return (exact.astype(np.int64) + total).astype(total.dtype)
    left, right = _as_factor(left), _as_factor(right)
    if total.dtype.itemsize > 2:
        return (left @ right + total).astype(total.dtype, copy=False)
    for start in range(0, left.shape[-1], _DEPTH):
        part = left[..., start : start + _DEPTH] @ right[..., start : start + _DEPTH, :]
        total = (part + total.astype(np.float32)).astype(total.dtype)
    return total


def _as_factor(tile: np.ndarray) -> np.ndarray:
    if tile.dtype == np.float32:  # only 10 bits of the fraction are kept (TF32)
        return (tile.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)
    return tile if tile.dtype == np.float64 else tile.astype(np.float32)
