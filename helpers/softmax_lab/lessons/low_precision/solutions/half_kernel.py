# Generated from notebooks/source/08_low_precision.py
import math

import tilelang
import tilelang.language as T

LOG2_E = math.log2(math.e)


def tl_safe_exp(x, m):
    """exp(x - m) in fp32, for one score x and a maximum m that is at least x."""
    x, m = T.cast(x, T.float32), T.cast(m, T.float32)
    return T.exp2((x - T.if_then_else(m == -T.infinity(T.float32), 0.0, m)) * LOG2_E)


@tilelang.jit
def tl_softmax_16(A, BLOCK_N: int, BLOCK_M: int, dtype: str):
    """B[row] = softmax(A[row]), with A and B of type `dtype`."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((N, M), dtype)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        m = T.alloc_fragment((BLOCK_N,), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        new_m = T.alloc_fragment((BLOCK_N,), T.float32)
        tile_sum = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(m, -T.infinity(T.float32))
        T.fill(s, 0)

        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                tile[i, j] = T.if_then_else(
                    column < M, T.cast(A[row, column], T.float32), -T.infinity(T.float32)
                )
            T.reduce_max(tile, new_m, dim=1)
            for i in T.Parallel(BLOCK_N):
                new_m[i] = T.max(new_m[i], m[i])
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = tl_safe_exp(tile[i, j], new_m[i])
            T.reduce_sum(tile, tile_sum, dim=1)
            for i in T.Parallel(BLOCK_N):
                s[i] = s[i] * tl_safe_exp(m[i], new_m[i]) + tile_sum[i]
                m[i] = new_m[i]

        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = T.cast(A[block * BLOCK_N + i, k * BLOCK_M + j], T.float32)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[block * BLOCK_N + i, k * BLOCK_M + j] = T.cast(tl_safe_exp(tile[i, j], m[i]) / s[i], dtype)
    return B
