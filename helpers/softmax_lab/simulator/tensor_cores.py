"""The product of two tiles, in the precision that `T.gemm` has on a GPU."""

import numpy as np

from .number_types import as_tf32, bits_of, is_integer, widened

_DEPTH_BYTES = 32  # of one instruction


def multiply_add(left: np.ndarray, right: np.ndarray, total: np.ndarray) -> np.ndarray:
    """In the type of `total`."""
    if is_integer(left.dtype):
        exact = left.astype(np.float64) @ right.astype(np.float64)
        return (exact.astype(np.int64) + total).astype(total.dtype)
    depth = _DEPTH_BYTES // left.itemsize
    left, right = _as_factor(left), _as_factor(right)
    if total.dtype.itemsize > 2:
        return (left @ right + total).astype(total.dtype, copy=False)
    for start in range(0, left.shape[-1], depth):
        part = left[..., start : start + depth] @ right[..., start : start + depth, :]
        total = (part + total.astype(np.float32)).astype(total.dtype)
    return total


def _as_factor(tile: np.ndarray) -> np.ndarray:
    return as_tf32(tile) if tile.dtype == np.float32 else widened(tile)


def dense(kept: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A sparse tile with its zeros. `places` has two bits for each kept element: its column among four."""
    shifts = np.arange(0, 8 * places.itemsize, 2, dtype=f"u{places.itemsize}")
    columns = (bits_of(places)[..., None] >> shifts & 3).reshape(*places.shape[:-1], -1).astype(np.int64)
    tile = np.zeros((*kept.shape[:-1], 2 * kept.shape[-1]), kept.dtype)
    np.put_along_axis(tile, columns + np.arange(kept.shape[-1]) // 2 * 4, kept, axis=-1)
    return tile


def multiply_shares(left: np.ndarray, right: np.ndarray, total: np.ndarray) -> np.ndarray:
    """PTX's `mma.m16n8`, on arrays by warp, lane and element. A warp's lanes are eight groups of four."""
    warps = len(left)
    left = left.reshape(warps, 8, 4, 2, 2, -1).transpose(0, 4, 1, 3, 2, 5).reshape(warps, 16, -1)
    right = right.reshape(warps, 8, 4, 2, -1).transpose(0, 3, 2, 4, 1).reshape(warps, -1, 8)
    total = total.reshape(warps, 8, 4, 2, 2).transpose(0, 3, 1, 2, 4).reshape(warps, 16, 8)
    return (
        multiply_add(left, right, total)
        .reshape(warps, 2, 8, 4, 2)
        .transpose(0, 2, 3, 1, 4)
        .reshape(warps, 32, 4)
    )
