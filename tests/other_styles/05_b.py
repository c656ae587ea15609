# ruff: noqa: F821, F842

# %% exercise="row_lse_kernel"
@tilelang.jit
def tl_row_lse(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    LSE = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        shift = T.alloc_fragment((BLOCK_N,), T.float32)
        tile_sum = T.alloc_fragment((BLOCK_N,), T.float32)
        lse = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(lse, -T.infinity(T.float32))
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                tile[i, j] = T.if_then_else(column < M, A[row, column] * LOG2_E, -T.infinity(T.float32))
            T.copy(lse, shift)
            T.reduce_max(tile, shift, dim=1, clear=False)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = T.exp2(tile[i, j] - shift[i])
            T.reduce_sum(tile, tile_sum, dim=1)
            for i in T.Parallel(BLOCK_N):
                lse[i] = shift[i] + T.log2(T.exp2(lse[i] - shift[i]) + tile_sum[i])
        for i in T.Parallel(BLOCK_N):
            LSE[block * BLOCK_N + i] = lse[i]
    return LSE


# %% exercise="weights_kernel"
def weight(score, lse):
    return T.exp2(score * LOG2_E - lse)


@tilelang.jit
def tl_weights(A, LSE, BLOCK_N: int, BLOCK_M: int):
    N, M = T.dynamic("N"), T.dynamic("M")
    A: T.Tensor((N, M), T.float32)
    LSE: T.Tensor((N,), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_shared((BLOCK_N, BLOCK_M), T.float32)
        for k in T.Pipelined(T.ceildiv(M, BLOCK_M)):
            T.copy(A[block * BLOCK_N, k * BLOCK_M], tile)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[block * BLOCK_N + i, k * BLOCK_M + j] = weight(tile[i, j], LSE[block * BLOCK_N + i])
    return B


# %% exercise="two_pass_kernel"
@T.macro
def load(A, tile, first_row, first_column, M, BLOCK_N, BLOCK_M):
    for i, j in T.Parallel(BLOCK_N, BLOCK_M):
        tile[i, j] = T.if_then_else(
            first_column + j < M, A[first_row + i, first_column + j] * LOG2_E, -T.infinity(T.float32)
        )


@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_DISABLE_WARP_SPECIALIZED: True})
def tl_softmax(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.dynamic("N"), T.dynamic("M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        z = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        t = T.alloc_fragment((BLOCK_N,), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        total = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(total, -T.infinity(T.float32))
        steps = T.ceildiv(M, BLOCK_M)
        for k in T.Pipelined(steps):
            load(A, z, block * BLOCK_N, k * BLOCK_M, M, BLOCK_N, BLOCK_M)
            T.reduce_max(z, t, dim=1)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                z[i, j] = T.exp2(z[i, j] - t[i])
            T.reduce_sum(z, s, dim=1)
            for i in T.Parallel(BLOCK_N):
                total[i] = t[i] + T.log2(T.exp2(total[i] - t[i]) + s[i])
        for k in T.Serial(steps):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, (steps - 1 - k) * BLOCK_M + j
                if row < N and column < M:
                    B[row, column] = T.exp2(A[row, column] * LOG2_E - total[i])
    return B
