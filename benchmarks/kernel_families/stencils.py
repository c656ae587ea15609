"""Kernels whose every result is a sum over a few neighbours."""

import tilelang
import tilelang.language as T
import torch

from .family import (
    BANDWIDTH,
    BANKS,
    BF16,
    F16,
    F32,
    FEW_BLOCKS,
    LAUNCH,
    OCCUPANCY,
    REPEATS,
    Family,
    case,
)


@tilelang.jit
def box_blur(A, dtype, WINDOW, BLOCK_N, BLOCK_M, threads):
    """The mean of each WINDOW × WINDOW square, read straight from global memory."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((N - WINDOW + 1, M - WINDOW + 1), dtype)
    with T.Kernel((M - WINDOW + 1) // BLOCK_M, (N - WINDOW + 1) // BLOCK_N, threads=threads) as (
        across,
        down,
    ):
        total = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        T.fill(total, 0)
        for y in T.Serial(WINDOW):
            for x in T.Serial(WINDOW):
                for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                    total[i, j] += T.cast(A[down * BLOCK_N + i + y, across * BLOCK_M + j + x], T.float32)
        for i, j in T.Parallel(BLOCK_N, BLOCK_M):
            B[down * BLOCK_N + i, across * BLOCK_M + j] = total[i, j] * (1 / WINDOW**2)
    return B


@tilelang.jit
def ring_laplacian(A, dtype, threads):
    """Each element's two neighbours less twice itself, on a row that is closed to a ring in shared memory."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((N, M), dtype)
    with T.Kernel(N, threads=threads) as row:
        ring = T.alloc_shared((M,), T.float32)
        for k in T.Serial(M // threads):
            for j in T.Parallel(threads):
                ring[k * threads + j] = A[row, k * threads + j]
        for k in T.Serial(M // threads):
            for j in T.Parallel(threads):
                at = k * threads + j
                B[row, at] = ring[(at + M - 1) % M] + ring[(at + 1) % M] - 2 * ring[at]
    return B


@tilelang.jit
def dilated_pool(A, dtype, STRIDE, TAPS, threads):
    """B[row, t] = the sum of TAPS elements that lie 33 apart from t * STRIDE on, round the end of the row."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((N, threads), T.float32)
    with T.Kernel(N, threads=threads) as row:
        thread = T.get_thread_binding()
        kept = T.alloc_shared((M,), T.float32)
        total = T.alloc_local((1,), T.float32)
        for j in T.Parallel(M):
            kept[j] = A[row, j]
        T.sync_threads()
        total[0] = 0
        for tap in T.Serial(TAPS):
            total[0] += kept[(thread * STRIDE + tap * 33) % M]
        B[row, thread] = total[0]
    return B


def _blurred(a, WINDOW):
    return torch.nn.functional.avg_pool2d(a[None], WINDOW, stride=1)[0]


def _pooled(a, STRIDE, TAPS, threads):
    firsts = torch.arange(threads, device=a.device) * STRIDE
    return sum(a[:, (firsts + tap * 33) % a.shape[1]] for tap in range(TAPS))


FAMILIES = [
    Family(
        "ring_laplacian",
        "fit",
        ring_laplacian,
        lambda a: a.roll(1, 1) + a.roll(-1, 1) - 2 * a,
        case((2, 128), F32, 32),
        [
            case((32768, 2048), F32, 256, planted=BANDWIDTH),
            case((1024, 32768), F32, 64, planted=OCCUPANCY),
            case((2048, 32768), BF16, 32, planted=OCCUPANCY),
            case((2048, 16384), F32, 512),
            case((8192, 4096), F16, 128),
            case((16, 16384), F32, 64, planted=FEW_BLOCKS),
        ],
    ),
    Family(
        "box_blur",
        "report",
        box_blur,
        _blurred,
        case((10, 34), F32, 3, 4, 32, 32),
        [
            case((4098, 8194), F32, 3, 8, 128, 256),
            case((4098, 4098), F16, 3, 1, 256, 256),
            case((4104, 4104), F32, 9, 1, 256, 256, planted=REPEATS),
            case((2062, 2062), F32, 15, 8, 32, 256, planted=REPEATS),
            case((1028, 1028), F32, 5, 16, 32, 128),
            case((34, 66), F32, 3, 4, 32, 128, planted=LAUNCH),
            case((2050, 2050), BF16, 3, 32, 32, 128),
        ],
    ),
    Family(
        "dilated_pool",
        "report",
        dilated_pool,
        _pooled,
        case((2, 256), F32, 8, 4, 32),
        [
            case((8192, 4096), F32, 32, 128, 128, planted=BANKS),
            case((8192, 4096), F32, 31, 128, 128),
            case((4096, 4096), F16, 16, 96, 256, planted=BANKS),
            case((16384, 2048), F32, 4, 64, 256),
            case((16384, 4096), F32, 15, 16, 256, planted=BANDWIDTH),
            case((2048, 1024), F32, 8, 32, 128),
        ],
    ),
]
