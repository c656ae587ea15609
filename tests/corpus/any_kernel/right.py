"""Fifteen right kernels. Each entry of CASES is (name, function); the function calls `verify` once."""

# ruff: noqa: F842
import tilelang
import tilelang.language as T
import torch
import torch.nn.functional as F


def randn(*shape, dtype=torch.float32, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def randint(high, *shape, dtype=torch.int64):
    return torch.randint(high, shape, generator=torch.Generator().manual_seed(0), dtype=dtype)


@tilelang.jit
def rms_norm(X, W, BLOCK_N: int, BLOCK_M: int = 128, eps: float = 1e-6):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    W: T.Tensor((M,), T.float32)
    Y = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        squares = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        scale = T.alloc_fragment((BLOCK_N,), T.float32)
        T.clear(squares)
        for k in T.serial(T.ceildiv(M, BLOCK_M)):
            T.copy(X[b * BLOCK_N, k * BLOCK_M], tile)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                squares[i, j] += tile[i, j] * tile[i, j]
        T.reduce_sum(squares, scale, dim=1)
        for i in T.Parallel(BLOCK_N):
            scale[i] = T.rsqrt(scale[i] / M + eps)
        for k in T.serial(T.ceildiv(M, BLOCK_M)):
            T.copy(X[b * BLOCK_N, k * BLOCK_M], tile)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = tile[i, j] * scale[i] * W[k * BLOCK_M + j]
            T.copy(tile, Y[b * BLOCK_N, k * BLOCK_M])
    return Y


def rms_norm_case(verify):
    def reference(x, w):
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * w

    return verify(rms_norm, reference, randn(32, 512), randn(512, seed=1), 8, BLOCK_M=256)


@tilelang.jit
def layer_norm_bf16(x, gamma, beta, rows=4, eps=1e-5):
    n, d = T.const("n, d")
    x: T.Tensor((n, d), T.bfloat16)
    gamma: T.Tensor((d,), T.bfloat16)
    beta: T.Tensor((d,), T.bfloat16)
    y = T.empty((n, d), T.bfloat16)
    assert d <= 256, "a row must fit in one tile"
    with T.Kernel(T.ceildiv(n, rows), threads=128) as b:
        v = T.alloc_fragment((rows, 256), T.float32)
        sq = T.alloc_fragment((rows, 256), T.float32)
        total = T.alloc_fragment((rows,), T.float32)
        spread = T.alloc_fragment((rows,), T.float32)
        for i, j in T.Parallel(rows, 256):
            v[i, j] = T.if_then_else(j < d, T.cast(x[b * rows + i, j], T.float32), 0.0)
        T.reduce_sum(v, total, dim=1)
        for i, j in T.Parallel(rows, 256):
            v[i, j] = T.if_then_else(j < d, v[i, j] - total[i] / d, 0.0)
            sq[i, j] = v[i, j] * v[i, j]
        T.reduce_sum(sq, spread, dim=1)
        for i, j in T.Parallel(rows, 256):
            if j < d:
                normal = v[i, j] * T.rsqrt(spread[i] / d + eps)
                y[b * rows + i, j] = normal * T.cast(gamma[j], T.float32) + T.cast(beta[j], T.float32)
    return y


def layer_norm_case(verify):
    def reference(x, gamma, beta):
        return F.layer_norm(x, x.shape[-1:], gamma, beta)

    x = randn(16, 192, dtype=torch.bfloat16)
    gamma, beta = (randn(192, dtype=torch.bfloat16, seed=seed) for seed in (1, 2))
    return verify(layer_norm_bf16, reference, x, gamma, beta)


@tilelang.jit
def swiglu_bf16(Gate, Up, block: int = 64):
    B, S, D = T.const("B, S, D")
    Gate: T.Tensor((B, S, D), T.bfloat16)
    Up: T.Tensor((B, S, D), T.bfloat16)
    Out = T.empty((B, S, D), T.bfloat16)
    with T.Kernel(T.ceildiv(D, block), T.ceildiv(S, 8), B, threads=64) as (bx, by, bz):
        for i, j in T.Parallel(8, block):
            s, d = by * 8 + i, bx * block + j
            g = Gate[bz, s, d].astype(T.float32)
            Out[bz, s, d] = g / (1.0 + T.exp(-g)) * Up[bz, s, d].astype(T.float32)
    return Out


def swiglu_case(verify):
    gate, up = (randn(2, 16, 128, dtype=torch.bfloat16, seed=seed) for seed in (0, 1))
    return verify(swiglu_bf16, lambda g, u: F.silu(g) * u, gate, up)


@tilelang.jit(out_idx=[-1])
def make_gelu(n, block=256, dtype="float16"):
    @T.prim_func
    def main(x: T.Tensor((n,), dtype), y: T.Tensor((n,), dtype)):
        with T.Kernel(T.ceildiv(n, block), threads=128) as b:
            for i in T.Parallel(block):
                v = T.cast(x[b * block + i], "float32")
                y[b * block + i] = 0.5 * v * (1.0 + T.erf(v * 0.7071067811865476))

    return main


def gelu_case(verify):
    return verify(make_gelu, F.gelu, 1024)(randn(1024, dtype=torch.float16))


@tilelang.jit
def matmul_fp16(A, B, block_M=64, block_N=64, block_K=32):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C = T.empty((M, N), T.float16)
    with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M), threads=128) as (bx, by):
        a = T.alloc_shared((block_M, block_K), T.float16)
        b = T.alloc_shared((block_K, block_N), T.float16)
        c = T.alloc_fragment((block_M, block_N), T.float32)
        T.clear(c)
        for k in T.Pipelined(T.ceildiv(K, block_K), num_stages=2):
            T.copy(A[by * block_M, k * block_K], a)
            T.copy(B[k * block_K, bx * block_N], b)
            T.gemm(a, b, c)
        T.copy(c, C[by * block_M, bx * block_N])
    return C


