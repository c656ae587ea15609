# Generated from notebooks/source/15_making_it_fast.py
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_wide_softmax(A):
    """B[row] = softmax(A[row]), for rows of up to 15,360 scores."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    width = 512  # 16 warps share the row, and each step has a score for every thread
    steps = T.ceildiv(M, width)
    with T.Kernel(N, threads=width) as row:
        kept = T.alloc_shared((steps, width), T.float32)
        partial = T.alloc_fragment((width,), T.float32)
        m, s = T.alloc_fragment((1,), T.float32), T.alloc_fragment((1,), T.float32)
        T.fill(partial, -T.infinity(T.float32))
        for k in T.Serial(steps):
            for j in T.Parallel(width):
                kept[k, j] = T.if_then_else(k * width + j < M, A[row, k * width + j], -T.infinity(T.float32))
                partial[j] = T.max(partial[j], kept[k, j])
        T.reduce_max(partial, m, dim=0)
        T.fill(partial, 0)
        for k in T.Serial(steps):
            for j in T.Parallel(width):
                partial[j] += T.exp(kept[k, j] - m[0])
        T.reduce_sum(partial, s, dim=0)
        for k in T.Serial(steps):
            for j in T.Parallel(width):
                B[row, k * width + j] = T.exp(kept[k, j] - m[0]) / s[0]
    return B
