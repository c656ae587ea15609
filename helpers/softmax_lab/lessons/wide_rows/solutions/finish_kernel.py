# Generated from notebooks/source/10_wide_rows.py
import math

import tilelang
import tilelang.language as T

LOG2_E = math.log2(math.e)


def threads_for(block_m):
    """About 32 scores per thread, within the limits of a block."""
    return min(max(block_m // 32, 128), 1024)


@tilelang.jit
def tl_finish(A, MAXES, SUMS, BLOCK_M: int):
    """B[row] = softmax(A[row]), given the pair of every slice."""
    N, M, P = T.const("N, M, P")
    A: T.Tensor((N, M), T.float32)
    MAXES: T.Tensor((N, P), T.float32)
    SUMS: T.Tensor((N, P), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(P, N, threads=threads_for(BLOCK_M)) as (p, row):
        tile = T.alloc_fragment((BLOCK_M,), T.float32)
        m = T.alloc_var(T.float32, init=-T.infinity(T.float32))
        s = T.alloc_var(T.float32, init=0.0)
        for j in T.Parallel(BLOCK_M):
            tile[j] = A[row, p * BLOCK_M + j]
        for q in T.Serial(P):
            m = T.max(m, MAXES[row, q])
        for q in T.Serial(P):
            s += SUMS[row, q] * T.exp2((MAXES[row, q] - m) * LOG2_E)
        for j in T.Parallel(BLOCK_M):
            B[row, p * BLOCK_M + j] = T.exp2((tile[j] - m) * LOG2_E) / s
    return B
