# Generated from notebooks/source/15_making_it_fast.py
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_short_softmax(A, BLOCK_M: int):
    """B[row] = softmax(A[row]). BLOCK_M is at least M."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    rows = 8
    with T.Kernel(T.ceildiv(N, rows), threads=128) as block:
        tile = T.alloc_fragment((rows, BLOCK_M), T.float32)
        m, s = T.alloc_fragment((rows,), T.float32), T.alloc_fragment((rows,), T.float32)
        for i, j in T.Parallel(rows, BLOCK_M):
            tile[i, j] = T.if_then_else(j < M, A[block * rows + i, j], -T.infinity(T.float32))
        T.reduce_max(tile, m, dim=1)
        for i, j in T.Parallel(rows, BLOCK_M):
            tile[i, j] = T.exp(tile[i, j] - m[i])  # one exponential for each score
        T.reduce_sum(tile, s, dim=1)
        for i, j in T.Parallel(rows, BLOCK_M):
            B[block * rows + i, j] = tile[i, j] / s[i]
    return B
