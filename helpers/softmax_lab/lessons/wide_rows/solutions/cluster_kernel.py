# Generated from notebooks/source/10_wide_rows.py
import math

import tilelang
import tilelang.language as T

LOG2_E = math.log2(math.e)


def threads_for(block_m):
    """About 32 scores per thread, within the limits of a block."""
    return min(max(block_m // 32, 128), 1024)


@tilelang.jit
def tl_cluster_softmax(A, P: int, BLOCK_M: int):
    """B[row] = softmax(A[row]), in one launch that reads each score once. Needs P * BLOCK_M >= M."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    MAXES = T.empty((N, P), T.float32)
    SUMS = T.empty((N, P), T.float32)
    with T.ClusterKernel(P, N, cluster_dims=P, threads=threads_for(BLOCK_M)) as (p, row):
        tile = T.alloc_fragment((BLOCK_M,), T.float32)
        m_p = T.alloc_fragment((1,), T.float32)
        s_p = T.alloc_fragment((1,), T.float32)
        m = T.alloc_var(T.float32, init=-T.infinity(T.float32))
        s = T.alloc_var(T.float32, init=0.0)
        for j in T.Parallel(BLOCK_M):
            column = p * BLOCK_M + j
            tile[j] = T.if_then_else(column < M, A[row, column], -T.infinity(T.float32))
        T.reduce_max(tile, m_p, dim=0)
        shift = T.if_then_else(m_p[0] == -T.infinity(T.float32), 0.0, m_p[0])
        for j in T.Parallel(BLOCK_M):
            tile[j] = T.exp2((tile[j] - shift) * LOG2_E)
        T.reduce_sum(tile, s_p, dim=0)

        MAXES[row, p] = m_p[0]
        SUMS[row, p] = s_p[0]
        T.cluster_sync()

        for q in T.Serial(P):
            m = T.max(m, MAXES[row, q])
        for q in T.Serial(P):
            s += SUMS[row, q] * T.exp2((MAXES[row, q] - m) * LOG2_E)

        factor = T.exp2((m_p[0] - m) * LOG2_E) / s
        for j in T.Parallel(BLOCK_M):
            B[row, p * BLOCK_M + j] = tile[j] * factor
    return B, MAXES, SUMS
