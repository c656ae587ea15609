"""Kernels that `verify` was developed on. Each is right, unless its `slip` names a mistake to make."""

# ruff: noqa: F842
import tilelang
import tilelang.language as T

F32, F16 = "float32", "float16"


@tilelang.jit
def rms_norm(A, W, BLOCK_N: int, BLOCK_M: int, eps=1e-5, dtype=F32, slip=""):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    W: T.Tensor((M,), dtype)
    B = T.empty((N, M), dtype)
    wide = F16 if slip == "half" else F32
    tiles = M // BLOCK_M if slip == "floor" else T.ceildiv(M, BLOCK_M)
    count = tiles * BLOCK_M if slip == "padded_count" else M
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), wide)
        s = T.alloc_fragment((BLOCK_N,), wide)
        if slip != "no_clear":
            T.clear(s)
        for k in T.serial(tiles):
            T.copy(A[b * BLOCK_N, k * BLOCK_M], x)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                x[i, j] = x[i, j] * x[i, j]
            T.reduce_sum(x, s, dim=1, clear=slip == "last_tile")
        for i in T.Parallel(BLOCK_N):
            if slip == "eps":
                s[i] = 1 / (T.sqrt(s[i] / count) + eps)
            else:
                s[i] = T.rsqrt(T.cast(s[i], F32) / count + eps)
        for k in T.serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = b * BLOCK_N + i, k * BLOCK_M + j
                B[row, column] = T.cast(A[row, column], F32) * s[i] * W[column]
                if slip == "clobbers":
                    A[row, column] = 0
    return B


