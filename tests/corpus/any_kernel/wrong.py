"""Fifteen kernels with one mistake each. CASES holds (name, function); the function calls `verify` once."""

# ruff: noqa: F842
import tilelang
import tilelang.language as T
import torch
import torch.nn.functional as F


def randn(*shape, dtype=torch.float32, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def randint(high, *shape, dtype=torch.int64):
    return torch.randint(high, shape, generator=torch.Generator().manual_seed(0), dtype=dtype)


# Wrong: each zero of padding adds mean**2 to the variance, when the width is no multiple of BM.
@tilelang.jit
def layer_norm(X, BN: int, BM: int = 128):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    Y = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BN), threads=128) as b:
        acc = T.alloc_fragment((BN, BM), T.float32)
        total = T.alloc_fragment((BN,), T.float32)
        spread = T.alloc_fragment((BN,), T.float32)
        T.clear(acc)
        for k in T.serial(T.ceildiv(M, BM)):
            for i, j in T.Parallel(BN, BM):
                acc[i, j] += X[b * BN + i, k * BM + j]
        T.reduce_sum(acc, total, dim=1)
        T.clear(acc)
        for k in T.serial(T.ceildiv(M, BM)):
            for i, j in T.Parallel(BN, BM):
                gap = X[b * BN + i, k * BM + j] - total[i] / M
                acc[i, j] += gap * gap
        T.reduce_sum(acc, spread, dim=1)
        for k in T.serial(T.ceildiv(M, BM)):
            for i, j in T.Parallel(BN, BM):
                row, col = b * BN + i, k * BM + j
                Y[row, col] = (X[row, col] - total[i] / M) * T.rsqrt(spread[i] / M + 1e-5)
    return Y


def layer_norm_case(verify):
    return verify(layer_norm, lambda x: F.layer_norm(x, x.shape[-1:]), randn(16, 256), 4)


# Wrong: E[x**2] - E[x]**2 cancels in fp32 when the values are large and close together.
@tilelang.jit
def mean_and_variance(X, rows=4, cols=128):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    Mean = T.empty((N,), T.float32)
    Var = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, rows), threads=128) as b:
        tile = T.alloc_fragment((rows, cols), T.float32)
        ones = T.alloc_fragment((rows, cols), T.float32)
        twos = T.alloc_fragment((rows, cols), T.float32)
        s1 = T.alloc_fragment((rows,), T.float32)
        s2 = T.alloc_fragment((rows,), T.float32)
        T.clear(ones)
        T.clear(twos)
        for k in T.serial(T.ceildiv(M, cols)):
            T.copy(X[b * rows, k * cols], tile)
            for i, j in T.Parallel(rows, cols):
                ones[i, j] += tile[i, j]
                twos[i, j] += tile[i, j] * tile[i, j]
        T.reduce_sum(ones, s1, dim=1)
        T.reduce_sum(twos, s2, dim=1)
        for i in T.Parallel(rows):
            Mean[b * rows + i] = s1[i] / M
            Var[b * rows + i] = s2[i] / M - (s1[i] / M) * (s1[i] / M)
    return Mean, Var


def variance_case(verify):
    return verify(mean_and_variance, lambda x: (x.mean(1), x.var(1, correction=0)), randn(16, 256))


# Wrong: T.copy pads with 0, which wins when the height is ragged and a whole column is negative.
@tilelang.jit
def column_max_bf16(X, ROWS: int, COLS: int):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.bfloat16)
    Top = T.empty((M,), T.bfloat16)
    with T.Kernel(T.ceildiv(M, COLS), threads=128) as b:
        tile = T.alloc_fragment((ROWS, COLS), T.float32)
        top = T.alloc_fragment((COLS,), T.float32)
        T.fill(top, -T.infinity(T.float32))
        for k in T.serial(T.ceildiv(N, ROWS)):
            T.copy(X[k * ROWS, b * COLS], tile)
            T.reduce_max(tile, top, dim=0, clear=False)
        T.copy(top, Top[b * COLS])
    return Top


def column_max_case(verify):
    x = randn(64, 128, dtype=torch.bfloat16)
    return verify(column_max_bf16, lambda x: x.amax(0), x, ROWS=16, COLS=128)


