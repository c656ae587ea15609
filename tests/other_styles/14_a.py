# ruff: noqa: F821, F842


# %% exercise="merge_outputs"
def merge_outputs(m1, s1, o1, m2, s2, o2):
    m, s, o = m1.copy(), s1.copy(), o1.copy()
    for i in range(len(m)):
        m[i, 0] = max(m1[i, 0], m2[i, 0])
        old, new = math.exp(m1[i, 0] - m[i, 0]), math.exp(m2[i, 0] - m[i, 0])
        s[i] = old * s1[i] + new * s2[i]
        o[i] = old * o1[i] + new * o2[i]
    return [torch.tensor(each, dtype=torch.float64) for each in (m, s, o)]


# %% exercise="flash_attention"
def summary(queries, keys, values):
    scores = np.einsum("nd,md->nm", queries, keys)
    top = scores.max(axis=1).reshape(-1, 1)
    terms = np.exp(scores - top)
    return top, terms.sum(axis=1).reshape(-1, 1), terms.dot(values)


def flash_attention(Q, K, V, BLOCK_N, BLOCK_M):
    Q /= np.sqrt(Q.shape[3])
    result = np.zeros(Q.shape)
    for b in range(len(Q)):
        for h in range(len(Q[b])):
            for first in range(0, Q.shape[2], BLOCK_N):
                state = None
                for j in reversed(range(0, K.shape[2], BLOCK_M)):
                    keys, values = K[b, h, j : j + BLOCK_M], V[b, h, j : j + BLOCK_M]
                    tile = summary(Q[b, h, first : first + BLOCK_N], keys, values)
                    state = tile if state is None else [each.numpy() for each in merge_outputs(*state, *tile)]
                result[b, h, first : first + BLOCK_N] = state[2] / state[1]
    return result


# %% exercise="causal_tiles"
def causal_tiles(start, height, width, keys):
    return [np.floor(min(start + 1, keys) / width), np.ceil(min(start + height, keys) / width)]


# %% exercise="scores_kernel"
@tilelang.jit
def tl_scores(A, B, BLOCK_N: int, BLOCK_M: int):
    N, M, D = T.const("N, M, D")
    A: T.Tensor((N, D), T.float16)
    B: T.Tensor((M, D), T.float16)
    C = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as bx:
        a = T.alloc_shared((BLOCK_N, D), T.float16)
        b = T.alloc_shared((D, BLOCK_M), T.float16)
        c = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        T.copy(A[bx * BLOCK_N, 0], a)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for j, d in T.Parallel(BLOCK_M, D):
                b[d, j] = B[k * BLOCK_M + j, d]
            T.clear(c)
            T.gemm(a, b, c)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                if bx * BLOCK_N + i < N and k * BLOCK_M + j < M:
                    C[bx * BLOCK_N + i, k * BLOCK_M + j] = c[i, j]
    return C


# %% exercise="flash_kernel"
@tilelang.jit(pass_configs={"tl.enable_fast_math": True})
def tl_flash_attention(Q, KEYS, V, causal, dtype, BLOCK_N, BLOCK_M, threads=128, stages=2, mask_all=False):
    D = T.const("D")
    B, H, N, M = T.dynamic("B, H, N, M")
    Q: T.Tensor((B, H, N, D), dtype)
    KEYS: T.Tensor((B, H, M, D), dtype)
    V: T.Tensor((B, H, M, D), dtype)
    Result = T.empty((B, H, N, D), dtype)
    root = T.sqrt(T.cast(D, T.float32))
    with T.Kernel(T.ceildiv(N, BLOCK_N), H, B, threads=threads) as (block, head, batch):
        q = T.alloc_shared((BLOCK_N, D), dtype)
        keys = T.alloc_shared((BLOCK_M, D), dtype)
        values = T.alloc_shared((BLOCK_M, D), dtype)
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        p = T.alloc_shared((BLOCK_N, BLOCK_M), dtype)
        acc = T.alloc_fragment((BLOCK_N, D), T.float32)
        top = T.alloc_fragment((BLOCK_N,), T.float32)
        old = T.alloc_fragment((BLOCK_N,), T.float32)
        total = T.alloc_fragment((BLOCK_N,), T.float32)

        first = block * BLOCK_N
        seen_by_any = T.min(first + BLOCK_N, M) if causal else M
        T.copy(Q[batch, head, first : first + BLOCK_N, :], q)
        T.fill(top, -T.infinity(T.float32))
        T.clear(total)
        T.clear(acc)
        for k in T.Pipelined(T.ceildiv(seen_by_any, BLOCK_M), num_stages=stages):
            T.copy(KEYS[batch, head, k * BLOCK_M : (k + 1) * BLOCK_M, :], keys)
            T.gemm(q, keys, x, transpose_B=True, clear_accum=True, policy=BY_ROWS)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                seen = T.min(first + i + 1, M) if causal else M
                if k * BLOCK_M + j >= seen:
                    x[i, j] = -T.infinity(T.float32)
            T.copy(V[batch, head, k * BLOCK_M : (k + 1) * BLOCK_M, :], values)
            T.copy(top, old)
            T.reduce_max(x, top, dim=1, clear=False)
            for i in T.Parallel(BLOCK_N):
                total[i] *= T.exp((old[i] - top[i]) / root)
            for i, d in T.Parallel(BLOCK_N, D):
                acc[i, d] *= T.exp((old[i] - top[i]) / root)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                x[i, j] = T.exp((x[i, j] - top[i]) / root)
                p[i, j] = x[i, j]
            T.reduce_sum(x, total, dim=1, clear=False)
            T.gemm(p, values, acc, policy=BY_ROWS)
        for i, d in T.Parallel(BLOCK_N, D):
            if first + i < N:
                Result[batch, head, first + i, d] = acc[i, d] / total[i]
    return Result
