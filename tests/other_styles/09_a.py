# ruff: noqa: F821, F842


# %% exercise="unfused_bytes"
def unfused_bytes(rows, columns, size):
    matrix, column = torch.tensor(rows * columns), torch.tensor(rows)
    lines = [matrix + column, 2 * matrix + column, 2 * matrix, matrix + column, 2 * matrix + column]
    return torch.stack(lines).sum() * size


# %% exercise="row_in_registers"
@tilelang.jit
def tl_row_softmax(X, BLOCK_M: int, THREADS: int, dtype: str):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), dtype)
    Y = T.empty((N, M), dtype)
    with T.Kernel(N, threads=THREADS) as r:
        staged = T.alloc_shared((BLOCK_M,), dtype)
        values = T.alloc_fragment((BLOCK_M,), T.float32)
        top = T.alloc_fragment((1,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        inverse = T.alloc_var(T.float32)
        T.copy(X[r, 0:BLOCK_M], staged)
        for j in T.Parallel(BLOCK_M):
            if j < M:
                values[j] = staged[j]
            else:
                values[j] = -T.infinity(T.float32)
        T.reduce_max(values, top, dim=0)
        for j in T.Parallel(BLOCK_M):
            values[j] = T.exp(values[j] - top[0])
        T.reduce_sum(values, total, dim=0)
        inverse = 1 / total[0]
        for j in T.Parallel(BLOCK_M):
            if j < M:
                Y[r, j] = values[j] * inverse
    return Y


x = torch.ones(3)  # left over from trying it out


# %% exercise="achieved_bandwidth"
def achieved_bandwidth(rows, columns, size, time):
    seconds = float(time) / 1e6
    if seconds <= 0:
        raise ValueError("a time must be positive")
    return torch.tensor(2 * rows * columns * size / seconds / 1e12, dtype=torch.float64)


# %% exercise="widest_load"
def widest_load(width, size):
    row = width * size
    load = 16.0
    while row % load:
        load /= 2
    return load