@tilelang.jit
def layer_norm(A, BLOCK_M: int, slip=""):
    """One tile holds a row."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    Mean = T.empty((N,), F32)
    with T.Kernel(N, threads=128) as b:
        x = T.alloc_fragment((BLOCK_M,), F32)
        y = T.alloc_fragment((BLOCK_M,), F32)
        total = T.alloc_fragment((1,), F32)
        squares = T.alloc_fragment((1,), F32)
        for j in T.Parallel(BLOCK_M):
            x[j] = A[b, j]
        T.reduce_sum(x, total, dim=0)
        for j in T.Parallel(BLOCK_M):
            centred = x[j] - total[0] / M
            if slip == "one_pass":
                y[j] = x[j] * x[j]
            elif slip == "padding":
                y[j] = centred * centred
            else:
                y[j] = T.if_then_else(j < M, centred * centred, 0)
        T.reduce_sum(y, squares, dim=0)
        for j in T.Parallel(BLOCK_M):
            mean = total[0] / M
            variance = squares[0] / M - mean * mean * (slip == "one_pass")
            B[b, j] = (x[j] - mean) * T.rsqrt(variance + 1e-5)
        Mean[b] = total[0] / M
    return B, Mean


@tilelang.jit(out_idx=[-1])
def make_matmul(M, N, K, tile=64, depth=32, dtype=F16, total=F32, slip=""):
    if slip == "asserts":
        assert K % depth == 0
    steps = K // depth if slip in ("floor", "asserts") else T.ceildiv(K, depth)

    @T.prim_func
    def matmul(A: T.Tensor((M, K), dtype), B: T.Tensor((K, N), dtype), C: T.Tensor((M, N), dtype)):
        with T.Kernel(T.ceildiv(N, tile), T.ceildiv(N if slip == "square" else M, tile), threads=128) as (
            x,
            y,
        ):
            a = T.alloc_shared((tile, depth), dtype)
            b = T.alloc_shared((depth, tile), dtype)
            c = T.alloc_fragment((tile, tile), total)
            T.clear(c)
            for k in T.Pipelined(steps, num_stages=2):
                T.copy(A[y * tile, k * depth], a)
                T.copy(B[k * depth, x * tile], b)
                T.gemm(a, b, c)
            T.copy(c, C[y * tile, x * tile])

    return matmul


@tilelang.jit
def row_max(A, BLOCK_M: int, slip=""):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N,), F32)
    with T.Kernel(N, threads=128) as b:
        x = T.alloc_fragment((BLOCK_M,), F32)
        m = T.alloc_fragment((1,), F32)
        T.fill(m, -1e4 if slip == "start" else -T.infinity(F32))
        for k in T.serial(T.ceildiv(M, BLOCK_M)):
            for j in T.Parallel(BLOCK_M):
                column = k * BLOCK_M + j
                if slip == "padding":
                    x[j] = A[b, column]
                else:
                    x[j] = T.if_then_else(column < M, A[b, column], -T.infinity(F32))
            T.reduce_max(x, m, dim=0, clear=False)
        B[b] = m[0]
    return B


@tilelang.jit
def last_argmax(A):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F16)
    B = T.empty((N,), "int32")
    with T.Kernel(T.ceildiv(N, 32), threads=32) as b:
        row = b * 32 + T.get_thread_binding()
        best = T.alloc_var(F32)
        where = T.alloc_var("int32")
        best = -T.infinity(F32)
        for j in T.serial(M):
            if A[row, j] >= best:
                best = A[row, j]
                where = j
        B[row] = where
    return B


@tilelang.jit
def elementwise(A, formula, dtype=F32):
    N = T.dynamic("N")
    A: T.Tensor((N,), dtype)
    B = T.empty((N,), dtype)
    with T.Kernel(T.ceildiv(N, 256), threads=128) as b:
        for i in T.Parallel(256):
            B[b * 256 + i] = formula(A[b * 256 + i])
    return B


@tilelang.jit
def add_in_place(X, Y, alpha: T.float32):
    N = T.const("N")
    X: T.Tensor((N,), F16)
    Y: T.Tensor((N,), F16)
    with T.Kernel(T.ceildiv(N, 256), threads=128) as b:
        for i in T.Parallel(256):
            Y[b * 256 + i] += T.cast(alpha, F16) * X[b * 256 + i]


@tilelang.jit
def embedding(Table, Ids, Out, slip=""):
    V, D, N = T.const("V, D, N")
    Table: T.Tensor((V, D), F32)
    Ids: T.Tensor((N,), "int64")
    Out: T.Tensor((N, D), F32)
    with T.Kernel(N // 4 if slip == "floor" else T.ceildiv(N, 4), T.ceildiv(D, 32), threads=128) as (b, c):
        for i, j in T.Parallel(4, 32):
            if b * 4 + i < N:
                Out[b * 4 + i, c * 32 + j] = Table[Ids[b * 4 + i], c * 32 + j]


@tilelang.jit
def histogram(Ids, Counts, slip=""):
    N, BINS = T.const("N, BINS")
    Ids: T.Tensor((N,), "int32")
    Counts: T.Tensor((BINS,), "int32")
    with T.Kernel(T.ceildiv(N, 128), threads=128) as b:
        for i in T.Parallel(128):
            if b * 128 + i < N:
                if slip == "not_atomic":
                    Counts[Ids[b * 128 + i]] += 1
                else:
                    T.atomic_add(Counts[Ids[b * 128 + i]], 1)


@tilelang.jit
def tree_sum(A, slip=""):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N,), F32)
    with T.Kernel(N, threads=128) as b:
        t = T.get_thread_binding()
        partial = T.alloc_shared((128,), F32)
        own = T.alloc_var(F32)
        stride = T.alloc_var("int32")
        for k in T.serial(T.ceildiv(M, 128)):
            own += A[b, k * 128 + t]
        partial[t] = own
        T.sync_threads()
        stride = 64
        while stride > 0:
            if t < stride:
                partial[t] += partial[t + stride]
            if slip != "no_barrier":
                T.sync_threads()
            stride = stride // 2
        if t == 0:
            B[b] = partial[0]
    return B


@tilelang.jit
def attention(Q, K, V, scale: float, slip=""):
    H, N, D = T.const("H, N, D")
    Q: T.Tensor((H, N, D), F16)
    K: T.Tensor((H, N, D), F16)
    V: T.Tensor((H, N, D), F16)
    Out = T.empty((H, N, D), F16)
    with T.Kernel(T.ceildiv(N, 64), H, threads=128) as (b, h):
        q = T.alloc_shared((64, D), F16)
        k = T.alloc_shared((64, D), F16)
        v = T.alloc_shared((64, D), F16)
        scores = T.alloc_fragment((64, 64), F32)
        weights = T.alloc_fragment((64, 64), F16)
        out = T.alloc_fragment((64, D), F32)
        m = T.alloc_fragment((64,), F32)
        old = T.alloc_fragment((64,), F32)
        s = T.alloc_fragment((64,), F32)
        T.copy(Q[h, b * 64 : b * 64 + 64, :], q)
        T.clear(out)
        T.clear(s)
        T.fill(m, -T.infinity(F32))
        for step in T.serial(T.ceildiv(N, 64)):
            T.copy(K[h, step * 64 : step * 64 + 64, :], k)
            T.copy(V[h, step * 64 : step * 64 + 64, :], v)
            for i, j in T.Parallel(64, 64):
                scores[i, j] = T.if_then_else(step * 64 + j < N, 0, -T.infinity(F32))
            T.gemm(q, k, scores, transpose_B=True, policy=T.GemmWarpPolicy.FullRow)
            T.copy(m, old)
            T.reduce_max(scores, m, dim=1, clear=False)
            for i in T.Parallel(64):
                old[i] = T.exp(old[i] * scale - m[i] * scale)
                s[i] *= old[i]
            for i, j in T.Parallel(64, 64):
                scores[i, j] = T.exp(scores[i, j] * scale - m[i] * scale)
            if slip != "no_rescale":
                for i, j in T.Parallel(64, D):
                    out[i, j] *= old[i]
            T.reduce_sum(scores, s, dim=1, clear=False)
            T.copy(scores, weights)
            T.gemm(weights, v, out, policy=T.GemmWarpPolicy.FullRow)
        for i, j in T.Parallel(64, D):
            Out[h, b * 64 + i, j] = out[i, j] / s[i]
    return Out


@tilelang.jit
def scale_by_tile(A, Scales, BLOCK: int):
    """It needs one scale for each tile, and does not say so."""
    N, P = T.const("N, P")
    A: T.Tensor((N,), F32)
    Scales: T.Tensor((P,), F32)
    B = T.empty((N,), F32)
    with T.Kernel(P, threads=64) as p:
        for i in T.Parallel(BLOCK):
            B[p * BLOCK + i] = A[p * BLOCK + i] * Scales[p]
    return B


@tilelang.jit
def sigmoid_backward(X, Y, G):
    """Y is the sigmoid of X."""
    N = T.const("N")
    X: T.Tensor((N,), F32)
    Y: T.Tensor((N,), F32)
    G: T.Tensor((N,), F32)
    Out = T.empty((N,), F32)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as b:
        for i in T.Parallel(128):
            Out[b * 128 + i] = G[b * 128 + i] * Y[b * 128 + i] * T.sigmoid(-X[b * 128 + i])
    return Out


@tilelang.jit
def quantise(A, slip=""):
    N = T.dynamic("N")
    A: T.Tensor((N,), F32)
    Q = T.empty((N,), "int8")
    with T.Kernel(N // 64, threads=64) as b:
        T.assume(N % 64 == 0)
        for i in T.Parallel(64):
            level = T.round(A[b * 64 + i] * 20)
            Q[b * 64 + i] = T.cast(level if slip == "no_clamp" else T.clamp(level, -127, 127), "int8")
    return Q


@tilelang.jit(out_idx=[1])
def make_padded_max(N, M, padding):
    width = 1 << (M - 1).bit_length()

    @T.prim_func
    def padded_max(A: T.Tensor((N, M), F32), B: T.Tensor((N,), F32)):
        with T.Kernel(N, threads=128) as b:
            x = T.alloc_fragment((width,), F32)
            m = T.alloc_fragment((1,), F32)
            for j in T.Parallel(width):
                x[j] = T.if_then_else(j < M, A[b, j], padding)
            T.reduce_max(x, m, dim=0)
            B[b] = m[0]

    return padded_max


@tilelang.jit
def running_sum(A, Out, slip=""):
    N, M = T.dynamic("N"), T.dynamic("M")
    A: T.Tensor((N, M), F32)
    Out: T.Tensor((N, M), F32)
    with T.Kernel(N, threads=128) as b:
        assert M % 128 == 0
        x = T.alloc_shared((128,), F32)
        carry = T.alloc_var(F32)
        for k in T.serial(M // 128):
            T.copy(A[b, k * 128], x)
            T.cumsum(x, dim=0)
            for j in T.Parallel(128):
                Out[b, k * 128 + j] = x[j] + carry
            carry = x[127] if slip == "last_tile" else carry + x[127]


@tilelang.jit
def total(A, Total):
    N = T.const("N")
    A: T.Tensor((N,), F32)
    Total: T.Tensor((1,), F32)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as b:
        for i in T.Parallel(128):
            T.atomic_add(Total[0], A[b * 128 + i])
