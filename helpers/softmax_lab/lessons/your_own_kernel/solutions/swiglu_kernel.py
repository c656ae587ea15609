# Generated from notebooks/source/17_your_own_kernel.py
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_swiglu(G, U):
    """swiglu(G, U), for fp16 matrices of any shape."""
    N, M = T.const("N, M")
    G: T.Tensor((N, M), T.float16)
    U: T.Tensor((N, M), T.float16)
    B = T.empty((N, M), T.float16)
    with T.Kernel(T.ceildiv(N, 8), T.ceildiv(M, 256), threads=128) as (down, across):
        for i, j in T.Parallel(8, 256):
            row, column = down * 8 + i, across * 256 + j
            g, u = T.cast(G[row, column], T.float32), T.cast(U[row, column], T.float32)
            B[row, column] = T.cast(g / (1 + T.exp(-g)) * u, T.float16)
    return B
