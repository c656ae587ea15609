"""Fifteen more kernels with one mistake each, by another writer."""

# ruff: noqa: F842
import tilelang
import tilelang.language as T
import torch
import torch.nn.functional as F
from tilelang.autotuner import autotune

from .calls import Calls, rand, randn
from .second_right import layer_norm_reference

CASES = Calls()


@tilelang.jit
def layer_norm(X, G, B, eps: float = 1e-5):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float32)
    G: T.Tensor((N,), T.float32)
    B: T.Tensor((N,), T.float32)
    Y = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(M, 4), threads=128) as bx:
        x = T.alloc_fragment((4, 256), T.float32)
        sq = T.alloc_fragment((4, 256), T.float32)
        mean = T.alloc_fragment((4,), T.float32)
        var = T.alloc_fragment((4,), T.float32)
        T.copy(X[bx * 4, 0], x)
        T.reduce_sum(x, mean, dim=1)
        for i, j in T.Parallel(4, 256):
            sq[i, j] = (x[i, j] - mean[i] / N) * (
                x[i, j] - mean[i] / N
            )  # wrong: padding counts in the variance
        T.reduce_sum(sq, var, dim=1)
        for i, j in T.Parallel(4, 256):
            Y[bx * 4 + i, j] = (x[i, j] - mean[i] / N) * T.rsqrt(var[i] / N + eps) * G[j] + B[j]
    return Y


CASES.add("layer_norm_padding", layer_norm, layer_norm_reference, randn(16, 256), randn(256), randn(256))


@tilelang.jit
def softplus(X, block=256):
    n = T.const("n")
    X: T.Tensor((n,), T.bfloat16)
    Y = T.empty((n,), T.bfloat16)
    with T.Kernel(T.ceildiv(n, block), threads=128) as b:
        for i in T.Parallel(block):
            v = T.cast(X[b * block + i], T.float32)
            Y[b * block + i] = T.log(1 + T.exp(v))  # wrong: overflows
    return Y


CASES.add("softplus_overflow", softplus, F.softplus, randn(1024).bfloat16())


@autotune(configs=[{"block": 256}, {"block": 512}])
@tilelang.jit(out_idx=[-1])
def gelu(n, block=256):
    @T.prim_func
    def main(X: T.Tensor((n,), "float32"), Y: T.Tensor((n,), "float32")):
        with T.Kernel(T.ceildiv(n, block), threads=128) as b:
            for i in T.Parallel(block):
                v = X[b * block + i]
                Y[b * block + i] = (
                    0.5 * v * (1 + T.tanh(0.7978845608 * (v + 0.04715 * v * v * v)))
                )  # wrong: 0.044715

    return main


CASES.add("gelu_constant", gelu, lambda x: F.gelu(x, approximate="tanh"), 2048, then=(randn(2048) * 0.1,))


@tilelang.jit(out_idx=[3])
def linear(M, N, K, bm=64, bn=64, bk=32):
    @T.prim_func
    def main(
        A: T.Tensor((M, K), "float16"),
        W: T.Tensor((K, N), "float16"),
        Bias: T.Tensor((N,), "float16"),
        C: T.Tensor((M, N), "float16"),
    ):
        with T.Kernel(T.ceildiv(N, bn), T.ceildiv(M, bm), threads=128) as (bx, by):
            a = T.alloc_shared((bm, bk), "float16")
            w = T.alloc_shared((bk, bn), "float16")
            c = T.alloc_fragment((bm, bn), "float32")
            T.clear(c)
            for k in T.Pipelined(T.ceildiv(K, bk), num_stages=2):
                T.copy(A[by * bm, k * bk], a)
                T.copy(W[k * bk, bx * bn], w)
                T.gemm(a, w, c)
            for i, j in T.Parallel(bm, bn):
                c[i, j] = c[i, j] + Bias[j]  # wrong: no block offset
            T.copy(c, C[by * bm, bx * bn])

    return main


CASES.add(
    "linear_bias_offset",
    linear,
    lambda a, w, b: torch.addmm(b, a, w),
    128,
    64,
    128,
    then=(randn(128, 128).half(), randn(128, 64).half(), randn(64).half()),
)


@tilelang.jit
def split_k(M, N, K, split=2, bm=32, bn=32, bk=32):
    per = K // split  # wrong: a slice that is no multiple of bk overlaps the next

    @T.prim_func
    def main(A: T.Tensor((M, K), "float16"), B: T.Tensor((K, N), "float16"), C: T.Tensor((M, N), "float32")):
        with T.Kernel(T.ceildiv(N, bn), T.ceildiv(M, bm), split, threads=64) as (bx, by, bz):
            a = T.alloc_shared((bm, bk), "float16")
            b = T.alloc_shared((bk, bn), "float16")
            c = T.alloc_fragment((bm, bn), "float32")
            T.clear(c)
            for k in T.serial(T.ceildiv(per, bk)):
                T.copy(A[by * bm, bz * per + k * bk], a)
                T.copy(B[bz * per + k * bk, bx * bn], b)
                T.gemm(a, b, c)
            T.atomic_add(C[by * bm, bx * bn], c)

    return main