def matmul_fp16_case(verify):
    a, b = randn(128, 96, dtype=torch.float16), randn(96, 64, dtype=torch.float16, seed=1)
    return verify(matmul_fp16, torch.matmul, a, b, block_K=32)


@tilelang.jit
def matmul_fp32(A, B, TILE: int):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float32)
    B: T.Tensor((K, N), T.float32)
    C = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(N, TILE), T.ceildiv(M, TILE), threads=(TILE, TILE)) as (bx, by):
        tx = T.get_thread_binding(0)
        ty = T.get_thread_binding(1)
        a = T.alloc_shared((TILE, TILE), T.float32)
        b = T.alloc_shared((TILE, TILE), T.float32)
        acc = T.alloc_local((1,), T.float32)
        row, col = by * TILE + ty, bx * TILE + tx
        acc[0] = 0.0
        for t in T.serial(T.ceildiv(K, TILE)):
            a[ty, tx] = T.if_then_else(T.And(row < M, t * TILE + tx < K), A[row, t * TILE + tx], 0.0)
            b[ty, tx] = T.if_then_else(T.And(col < N, t * TILE + ty < K), B[t * TILE + ty, col], 0.0)
            T.sync_threads()
            for k in T.serial(TILE):
                acc[0] += a[ty, k] * b[k, tx]
            T.sync_threads()
        if row < M and col < N:
            C[row, col] = acc[0]
    return C


def matmul_fp32_case(verify):
    return verify(matmul_fp32, lambda a, b: a @ b, randn(48, 64), randn(64, 32, seed=1), 16)


@tilelang.jit
def gemv_warp(A, v):
    N, K = T.const("N, K")
    A: T.Tensor((N, K), T.float16)
    v: T.Tensor((K,), T.float16)
    out = T.empty((N,), T.float32)
    with T.Kernel(N, threads=32) as row:
        lane = T.get_thread_binding()
        acc = T.alloc_local((1,), T.float32)
        acc[0] = 0.0
        for k in T.serial(T.ceildiv(K, 32)):
            if k * 32 + lane < K:
                acc[0] += A[row, k * 32 + lane].astype(T.float32) * v[k * 32 + lane].astype(T.float32)
        for step in T.unroll(5):
            acc[0] += T.shfl_down(acc[0], 16 >> step)
        if lane == 0:
            out[row] = acc[0]
    return out


def gemv_case(verify):
    def reference(a, v):
        return a.double() @ v.double()

    a, v = randn(24, 256, dtype=torch.float16), randn(256, dtype=torch.float16, seed=1)
    return verify(gemv_warp, reference, a, v)


