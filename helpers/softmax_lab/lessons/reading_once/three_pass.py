"""Lesson 03's three-pass softmax as one kernel, for lesson 09 to count and time."""

# TileLang reads the annotations, and rebinds the arguments, in ways that a type checker cannot follow.
# mypy: ignore-errors

import math

import tilelang
import tilelang.language as T

LOG2_E = math.log2(math.e)


@tilelang.jit
def tl_three_pass(A, BLOCK_N: int, BLOCK_M: int):
    """B[row] = softmax(A[row]): one pass for the maximum, one for the sum and one for the weights."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        of_tile = T.alloc_fragment((BLOCK_N,), T.float32)
        m = T.alloc_fragment((BLOCK_N,), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(m, -T.infinity(T.float32))
        T.fill(s, 0)

        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                tile[i, j] = T.if_then_else(column < M, A[row, column], -T.infinity(T.float32))
            T.reduce_max(tile, of_tile, dim=1)
            for i in T.Parallel(BLOCK_N):
                m[i] = T.max(m[i], of_tile[i])

        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                tile[i, j] = T.if_then_else(column < M, A[row, column], -T.infinity(T.float32))
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = T.exp2((tile[i, j] - m[i]) * LOG2_E)
            T.reduce_sum(tile, of_tile, dim=1)
            for i in T.Parallel(BLOCK_N):
                s[i] = s[i] + of_tile[i]

        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = A[block * BLOCK_N + i, k * BLOCK_M + j]
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[block * BLOCK_N + i, k * BLOCK_M + j] = T.exp2((tile[i, j] - m[i]) * LOG2_E) / s[i]
    return B
