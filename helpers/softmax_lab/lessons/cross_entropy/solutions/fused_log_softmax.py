# Generated from notebooks/source/12_cross_entropy.py
import math

import tilelang
import tilelang.language as T

LOG2_E = math.log2(math.e)


def tl_safe_exp(x, m):
    """exp(x - m) in fp32, for one score x and a maximum m that is at least x."""
    x, m = T.cast(x, T.float32), T.cast(m, T.float32)
    return T.exp2((x - T.if_then_else(m == -T.infinity(T.float32), 0.0, m)) * LOG2_E)


@tilelang.jit
def tl_log_softmax(A, ALLOWED, SCALE: float, BLOCK_M: int):
    """B[row] = log_softmax(A[row] * SCALE), over the allowed columns. BLOCK_M is at least M."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    ALLOWED: T.Tensor((M,), T.bool)
    B = T.empty((N, M), T.float32)
    with T.Kernel(N, threads=128) as row:
        tile = T.alloc_fragment((BLOCK_M,), T.float32)
        terms = T.alloc_fragment((BLOCK_M,), T.float32)
        m = T.alloc_fragment((1,), T.float32)
        s = T.alloc_fragment((1,), T.float32)
        for j in T.Parallel(BLOCK_M):
            tile[j] = T.if_then_else(j < M and ALLOWED[j], A[row, j] * SCALE, -T.infinity(T.float32))
        T.reduce_max(tile, m, dim=0)
        for j in T.Parallel(BLOCK_M):
            terms[j] = tl_safe_exp(tile[j], m[0])
        T.reduce_sum(terms, s, dim=0)
        for j in T.Parallel(BLOCK_M):
            B[row, j] = (tile[j] - m[0]) - T.log(s[0])
    return B