# Wrong: tanh as (e - 1) / (e + 1) is inf / inf for x above about 10.
@tilelang.jit(out_idx=[1])
def make_gelu(n, block=128):
    @T.prim_func
    def main(x: T.Tensor((n,), "float32"), y: T.Tensor((n,), "float32")):
        with T.Kernel(T.ceildiv(n, block), threads=128) as b:
            for i in T.Parallel(block):
                v = x[b * block + i]
                e = T.exp(2.0 * 0.7978845608028654 * (v + 0.044715 * v * v * v))
                y[b * block + i] = 0.5 * v * (1.0 + (e - 1.0) / (e + 1.0))

    return main


def gelu_case(verify):
    return verify(make_gelu, lambda x: F.gelu(x, approximate="tanh"), 1024)(randn(1024))


# Wrong: K // bk drops the last, partial tile of K.
@tilelang.jit
def linear_fp16(X, W, bm=64, bn=64, bk=32):
    M, N, K = T.const("M, N, K")
    X: T.Tensor((M, K), T.float16)
    W: T.Tensor((N, K), T.float16)
    Y = T.empty((M, N), T.float16)
    with T.Kernel(T.ceildiv(N, bn), T.ceildiv(M, bm), threads=128) as (bx, by):
        xs = T.alloc_shared((bm, bk), T.float16)
        ws = T.alloc_shared((bn, bk), T.float16)
        acc = T.alloc_fragment((bm, bn), T.float32)
        T.clear(acc)
        for k in T.serial(K // bk):
            T.copy(X[by * bm, k * bk], xs)
            T.copy(W[bx * bn, k * bk], ws)
            T.gemm(xs, ws, acc, transpose_B=True)
        T.copy(acc, Y[by * bm, bx * bn])
    return Y


def linear_case(verify):
    x, w = randn(64, 96, dtype=torch.float16), randn(128, 96, dtype=torch.float16, seed=1)
    return verify(linear_fp16, F.linear, x, w)


# Wrong: the square is taken in fp16, before the cast, and overflows for |x| of 256 and more.
@tilelang.jit
def rms_norm_fp16(X, eps=1e-6):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float16)
    Y = T.empty((N, M), T.float16)
    assert M % 128 == 0, "the width must be a multiple of 128"
    with T.Kernel(N, threads=128) as row:
        acc = T.alloc_fragment((1, 128), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        T.clear(acc)
        for k in T.serial(M // 128):
            for i, j in T.Parallel(1, 128):
                acc[i, j] += T.cast(X[row, k * 128 + j] * X[row, k * 128 + j], T.float32)
        T.reduce_sum(acc, total, dim=1)
        for k in T.serial(M // 128):
            for i, j in T.Parallel(1, 128):
                Y[row, k * 128 + j] = T.cast(X[row, k * 128 + j], T.float32) * T.rsqrt(total[i] / M + eps)
    return Y


def rms_norm_case(verify):
    def reference(x):
        return F.rms_norm(x, x.shape[-1:], eps=1e-6)

    return verify(rms_norm_fp16, reference, randn(8, 256, dtype=torch.float16))


# Wrong: blocks add into Total without an atomic, a race once there is more than one (the example has one).
@tilelang.jit
def add_dot(A, B, Total, block=1024):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B: T.Tensor((N,), T.float32)
    Total: T.Tensor((1,), T.float32)
    with T.Kernel(T.ceildiv(N, block), threads=128) as b:
        products = T.alloc_fragment((block,), T.float32)
        part = T.alloc_fragment((1,), T.float32)
        for i in T.Parallel(block):
            products[i] = A[b * block + i] * B[b * block + i]
        T.reduce_sum(products, part, dim=0)
        if T.get_thread_binding() == 0:
            Total[0] += part[0]


def dot_case(verify):
    a, b = randn(1024), randn(1024, seed=1)
    return verify(add_dot, lambda a, b, total: total + a @ b, a, b, torch.zeros(1))


# Wrong: the grid's two sides are swapped, so part of the output is unwritten unless the matrix is square.
@tilelang.jit
def transpose(A, tile: int):
    R, C = T.const("R, C")
    A: T.Tensor((R, C), T.float16)
    B = T.empty((C, R), T.float16)
    with T.Kernel(T.ceildiv(R, tile), T.ceildiv(C, tile), threads=128) as (bx, by):
        staged = T.alloc_shared((tile, tile), T.float16)
        T.copy(A[by * tile, bx * tile], staged)
        for j, i in T.Parallel(tile, tile):
            B[bx * tile + j, by * tile + i] = staged[i, j]
    return B


def transpose_case(verify):
    return verify(transpose, lambda a: a.T, randn(64, 64, dtype=torch.float16), 32)


# Wrong: the best value starts at 0, so a row of negative values gives index 0.
@tilelang.jit
def argmax(X):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    Index = T.empty((N,), T.int32)
    with T.Kernel(T.ceildiv(N, 32), threads=32) as b:
        row = b * 32 + T.get_thread_binding()
        best = T.alloc_local((1,), T.float32)
        where = T.alloc_local((1,), T.int32)
        best[0] = 0.0
        where[0] = 0
        if row < N:
            for j in T.serial(M):
                if X[row, j] > best[0]:
                    best[0] = X[row, j]
                    where[0] = j
            Index[row] = where[0]
    return Index


def argmax_case(verify):
    return verify(argmax, lambda x: x.argmax(1), randn(40, 50))


# Wrong: there is no loop over the width, so columns past the first 128 are never written.
@tilelang.jit
def gather_rows(Table, Ids, width=128):
    V, D, L = T.const("V, D, L")
    Table: T.Tensor((V, D), T.bfloat16)
    Ids: T.Tensor((L,), T.int32)
    Out = T.empty((L, D), T.bfloat16)
    with T.Kernel(L, threads=128) as token:
        for j in T.Parallel(width):
            if j < D:
                Out[token, j] = Table[Ids[token], j]
    return Out


def gather_case(verify):
    table, ids = randn(50, 128, dtype=torch.bfloat16), randint(50, 24, dtype=torch.int32)
    return verify(gather_rows, lambda table, ids: table[ids.long()], table, ids)


# Wrong: the odd element is rotated with the even one that was just overwritten (fails on its own example).
@tilelang.jit
def rope_pairs(X, Angle):
    S, P = T.const("S, P")
    X: T.Tensor((S, P, 2), T.float32)
    Angle: T.Tensor((S, P), T.float32)
    Y = T.empty((S, P, 2), T.float32)
    with T.Kernel(S, T.ceildiv(P, 32), threads=32) as (s, b):
        p = b * 32 + T.get_thread_binding()
        pair = T.alloc_local((2,), T.float32)
        if p < P:
            pair[0] = X[s, p, 0]
            pair[1] = X[s, p, 1]
            pair[0] = pair[0] * T.cos(Angle[s, p]) - pair[1] * T.sin(Angle[s, p])
            pair[1] = pair[0] * T.sin(Angle[s, p]) + pair[1] * T.cos(Angle[s, p])
            Y[s, p, 0] = pair[0]
            Y[s, p, 1] = pair[1]
    return Y


def rope_case(verify):
    def reference(x, angle):
        even, odd, cos, sin = x[..., 0], x[..., 1], angle.cos(), angle.sin()
        return torch.stack([even * cos - odd * sin, even * sin + odd * cos], dim=-1)

    angles = torch.arange(10.0)[:, None] * 10000 ** (-torch.arange(32.0) / 32)
    return verify(rope_pairs, reference, randn(10, 32, 2), angles)


# Wrong: the border is padded with 0 instead of -inf; the example comes after a ReLU, which hides it.
@tilelang.jit(out_idx=[-1])
def make_max_pool(channels, length, block=64):
    @T.prim_func
    def pool(x: T.Tensor((channels, length), "float32"), y: T.Tensor((channels, length), "float32")):
        with T.Kernel(T.ceildiv(length, block), channels, threads=64) as (b, c):
            for i in T.Parallel(block):
                at = b * block + i
                if at < length:
                    left = T.if_then_else(at > 0, x[c, at - 1], 0.0)
                    right = T.if_then_else(at + 1 < length, x[c, at + 1], 0.0)
                    y[c, at] = T.max(x[c, at], T.max(left, right))

    return pool


def max_pool_case(verify):
    return verify(make_max_pool, lambda x: F.max_pool1d(x, 3, 1, 1), 4, 128)(randn(4, 128).relu())


# Wrong: a thread with no column never sets its shared slot, so rows shorter than 64 sum leftover memory.
@tilelang.jit
def gemv_tree(A, x):
    N, K = T.const("N, K")
    A: T.Tensor((N, K), T.float32)
    x: T.Tensor((K,), T.float32)
    y = T.empty((N,), T.float32)
    with T.Kernel(N, threads=64) as row:
        t = T.get_thread_binding()
        partial = T.alloc_shared((64,), T.float32)
        if t < K:
            partial[t] = A[row, t] * x[t]
        for k in T.serial(1, T.ceildiv(K, 64)):
            if k * 64 + t < K:
                partial[t] += A[row, k * 64 + t] * x[k * 64 + t]
        T.sync_threads()
        for level in T.serial(6):
            if t < (32 >> level):
                partial[t] += partial[t + (32 >> level)]
            T.sync_threads()
        if t == 0:
            y[row] = partial[0]
    return y


def gemv_case(verify):
    return verify(gemv_tree, torch.mv, randn(12, 256), randn(256, seed=1))


# Wrong: threads count into the shared bins without an atomic, so equal labels race and counts are lost.
@tilelang.jit
def count_labels(Labels):
    N = T.const("N")
    Labels: T.Tensor((N,), T.int32)
    Counts = T.empty((64,), T.int32)
    with T.Kernel(1, threads=64):
        t = T.get_thread_binding()
        bins = T.alloc_shared((64,), T.int32)
        bins[t] = 0
        T.sync_threads()
        for k in T.serial(T.ceildiv(N, 64)):
            if k * 64 + t < N:
                bins[Labels[k * 64 + t] & 63] += 1
        T.sync_threads()
        Counts[t] = bins[t]
    return Counts


def count_labels_case(verify):
    def reference(labels):
        return torch.bincount(labels.long() & 63, minlength=64)

    return verify(count_labels, reference, randint(64, 512, dtype=torch.int32))


# Wrong: k is clamped instead of masked, so a ragged K counts its last term several times.
@tilelang.jit
def matmul_fp32_into(A, B, C, TILE: int = 16, STEP: int = 8):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float32)
    B: T.Tensor((K, N), T.float32)
    C: T.Tensor((M, N), T.float32)
    with T.Kernel(T.ceildiv(N, TILE), T.ceildiv(M, TILE), threads=128) as (bx, by):
        acc = T.alloc_fragment((TILE, TILE), T.float32)
        T.clear(acc)
        for outer in T.serial(T.ceildiv(K, STEP)):
            for i, j in T.Parallel(TILE, TILE):
                for inner in T.serial(STEP):
                    k = T.min(outer * STEP + inner, K - 1)
                    acc[i, j] += A[by * TILE + i, k] * B[k, bx * TILE + j]
        T.copy(acc, C[by * TILE, bx * TILE])


def matmul_fp32_case(verify):
    a, b, c = randn(32, 64), randn(64, 48, seed=1), torch.zeros(32, 48)
    return verify(matmul_fp32_into, lambda a, b, c: a @ b, a, b, c, STEP=8)


CASES = [
    ("layer_norm_padding_in_variance", layer_norm_case),
    ("variance_cancels", variance_case),
    ("column_max_zero_padding", column_max_case),
    ("gelu_factory_overflows", gelu_case),
    ("linear_drops_k_tail", linear_case),
    ("rms_norm_squares_in_fp16", rms_norm_case),
    ("dot_blocks_race", dot_case),
    ("transpose_grid_swapped", transpose_case),
    ("argmax_starts_at_zero", argmax_case),
    ("gather_first_tile_only", gather_case),
    ("rope_reads_overwritten", rope_case),
    ("max_pool_factory_zero_border", max_pool_case),
    ("gemv_unset_shared", gemv_case),
    ("histogram_threads_race", count_labels_case),
    ("matmul_fp32_clamps_k", matmul_fp32_case),
]
