"""Fifteen more right kernels, by another writer."""

# ruff: noqa: F842
import tilelang
import tilelang.language as T
import torch
import torch.nn.functional as F
from tilelang.autotuner import autotune

from .calls import Calls, rand, randint, randn

CASES = Calls()


@tilelang.jit
def layer_norm(X, G, B, eps: float = 1e-5, rows: int = 4):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float16)
    G: T.Tensor((N,), T.float16)
    B: T.Tensor((N,), T.float16)
    Y = T.empty((M, N), T.float16)
    with T.Kernel(T.ceildiv(M, rows), threads=128) as bx:
        x = T.alloc_fragment((rows, 128), T.float32)
        acc = T.alloc_fragment((rows, 128), T.float32)
        mean = T.alloc_fragment((rows,), T.float32)
        var = T.alloc_fragment((rows,), T.float32)
        T.clear(acc)
        for k in T.serial(T.ceildiv(N, 128)):
            T.copy(X[bx * rows, k * 128], x)
            for i, j in T.Parallel(rows, 128):
                acc[i, j] += x[i, j]
        T.reduce_sum(acc, mean, dim=1)
        T.clear(acc)
        for k in T.serial(T.ceildiv(N, 128)):
            T.copy(X[bx * rows, k * 128], x)
            for i, j in T.Parallel(rows, 128):
                d = x[i, j] - mean[i] / N
                acc[i, j] += T.if_then_else(k * 128 + j < N, d * d, 0.0)
        T.reduce_sum(acc, var, dim=1)
        for k in T.serial(T.ceildiv(N, 128)):
            T.copy(X[bx * rows, k * 128], x)
            for i, j in T.Parallel(rows, 128):
                x[i, j] = (x[i, j] - mean[i] / N) * T.rsqrt(var[i] / N + eps) * G[k * 128 + j] + B[
                    k * 128 + j
                ]
            T.copy(x, Y[bx * rows, k * 128])
    return Y


def layer_norm_reference(x, weight, bias, eps=1e-5):
    return F.layer_norm(x.float(), x.shape[-1:], weight.float(), bias.float(), eps).to(x.dtype)


CASES.add(
    "layer_norm",
    layer_norm,
    layer_norm_reference,
    randn(16, 256).half(),
    randn(256).half(),
    randn(256).half(),
    rows=4,
)


@tilelang.jit(out_idx=[1])
def logsumexp(N, bm=8, bn=64):
    M = T.dynamic("M")

    @T.prim_func
    def main(X: T.Tensor((M, N), "bfloat16"), Y: T.Tensor((M,), "float32")):
        with T.Kernel(T.ceildiv(M, bm), threads=128) as b:
            x = T.alloc_fragment((bm, bn), "float32")
            m = T.alloc_fragment((bm,), "float32")
            old = T.alloc_fragment((bm,), "float32")
            s = T.alloc_fragment((bm,), "float32")
            part = T.alloc_fragment((bm,), "float32")
            T.fill(m, -T.infinity("float32"))
            T.clear(s)
            for k in T.serial(T.ceildiv(N, bn)):
                for i, j in T.Parallel(bm, bn):
                    x[i, j] = T.if_then_else(
                        k * bn + j < N, T.cast(X[b * bm + i, k * bn + j], "float32"), -T.infinity("float32")
                    )
                T.copy(m, old)
                T.reduce_max(x, m, dim=1, clear=False)
                for i, j in T.Parallel(bm, bn):
                    x[i, j] = T.exp(x[i, j] - m[i])
                T.reduce_sum(x, part, dim=1)
                for i in T.Parallel(bm):
                    s[i] = s[i] * T.exp(old[i] - m[i]) + part[i]
            for i in T.Parallel(bm):
                Y[b * bm + i] = m[i] + T.log(s[i])

    return main


CASES.add("logsumexp", logsumexp, lambda x: x.float().logsumexp(-1), 192, then=(randn(16, 192).bfloat16(),))


