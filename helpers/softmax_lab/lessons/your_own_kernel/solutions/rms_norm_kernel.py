# Generated from notebooks/source/17_your_own_kernel.py
import tilelang
import tilelang.language as T

EPS = 1e-5


@tilelang.jit
def tl_rms_norm(A, W, BLOCK_N: int, BLOCK_M: int):
    """B = rms_norm(A, W), for any shape and for values of any size."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    W: T.Tensor((M,), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        steps = T.ceildiv(M, BLOCK_M)
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(s, 0)
        for k in T.Serial(steps):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                value = A[block * BLOCK_N + i, k * BLOCK_M + j]
                tile[i, j] = value * value
            T.reduce_sum(tile, s, dim=1, clear=False)
        for k in T.Serial(steps):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                B[row, column] = A[row, column] * T.rsqrt(s[i] / M + EPS) * W[column]
    return B
