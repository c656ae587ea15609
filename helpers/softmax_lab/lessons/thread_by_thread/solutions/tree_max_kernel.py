# Generated from notebooks/source/16_thread_by_thread.py
import tilelang
import tilelang.language as T


def distances(threads):
    """threads / 2, threads / 4, ..., 1."""
    return [threads // 2**k for k in range(1, threads.bit_length())]


@tilelang.jit
def tl_tree_max(A, THREADS: int):
    """B[row] = the largest value in A[row], which has one score for each thread."""
    N = T.const("N")
    A: T.Tensor((N, THREADS), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        thread = T.get_thread_binding()
        slots = T.alloc_shared((THREADS,), T.float32)
        slots[thread] = A[row, thread]
        for distance in distances(THREADS):
            if thread < distance:
                slots[thread] = T.max(slots[thread], slots[thread + distance])
        if thread == 0:
            B[row] = slots[0]
    return B
