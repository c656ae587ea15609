# ruff: noqa: F821, F842


# %% exercise="rms_norm_kernel"
@tilelang.jit
def tl_rms_norm(X, weights, rows: int, columns: int):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), "float32")
    weights: T.Tensor((M,), "float32")
    Y = T.empty((N, M), "float32")
    with T.Kernel(T.ceildiv(N, rows), threads=128) as b:
        tile, squares = (
            T.alloc_fragment((rows, columns), "float32"),
            T.alloc_fragment((rows, columns), "float32"),
        )
        root = T.alloc_fragment((rows,), "float32")
        T.clear(squares)
        for k in range(T.ceildiv(M, columns)):
            T.copy(X[b * rows, k * columns], tile)
            for i, j in T.Parallel(rows, columns):
                squares[i, j] += tile[i, j] * tile[i, j] / M
        T.reduce_sum(squares, root, dim=1)
        for k in range(T.ceildiv(M, columns)):
            T.copy(X[b * rows, k * columns], tile)
            for i, j in T.Parallel(rows, columns):
                tile[i, j] *= weights[k * columns + j] / T.sqrt(1e-5 + root[i])
            T.copy(tile, Y[b * rows, k * columns])
    return Y


x = w = torch.ones(3)  # left over from trying it out


# %% exercise="swiglu_kernel"
@tilelang.jit
def tl_swiglu(G, U):
    N, M = T.const("N, M")
    G: T.Tensor((N, M), "float16")
    U: T.Tensor((N, M), "float16")
    out = T.empty((N, M), "float16")
    with T.Kernel(N, threads=256) as r:
        for j in T.Parallel(M):
            g = G[r, j].astype("float32")
            out[r, j] = g * T.sigmoid(g) * U[r, j]
    return out


# %% exercise="layer_norm_kernel"
@tilelang.jit
def tl_layer_norm(A, W, BIAS, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    W: T.Tensor((M,), T.float32)
    BIAS: T.Tensor((M,), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, 2), threads=128) as block:
        rows = T.alloc_shared((2, BLOCK_M), T.float32)
        terms = T.alloc_fragment((2, BLOCK_M), T.float32)
        mean, variance = T.alloc_fragment((2,), T.float32), T.alloc_fragment((2,), T.float32)
        T.copy(A[block * 2, 0], rows)
        for i, j in T.Parallel(2, BLOCK_M):
            terms[i, j] = rows[i, j] / M
        T.reduce_sum(terms, mean, dim=1)
        for i, j in T.Parallel(2, BLOCK_M):
            if j < M:
                terms[i, j] = (rows[i, j] - mean[i]) * (rows[i, j] - mean[i]) / M
        T.reduce_sum(terms, variance, dim=1)
        for i, j in T.Parallel(2, BLOCK_M):
            B[block * 2 + i, j] = BIAS[j] + W[j] * (rows[i, j] - mean[i]) / T.sqrt(variance[i] + EPS)
    return B


# %% exercise="entropy_kernel"
@tilelang.jit
def tl_entropy(A, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    H = T.empty((N,), T.float32)
    with T.Kernel(N, threads=128) as row:
        # Each column of the tile keeps its own (m, s, t), and they are merged at the end.
        m, s, t = (T.alloc_fragment((BLOCK_M,), T.float32) for _ in range(3))
        top, s_all, t_all = (T.alloc_fragment((1,), T.float32) for _ in range(3))
        T.fill(m, -T.infinity(T.float32))
        T.clear(s)
        T.clear(t)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for j in T.Parallel(BLOCK_M):
                if k * BLOCK_M + j < M:
                    score = A[row, k * BLOCK_M + j]
                    higher = T.max(m[j], score)
                    s[j] = s[j] * T.exp(m[j] - higher) + T.exp(score - higher)
                    t[j] = t[j] * T.exp(m[j] - higher) + score * T.exp(score - higher)
                    m[j] = higher
        T.reduce_max(m, top, dim=0)
        for j in T.Parallel(BLOCK_M):
            s[j] *= T.exp(m[j] - top[0])
            t[j] *= T.exp(m[j] - top[0])
        T.reduce_sum(s, s_all, dim=0)
        T.reduce_sum(t, t_all, dim=0)
        H[row] = top[0] + T.log(s_all[0]) - t_all[0] / s_all[0]
    return H
