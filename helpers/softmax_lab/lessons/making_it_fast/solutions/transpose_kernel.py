# Generated from notebooks/source/15_making_it_fast.py
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_transpose(A):
    """B[column, row] = A[row, column], coalesced and without bank conflicts."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(M, 32), T.ceildiv(N, 32), threads=128) as (across, down):
        tile = T.alloc_shared((32, 33), T.float32)  # the unused column starts each row one bank later
        thread = T.get_thread_binding()
        warp, lane = thread // 32, thread % 32
        for k in T.Serial(8):
            i = 4 * k + warp
            tile[i, lane] = A[down * 32 + i, across * 32 + lane]
        T.sync_threads()
        for k in T.Serial(8):
            j = 4 * k + warp
            B[across * 32 + j, down * 32 + lane] = tile[lane, j]
    return B
