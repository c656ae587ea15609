# ruff: noqa: F821, F842


# %% exercise="sectors_touched"
def sectors_touched(step, size):
    addresses = torch.arange(32) * step * size
    return torch.tensor((addresses // 32).unique().numel())


# %% exercise="coalesced_kernel"
@tilelang.jit
def tl_fast_double(X):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    Y = T.empty((N, M), T.float32)
    with T.Kernel(N, T.ceildiv(M, 1024), threads=256) as (r, part):
        for j in T.Parallel(1024):
            if part * 1024 + j < M:
                Y[r, part * 1024 + j] = X[r, part * 1024 + j] + X[r, part * 1024 + j]
    return Y


x = torch.ones(3)  # left over from trying it out


# %% exercise="bank_passes"
def bank_passes(words):
    import math

    return float(math.gcd(words, 32))


# %% exercise="transpose_kernel"
@tilelang.jit
def tl_transpose(X):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    Y = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(N, 32), T.ceildiv(M, 32), threads=(32, 8)) as (down, across):
        x, y = T.get_thread_binding(0), T.get_thread_binding(1)
        swizzled = T.alloc_shared((32, 32), T.float32)
        for k in T.unroll(4):
            swizzled[8 * k + y, x ^ (8 * k + y)] = X[down * 32 + 8 * k + y, across * 32 + x]
        T.sync_threads()
        for k in T.unroll(4):
            Y[across * 32 + 8 * k + y, down * 32 + x] = swizzled[x, x ^ (8 * k + y)]
    return Y


# %% exercise="occupancy_kernel"
@tilelang.jit
def tl_wide_softmax(X):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    Y = T.empty((N, M), T.float32)
    with T.Kernel(N, threads=512) as r:
        values = T.alloc_fragment((1, 16384), T.float32)
        top = T.alloc_fragment((1,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        for i, j in T.Parallel(1, 16384):
            values[i, j] = T.if_then_else(j < M, X[r, j], -T.infinity(T.float32))
        T.reduce_max(values, top, dim=1)
        for i, j in T.Parallel(1, 16384):
            values[i, j] = T.exp(values[i, j] - top[i])
        T.reduce_sum(values, total, dim=1)
        for i, j in T.Parallel(1, 16384):
            Y[r, j] = values[i, j] / total[i]
    return Y


# %% exercise="roofline_kernel"
@tilelang.jit
def tl_short_softmax(X, WIDTH: int):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    Y = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, 16), threads=256) as b:
        staged = T.alloc_shared((16, WIDTH), T.float32)
        z = T.alloc_fragment((16, WIDTH), T.float32)
        top = T.alloc_fragment((16,), T.float32)
        total = T.alloc_fragment((16,), T.float32)
        T.copy(X[b * 16, 0], staged)
        for i, j in T.Parallel(16, WIDTH):
            z[i, j] = T.if_then_else(j < M, staged[i, j] * 1.4426950408889634, -T.infinity(T.float32))
        T.reduce_max(z, top, dim=1)
        for i, j in T.Parallel(16, WIDTH):
            z[i, j] = T.exp2(z[i, j] - top[i])
        T.reduce_sum(z, total, dim=1)
        for i, j in T.Parallel(16, WIDTH):
            z[i, j] *= 1 / total[i]
        T.copy(z, Y[b * 16, 0])
    return Y