@autotune(configs=[{"block": 256, "threads": 128}, {"block": 1024, "threads": 256}])
@tilelang.jit(out_idx=[-1])
def gelu(n, block=256, threads=128):
    @T.prim_func
    def main(X: T.Tensor((n,), "float32"), Y: T.Tensor((n,), "float32")):
        with T.Kernel(T.ceildiv(n, block), threads=threads) as b:
            for i in T.Parallel(block):
                v = X[b * block + i]
                Y[b * block + i] = 0.5 * v * (1 + T.tanh(0.7978845608 * (v + 0.044715 * v * v * v)))

    return main


CASES.add("gelu", gelu, torch.nn.GELU(approximate="tanh"), 2048, then=(randn(2048),))


@tilelang.jit(out_idx=[3])
def linear_relu(M, N, K, bm=64, bn=64, bk=32, dtype="float16"):
    @T.prim_func
    def main(
        A: T.Tensor((M, K), dtype),
        W: T.Tensor((N, K), dtype),
        Bias: T.Tensor((N,), dtype),
        C: T.Tensor((M, N), dtype),
    ):
        with T.Kernel(T.ceildiv(N, bn), T.ceildiv(M, bm), threads=128) as (bx, by):
            a = T.alloc_shared((bm, bk), dtype)
            w = T.alloc_shared((bn, bk), dtype)
            c = T.alloc_fragment((bm, bn), "float32")
            T.clear(c)
            for k in T.Pipelined(T.ceildiv(K, bk), num_stages=2):
                T.copy(A[by * bm, k * bk], a)
                T.copy(W[bx * bn, k * bk], w)
                T.gemm(a, w, c, transpose_B=True)
            for i, j in T.Parallel(bm, bn):
                c[i, j] = T.max(c[i, j] + Bias[bx * bn + j], 0)
            T.copy(c, C[by * bm, bx * bn])

    return main


CASES.add(
    "linear_relu",
    linear_relu,
    lambda a, w, b: F.relu(F.linear(a, w, b)),
    M=128,
    N=128,
    K=128,
    dtype="bfloat16",
    then=(randn(128, 128).bfloat16(), randn(128, 128).bfloat16(), randn(128).bfloat16()),
)


@tilelang.jit
def split_k(M, N, K, split=2, bm=32, bn=32, bk=32):
    @T.prim_func
    def main(A: T.Tensor((M, K), "float16"), B: T.Tensor((K, N), "float16"), C: T.Tensor((M, N), "float32")):
        with T.Kernel(T.ceildiv(N, bn), T.ceildiv(M, bm), split, threads=64) as (bx, by, bz):
            a = T.alloc_shared((bm, bk), "float16")
            b = T.alloc_shared((bk, bn), "float16")
            c = T.alloc_fragment((bm, bn), "float32")
            T.clear(c)
            for k in T.serial(T.ceildiv(K, bk * split)):
                T.copy(A[by * bm, (k * split + bz) * bk], a)
                T.copy(B[(k * split + bz) * bk, bx * bn], b)
                T.gemm(a, b, c)
            for i, j in T.Parallel(bm, bn):
                T.atomic_add(C[by * bm + i, bx * bn + j], c[i, j])

    return main


CASES.add(
    "split_k",
    split_k,
    lambda a, b: a.float() @ b.float(),
    64,
    64,
    256,
    split=4,
    then=(randn(64, 256).half(), randn(256, 64).half(), torch.zeros(64, 64)),
)


@tilelang.jit
def batched_gemv(A, x, BN=16, BK=64):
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
                p[i, j] += A[b, bx * BN + i, k * BK + j] * x[b, k * BK + j]
        T.reduce_sum(p, s, dim=1)
        T.copy(s, y[b, bx * BN : (bx + 1) * BN])
    return y


