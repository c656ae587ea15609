# ruff: noqa: F821, F842

# %% exercise="row_lse_kernel"
@tilelang.jit
def tl_row_lse(X, rows: int, columns: int):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    out = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, rows), threads=128) as bx:
        z = T.alloc_fragment((rows, columns), T.float32)
        m = T.alloc_fragment((rows,), T.float32)
        s = T.alloc_fragment((rows,), T.float32)
        before = T.alloc_fragment((rows,), T.float32)
        T.fill(m, -T.infinity(T.float32))
        T.clear(s)
        for k in T.Serial(T.ceildiv(M, columns)):
            for i, j in T.Parallel(rows, columns):
                if k * columns + j < M:
                    z[i, j] = X[bx * rows + i, k * columns + j] * LOG2_E
                else:
                    z[i, j] = -T.infinity(T.float32)
            T.copy(m, before)
            T.reduce_max(z, m, dim=1, clear=False)
            for i in T.Parallel(rows):
                s[i] *= T.exp2(before[i] - m[i])
            for i, j in T.Parallel(rows, columns):
                z[i, j] = T.exp2(z[i, j] - m[i])
            T.reduce_sum(z, s, dim=1, clear=False)
        for i in T.Parallel(rows):
            out[bx * rows + i] = m[i] + T.log2(s[i])
    return out


# %% exercise="weights_kernel"
@tilelang.jit
def tl_weights(X, totals, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    totals: T.Tensor((N,), T.float32)
    W = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=64) as (down, across):
        for i, j in T.Parallel(BLOCK_N, BLOCK_M):
            row, column = down * BLOCK_N + i, across * BLOCK_M + j
            W[row, column] = T.exp2(X[row, column] * LOG2_E - totals[row])
    return W


# %% exercise="two_pass_kernel"
@tilelang.jit
def tl_softmax(scores, rows: int, columns: int):
    N, M = T.const("N, M")
    scores: T.Tensor((N, M), T.float32)
    weights = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, rows), threads=128) as bx:
        T.annotate_safe_value({scores: -T.infinity(T.float32)})
        piece = T.alloc_fragment((rows, columns), T.float32)
        top = T.alloc_fragment((rows,), T.float32)
        total = T.alloc_fragment((rows,), T.float32)
        T.fill(top, -T.infinity(T.float32))
        T.clear(total)
        for k in T.Serial(T.ceildiv(M, columns)):
            T.copy(scores[bx * rows, k * columns], piece)
            T.reduce_max(piece, top, dim=1, clear=False)
        for k in T.Serial(T.ceildiv(M, columns)):
            T.copy(scores[bx * rows, k * columns], piece)
            for i, j in T.Parallel(rows, columns):
                piece[i, j] = T.exp(piece[i, j] - top[i])
            T.reduce_sum(piece, total, dim=1, clear=False)
        for k in T.Serial(T.ceildiv(M, columns)):
            T.copy(scores[bx * rows, k * columns], piece)
            for i, j in T.Parallel(rows, columns):
                piece[i, j] = T.exp(piece[i, j] - top[i]) / total[i]
            T.copy(piece, weights[bx * rows, k * columns])
    return weights
