# Generated from notebooks/source/12_cross_entropy.py
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_softmax_backward(Y, G, BLOCK_M: int):
    """The gradient for the scores, from the gradient G for their weights Y. BLOCK_M is at least M."""
    N, M = T.const("N, M")
    Y: T.Tensor((N, M), T.float32)
    G: T.Tensor((N, M), T.float32)
    GRAD = T.empty((N, M), T.float32)
    with T.Kernel(N, threads=128) as row:
        y = T.alloc_fragment((BLOCK_M,), T.float32)
        g = T.alloc_fragment((BLOCK_M,), T.float32)
        terms = T.alloc_fragment((BLOCK_M,), T.float32)
        d = T.alloc_fragment((1,), T.float32)
        for j in T.Parallel(BLOCK_M):
            y[j] = T.if_then_else(j < M, Y[row, j], 0.0)
            g[j] = T.if_then_else(j < M, G[row, j], 0.0)
        for j in T.Parallel(BLOCK_M):
            terms[j] = y[j] * g[j]
        T.reduce_sum(terms, d, dim=0)
        for j in T.Parallel(BLOCK_M):
            GRAD[row, j] = y[j] * (g[j] - d[0])
    return GRAD