CASES.add(
    "batched_gemv",
    batched_gemv,
    lambda A, x: torch.einsum("bnk,bk->bn", A, x),
    randn(3, 32, 128),
    randn(3, 128),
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
            carry = carry + s[BN - 1]
    return Y


CASES.add("cumsum", cumsum, lambda x, dim=-1: torch.cumsum(x, dim), randn(4, 256))


@tilelang.jit
def transpose(tile=32):
    M, N = T.dynamic("M"), T.dynamic("N")

    @T.prim_func
    def main(X: T.Tensor((M, N), "int32"), Y: T.Tensor((N, M), "int32")):
        with T.Kernel(T.ceildiv(N, tile), T.ceildiv(M, tile), threads=(tile, 8)) as (bx, by):
            s = T.alloc_shared((tile, tile + 1), "int32")
            tx = T.get_thread_binding(0)
            ty = T.get_thread_binding(1)
            for r in T.serial(tile // 8):
                if by * tile + r * 8 + ty < M and bx * tile + tx < N:
                    s[r * 8 + ty, tx] = X[by * tile + r * 8 + ty, bx * tile + tx]
            T.sync_threads()
            for r in T.serial(tile // 8):
                if bx * tile + r * 8 + ty < N and by * tile + tx < M:
                    Y[bx * tile + r * 8 + ty, by * tile + tx] = s[tx, r * 8 + ty]

    return main


CASES.add(
    "transpose",
    transpose,
    lambda x: x.T,
    then=(randint(-1000, 1000, (64, 96), dtype=torch.int32), torch.empty(96, 64, dtype=torch.int32)),
)


@tilelang.jit
def max_pool(X, k=3, stride=2, pad=1):
    C, H, W = T.const("C, H, W")
    X: T.Tensor((C, H, W), T.float16)
    OH = (H + 2 * pad - k) // stride + 1
    OW = (W + 2 * pad - k) // stride + 1
    Y = T.empty((C, OH, OW), T.float16)
    with T.Kernel(T.ceildiv(OW, 16), T.ceildiv(OH, 8), C, threads=128) as (bx, by, c):
        m = T.alloc_fragment((8, 16), T.float16)
        T.fill(m, -T.infinity(T.float16))
        for u, v in T.grid(k, k):
            for i, j in T.Parallel(8, 16):
                h = (by * 8 + i) * stride + u - pad
                w = (bx * 16 + j) * stride + v - pad
                if h >= 0 and h < H and w >= 0 and w < W:
                    m[i, j] = T.max(m[i, j], X[c, h, w])
        for i, j in T.Parallel(8, 16):
            Y[c, by * 8 + i, bx * 16 + j] = m[i, j]
    return Y


CASES.add("max_pool", max_pool, lambda x: F.max_pool2d(x, 3, stride=2, padding=1), randn(2, 32, 32).half())


@tilelang.jit(out_idx=[1, 2])
def quantise(M, N, bm=4, bn=128):
    @T.prim_func
    def main(X: T.Tensor((M, N), "float16"), Q: T.Tensor((M, N), "int8"), S: T.Tensor((M,), "float32")):
        with T.Kernel(T.ceildiv(M, bm), threads=128) as b:
            x = T.alloc_fragment((bm, bn), "float32")
            top = T.alloc_fragment((bm, bn), "float32")
            s = T.alloc_fragment((bm,), "float32")
            T.clear(top)
            for k in T.serial(T.ceildiv(N, bn)):
                T.copy(X[b * bm, k * bn], x)
                for i, j in T.Parallel(bm, bn):
                    top[i, j] = T.max(top[i, j], T.abs(x[i, j]))
            T.reduce_max(top, s, dim=1)
            for i in T.Parallel(bm):
                s[i] = T.max(s[i], 1e-8) / 127
            for k in T.serial(T.ceildiv(N, bn)):
                T.copy(X[b * bm, k * bn], x)
                for i, j in T.Parallel(bm, bn):
                    Q[b * bm + i, k * bn + j] = T.cast(
                        T.clamp(T.round(x[i, j] / s[i]), -127.0, 127.0), "int8"
                    )
            T.copy(s, S[b * bm])

    return main


def quant_ref(x):
    scale = x.float().abs().amax(dim=1, keepdim=True).clamp(min=1e-8) / 127
    return (x.float() / scale).round().clamp(-127, 127).to(torch.int8), scale


CASES.add("quantise", quantise, quant_ref, 16, 256, then=(randn(16, 256).half(),))


@tilelang.jit
def masked_mean(X, Mask, BD=64):
    B, S, D = T.const("B, S, D")
    X: T.Tensor((B, S, D), T.float32)
    Mask: T.Tensor((B, S), T.bool)
    Y = T.empty((B, D), T.float32)
    with T.Kernel(B, T.ceildiv(D, BD), threads=64) as (b, bd):
        acc = T.alloc_fragment((BD,), T.float32)
        n = T.alloc_var(T.float32)
        n = 0.0
        T.clear(acc)
        for s in T.serial(S):
            if Mask[b, s]:
                n += 1.0
                for j in T.Parallel(BD):
                    acc[j] += X[b, s, bd * BD + j]
        for j in T.Parallel(BD):
            Y[b, bd * BD + j] = acc[j] / T.max(n, 1.0)
    return Y


def mean_pool(hidden, mask):
    m = mask.unsqueeze(-1).float()
    return (hidden * m).sum(1) / m.sum(1).clamp(min=1)


CASES.add("masked_mean", masked_mean, mean_pool, randn(4, 12, 64), rand(4, 12) > 0.3)


@tilelang.jit
def warp_dot(A, B):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B: T.Tensor((M, N), T.float32)
    Y = T.empty((M,), T.float32)
    with T.Kernel(M, threads=128) as r:
        t = T.get_thread_binding()
        v = T.alloc_local((1,), T.float32)
        warps = T.alloc_shared((4,), T.float32)
        v[0] = 0.0
        for k in T.serial(T.ceildiv(N, 128)):
            if k * 128 + t < N:
                v[0] += A[r, k * 128 + t] * B[r, k * 128 + t]
        for s in T.unroll(5):
            v[0] += T.shfl_down(v[0], 16 >> s)
        if t % 32 == 0:
            warps[t // 32] = v[0]
        T.sync_threads()
        if t == 0:
            Y[r] = warps[0] + warps[1] + warps[2] + warps[3]
    return Y


CASES.add("warp_dot", warp_dot, torch.linalg.vecdot, randn(8, 512), randn(8, 512))


@tilelang.jit
def sgd(block=256):
    n = T.dynamic("n")

    @T.prim_func
    def main(
        P: T.Tensor((n,), "float32"),
        G: T.Tensor((n,), "float32"),
        V: T.Tensor((n,), "float32"),
        lr: T.float32,
        mu: T.float32,
    ):
        with T.Kernel(T.ceildiv(n, block), threads=128) as b:
            for i in T.Parallel(block):
                j = b * block + i
                if j < n:
                    V[j] = mu * V[j] + G[j]
                    P[j] = P[j] - lr * V[j]

    return main


def sgd_ref(p, g, v, lr=0.1, mu=0.9):
    v.mul_(mu).add_(g)
    p.sub_(v, alpha=lr)


CASES.add("sgd", sgd, sgd_ref, then=(randn(1000), randn(1000), randn(1000), 0.1, 0.9))


@tilelang.jit
def dequantise(Q, S, group=32):
    M, H = T.const("M, H")
    Q: T.Tensor((M, H), T.uint8)
    S: T.Tensor((M,), T.float16)
    Y = T.empty((M, H * 2), T.float16)
    with T.Kernel(M, T.ceildiv(H * 2, 128), threads=128) as (r, b):
        for j in T.Parallel(128):
            c = b * 128 + j
            nibble = (T.cast(Q[r, c // 2], T.int32) >> (4 * (c % 2))) & 15
            Y[r, c] = T.cast(nibble - 8, T.float16) * S[r]
    return Y


def dequant_ref(q, s):
    both = torch.stack([q & 15, q >> 4], dim=-1).flatten(1)
    return (both.half() - 8) * s[:, None]


CASES.add("dequantise", dequantise, dequant_ref, randint(0, 256, (8, 128), dtype=torch.uint8), rand(8).half())


@tilelang.jit
def histogram(n, bins, block=256):
    @T.prim_func
    def main(X: T.Tensor((n,), "int32"), H: T.Tensor((bins,), "int32")):
        with T.Kernel(T.ceildiv(n, block), threads=128) as b:
            for i in T.Parallel(block):
                if b * block + i < n:
                    T.atomic_add(H[X[b * block + i]], 1)

    return main


CASES.add(
    "histogram",
    histogram,
    lambda x: torch.bincount(x, minlength=16),
    1024,
    16,
    then=(randint(0, 16, (1024,), dtype=torch.int32), torch.zeros(16, dtype=torch.int32)),
)
