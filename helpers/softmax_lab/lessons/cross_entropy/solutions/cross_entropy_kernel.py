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
def tl_cross_entropy(A, TARGETS, BLOCK_M: int, THREADS: int, dtype: str):
    """Each row's loss, and its pair (m, s), in one read of A."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    TARGETS: T.Tensor((N,), T.int64)
    LOSS = T.empty((N,), T.float32)
    MAXES = T.empty((N,), T.float32)
    SUMS = T.empty((N,), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        tile = T.alloc_fragment((BLOCK_M,), T.float32)
        partial_m = T.alloc_fragment((BLOCK_M,), T.float32)
        partial_s = T.alloc_fragment((BLOCK_M,), T.float32)
        m = T.alloc_fragment((1,), T.float32)
        s = T.alloc_fragment((1,), T.float32)
        T.fill(partial_m, -T.infinity(T.float32))
        T.fill(partial_s, 0)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for j in T.Parallel(BLOCK_M):
                at = k * BLOCK_M + j
                tile[j] = T.if_then_else(at < M, T.cast(A[row, at], T.float32), -T.infinity(T.float32))
            for j in T.Parallel(BLOCK_M):
                new_m = T.max(partial_m[j], tile[j])
                partial_s[j] = partial_s[j] * tl_safe_exp(partial_m[j], new_m) + tl_safe_exp(tile[j], new_m)
                partial_m[j] = new_m

        T.reduce_max(partial_m, m, dim=0)
        for j in T.Parallel(BLOCK_M):
            partial_s[j] = partial_s[j] * tl_safe_exp(partial_m[j], m[0])
        T.reduce_sum(partial_s, s, dim=0)
        LOSS[row] = (m[0] - T.cast(A[row, TARGETS[row]], T.float32)) + T.log(s[0])
        MAXES[row] = m[0]
        SUMS[row] = s[0]
    return LOSS, MAXES, SUMS
