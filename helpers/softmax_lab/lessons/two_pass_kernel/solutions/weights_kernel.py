# Generated from notebooks/source/05_two_pass_kernel.py
import math

import tilelang
import tilelang.language as T

LOG2_E = math.log2(math.e)


@tilelang.jit
def tl_weights(A, LSE, BLOCK_N: int, BLOCK_M: int):
    """B[row] = softmax(A[row]), given each row's base-2 LSE."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    LSE: T.Tensor((N,), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        lse = T.alloc_fragment((BLOCK_N,), T.float32)
        for i in T.Parallel(BLOCK_N):
            lse[i] = LSE[block * BLOCK_N + i]
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = A[block * BLOCK_N + i, k * BLOCK_M + j]
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[block * BLOCK_N + i, k * BLOCK_M + j] = T.exp2(tile[i, j] * LOG2_E - lse[i])
    return B
