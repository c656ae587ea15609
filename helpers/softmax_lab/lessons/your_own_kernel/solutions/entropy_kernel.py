# Generated from notebooks/source/17_your_own_kernel.py
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_entropy(A, BLOCK_M: int):
    """entropy(A), in one pass over each row."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    H = T.empty((N,), T.float32)
    with T.Kernel(N, threads=128) as row:
        tile, terms = T.alloc_fragment((BLOCK_M,), T.float32), T.alloc_fragment((BLOCK_M,), T.float32)
        m, new_m = T.alloc_fragment((1,), T.float32), T.alloc_fragment((1,), T.float32)
        s, t = T.alloc_fragment((1,), T.float32), T.alloc_fragment((1,), T.float32)
        T.fill(m, -T.infinity(T.float32))
        T.fill(s, 0)
        T.fill(t, 0)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for j in T.Parallel(BLOCK_M):
                tile[j] = T.if_then_else(k * BLOCK_M + j < M, A[row, k * BLOCK_M + j], -T.infinity(T.float32))
            T.reduce_max(tile, new_m, dim=0)
            new_m[0] = T.max(new_m[0], m[0])
            s[0] *= T.exp(m[0] - new_m[0])
            t[0] *= T.exp(m[0] - new_m[0])
            m[0] = new_m[0]
            for j in T.Parallel(BLOCK_M):
                terms[j] = T.exp(tile[j] - m[0])
            T.reduce_sum(terms, s, dim=0, clear=False)
            for j in T.Parallel(BLOCK_M):
                terms[j] = T.if_then_else(k * BLOCK_M + j < M, tile[j] * terms[j], 0.0)  # -inf * 0 is NaN
            T.reduce_sum(terms, t, dim=0, clear=False)
        H[row] = m[0] - t[0] / s[0] + T.log(s[0])
    return H
