# Generated from notebooks/source/15_making_it_fast.py
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_fast_double(A):
    """B = 2 * A, with coalesced reads and writes."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(M, 32), T.ceildiv(N, 32), threads=128) as (across, down):
        thread = T.get_thread_binding()
        warp, lane = thread // 32, thread % 32
        for k in T.Serial(8):
            i, j = 4 * k + warp, lane  # neighbouring lanes take neighbouring columns
            row, column = down * 32 + i, across * 32 + j
            B[row, column] = 2 * A[row, column]
    return B
