# Generated from notebooks/source/17_your_own_kernel.py
import tilelang
import tilelang.language as T

EPS = 1e-5


@tilelang.jit
def tl_layer_norm(A, W, BIAS, BLOCK_M: int):
    """layer_norm(A, W, BIAS). BLOCK_M is at least M."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    W: T.Tensor((M,), T.float32)
    BIAS: T.Tensor((M,), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(N, threads=128) as row:
        assert M <= BLOCK_M, "a row must fit in one tile"
        kept, squares = T.alloc_fragment((BLOCK_M,), T.float32), T.alloc_fragment((BLOCK_M,), T.float32)
        total, s = T.alloc_fragment((1,), T.float32), T.alloc_fragment((1,), T.float32)
        for j in T.Parallel(BLOCK_M):
            kept[j] = A[row, j]
        T.reduce_sum(kept, total, dim=0)
        for j in T.Parallel(BLOCK_M):
            kept[j] = T.if_then_else(j < M, kept[j] - total[0] / M, 0.0)  # the padding must stay 0
            squares[j] = kept[j] * kept[j]
        T.reduce_sum(squares, s, dim=0)
        for j in T.Parallel(BLOCK_M):
            B[row, j] = kept[j] * T.rsqrt(s[0] / M + EPS) * W[j] + BIAS[j]
    return B
