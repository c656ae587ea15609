# Generated from notebooks/source/04_first_kernel.py
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_add_1d(A, B, BLOCK_N: int):
    """C = A + B, for fp16 vectors of any length N."""
    N = T.const("N")
    A: T.Tensor((N,), T.float16)
    B: T.Tensor((N,), T.float16)
    C = T.empty((N,), T.float16)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        for i in T.Parallel(BLOCK_N):
            position = block * BLOCK_N + i
            C[position] = A[position] + B[position]
    return C