@tilelang.jit
def transpose_into(src, dst, tile=32):
    R, C = T.const("R, C")
    src: T.Tensor((R, C), T.float32)
    dst: T.Tensor((C, R), T.float32)
    assert R % tile == 0 and C % tile == 0, "both sides must be multiples of the tile"
    with T.Kernel(C // tile, R // tile, threads=128) as (bx, by):
        staged = T.alloc_shared((tile, tile + 1), T.float32)
        for i, j in T.Parallel(tile, tile):
            staged[i, j] = src[by * tile + i, bx * tile + j]
        for j, i in T.Parallel(tile, tile):
            dst[bx * tile + j, by * tile + i] = staged[i, j]


def transpose_case(verify):
    return verify(transpose_into, lambda src, dst: src.T, randn(64, 96), torch.zeros(96, 64))


@tilelang.jit
def add_column_sums(X, Total, ROWS: int, COLS: int):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    Total: T.Tensor((M,), T.float32)
    with T.Kernel(T.ceildiv(M, COLS), T.ceildiv(N, ROWS), threads=128) as (bx, by):
        tile = T.alloc_fragment((ROWS, COLS), T.float32)
        part = T.alloc_fragment((COLS,), T.float32)
        T.copy(X[by * ROWS, bx * COLS], tile)
        T.reduce_sum(tile, part, dim=0)
        for j in T.Parallel(COLS):
            if bx * COLS + j < M:
                T.atomic_add(Total[bx * COLS + j], part[j])


def column_sums_case(verify):
    def reference(x, total):
        return total + x.sum(0)

    return verify(add_column_sums, reference, randn(64, 256), torch.zeros(256), ROWS=16, COLS=128)


@tilelang.jit
def var_mean_by_hand(X):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    Var = T.empty((N,), T.float32)
    Mean = T.empty((N,), T.float32)
    with T.Kernel(N, threads=64) as row:
        t = T.get_thread_binding()
        sums = T.alloc_shared((64,), T.float32)
        squares = T.alloc_shared((64,), T.float32)
        mine = T.alloc_local((1,), T.float32)
        mine[0] = 0.0
        for k in T.serial(T.ceildiv(M, 64)):
            if k * 64 + t < M:
                mine[0] += X[row, k * 64 + t]
        sums[t] = mine[0]
        T.sync_threads()
        for level in T.serial(6):
            if t < (32 >> level):
                sums[t] += sums[t + (32 >> level)]
            T.sync_threads()
        mine[0] = 0.0
        for k in T.serial(T.ceildiv(M, 64)):
            if k * 64 + t < M:
                gap = X[row, k * 64 + t] - sums[0] / M
                mine[0] += gap * gap
        squares[t] = mine[0]
        T.sync_threads()
        for level in T.serial(6):
            if t < (32 >> level):
                squares[t] += squares[t + (32 >> level)]
            T.sync_threads()
        if t == 0:
            Var[row] = squares[0] / M
            Mean[row] = sums[0] / M
    return Var, Mean


def var_mean_case(verify):
    return verify(var_mean_by_hand, lambda x: torch.var_mean(x, dim=1, correction=0), randn(12, 256))


@tilelang.jit
def max_and_argmax(X, BN=4, BM=128):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    Value = T.empty((N,), T.float32)
    Index = T.empty((N,), T.int64)
    with T.Kernel(T.ceildiv(N, BN), threads=128) as b:
        tile = T.alloc_fragment((BN, BM), T.float32)
        places = T.alloc_fragment((BN, BM), T.int32)
        best = T.alloc_fragment((BN,), T.float32)
        first = T.alloc_fragment((BN,), T.int32)
        T.fill(tile, -T.infinity(T.float32))
        T.fill(places, M)
        for k in T.serial(T.ceildiv(M, BM)):
            for i, j in T.Parallel(BN, BM):
                if k * BM + j < M:
                    tile[i, j] = T.max(tile[i, j], X[b * BN + i, k * BM + j])
        T.reduce_max(tile, best, dim=1)
        for k in T.serial(T.ceildiv(M, BM)):
            for i, j in T.Parallel(BN, BM):
                if k * BM + j < M and X[b * BN + i, k * BM + j] == best[i]:
                    places[i, j] = T.min(places[i, j], k * BM + j)
        T.reduce_min(places, first, dim=1)
        for i in T.Parallel(BN):
            Value[b * BN + i] = best[i]
            Index[b * BN + i] = T.cast(first[i], T.int64)
    return Value, Index


def argmax_case(verify):
    return verify(max_and_argmax, lambda x: torch.max(x, dim=1), randn(16, 384))


@tilelang.jit
def embedding(ids, table, block_d: int = 64):
    L, V, D = T.const("L, V, D")
    ids: T.Tensor((L,), T.int64)
    table: T.Tensor((V, D), T.float16)
    out = T.empty((L, D), T.float16)
    with T.Kernel(L, T.ceildiv(D, block_d), threads=64) as (token, part):
        for j in T.Parallel(block_d):
            if part * block_d + j < D:
                out[token, part * block_d + j] = table[ids[token], part * block_d + j]
    return out


def embedding_case(verify):
    return verify(embedding, F.embedding, randint(100, 20), randn(100, 128, dtype=torch.float16))


@tilelang.jit
def rope(X, Cos, Sin):
    S, H, D, HALF = T.const("S, H, D, HALF")
    X: T.Tensor((S, H, D), T.float32)
    Cos: T.Tensor((S, HALF), T.float32)
    Sin: T.Tensor((S, HALF), T.float32)
    Y = T.empty((S, H, D), T.float32)
    assert D == 2 * HALF
    with T.Kernel(S, H, threads=32) as (s, h):
        for k in T.serial(T.ceildiv(HALF, 32)):
            for lane in T.Parallel(32):
                j = k * 32 + lane
                if j < HALF:
                    Y[s, h, j] = X[s, h, j] * Cos[s, j] - X[s, h, j + HALF] * Sin[s, j]
                    Y[s, h, j + HALF] = X[s, h, j + HALF] * Cos[s, j] + X[s, h, j] * Sin[s, j]
    return Y


def rope_case(verify):
    def reference(x, cos, sin):
        low, high = x.chunk(2, dim=-1)
        cos, sin = cos[:, None], sin[:, None]
        return torch.cat([low * cos - high * sin, high * cos + low * sin], dim=-1)

    angles = torch.arange(12.0)[:, None] * 10000 ** (-torch.arange(32.0) / 32)
    return verify(rope, reference, randn(12, 4, 64), angles.cos(), angles.sin())


@tilelang.jit(out_idx=[2])
def make_causal_conv(channels, length, taps=4, block=64):
    @T.prim_func
    def conv(
        x: T.Tensor((channels, length), "float32"),
        w: T.Tensor((channels, taps), "float32"),
        y: T.Tensor((channels, length), "float32"),
    ):
        with T.Kernel(T.ceildiv(length, block), channels, threads=64) as (b, c):
            acc = T.alloc_fragment((block,), "float32")
            T.clear(acc)
            for k in T.serial(taps):
                for i in T.Parallel(block):
                    at = b * block + i + k - (taps - 1)
                    if at >= 0 and at < length:
                        acc[i] += x[c, at] * w[c, k]
            T.copy(acc, y[c, b * block])

    return conv


def causal_conv_case(verify):
    def reference(x, w):
        return F.conv1d(F.pad(x, (w.shape[1] - 1, 0))[None], w[:, None], groups=x.shape[0])[0]

    return verify(make_causal_conv, reference, 6, 200, taps=4)(randn(6, 200), randn(6, 4, seed=1))


@tilelang.jit
def byte_histogram(Data, Counts, per_thread=4):
    N = T.const("N")
    Data: T.Tensor((N,), T.uint8)
    Counts: T.Tensor((256,), T.int32)
    with T.Kernel(T.ceildiv(N, 256 * per_thread), threads=256) as b:
        t = T.get_thread_binding()
        bins = T.alloc_shared((256,), T.int32)
        bins[t] = 0
        T.sync_threads()
        for k in T.serial(per_thread):
            at = (b * per_thread + k) * 256 + t
            if at < N:
                T.atomic_add(bins[T.cast(Data[at], T.int32)], 1)
        T.sync_threads()
        T.atomic_add(Counts[t], bins[t])


def histogram_case(verify):
    def reference(data, counts):
        return counts + torch.bincount(data.long(), minlength=256)

    data = randint(256, 4096, dtype=torch.uint8)
    return verify(byte_histogram, reference, data, torch.zeros(256, dtype=torch.int32))


CASES = [
    ("rms_norm", rms_norm_case),
    ("layer_norm_bf16", layer_norm_case),
    ("swiglu_bf16", swiglu_case),
    ("gelu_factory_fp16", gelu_case),
    ("matmul_fp16", matmul_fp16_case),
    ("matmul_fp32_by_thread", matmul_fp32_case),
    ("gemv_warp_shuffle", gemv_case),
    ("transpose_into_divisible", transpose_case),
    ("column_sums_atomic", column_sums_case),
    ("var_mean_tree", var_mean_case),
    ("max_and_argmax", argmax_case),
    ("embedding", embedding_case),
    ("rope", rope_case),
    ("causal_conv_factory", causal_conv_case),
    ("byte_histogram", histogram_case),
]
