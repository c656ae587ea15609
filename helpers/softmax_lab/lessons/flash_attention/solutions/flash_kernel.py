# Generated from notebooks/source/14_flash_attention.py
import math

import tilelang
import tilelang.language as T

LOG2_E = math.log2(math.e)
BY_ROWS = T.GemmWarpPolicy.FullRow


@tilelang.jit(pass_configs={"tl.enable_fast_math": True})
def tl_flash_attention(Q, K, V, causal, dtype, BLOCK_N, BLOCK_M, threads=128, stages=2, mask_all=False):
    """Out = softmax(Q @ K.T / sqrt(D)) @ V for each head. `mask_all` masks even whole tiles, to show the cost."""
    D = T.const("D")
    B, H, N, M = T.dynamic("B, H, N, M")
    Q: T.Tensor((B, H, N, D), dtype)
    K: T.Tensor((B, H, M, D), dtype)
    V: T.Tensor((B, H, M, D), dtype)
    Out = T.empty((B, H, N, D), dtype)
    scale = LOG2_E / T.sqrt(T.cast(D, T.float32))
    blocks = T.ceildiv(N, BLOCK_N)
    with T.Kernel(blocks, H, B, threads=threads) as (block, head, batch):
        queries = T.alloc_shared((BLOCK_N, D), dtype)
        keys = T.alloc_shared((BLOCK_M, D), dtype)
        values = T.alloc_shared((BLOCK_M, D), dtype)
        scores = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        terms = T.alloc_fragment((BLOCK_N, BLOCK_M), dtype)
        o = T.alloc_fragment((BLOCK_N, D), T.float32)
        m = T.alloc_fragment((BLOCK_N,), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        new_m = T.alloc_fragment((BLOCK_N,), T.float32)
        factor = T.alloc_fragment((BLOCK_N,), T.float32)
        tile_sum = T.alloc_fragment((BLOCK_N,), T.float32)

        first = (blocks - 1 - block) * BLOCK_N  # the last query block has the most work: start it first
        seen_by_all = T.min(first + 1, M) if causal else M
        seen_by_any = T.min(first + BLOCK_N, M) if causal else M
        T.copy(Q[batch, head, first : first + BLOCK_N, :], queries)
        T.fill(m, -T.infinity(T.float32))
        T.fill(s, 0)
        T.fill(o, 0)
        for k in T.Pipelined(T.ceildiv(seen_by_any, BLOCK_M), num_stages=stages):
            T.copy(K[batch, head, k * BLOCK_M : (k + 1) * BLOCK_M, :], keys)
            T.gemm(queries, keys, scores, transpose_B=True, clear_accum=True, policy=BY_ROWS)
            if mask_all or (k + 1) * BLOCK_M > seen_by_all:  # the tile is not whole
                for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                    seen = T.min(first + i + 1, M) if causal else M
                    scores[i, j] = T.if_then_else(
                        k * BLOCK_M + j < seen, scores[i, j], -T.infinity(T.float32)
                    )
            T.copy(V[batch, head, k * BLOCK_M : (k + 1) * BLOCK_M, :], values)
            T.reduce_max(scores, new_m, dim=1)
            for i in T.Parallel(BLOCK_N):
                new_m[i] = T.max(new_m[i], m[i])
                factor[i] = T.exp2((m[i] - new_m[i]) * scale)
                m[i] = new_m[i]
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                scores[i, j] = T.exp2((scores[i, j] - m[i]) * scale)
            T.reduce_sum(scores, tile_sum, dim=1)
            for i in T.Parallel(BLOCK_N):
                s[i] = s[i] * factor[i] + tile_sum[i]
            for i, d in T.Parallel(BLOCK_N, D):
                o[i, d] = o[i, d] * factor[i]
            T.copy(scores, terms)
            T.gemm(terms, values, o, policy=BY_ROWS)
        # Every key has now been seen.
        for i, d in T.Parallel(BLOCK_N, D):
            o[i, d] = o[i, d] / s[i]
        T.copy(o, Out[batch, head, first : first + BLOCK_N, :])
    return Out
