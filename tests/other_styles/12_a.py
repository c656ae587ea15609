# ruff: noqa: F821, F842


# %% exercise="log_softmax"
def log_softmax(scores):
    out = torch.full(scores.shape, -math.inf)
    for i in range(len(scores)):
        top = scores[i].max().item()
        total = sum(math.exp(score - top) for score in scores[i].tolist())
        real = scores[i] > -math.inf
        out[i, real] = scores[i, real] - top - math.log(total)
    return out


def softmax(x):
    return log_softmax(x).exp()


# %% exercise="fused_log_softmax"
@tilelang.jit
def tl_log_softmax(X, KEEP, SCALE: float, BLOCK_M: int):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    KEEP: T.Tensor((M,), T.bool)
    Y = T.empty((N, M), T.float32)
    with T.Kernel(N, threads=64) as r:
        scaled = T.alloc_shared((BLOCK_M,), T.float32)
        work = T.alloc_fragment((BLOCK_M,), T.float32)
        top = T.alloc_fragment((1,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        T.fill(scaled, -T.infinity(T.float32))
        for j in T.Parallel(M):
            if KEEP[j]:
                scaled[j] = X[r, j] * SCALE
        T.copy(scaled, work)
        T.reduce_max(work, top, dim=0)
        for j in T.Parallel(BLOCK_M):
            work[j] = T.exp(work[j] - top[0])
        T.reduce_sum(work, total, dim=0)
        for j in T.Parallel(BLOCK_M):
            if j < M:
                Y[r, j] = (scaled[j] - top[0]) - T.log2(total[0]) / LOG2_E
    return Y


# %% exercise="cross_entropy_kernel"
@tilelang.jit
def tl_cross_entropy(X, LABELS, BLOCK_M: int, THREADS: int, dtype: str):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), dtype)
    LABELS: T.Tensor((N,), T.int64)
    OUT = T.empty((N,), T.float32)
    TOPS = T.empty((N,), T.float32)
    TOTALS = T.empty((N,), T.float32)
    with T.Kernel(N, threads=THREADS) as r:
        part = T.alloc_fragment((BLOCK_M,), T.float32)
        top = T.alloc_fragment((1,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        m = T.alloc_var(T.float32, init=-T.infinity(T.float32))
        s = T.alloc_var(T.float32, init=0.0)
        for k in T.Pipelined(T.ceildiv(M, BLOCK_M)):
            for j in T.Parallel(BLOCK_M):
                if k * BLOCK_M + j < M:
                    part[j] = X[r, k * BLOCK_M + j]
                else:
                    part[j] = -T.infinity(T.float32)
            T.reduce_max(part, top, dim=0)
            new_m = T.max(m, top[0])
            for j in T.Parallel(BLOCK_M):
                part[j] = tl_safe_exp(part[j], new_m)
            T.reduce_sum(part, total, dim=0)
            s = s * tl_safe_exp(m, new_m) + total[0]
            m = new_m
        OUT[r] = T.log(s) - (T.cast(X[r, LABELS[r]], T.float32) - m)
        TOPS[r] = m
        TOTALS[r] = s
    return OUT, TOPS, TOTALS


# %% exercise="cross_entropy_backward"
@tilelang.jit
def tl_cross_entropy_backward(X, LABELS, TOPS, TOTALS, UPSTREAM, BLOCK_M: int, dtype: str):
    N, M = T.dynamic("N, M")
    X: T.Tensor((N, M), dtype)
    LABELS: T.Tensor((N,), T.int64)
    TOPS: T.Tensor((N,), T.float32)
    TOTALS: T.Tensor((N,), T.float32)
    UPSTREAM: T.Tensor((N,), T.float32)
    DX = T.empty((N, M), dtype)
    with T.Kernel(N, T.ceildiv(M, BLOCK_M), threads=32) as (r, p):
        part = T.alloc_fragment((BLOCK_M,), T.float32)
        T.copy(X[r, p * BLOCK_M : (p + 1) * BLOCK_M], part)
        for j in T.Parallel(BLOCK_M):
            part[j] = T.exp(part[j] - TOPS[r]) / TOTALS[r]
            if p * BLOCK_M + j == LABELS[r]:
                part[j] -= 1
            part[j] *= UPSTREAM[r]
        T.copy(part, DX[r, p * BLOCK_M : (p + 1) * BLOCK_M])
    return DX


# %% exercise="softmax_backward"
@tilelang.jit
def tl_softmax_backward(W, DW, BLOCK_M: int):
    N, M = T.const("N, M")
    W: T.Tensor((N, M), T.float32)
    DW: T.Tensor((N, M), T.float32)
    DX = T.empty((N, M), T.float32)
    with T.Kernel(N, threads=128) as r:
        w = T.alloc_shared((BLOCK_M,), T.float32)
        dw = T.alloc_shared((BLOCK_M,), T.float32)
        dot = T.alloc_var(T.float32, init=0.0)
        T.copy(W[r, 0:BLOCK_M], w)
        T.copy(DW[r, 0:BLOCK_M], dw)
        for j in T.Serial(M):
            dot += w[j] * dw[j]
        for j in T.Parallel(M):
            DX[r, j] = w[j] * (dw[j] - dot)
    return DX
