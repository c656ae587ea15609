# Generated from notebooks/source/05_two_pass_kernel.py
import math

import tilelang
import tilelang.language as T

LOG2_E = math.log2(math.e)


@tilelang.jit
def tl_softmax(A, BLOCK_N: int, BLOCK_M: int):
    """B[row] = softmax(A[row]), in two passes over the row."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        shift = T.alloc_fragment((BLOCK_N,), T.float32)
        tile_sum = T.alloc_fragment((BLOCK_N,), T.float32)
        lse = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(lse, -T.infinity(T.float32))

        # First pass: merge each tile into the running LSE.
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                tile[i, j] = T.if_then_else(column < M, A[row, column] * LOG2_E, -T.infinity(T.float32))
            T.reduce_max(tile, shift, dim=1)
            for i in T.Parallel(BLOCK_N):
                shift[i] = T.max(shift[i], lse[i])
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = T.exp2(tile[i, j] - shift[i])
            T.reduce_sum(tile, tile_sum, dim=1)
            for i in T.Parallel(BLOCK_N):
                lse[i] = shift[i] + T.log2(T.exp2(lse[i] - shift[i]) + tile_sum[i])

        # Second pass: the LSE is final, so read each tile again and write its weights.
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = A[block * BLOCK_N + i, k * BLOCK_M + j]
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[block * BLOCK_N + i, k * BLOCK_M + j] = T.exp2(tile[i, j] * LOG2_E - lse[i])
    return B