CASES.add(
    "split_k_overlap",
    split_k,
    lambda a, b: a.float() @ b.float(),
    64,
    64,
    256,
    then=(randn(64, 256).half(), randn(256, 64).half(), torch.zeros(64, 64)),
)


@tilelang.jit
def gemv(A, x, BN=16, BK=64):
    Bt, N, K = T.const("Bt, N, K")
    A: T.Tensor((Bt, N, K), T.float32)
    x: T.Tensor((Bt, K), T.float32)
    y = T.empty((Bt, N), T.float32)
    with T.Kernel(T.ceildiv(N, BN), Bt, threads=128) as (bx, b):
        p = T.alloc_fragment((BN, BK), T.float32)
        s = T.alloc_fragment((BN,), T.float32)
        T.clear(p)
        for k in T.serial(T.ceildiv(K, BK)):
            for i, j in T.Parallel(BN, BK):
                p[i, j] += A[b, bx * BN + i, k * BK + j] * x[0, k * BK + j]  # wrong: batch 0
        T.reduce_sum(p, s, dim=1)
        T.copy(s, y[b, bx * BN : (bx + 1) * BN])
    return y


CASES.add(
    "gemv_batch",
    gemv,
    lambda A, x: torch.bmm(A, x.unsqueeze(-1)).squeeze(-1),
    randn(1, 32, 128),
    randn(1, 128),
)


@tilelang.jit
def cumsum(X, BN=128):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float32)
    Y = T.empty((M, N), T.float32)
    with T.Kernel(M, threads=128) as r:
        s = T.alloc_shared((BN,), T.float32)
        carry = T.alloc_var(T.float32)
        carry = 0.0
        for k in T.serial(T.ceildiv(N, BN)):
            for j in T.Parallel(BN):
                s[j] = X[r, k * BN + j]
            T.cumsum(s, dim=0)
            for j in T.Parallel(BN):
                Y[r, k * BN + j] = s[j] + carry
            carry = s[BN - 1]  # wrong: forgets earlier tiles
    return Y


CASES.add("cumsum_carry", cumsum, lambda x: x.cumsum(1), randn(4, 256))


@tilelang.jit
def transpose(tile=32):
    M, N = T.dynamic("M"), T.dynamic("N")

    @T.prim_func
    def main(X: T.Tensor((M, N), "float16"), Y: T.Tensor((N, M), "float16")):
        with T.Kernel(T.ceildiv(M, tile), T.ceildiv(N, tile), threads=128) as (bx, by):  # wrong: grid swapped
            s = T.alloc_shared((tile, tile), "float16")
            T.copy(X[by * tile, bx * tile], s)
            for i, j in T.Parallel(tile, tile):
                Y[bx * tile + i, by * tile + j] = s[j, i]

    return main


CASES.add(
    "transpose_grid",
    transpose,
    lambda x: x.t().contiguous(),
    then=(randn(64, 64).half(), torch.empty(64, 64).half()),
)


@tilelang.jit
def pool(X, k=3, stride=2, pad=1):
    C, L = T.const("C, L")
    X: T.Tensor((C, L), T.float32)
    OL = (L + 2 * pad - k) // stride + 1
    Y = T.empty((C, OL), T.float32)
    with T.Kernel(T.ceildiv(OL, 64), C, threads=64) as (bx, c):
        m = T.alloc_fragment((64,), T.float32)
        T.fill(m, -T.infinity(T.float32))
        for u in T.serial(k):
            for j in T.Parallel(64):
                w = (bx * 64 + j) * stride + u - pad
                m[j] = T.max(m[j], T.if_then_else(w >= 0 and w < L, X[c, w], 0.0))  # wrong: pads with 0
        T.copy(m, Y[c, bx * 64 : (bx + 1) * 64])
    return Y


CASES.add("pool_zero_pad", pool, lambda x: F.max_pool1d(x, 3, 2, 1), rand(4, 256))


@tilelang.jit(out_idx=[1])
def quantise(n, block=256):
    @T.prim_func
    def main(X: T.Tensor((n,), "float32"), Q: T.Tensor((n,), "int8"), scale: T.float32):
        with T.Kernel(T.ceildiv(n, block), threads=128) as b:
            for i in T.Parallel(block):
                Q[b * block + i] = T.cast(
                    T.cast(T.round(X[b * block + i] / scale), "int32"), "int8"
                )  # wrong: no clamp

    return main


