# Generated from notebooks/source/16_thread_by_thread.py
import tilelang
import tilelang.language as T


def distances(threads):
    """threads / 2, threads / 4, ..., 1."""
    return [threads // 2**k for k in range(1, threads.bit_length())]

NO_AUTOMATIC_BARRIERS = {"tl.disable_thread_storage_sync": True}


@tilelang.jit(pass_configs=NO_AUTOMATIC_BARRIERS)
def tl_warp_max(A):
    """B[row, lane] = the largest value in A[row], for every lane."""
    N = T.const("N")
    A: T.Tensor((N, 32), T.float32)
    B = T.empty((N, 32), T.float32)
    with T.Kernel(N, threads=32) as row:
        lane = T.get_thread_binding()
        m = T.alloc_var(T.float32, init=A[row, lane])
        for distance in distances(32):
            m = T.max(m, T.shfl_xor(m, distance))
        B[row, lane] = m
    return B
