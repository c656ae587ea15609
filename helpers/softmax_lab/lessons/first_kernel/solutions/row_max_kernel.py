# Generated from notebooks/source/04_first_kernel.py
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_row_max(A, BLOCK_N: int, BLOCK_M: int):
    """B[row] = the largest value in A[row]."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        tile_max = T.alloc_fragment((BLOCK_N,), T.float32)
        m = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(m, -T.infinity(T.float32))
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                tile[i, j] = T.if_then_else(column < M, A[row, column], -T.infinity(T.float32))
            T.reduce_max(tile, tile_max, dim=1)
            for i in T.Parallel(BLOCK_N):
                m[i] = T.max(m[i], tile_max[i])
        for i in T.Parallel(BLOCK_N):
            B[block * BLOCK_N + i] = m[i]
    return B