CASES.add(
    "quantise_no_clamp",
    quantise,
    lambda x, scale: torch.clamp(torch.round(x / scale), -128, 127).to(torch.int8),
    1024,
    then=(randn(1024), 0.05),
)


@tilelang.jit
def sum_to_length(X, Len, BD=64):
    B, S, D = T.const("B, S, D")
    X: T.Tensor((B, S, D), T.float32)
    Len: T.Tensor((B,), T.int32)
    Y = T.empty((B, D), T.float32)
    with T.Kernel(B, T.ceildiv(D, BD), threads=64) as (b, bd):
        acc = T.alloc_fragment((BD,), T.float32)
        T.clear(acc)
        for s in T.serial(S):
            for j in T.Parallel(BD):
                acc[j] += T.if_then_else(s <= Len[b], X[b, s, bd * BD + j], 0.0)  # wrong: <=
        T.copy(acc, Y[b, bd * BD : (bd + 1) * BD])
    return Y


def length_sum(x, lengths):
    keep = torch.arange(x.size(1), device=x.device)[None, :] < lengths[:, None]
    return (x * keep[..., None]).sum(1)


CASES.add(
    "length_off_by_one", sum_to_length, length_sum, randn(4, 12, 64), torch.full((4,), 12, dtype=torch.int32)
)


@tilelang.jit
def warp_max(X):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float32)
    Y = T.empty((M,), T.float32)
    with T.Kernel(M, threads=32) as r:
        t = T.get_thread_binding()
        v = T.alloc_local((1,), T.float32)
        v[0] = -T.infinity(T.float32)
        for k in T.serial(T.ceildiv(N, 32)):
            if k * 32 + t < N:
                v[0] = T.max(v[0], X[r, k * 32 + t])
        for s in T.unroll(4):  # wrong: five steps are needed
            v[0] = T.max(v[0], T.shfl_xor(v[0], 1 << s))
        if t == 0:
            Y[r] = v[0]
    return Y


CASES.add("warp_max_steps", warp_max, lambda x: x.max(dim=1).values, randn(8, 16))


@tilelang.jit
def column_sum(M, N, bm=32, bn=64):
    @T.prim_func
    def main(X: T.Tensor((M, N), "float32"), Y: T.Tensor((N,), "float32")):
        with T.Kernel(T.ceildiv(N, bn), T.ceildiv(M, bm), threads=128) as (bx, by):
            x = T.alloc_fragment((bm, bn), "float32")
            s = T.alloc_fragment((bn,), "float32")
            T.copy(X[by * bm, bx * bn], x)
            T.reduce_sum(x, s, dim=0)
            for j in T.Parallel(bn):
                Y[bx * bn + j] += s[j]  # wrong: not atomic

    return main


CASES.add("column_sum_race", column_sum, lambda x: x.sum(0), 32, 128, then=(randn(32, 128), torch.zeros(128)))


@tilelang.jit
def normalize(X, BN=128):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float16)
    Y = T.empty((M, N), T.float16)
    with T.Kernel(T.ceildiv(M, 4), threads=128) as b:
        x = T.alloc_fragment((4, BN), T.float16)
        sq = T.alloc_fragment((4, BN), T.float32)
        s = T.alloc_fragment((4,), T.float32)
        T.clear(sq)
        for k in T.serial(T.ceildiv(N, BN)):
            T.copy(X[b * 4, k * BN], x)
            for i, j in T.Parallel(4, BN):
                sq[i, j] += x[i, j] * x[i, j]  # wrong: squares in fp16
        T.reduce_sum(sq, s, dim=1)
        for k in T.serial(T.ceildiv(N, BN)):
            for i, j in T.Parallel(4, BN):
                Y[b * 4 + i, k * BN + j] = X[b * 4 + i, k * BN + j] / T.max(T.sqrt(s[i]), 1e-12)
    return Y


CASES.add(
    "normalize_fp16_square", normalize, lambda x: F.normalize(x.float(), dim=-1).half(), randn(8, 256).half()
)


@tilelang.jit
def axpby(X, Y, alpha: float = 1.0, beta: float = 1.0, block=128):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.bfloat16)
    Y: T.Tensor((M, N), T.bfloat16)
    Z = T.empty((M, N), T.bfloat16)
    with T.Kernel(M, N // block, threads=128) as (r, b):  # wrong: floor
        for j in T.Parallel(block):
            Z[r, b * block + j] = alpha * X[r, b * block + j] + beta * Y[r, b * block + j]
    return Z


CASES.add(
    "axpby_floor",
    axpby,
    lambda x, y, alpha=2.0, beta=0.5: alpha * x + beta * y,
    randn(8, 256).bfloat16(),
    randn(8, 256).bfloat16(),
    alpha=2.0,
    beta=0.5,
)
