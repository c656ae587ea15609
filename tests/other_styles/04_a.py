# ruff: noqa: F821, F842

# %% exercise="exp_kernel"
@tilelang.jit
def tl_exp(X):
    N = T.const("N")
    X: T.Tensor((N,), T.float32)
    Y = T.empty((N,), T.float32)
    with T.Kernel(1, threads=128):
        for element in T.Parallel(N):
            Y[element] = T.exp2(X[element] * 1.4426950408889634)
    return Y


# %% exercise="vector_add_kernel"
@tilelang.jit
def tl_add_1d(left, right, size: int):
    N = T.const("N")
    left: T.Tensor((N,), T.float16)
    right: T.Tensor((N,), T.float16)
    total = T.empty((N,), T.float16)
    with T.Kernel((N + size - 1) // size, threads=64) as bx:
        a = T.alloc_shared((size,), T.float16)
        b = T.alloc_shared((size,), T.float16)
        T.copy(left[bx * size], a)
        T.copy(right[bx * size], b)
        for i in T.Parallel(size):
            a[i] += b[i]
        T.copy(a, total[bx * size])
    return total


# %% exercise="row_sum_kernel"
@tilelang.jit
def tl_row_sum(X, rows: int, columns: int):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    totals = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, rows), threads=128) as bx:
        piece = T.alloc_fragment((rows, columns), T.float32)
        running = T.alloc_fragment((rows,), T.float32)
        T.clear(running)
        for step in T.Pipelined(T.ceildiv(M, columns)):
            T.copy(X[bx * rows, step * columns], piece)
            T.reduce_sum(piece, running, dim=1, clear=False)
        T.copy(running, totals[bx * rows])
    return totals


scores = torch.ones(3, 4)
print(run(tl_row_sum, scores, 2, 4))


# %% exercise="row_max_kernel"
@tilelang.jit
def tl_row_max(X, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    highest = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as bx:
        T.annotate_safe_value({X: -T.infinity(T.float32)})
        piece = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        best = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(best, -T.infinity(T.float32))
        for step in T.Serial(T.ceildiv(M, BLOCK_M)):
            T.copy(X[bx * BLOCK_N, step * BLOCK_M], piece)
            T.reduce_max(piece, best, dim=1, clear=False)
        T.copy(best, highest[bx * BLOCK_N])
    return highest
