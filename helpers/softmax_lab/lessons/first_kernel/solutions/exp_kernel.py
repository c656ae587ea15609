# Generated from notebooks/source/04_first_kernel.py
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_exp(A):
    """B = exp(A), element by element."""
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(1, threads=128):
        for i in T.Parallel(N):
            B[i] = T.exp(A[i])
    return B
