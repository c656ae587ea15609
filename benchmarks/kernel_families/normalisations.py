"""Kernels that keep whole rows in registers, which a wide row overfills."""

import tilelang
import tilelang.language as T
import torch

from .family import (
    BANDWIDTH,
    BF16,
    F16,
    F32,
    LAUNCH,
    SPILLS,
    TINY_BLOCKS,
    Family,
    Ki,
    case,
)

EPSILON = 1e-5


@tilelang.jit
def layer_norm(A, dtype, BLOCK_N, threads):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((N, M), dtype)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=threads) as block:
        rows = T.alloc_fragment((BLOCK_N, M), T.float32)
        squares = T.alloc_fragment((BLOCK_N, M), T.float32)
        total = T.alloc_fragment((BLOCK_N,), T.float32)
        spread = T.alloc_fragment((BLOCK_N,), T.float32)
        T.copy(A[block * BLOCK_N, 0], rows)
        T.reduce_sum(rows, total, dim=1)
        for i, j in T.Parallel(BLOCK_N, M):
            rows[i, j] -= total[i] * (1 / M)
            squares[i, j] = rows[i, j] * rows[i, j]
        T.reduce_sum(squares, spread, dim=1)
        for i in T.Parallel(BLOCK_N):
            spread[i] = T.rsqrt(spread[i] * (1 / M) + EPSILON)
        for i, j in T.Parallel(BLOCK_N, M):
            B[block * BLOCK_N + i, j] = rows[i, j] * spread[i]
    return B


@tilelang.jit
def rms_norm(A, Weight, dtype, BLOCK_N, threads):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    Weight: T.Tensor((M,), dtype)
    B = T.empty((N, M), dtype)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=threads) as block:
        rows = T.alloc_fragment((BLOCK_N, M), T.float32)
        squares = T.alloc_fragment((BLOCK_N, M), T.float32)
        factor = T.alloc_fragment((BLOCK_N,), T.float32)
        T.copy(A[block * BLOCK_N, 0], rows)
        for i, j in T.Parallel(BLOCK_N, M):
            squares[i, j] = rows[i, j] * rows[i, j]
        T.reduce_sum(squares, factor, dim=1)
        for i in T.Parallel(BLOCK_N):
            factor[i] = T.rsqrt(factor[i] * (1 / M) + EPSILON)
        for i, j in T.Parallel(BLOCK_N, M):
            B[block * BLOCK_N + i, j] = rows[i, j] * factor[i] * T.cast(Weight[j], T.float32)
    return B


def _layer_norm(a):
    return torch.nn.functional.layer_norm(a, a.shape[1:], eps=EPSILON)


def _rms_norm(a, weight):
    return a * (a.square().mean(1, keepdim=True) + EPSILON).rsqrt() * weight


FAMILIES = [
    Family(
        "layer_norm",
        "fit",
        layer_norm,
        _layer_norm,
        case((4, 128), F32, 2, 32),
        [
            case((16384, 4096), F32, 1, 256, planted=BANDWIDTH),
            case((65536, 1024), F16, 4, 128, planted=BANDWIDTH),
            case((2048, 16384), F32, 1, 128),
            case((2048, 32768), BF16, 1, 1024),
            case((1024, 2048), F32, 1, 128),
            case((512, 131072), F32, 1, 1024, planted=SPILLS),
            case((1024, 65536), F16, 1, 128, planted=SPILLS),
            case((256 * Ki, 32), F32, 1, 32, planted=TINY_BLOCKS),
            case((16, 1024), F32, 1, 256, planted=LAUNCH),
            case((8192, 768), F32, 4, 128),
            case((8192, 4096), BF16, 2, 512),
        ],
    ),
    Family(
        "rms_norm",
        "report",
        rms_norm,
        _rms_norm,
        case((4, 128), F32, 2, 32),
        [
            case((32768, 2048), F32, 1, 128, planted=BANDWIDTH),
            case((16384, 4096), BF16, 1, 256, planted=BANDWIDTH),
            case((4096, 8192), F32, 2, 128),
            case((512, 4096), F16, 1, 512),
            case((65536, 128), F32, 1, 128),
            case((8192, 8192), F32, 16, 512, planted=SPILLS),
            case((512, 131072), F32, 1, 1024, planted=SPILLS),
            case((8, 2048), BF16, 1, 256, planted=LAUNCH),
            case((2048, 5120), BF16, 1, 128),
            case((16384, 512), F32, 8, 256),
            case((1024, 16384), F32, 1, 1024),
        ],
        lambda n, m: [(n, m), (m,)],
    ),
]
