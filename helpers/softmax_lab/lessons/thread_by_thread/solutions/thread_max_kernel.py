# Generated from notebooks/source/16_thread_by_thread.py
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_thread_max(A, THREADS: int):
    """B[row, thread] = the largest of columns thread, thread + THREADS, thread + 2 * THREADS, ..."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, THREADS), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        thread = T.get_thread_binding()
        m = T.alloc_var(T.float32, init=-T.infinity(T.float32))
        for k in T.Serial(T.ceildiv(M, THREADS)):
            if k * THREADS + thread < M:
                m = T.max(m, A[row, k * THREADS + thread])
        B[row, thread] = m
    return B
