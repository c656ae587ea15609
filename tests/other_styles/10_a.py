# ruff: noqa: F821, F842


# %% exercise="slice_stats_kernel"
@tilelang.jit
def tl_slice_stats(X, BLOCK_M: int):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    P = T.ceildiv(M, BLOCK_M)
    TOPS = T.empty((N, P), T.float32)
    TOTALS = T.empty((N, P), T.float32)
    with T.Kernel(N, P, threads=64) as (row, p):
        part = T.alloc_fragment((1, BLOCK_M), T.float32)
        top = T.alloc_fragment((1,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        T.fill(part, -T.infinity(T.float32))
        for j in T.Parallel(BLOCK_M):
            if p * BLOCK_M + j < M:
                part[0, j] = X[row, p * BLOCK_M + j]
        T.reduce_max(part, top, dim=1)
        for j in T.Parallel(BLOCK_M):
            if part[0, j] == -T.infinity(T.float32):
                part[0, j] = 0.0
            else:
                part[0, j] = T.exp(part[0, j] - top[0])
        T.reduce_sum(part, total, dim=1)
        T.copy(top, TOPS[row, p : p + 1])
        T.copy(total, TOTALS[row, p : p + 1])
    return TOPS, TOTALS


# %% exercise="merge_slices"
def merge_slices(tops, totals):
    tops, totals = tops.numpy(), totals.numpy()
    m = tops.max(axis=1)
    s = (totals * math.e ** (tops - m.reshape(len(m), 1))).sum(axis=1)
    return [torch.from_numpy(m), torch.from_numpy(s)]


def softmax(x):
    return x.exp() / x.exp().sum()


scores = torch.ones(2, 3)  # left over from trying it out


# %% exercise="finish_kernel"
@tilelang.jit
def tl_finish(X, TOPS, TOTALS, BLOCK_M: int):
    N, M, P = T.const("N, M, P")
    X: T.Tensor((N, M), T.float32)
    TOPS: T.Tensor((N, P), T.float32)
    TOTALS: T.Tensor((N, P), T.float32)
    Y = T.empty((N, M), T.float32)
    with T.Kernel(P, N, threads=threads_for(BLOCK_M)) as (p, row):
        m = T.alloc_var(T.float32, init=-T.infinity(T.float32))
        s = T.alloc_var(T.float32, init=0.0)
        for q in T.Serial(P):
            if TOTALS[row, q] != 0:
                if TOPS[row, q] > m:
                    s = s * T.exp(m - TOPS[row, q]) + TOTALS[row, q]
                    m = TOPS[row, q]
                else:
                    s += TOTALS[row, q] * T.exp(TOPS[row, q] - m)
        for j in T.Parallel(BLOCK_M):
            if p * BLOCK_M + j < M:
                Y[row, p * BLOCK_M + j] = T.exp(X[row, p * BLOCK_M + j] - m) / s
    return Y


# %% exercise="cluster_kernel"
def term(x, m):
    return T.if_then_else(x == -T.infinity(T.float32), 0.0, T.exp(x - m))


@T.macro
def publish(WORKSPACE, row, p, value):
    WORKSPACE[row, p] = value[0]


@tilelang.jit
def tl_cluster_softmax(X, P: int, BLOCK_M: int):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    Y = T.empty((N, M), T.float32)
    TOPS = T.empty((N, P), T.float32)
    TOTALS = T.empty((N, P), T.float32)
    with T.ClusterKernel(P, N, cluster_dims=P, threads=threads_for(BLOCK_M)) as (p, row):
        part = T.alloc_fragment((BLOCK_M,), T.float32)
        top = T.alloc_fragment((1,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        m = T.alloc_var(T.float32, init=-T.infinity(T.float32))
        s = T.alloc_var(T.float32, init=0.0)
        for j in T.Parallel(BLOCK_M):
            part[j] = T.if_then_else(p * BLOCK_M + j < M, X[row, p * BLOCK_M + j], -T.infinity(T.float32))
        T.reduce_max(part, top, dim=0)
        publish(TOPS, row, p, top)
        T.cluster_sync()
        for q in T.Serial(P):
            m = T.max(m, TOPS[row, q])
        for j in T.Parallel(BLOCK_M):
            part[j] = term(part[j], m)
        T.reduce_sum(part, total, dim=0)
        publish(TOTALS, row, p, total)
        T.cluster_sync()
        for q in T.Serial(P):
            s += TOTALS[row, q]
        for j in T.Parallel(BLOCK_M):
            if p * BLOCK_M + j < M:
                Y[row, p * BLOCK_M + j] = part[j] / s
    return Y, TOPS, TOTALS
