# ruff: noqa: F821, F842

# %% exercise="exp_kernel"
@tilelang.jit
def tl_exp(A):
    N = T.dynamic("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(1, threads=128):
        for k in T.Serial(T.ceildiv(N, 128)):
            for i in T.Parallel(128):
                if k * 128 + i < N:
                    B[k * 128 + i] = T.exp(A[k * 128 + i])
    return B


# %% exercise="vector_add_kernel"
THREADS = 256


@tilelang.jit
def tl_add_1d(A, B, BLOCK_N: int):
    N = T.dynamic("N")
    A: T.Tensor((N,), T.float16)
    B: T.Tensor((N,), T.float16)
    C = T.empty((N,), T.float16)
    with T.Kernel(N // BLOCK_N + 1, threads=THREADS) as block:
        for i in T.Parallel(BLOCK_N):
            index = block * BLOCK_N + i
            if index < N:
                C[index] = T.cast(T.cast(A[index], T.float32) + T.cast(B[index], T.float32), T.float16)
    return C


# %% exercise="row_sum_kernel"
@tilelang.jit
def tl_row_sum(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(tile, 0)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                if block * BLOCK_N + i < N and k * BLOCK_M + j < M:
                    tile[i, j] += A[block * BLOCK_N + i, k * BLOCK_M + j]
        T.reduce_sum(tile, s, dim=1)
        for i in T.Parallel(BLOCK_N):
            B[block * BLOCK_N + i] = s[i]
    return B


# %% exercise="row_max_kernel"
@tilelang.jit
def tl_row_max(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        m = T.alloc_fragment((BLOCK_N,), T.float32)
        for i in T.Parallel(BLOCK_N):
            m[i] = A[block * BLOCK_N + i, 0]
            for column in T.Serial(M):
                m[i] = T.max(m[i], A[block * BLOCK_N + i, column])
        for i in T.Parallel(BLOCK_N):
            B[block * BLOCK_N + i] = m[i]
    return B
