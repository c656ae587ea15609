# Generated from notebooks/source/13_attention.py
import numpy as np
from numba import njit


@njit
def span(start, stop):
    return range(np.uint64(start), np.uint64(stop))


def blocked_matmul(a, b, tile):
    """a @ b, a tile at a time."""
    (N, D), M = a.shape, b.shape[1]
    c = np.zeros((N, M), np.float32)
    for i0 in range(0, N, tile):
        for j0 in range(0, M, tile):
            for d0 in range(0, D, tile):
                for i in span(i0, min(i0 + tile, N)):
                    for d in span(d0, min(d0 + tile, D)):
                        for j in span(j0, min(j0 + tile, M)):
                            c[i, j] += a[i, d] * b[d, j]
    return c
