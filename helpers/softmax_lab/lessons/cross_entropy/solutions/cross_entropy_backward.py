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
def tl_cross_entropy_backward(A, TARGETS, MAXES, SUMS, G, BLOCK_M: int, dtype: str):
    """GRAD[row, j] is the derivative of the final result with respect to A[row, j]."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    TARGETS: T.Tensor((N,), T.int64)
    MAXES: T.Tensor((N,), T.float32)
    SUMS: T.Tensor((N,), T.float32)
    G: T.Tensor((N,), T.float32)
    GRAD = T.empty((N, M), dtype)
    with T.Kernel(N, T.ceildiv(M, BLOCK_M), threads=128) as (row, p):
        for j in T.Parallel(BLOCK_M):
            column = p * BLOCK_M + j
            weight = tl_safe_exp(A[row, column], MAXES[row]) / SUMS[row]
            is_target = T.if_then_else(column == TARGETS[row], 1.0, 0.0)
            GRAD[row, column] = T.cast((weight - is_target) * G[row], dtype)
    return GRAD
