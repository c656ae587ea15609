# ruff: noqa: F821, F842


# %% exercise="tree_sum"
def tree_sum(matrix):
    def halves(values):
        if len(values) == 1:
            return values[0]
        middle = len(values) // 2
        return halves(values[:middle]) + halves(values[middle:])

    return torch.stack([halves(list(row)) for row in matrix])


# %% exercise="kahan_sum"
def kahan_sum(x):
    totals = []
    for row in x:
        total = debt = torch.tensor(0, dtype=x.dtype)
        for value in row:
            y = value - debt
            t = total + y
            debt = (t - total) - y
            total = t
        totals.append(total.item())
    return torch.tensor(totals, dtype=x.dtype)


# %% exercise="safe_exp"
def safe_exp(scores, maxima):
    out = torch.zeros(len(scores), scores.shape[1])
    for i in range(len(scores)):
        real = scores[i] != -math.inf
        out[i, real] = torch.exp(scores[i, real].float() - maxima[i, 0].item())
    return out


# %% exercise="half_kernel"
@tilelang.jit
def tl_softmax_16(X, BLOCK_N: int, BLOCK_M: int, dtype: str):
    N, M = T.dynamic("N, M")
    X: T.Tensor((N, M), dtype)
    Y = T.empty((N, M), dtype)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=64) as bx:
        buf = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        top = T.alloc_fragment((BLOCK_N,), T.float32)
        total = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(top, -T.infinity(T.float32))
        T.clear(total)
        for k in T.Pipelined(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                if bx * BLOCK_N + i < N and k * BLOCK_M + j < M:
                    buf[i, j] = X[bx * BLOCK_N + i, k * BLOCK_M + j]
                else:
                    buf[i, j] = -T.infinity(T.float32)
            T.reduce_max(buf, top, dim=1, clear=False)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                if bx * BLOCK_N + i < N and k * BLOCK_M + j < M:
                    buf[i, j] = tl_safe_exp(X[bx * BLOCK_N + i, k * BLOCK_M + j], top[i])
                else:
                    buf[i, j] = 0.0
            T.reduce_sum(buf, total, dim=1, clear=False)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                r, c = bx * BLOCK_N + i, k * BLOCK_M + j
                if r < N and c < M:
                    Y[r, c] = tl_safe_exp(X[r, c], top[i]) / total[i]
    return Y
