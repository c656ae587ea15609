# Generated from notebooks/source/14_flash_attention.py
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_scores(Q, K, BLOCK_N: int, BLOCK_M: int):
    """S = Q @ K.T"""
    N, M, D = T.const("N, M, D")
    Q: T.Tensor((N, D), T.float16)
    K: T.Tensor((M, D), T.float16)
    S = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        queries = T.alloc_shared((BLOCK_N, D), T.float16)
        keys = T.alloc_shared((BLOCK_M, D), T.float16)
        scores = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        first = block * BLOCK_N
        T.copy(Q[first : first + BLOCK_N, :], queries)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            T.copy(K[k * BLOCK_M : (k + 1) * BLOCK_M, :], keys)
            T.gemm(queries, keys, scores, transpose_B=True, clear_accum=True)
            T.copy(scores, S[first : first + BLOCK_N, k * BLOCK_M : (k + 1) * BLOCK_M])
    return S
