# Generated from notebooks/source/09_reading_once.py
import math

import tilelang
import tilelang.language as T

LOG2_E = math.log2(math.e)


@tilelang.jit
def tl_row_softmax(A, BLOCK_M: int, THREADS: int, dtype: str):
    """B[row] = softmax(A[row]), reading each score once. BLOCK_M is at least M."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((N, M), dtype)
    with T.Kernel(N, threads=THREADS) as row:
        tile = T.alloc_fragment((1, BLOCK_M), T.float32)
        m = T.alloc_fragment((1,), T.float32)
        s = T.alloc_fragment((1,), T.float32)
        for i, j in T.Parallel(1, BLOCK_M):
            tile[i, j] = T.if_then_else(j < M, T.cast(A[row, j], T.float32), -T.infinity(T.float32))
        T.reduce_max(tile, m, dim=1)
        for i, j in T.Parallel(1, BLOCK_M):
            tile[i, j] = T.exp2((tile[i, j] - m[i]) * LOG2_E)
        T.reduce_sum(tile, s, dim=1)
        for i, j in T.Parallel(1, BLOCK_M):
            B[row, j] = T.cast(tile[i, j] * (1 / s[i]), dtype)  # one slow division for the whole row
    return B
