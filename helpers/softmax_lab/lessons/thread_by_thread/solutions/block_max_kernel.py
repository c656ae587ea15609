# Generated from notebooks/source/16_thread_by_thread.py
import tilelang
import tilelang.language as T


def distances(threads):
    """threads / 2, threads / 4, ..., 1."""
    return [threads // 2**k for k in range(1, threads.bit_length())]

NO_AUTOMATIC_BARRIERS = {"tl.disable_thread_storage_sync": True}


@tilelang.jit(pass_configs=NO_AUTOMATIC_BARRIERS)
def tl_block_max(A, THREADS: int):
    """B[row, thread] = the largest value in A[row], for every thread."""
    N = T.const("N")
    A: T.Tensor((N, THREADS), T.float32)
    B = T.empty((N, THREADS), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        thread = T.get_thread_binding()
        warp, lane = thread // 32, thread % 32
        slots = T.alloc_shared((THREADS // 32,), T.float32)
        m = T.alloc_var(T.float32, init=A[row, thread])
        for distance in distances(32):
            m = T.max(m, T.shfl_xor(m, distance))
        if lane == 0:
            slots[warp] = m
        T.sync_threads()
        for other in T.Serial(THREADS // 32):
            m = T.max(m, slots[other])
        B[row, thread] = m
    return B
