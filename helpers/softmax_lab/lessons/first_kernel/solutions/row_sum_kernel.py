# Generated from notebooks/source/04_first_kernel.py
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_row_sum(A, BLOCK_N: int, BLOCK_M: int):
    """B[row] = the sum of A[row]."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        tile_sum = T.alloc_fragment((BLOCK_N,), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(s, 0)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = A[block * BLOCK_N + i, k * BLOCK_M + j]
            T.reduce_sum(tile, tile_sum, dim=1)
            for i in T.Parallel(BLOCK_N):
                s[i] += tile_sum[i]
        for i in T.Parallel(BLOCK_N):
            B[block * BLOCK_N + i] = s[i]
    return B
