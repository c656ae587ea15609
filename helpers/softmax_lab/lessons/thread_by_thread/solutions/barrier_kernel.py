# Generated from notebooks/source/16_thread_by_thread.py
import tilelang
import tilelang.language as T


def distances(threads):
    """threads / 2, threads / 4, ..., 1."""
    return [threads // 2**k for k in range(1, threads.bit_length())]

NO_AUTOMATIC_BARRIERS = {"tl.disable_thread_storage_sync": True}


@tilelang.jit(pass_configs=NO_AUTOMATIC_BARRIERS)
def tl_tree_sum(A, THREADS: int):
    """B[row] = the sum of A[row], whichever thread is late."""
    N = T.const("N")
    A: T.Tensor((N, THREADS), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        thread = T.get_thread_binding()
        slots = T.alloc_shared((THREADS,), T.float32)
        slots[thread] = A[row, thread]
        for distance in distances(THREADS):
            T.sync_threads()  # outside the `if`, so that the idle threads get here too
            if thread < distance:
                slots[thread] += slots[thread + distance]
        if thread == 0:
            B[row] = slots[0]
    return B
