"""Products of matrices, by single threads and by T.gemm."""

import operator

import tilelang
import tilelang.language as T

from .family import (
    BANDWIDTH,
    BANKS,
    BF16,
    COMPUTE,
    F16,
    F32,
    FEW_BLOCKS,
    LAUNCH,
    OCCUPANCY,
    REPEATS,
    Family,
    case,
)

LOG2_E = 1.4426950408889634
BY_ROWS = T.GemmWarpPolicy.FullRow


@tilelang.jit
def naive_matmul(A, B, dtype, threads):
    """A thread reads a row of A and a column of B from global memory for its one result."""
    N, K, M = T.const("N, K, M")
    A: T.Tensor((N, K), dtype)
    B: T.Tensor((K, M), dtype)
    C = T.empty((N, M), dtype)
    with T.Kernel(M // threads, N, threads=threads) as (across, row):
        column = across * threads + T.get_thread_binding()
        total = T.alloc_local((1,), T.float32)
        total[0] = 0
        for k in T.Serial(K):
            total[0] += T.cast(A[row, k], T.float32) * T.cast(B[k, column], T.float32)
        C[row, column] = total[0]
    return C


@tilelang.jit
def shared_matmul(A, B, dtype, TILE, PADDING):
    """C = A @ B.T, with a thread for each result and both tiles in shared memory."""
    N, K, M = T.const("N, K, M")
    A: T.Tensor((N, K), dtype)
    B: T.Tensor((M, K), dtype)
    C = T.empty((N, M), dtype)
    with T.Kernel(M // TILE, N // TILE, threads=TILE * TILE) as (across, down):
        thread = T.get_thread_binding()
        i, j = thread // TILE, thread % TILE
        left = T.alloc_shared((TILE, TILE), T.float32)
        right = T.alloc_shared((TILE, TILE + PADDING), T.float32)
        total = T.alloc_local((1,), T.float32)
        total[0] = 0
        for step in T.Serial(K // TILE):
            left[i, j] = A[down * TILE + i, step * TILE + j]
            right[i, j] = B[across * TILE + i, step * TILE + j]
            T.sync_threads()
            for k in T.Serial(TILE):
                total[0] += left[i, k] * right[j, k]
            T.sync_threads()
        C[down * TILE + i, across * TILE + j] = total[0]
    return C


@tilelang.jit
def gemm(A, B, dtype, BLOCK_N, BLOCK_M, BLOCK_K, stages, threads):
    N, K, M = T.const("N, K, M")
    A: T.Tensor((N, K), dtype)
    B: T.Tensor((K, M), dtype)
    C = T.empty((N, M), dtype)
    with T.Kernel(M // BLOCK_M, N // BLOCK_N, threads=threads) as (across, down):
        left = T.alloc_shared((BLOCK_N, BLOCK_K), dtype)
        right = T.alloc_shared((BLOCK_K, BLOCK_M), dtype)
        total = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        T.clear(total)
        for k in T.Pipelined(K // BLOCK_K, num_stages=stages):
            T.copy(A[down * BLOCK_N, k * BLOCK_K], left)
            T.copy(B[k * BLOCK_K, across * BLOCK_M], right)
            T.gemm(left, right, total)
        T.copy(total, C[down * BLOCK_N, across * BLOCK_M])
    return C


@tilelang.jit
def matrix_vector(A, X, dtype, ROWS, threads):
    """A warp takes ROWS rows in turn. All of X waits in shared memory."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    X: T.Tensor((M,), dtype)
    Y = T.empty((N,), T.float32)
    with T.Kernel(N // (ROWS * threads // 32), threads=threads) as block:
        thread = T.get_thread_binding()
        x = T.alloc_shared((M,), T.float32)
        total = T.alloc_local((1,), T.float32)
        for k in T.Serial(M // threads):
            x[k * threads + thread] = X[k * threads + thread]
        T.sync_threads()
        for turn in T.Serial(ROWS):
            row = (block * (threads // 32) + thread // 32) * ROWS + turn
            total[0] = 0
            for k in T.Serial(M // 32):
                total[0] += T.cast(A[row, k * 32 + thread % 32], T.float32) * x[k * 32 + thread % 32]
            for level in T.unroll(5):
                total[0] += T.shfl_xor(total[0], 1 << level)
            if thread % 32 == 0:
                Y[row] = total[0]
    return Y


@tilelang.jit
def linear_relu(A, W, dtype, BLOCK_N, BLOCK_M, BLOCK_K, stages, threads):
    """C = max(A @ W.T, 0)"""
    N, K, M = T.const("N, K, M")
    A: T.Tensor((N, K), dtype)
    W: T.Tensor((M, K), dtype)
    C = T.empty((N, M), dtype)
    with T.Kernel(N // BLOCK_N, M // BLOCK_M, threads=threads) as (down, across):
        inputs = T.alloc_shared((BLOCK_N, BLOCK_K), dtype)
        weights = T.alloc_shared((BLOCK_M, BLOCK_K), dtype)
        total = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        T.clear(total)
        for k in T.Pipelined(K // BLOCK_K, num_stages=stages):
            T.copy(A[down * BLOCK_N, k * BLOCK_K], inputs)
            T.copy(W[across * BLOCK_M, k * BLOCK_K], weights)
            T.gemm(inputs, weights, total, transpose_B=True)
        for i, j in T.Parallel(BLOCK_N, BLOCK_M):
            C[down * BLOCK_N + i, across * BLOCK_M + j] = T.max(total[i, j], 0)
    return C


@tilelang.jit
def attention(Q, K, V, dtype, BLOCK_N, BLOCK_M, stages, threads):
    H, N, D = T.const("H, N, D")
    Q: T.Tensor((H, N, D), dtype)
    K: T.Tensor((H, N, D), dtype)
    V: T.Tensor((H, N, D), dtype)
    Out = T.empty((H, N, D), dtype)
    scale = LOG2_E / T.sqrt(T.cast(D, T.float32))
    with T.Kernel(N // BLOCK_N, H, threads=threads) as (block, head):
        queries = T.alloc_shared((BLOCK_N, D), dtype)
        keys = T.alloc_shared((BLOCK_M, D), dtype)
        values = T.alloc_shared((BLOCK_M, D), dtype)
        scores = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        terms = T.alloc_fragment((BLOCK_N, BLOCK_M), dtype)
        o = T.alloc_fragment((BLOCK_N, D), T.float32)
        m = T.alloc_fragment((BLOCK_N,), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        new_m = T.alloc_fragment((BLOCK_N,), T.float32)
        factor = T.alloc_fragment((BLOCK_N,), T.float32)
        tile_sum = T.alloc_fragment((BLOCK_N,), T.float32)
        T.copy(Q[head, block * BLOCK_N : (block + 1) * BLOCK_N, :], queries)
        T.fill(m, -T.infinity(T.float32))
        T.fill(s, 0)
        T.fill(o, 0)
        for k in T.Pipelined(N // BLOCK_M, num_stages=stages):
            T.copy(K[head, k * BLOCK_M : (k + 1) * BLOCK_M, :], keys)
            T.gemm(queries, keys, scores, transpose_B=True, clear_accum=True, policy=BY_ROWS)
            T.copy(V[head, k * BLOCK_M : (k + 1) * BLOCK_M, :], values)
            T.reduce_max(scores, new_m, dim=1)
            for i in T.Parallel(BLOCK_N):
                new_m[i] = T.max(new_m[i], m[i])
                factor[i] = T.exp2((m[i] - new_m[i]) * scale)
                m[i] = new_m[i]
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                scores[i, j] = T.exp2((scores[i, j] - m[i]) * scale)
            T.reduce_sum(scores, tile_sum, dim=1)
            for i in T.Parallel(BLOCK_N):
                s[i] = s[i] * factor[i] + tile_sum[i]
            for i, d in T.Parallel(BLOCK_N, D):
                o[i, d] = o[i, d] * factor[i]
            T.copy(scores, terms)
            T.gemm(terms, values, o, policy=BY_ROWS)
        for i, d in T.Parallel(BLOCK_N, D):
            o[i, d] = o[i, d] / s[i]
        T.copy(o, Out[head, block * BLOCK_N : (block + 1) * BLOCK_N, :])
    return Out


def _attention(q, k, v):
    return (q @ k.mT / q.shape[2] ** 0.5).softmax(2) @ v


def _plain(n, k, m):
    return [(n, k), (k, m)]


def _second_transposed(n, k, m):
    return [(n, k), (m, k)]


FAMILIES = [
    Family(
        "naive_matmul",
        "fit",
        naive_matmul,
        operator.matmul,
        case((4, 8, 32), F32, 32),
        [
            case((1024, 1024, 1024), F32, 256, planted=REPEATS),
            case((2048, 512, 2048), F16, 128, planted=REPEATS),
            case((256, 256, 256), F32, 128),
            case((1, 4096, 8192), F32, 64),
            case((32768, 16, 512), F32, 256),
        ],
        _plain,
    ),
    Family(
        "shared_matmul",
        "fit",
        shared_matmul,
        lambda a, b: a @ b.T,
        case((8, 16, 16), F32, 8, 1),
        [
            case((1024, 1024, 1024), F32, 32, 0, planted=BANKS),
            case((1024, 1024, 1024), F32, 32, 1),
            case((2048, 512, 2048), F16, 32, 0, planted=BANKS),
            case((1024, 1024, 1024), F32, 16, 0),
            case((512, 512, 512), F32, 16, 1),
        ],
        _second_transposed,
    ),
    Family(
        "gemm",
        "fit",
        gemm,
        operator.matmul,
        case((64, 64, 64), F16, 64, 64, 32, 2, 128),
        [
            case((4096, 4096, 4096), F16, 128, 128, 64, 3, 128, planted=COMPUTE),
            case((4096, 4096, 4096), BF16, 128, 256, 64, 3, 256, planted=COMPUTE),
            case((4096, 4096, 4096), F16, 64, 64, 32, 2, 128),
            case((2048, 2048, 2048), F16, 128, 128, 32, 0, 128),
            case((2048, 2048, 2048), F16, 32, 32, 32, 0, 128),
            case((1024, 1024, 1024), BF16, 64, 128, 64, 2, 128),
            case((256, 32768, 256), F16, 128, 128, 64, 3, 128, planted=FEW_BLOCKS),
            case((262144, 128, 128), F16, 128, 128, 64, 2, 256),
            case((128, 64, 128), F16, 64, 64, 64, 0, 128, planted=LAUNCH),
            case((8192, 512, 8192), F16, 128, 128, 64, 2, 256),
        ],
        _plain,
    ),
    Family(
        "matrix_vector",
        "report",
        matrix_vector,
        operator.matmul,
        case((8, 128), F32, 2, 64),
        [
            case((32768, 2048), F32, 2, 256, planted=BANDWIDTH),
            case((2048, 32768), F32, 4, 32, planted=OCCUPANCY),
            case((2048, 49152), F16, 4, 64, planted=OCCUPANCY),
            case((8192, 8192), BF16, 1, 512),
            case((4096, 4096), F32, 1, 128),
            case((2048, 2048), F32, 64, 256, planted=FEW_BLOCKS),
            case((65536, 256), F32, 4, 128),
            case((1024, 1024), F16, 1, 256),
        ],
        lambda n, m: [(n, m), (m,)],
    ),
    Family(
        "linear_relu",
        "report",
        linear_relu,
        lambda a, w: (a @ w.T).relu(),
        case((64, 64, 64), F16, 64, 64, 32, 2, 128),
        [
            case((8192, 4096, 4096), BF16, 256, 128, 64, 3, 256, planted=COMPUTE),
            case((4096, 8192, 2048), F16, 128, 128, 64, 4, 256, planted=COMPUTE),
            case((8192, 768, 3072), F16, 128, 64, 32, 2, 128),
            case((2048, 1024, 4096), BF16, 64, 64, 64, 0, 128),
            case((64, 4096, 16384), F16, 64, 64, 128, 3, 128),
            case((512, 512, 512), F16, 64, 64, 32, 2, 128),
            case((128, 16384, 512), BF16, 64, 128, 64, 2, 128, planted=FEW_BLOCKS),
            case((131072, 256, 256), F16, 128, 128, 64, 2, 128),
        ],
        _second_transposed,
    ),
    Family(
        "attention",
        "report",
        attention,
        _attention,
        case((1, 128, 64), F16, 64, 64, 1, 128),
        [
            case((32, 2048, 128), F16, 128, 128, 2, 256, planted=COMPUTE),
            case((48, 1024, 64), BF16, 64, 64, 2, 128),
            case((16, 2048, 64), F16, 128, 64, 1, 256),
            case((96, 256, 64), F16, 64, 64, 0, 128),
            case((1, 1024, 64), F16, 128, 64, 2, 256, planted=FEW_BLOCKS),
        ],
        lambda *size: [size] * 3,
    ),
]
