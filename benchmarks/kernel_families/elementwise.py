"""Kernels whose every result comes from one element of each input."""

import operator

import tilelang
import tilelang.language as T

from .family import (
    BANDWIDTH,
    BF16,
    COMPUTE,
    F16,
    F32,
    FEW_BLOCKS,
    LAUNCH,
    TINY_BLOCKS,
    UNCOALESCED,
    Family,
    Ki,
    Mi,
    case,
)


@tilelang.jit
def scale(A, dtype, STRIDE, BLOCK, threads):
    """B = 2 * A[::STRIDE]"""
    N = T.const("N")
    A: T.Tensor((N,), dtype)
    B = T.empty((N // STRIDE,), dtype)
    with T.Kernel(T.ceildiv(N // STRIDE, BLOCK), threads=threads) as block:
        for i in T.Parallel(BLOCK):
            B[block * BLOCK + i] = A[(block * BLOCK + i) * STRIDE] * 2
    return B


@tilelang.jit
def scale_in_steps(A, dtype, BLOCKS, TILE, threads):
    """B = 2 * A, by a fixed number of blocks that each walk over many tiles."""
    N = T.const("N")
    A: T.Tensor((N,), dtype)
    B = T.empty((N,), dtype)
    with T.Kernel(BLOCKS, threads=threads) as block:
        tile = T.alloc_fragment((TILE,), dtype)
        for k in T.Serial(T.ceildiv(N, BLOCKS * TILE)):
            first = (k * BLOCKS + block) * TILE
            for i in T.Parallel(TILE):
                tile[i] = A[first + i]
            for i in T.Parallel(TILE):
                B[first + i] = tile[i] * 2
    return B


@tilelang.jit
def iterate(A, dtype, MULTIPLY_ADDS, EXPS, BLOCK, threads):
    """y = 1, then y = y * x / 16 + 1 so many times, then y = exp2(x / 16 - y) so many times."""
    N = T.const("N")
    A: T.Tensor((N,), dtype)
    B = T.empty((N,), dtype)
    with T.Kernel(T.ceildiv(N, BLOCK), threads=threads) as block:
        x = T.alloc_fragment((BLOCK,), T.float32)
        y = T.alloc_fragment((BLOCK,), T.float32)
        for i in T.Parallel(BLOCK):
            x[i] = T.cast(A[block * BLOCK + i], T.float32) * 0.0625
            y[i] = 1
        for _ in T.Serial(MULTIPLY_ADDS):
            for i in T.Parallel(BLOCK):
                y[i] = y[i] * x[i] + 1
        for _ in T.Serial(EXPS):
            for i in T.Parallel(BLOCK):
                y[i] = T.exp2(x[i] - y[i])
        for i in T.Parallel(BLOCK):
            B[block * BLOCK + i] = y[i]
    return B


def _iterated(a, MULTIPLY_ADDS, EXPS):
    x = a / 16
    y = (1 - x ** (MULTIPLY_ADDS + 1)) / (1 - x)
    for _ in range(EXPS):
        y = 2 ** (x - y)
    return y


@tilelang.jit
def add_bias(A, Bias, dtype, BLOCK_N, BLOCK_M, threads):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    Bias: T.Tensor((M,), dtype)
    B = T.empty((N, M), dtype)
    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=threads) as (down, across):
        for i, j in T.Parallel(BLOCK_N, BLOCK_M):
            row, column = down * BLOCK_N + i, across * BLOCK_M + j
            B[row, column] = A[row, column] + Bias[column]
    return B


@tilelang.jit
def add_by_threads(A, B, dtype, RUN, ADJACENT, threads):
    """C = A + B. A thread's RUN elements lie side by side if ADJACENT, and otherwise `threads` apart."""
    N = T.const("N")
    A: T.Tensor((N,), dtype)
    B: T.Tensor((N,), dtype)
    C = T.empty((N,), dtype)
    with T.Kernel(T.ceildiv(N, RUN * threads), threads=threads) as block:
        thread = T.get_thread_binding()
        for k in T.Serial(RUN):
            index = block * RUN * threads + (thread * RUN + k if ADJACENT else k * threads + thread)
            C[index] = A[index] + B[index]
    return C


@tilelang.jit
def activations(A, dtype, LAYERS, BLOCK_N, BLOCK_M, threads):
    """y = tanh(y) + sigmoid(y), LAYERS times."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((N, M), dtype)
    with T.Kernel(T.ceildiv(M, BLOCK_M), T.ceildiv(N, BLOCK_N), threads=threads) as (across, down):
        y = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        T.copy(A[down * BLOCK_N, across * BLOCK_M], y)
        for _ in T.Serial(LAYERS):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                y[i, j] = T.tanh(y[i, j]) + 1 / (1 + T.exp(-y[i, j]))
        T.copy(y, B[down * BLOCK_N, across * BLOCK_M])
    return B


def _activated(y, LAYERS):
    for _ in range(LAYERS):
        y = y.tanh() + y.sigmoid()
    return y


FAMILIES = [
    Family(
        "scale",
        "fit",
        scale,
        lambda a, STRIDE: 2 * a[::STRIDE],
        case(1024, F32, 2, 128, 32),
        [
            case(64 * Mi, F32, 1, 1024, 256, planted=BANDWIDTH),
            case(64 * Mi, BF16, 1, 2048, 128, planted=BANDWIDTH),
            case(32 * Mi, F32, 1, 256, 256),
            case(8 * Mi, F32, 1, 1024, 128),
            case(Mi, F32, 1, 1024, 256),
            case(128 * Ki, F16, 1, 1024, 128, planted=LAUNCH),
            case(1024, F32, 1, 256, 128, planted=LAUNCH),
            case(16 * Mi, F32, 1, 32, 32, planted=TINY_BLOCKS),
            case(4 * Mi, F16, 1, 8, 32, planted=TINY_BLOCKS),
            case(32 * Mi, F32, 1, 128, 128),
            case(32 * Mi, F32, 2, 1024, 256),
            case(64 * Mi, F32, 8, 1024, 256, planted=UNCOALESCED),
            case(64 * Mi, F32, 32, 512, 128, planted=UNCOALESCED),
            case(10_000_001, F32, 1, 1024, 256),
            case(4 * Mi, BF16, 1, 512, 64),
            case(256 * Ki, F32, 1, 256, 256),
        ],
    ),
    Family(
        "scale_in_steps",
        "fit",
        scale_in_steps,
        lambda a: 2 * a,
        case(1024, F32, 2, 128, 32),
        [
            case(Mi, F32, 1, 128, 128, planted=FEW_BLOCKS),
            case(8 * Mi, F32, 4, 4096, 1024, planted=FEW_BLOCKS),
            case(8 * Mi, F32, 16, 512, 128, planted=FEW_BLOCKS),
            case(32 * Mi, F16, 64, 2048, 256),
            case(32 * Mi, F32, 128, 128, 128),
            case(32 * Mi, F32, 128, 4096, 256),
            case(32 * Mi, F32, 512, 512, 128),
            case(64 * Mi, F32, 2048, 2048, 256, planted=BANDWIDTH),
            case(2 * Mi, F32, 32, 256, 64),
            case(16 * Mi, BF16, 256, 1024, 1024),
        ],
    ),
    Family(
        "iterate",
        "fit",
        iterate,
        _iterated,
        case(256, F32, 5, 2, 128, 32),
        [
            case(32 * Mi, F32, 4, 1, 1024, 256, planted=BANDWIDTH),
            case(16 * Mi, F32, 64, 0, 1024, 256),
            case(16 * Mi, F32, 512, 0, 1024, 256, planted=COMPUTE),
            case(4 * Mi, BF16, 2048, 0, 1024, 128, planted=COMPUTE),
            case(16 * Mi, F16, 1, 8, 2048, 256),
            case(8 * Mi, F32, 1, 64, 512, 128, planted=COMPUTE),
            case(4 * Mi, F32, 256, 32, 256, 256, planted=COMPUTE),
            case(4096, F32, 8192, 0, 1024, 256),
            case(8192, F32, 8, 1, 512, 128, planted=LAUNCH),
        ],
    ),
    Family(
        "add_bias",
        "report",
        add_bias,
        operator.add,
        case((8, 128), F32, 4, 64, 32),
        [
            case((8192, 8192), F32, 1, 4096, 256, planted=BANDWIDTH),
            case((16384, 4096), F16, 4, 1024, 128, planted=BANDWIDTH),
            case((4096, 4096), F32, 32, 32, 256),
            case((2048, 1024), BF16, 8, 256, 128),
            case((512, 768), F32, 4, 256, 128),
            case((32, 256), F32, 4, 128, 128, planted=LAUNCH),
            case((4096, 2048), F16, 1, 32, 32, planted=TINY_BLOCKS),
            case((2048, 2048), F32, 1, 16, 32, planted=TINY_BLOCKS),
            case((4096, 4096), F32, 256, 1, 256, planted=UNCOALESCED),
            case((8192, 2048), F32, 128, 4, 128),
            case((4099, 3001), F32, 4, 256, 256),
            case((8192, 4096), F32, 16, 256, 128),
            case((1024, 4096), F16, 1, 512, 64),
            case((1024, 8192), F32, 2, 128, 256),
        ],
        lambda n, m: [(n, m), (m,)],
    ),
    Family(
        "add_by_threads",
        "report",
        add_by_threads,
        operator.add,
        case(512, F32, 4, 1, 32),
        [
            case(32 * Mi, F32, 4, 0, 256, planted=BANDWIDTH),
            case(32 * Mi, F16, 1, 0, 1024),
            case(16 * Mi, F32, 2, 1, 256),
            case(16 * Mi, F32, 8, 1, 128),
            case(16 * Mi, F32, 32, 1, 128, planted=UNCOALESCED),
            case(32 * Mi, F16, 64, 1, 256, planted=UNCOALESCED),
            case(8 * Mi, F32, 1, 0, 32, planted=TINY_BLOCKS),
            case(4 * Mi, F32, 2048, 0, 256, planted=FEW_BLOCKS),
            case(Mi, BF16, 4096, 0, 128, planted=FEW_BLOCKS),
            case(4096, F32, 1, 0, 128, planted=LAUNCH),
            case(2 * Mi, F32, 4, 1, 256),
            case(16 * Mi, BF16, 16, 0, 64),
            case(512 * Ki, F32, 2, 0, 512),
        ],
        lambda n: [(n,), (n,)],
    ),
    Family(
        "activations",
        "report",
        activations,
        _activated,
        case((4, 128), F32, 2, 2, 64, 32),
        [
            case((8192, 4096), F32, 1, 1, 1024, 128),
            case((8192, 4096), BF16, 1, 2, 1024, 256),
            case((4096, 4096), F32, 4, 4, 256, 256),
            case((4096, 2048), F32, 16, 1, 1024, 256, planted=COMPUTE),
            case((2048, 2048), F16, 64, 4, 128, 128, planted=COMPUTE),
            case((1024, 1024), F32, 32, 1, 256, 256, planted=COMPUTE),
            case((16, 512), F32, 1, 1, 512, 128, planted=LAUNCH),
            case((1024, 3072), F16, 1, 1, 1024, 128),
            case((4096, 4096), F32, 2, 16, 64, 64),
        ],
    ),
]
