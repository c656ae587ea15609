"""Sums and maxima, by tiles and by single threads."""

import tilelang
import tilelang.language as T
import torch

from .family import (
    BANDWIDTH,
    BF16,
    F16,
    F32,
    FEW_BLOCKS,
    LAUNCH,
    REPEATS,
    TINY_BLOCKS,
    UNCOALESCED,
    Family,
    Ki,
    Mi,
    case,
)


@tilelang.jit
def row_sum(A, dtype, BLOCK_N, BLOCK_M, threads):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    S = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=threads) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        total = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(total, 0)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            T.copy(A[block * BLOCK_N, k * BLOCK_M], tile)
            T.reduce_sum(tile, total, dim=1, clear=False)
        for i in T.Parallel(BLOCK_N):
            S[block * BLOCK_N + i] = total[i]
    return S


@tilelang.jit
def thread_row_sum(A, dtype, threads):
    """One thread walks along each row."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    S = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, threads), threads=threads) as block:
        row = block * threads + T.get_thread_binding()
        total = T.alloc_local((1,), T.float32)
        total[0] = 0
        for column in T.Serial(M):
            total[0] += T.cast(A[row, column], T.float32)
        S[row] = total[0]
    return S


@tilelang.jit
def tree_sum(A, dtype, INTERLEAVED, threads):
    """A block sums a row through a tree in shared memory, whose pairs are neighbours if INTERLEAVED."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    S = T.empty((N,), T.float32)
    with T.Kernel(N, threads=threads) as row:
        thread = T.get_thread_binding()
        partial = T.alloc_shared((threads,), T.float32)
        total = T.alloc_local((1,), T.float32)
        total[0] = 0
        for k in T.Serial(M // threads):
            total[0] += T.cast(A[row, k * threads + thread], T.float32)
        partial[thread] = total[0]
        for level in T.unroll(threads.bit_length() - 1):
            T.sync_threads()
            pairs = threads >> (level + 1)
            if thread < pairs:
                if INTERLEAVED:
                    partial[thread << (level + 1)] += partial[(2 * thread + 1) << level]
                else:
                    partial[thread] += partial[thread + pairs]
        if thread == 0:
            S[row] = partial[0]
    return S


@tilelang.jit
def distances_to_levels(A, dtype, LEVELS, BLOCK_M, threads):
    """S[row, level] = sum(|A[row] - level|), with a pass over the row for each level."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    S = T.empty((N, LEVELS), T.float32)
    with T.Kernel(N, threads=threads) as row:
        partial = T.alloc_fragment((1, BLOCK_M), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        for level in T.Serial(LEVELS):
            T.fill(partial, 0)
            for k in T.Serial(M // BLOCK_M):
                for i, j in T.Parallel(1, BLOCK_M):
                    partial[i, j] += T.abs(T.cast(A[row, k * BLOCK_M + j], T.float32) - level)
            T.reduce_sum(partial, total, dim=1)
            for i in T.Parallel(1):
                S[row, level] = total[i]
    return S


@tilelang.jit
def column_sum(A, dtype, BLOCK_N, BLOCK_M, threads):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    S = T.empty((M,), T.float32)
    with T.Kernel(T.ceildiv(M, BLOCK_M), threads=threads) as block:
        partial = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        total = T.alloc_fragment((BLOCK_M,), T.float32)
        T.fill(partial, 0)
        for k in T.Serial(T.ceildiv(N, BLOCK_N)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                partial[i, j] += T.cast(A[k * BLOCK_N + i, block * BLOCK_M + j], T.float32)
        T.reduce_sum(partial, total, dim=0)
        for j in T.Parallel(BLOCK_M):
            S[block * BLOCK_M + j] = total[j]
    return S


@tilelang.jit
def warp_row_max(A, dtype, ADJACENT, threads):
    """A warp takes a row, and ends with shuffles. If ADJACENT, each lane takes one stretch of it."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    Largest = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, threads // 32), threads=threads) as block:
        thread = T.get_thread_binding()
        row, lane = block * (threads // 32) + thread // 32, thread % 32
        m = T.alloc_local((1,), T.float32)
        m[0] = -T.infinity(T.float32)
        for k in T.Serial(M // 32):
            m[0] = T.max(m[0], T.cast(A[row, lane * (M // 32) + k if ADJACENT else k * 32 + lane], T.float32))
        for level in T.unroll(5):
            m[0] = T.max(m[0], T.shfl_xor(m[0], 1 << level))
        if lane == 0:
            Largest[row] = m[0]
    return Largest


def _distances(a, LEVELS):
    return torch.stack([(a - level).abs().sum(1) for level in range(LEVELS)], dim=1)


FAMILIES = [
    Family(
        "row_sum",
        "fit",
        row_sum,
        lambda a: a.sum(1),
        case((4, 256), F32, 2, 128, 32),
        [
            case((16384, 4096), F32, 1, 4096, 256, planted=BANDWIDTH),
            case((16384, 8192), BF16, 2, 2048, 128, planted=BANDWIDTH),
            case((8192, 4096), F32, 1, 128, 128),
            case((8192, 4096), F32, 16, 256, 128),
            case((4096, 1024), F16, 4, 512, 128),
            case((8, Mi), F32, 1, 1024, 128, planted=FEW_BLOCKS),
            case((64, 65536), F32, 16, 256, 256, planted=FEW_BLOCKS),
            case((512 * Ki, 32), F32, 1, 32, 32, planted=TINY_BLOCKS),
            case((512 * Ki, 32), F32, 64, 32, 128),
            case((32, 256), F32, 1, 256, 128, planted=LAUNCH),
            case((1024, 4096), F32, 2, 1024, 512),
            case((32768, 1000), F32, 4, 256, 128),
        ],
    ),
    Family(
        "thread_row_sum",
        "fit",
        thread_row_sum,
        lambda a: a.sum(1),
        case((64, 8), F32, 32),
        [
            case((256 * Ki, 256), F32, 256, planted=UNCOALESCED),
            case((128 * Ki, 512), F16, 128, planted=UNCOALESCED),
            case((8192, 4096), F32, 128),
            case((8192, 4096), F32, 32),
            case((4 * Mi, 4), F32, 256),
            case((Mi, 17), F32, 128),
            case((128, 16384), F32, 128),
            case((1, 65536), F32, 1, planted=FEW_BLOCKS),
        ],
    ),
    Family(
        "tree_sum",
        "fit",
        tree_sum,
        lambda a: a.sum(1),
        case((2, 128), F32, 1, 64),
        [
            case((8192, 8192), F32, 0, 256, planted=BANDWIDTH),
            case((65536, 256), F32, 0, 256),
            case((65536, 256), F32, 1, 256),
            case((16384, 1024), F32, 0, 1024),
            case((16384, 1024), F16, 1, 1024),
            case((4096, 4096), BF16, 0, 64),
            case((4, Mi), F32, 0, 512, planted=FEW_BLOCKS),
            case((16, 256), F32, 0, 128, planted=LAUNCH),
        ],
    ),
    Family(
        "distances_to_levels",
        "fit",
        distances_to_levels,
        _distances,
        case((2, 256), F32, 3, 128, 32),
        [
            case((1024, 65536), F32, 1, 2048, 256, planted=BANDWIDTH),
            case((1024, 65536), F32, 4, 2048, 256, planted=REPEATS),
            case((2048, 32768), F32, 8, 1024, 128, planted=REPEATS),
            case((1024, 131072), F16, 6, 2048, 256, planted=REPEATS),
            case((256, 16384), F32, 16, 2048, 512),
            case((16384, 2048), F32, 8, 512, 128),
        ],
    ),
    Family(
        "column_sum",
        "report",
        column_sum,
        lambda a: a.sum(0),
        case((16, 64), F32, 4, 32, 32),
        [
            case((512, 131072), F32, 16, 128, 256, planted=BANDWIDTH),
            case((2048, 32768), BF16, 32, 64, 256),
            case((8192, 4096), F32, 64, 32, 256),
            case((8192, 4096), F32, 1, 128, 128),
            case((16384, 512), F32, 8, 128, 128, planted=FEW_BLOCKS),
            case((65536, 128), F16, 32, 64, 256, planted=FEW_BLOCKS),
            case((4096, 4096), F32, 256, 1, 256, planted=UNCOALESCED),
            case((4096, 8192), F32, 128, 4, 128),
            case((16, 1024), F32, 16, 32, 128, planted=LAUNCH),
            case((1024, 4096), F16, 16, 64, 128),
            case((64, 262144), F32, 1, 1024, 256),
            case((4096, 16384), F32, 8, 64, 512),
        ],
    ),
    Family(
        "warp_row_max",
        "report",
        warp_row_max,
        lambda a: a.amax(1),
        case((4, 64), F32, 1, 64),
        [
            case((65536, 1024), F32, 0, 256, planted=BANDWIDTH),
            case((65536, 1024), F32, 1, 256, planted=UNCOALESCED),
            case((16384, 4096), F16, 1, 128, planted=UNCOALESCED),
            case((16384, 4096), F16, 0, 128),
            case((1024, 4096), F32, 0, 128),
            case((256 * Ki, 32), F32, 0, 32, planted=TINY_BLOCKS),
            case((256 * Ki, 128), F32, 1, 512),
            case((32, 131072), F32, 0, 256, planted=FEW_BLOCKS),
            case((8192, 768), BF16, 0, 128),
            case((65536, 256), F32, 0, 1024),
        ],
    ),
]
