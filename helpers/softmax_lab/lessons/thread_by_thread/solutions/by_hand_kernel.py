# Generated from notebooks/source/16_thread_by_thread.py
import tilelang
import tilelang.language as T


def distances(threads):
    """threads / 2, threads / 4, ..., 1."""
    return [threads // 2**k for k in range(1, threads.bit_length())]

NO_AUTOMATIC_BARRIERS = {"tl.disable_thread_storage_sync": True}


@tilelang.jit(pass_configs=NO_AUTOMATIC_BARRIERS)
def tl_softmax_by_hand(A, THREADS: int):
    """B[row] = softmax(A[row]), with no ready-made reduction."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        thread = T.get_thread_binding()
        warp, lane = thread // 32, thread % 32
        slots = T.alloc_shared((THREADS // 32,), T.float32)

        m = T.alloc_var(T.float32, init=-T.infinity(T.float32))
        for k in T.Serial(T.ceildiv(M, THREADS)):
            if k * THREADS + thread < M:
                m = T.max(m, A[row, k * THREADS + thread])
        for distance in distances(32):
            m = T.max(m, T.shfl_xor(m, distance))
        if lane == 0:
            slots[warp] = m
        T.sync_threads()
        for other in T.Serial(THREADS // 32):
            m = T.max(m, slots[other])

        s = T.alloc_var(T.float32, init=0)
        for k in T.Serial(T.ceildiv(M, THREADS)):
            if k * THREADS + thread < M:
                s += T.exp(A[row, k * THREADS + thread] - m)
        for distance in distances(32):
            s += T.shfl_xor(s, distance)
        T.sync_threads()  # a slow warp may still be reading the maxima
        if lane == 0:
            slots[warp] = s
        T.sync_threads()
        s = 0  # this warp's sum is in the slots too
        for other in T.Serial(THREADS // 32):
            s += slots[other]

        for k in T.Serial(T.ceildiv(M, THREADS)):
            B[row, k * THREADS + thread] = T.exp(A[row, k * THREADS + thread] - m) / s
    return B
