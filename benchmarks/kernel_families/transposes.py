"""Kernels that only move elements about."""

import tilelang
import tilelang.language as T

from .family import (
    BANDWIDTH,
    BANKS,
    BF16,
    F16,
    F32,
    LAUNCH,
    OCCUPANCY,
    TINY_BLOCKS,
    UNCOALESCED,
    Family,
    Mi,
    case,
)


@tilelang.jit
def naive_transpose(A, dtype, READ_ALONG_ROWS, threads):
    """A thread moves one element, so either its warp's reads or its warp's writes are scattered."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((M, N), dtype)
    with T.Kernel(T.ceildiv(N * M, threads), threads=threads) as block:
        index = block * threads + T.get_thread_binding()
        if READ_ALONG_ROWS:
            B[index % M, index // M] = A[index // M, index % M]
        else:
            B[index // N, index % N] = A[index % N, index // N]
    return B


@tilelang.jit
def shared_transpose(A, dtype, TILE, PADDING, threads):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((M, N), dtype)
    with T.Kernel(M // TILE, N // TILE, threads=threads) as (across, down):
        thread = T.get_thread_binding()
        tile = T.alloc_shared((TILE, TILE + PADDING), dtype)
        for k in T.Serial(TILE * TILE // threads):
            i, j = (k * threads + thread) // TILE, thread % TILE
            tile[i, j] = A[down * TILE + i, across * TILE + j]
        T.sync_threads()
        for k in T.Serial(TILE * TILE // threads):
            i, j = (k * threads + thread) // TILE, thread % TILE
            B[across * TILE + i, down * TILE + j] = tile[j, i]
    return B


@tilelang.jit
def reverse_rows(A, dtype, threads):
    """The whole row waits in shared memory, so a wide one leaves room for few blocks."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((N, M), dtype)
    with T.Kernel(N, threads=threads) as row:
        thread = T.get_thread_binding()
        kept = T.alloc_shared((M,), dtype)
        for k in T.Serial(M // threads):
            kept[k * threads + thread] = A[row, k * threads + thread]
        T.sync_threads()
        for k in T.Serial(M // threads):
            B[row, k * threads + thread] = kept[M - 1 - k * threads - thread]
    return B


@tilelang.jit
def batched_transpose(A, dtype, BLOCK_N, BLOCK_M, PADDING, threads):
    """Through shared memory, with TileLang's choice of which thread moves what."""
    H, N, M = T.const("H, N, M")
    A: T.Tensor((H, N, M), dtype)
    B = T.empty((H, M, N), dtype)
    with T.Kernel(M // BLOCK_M, N // BLOCK_N, H, threads=threads) as (across, down, head):
        tile = T.alloc_shared((BLOCK_N, BLOCK_M + PADDING), dtype)
        for i, j in T.Parallel(BLOCK_N, BLOCK_M):
            tile[i, j] = A[head, down * BLOCK_N + i, across * BLOCK_M + j]
        for j, i in T.Parallel(BLOCK_M, BLOCK_N):
            B[head, across * BLOCK_M + j, down * BLOCK_N + i] = tile[i, j]
    return B


FAMILIES = [
    Family(
        "naive_transpose",
        "fit",
        naive_transpose,
        lambda a: a.T,
        case((8, 16), F32, 1, 32),
        [
            case((8192, 4096), F32, 1, 256, planted=UNCOALESCED),
            case((8192, 4096), F32, 0, 256, planted=UNCOALESCED),
            case((4096, 4096), F16, 1, 512, planted=UNCOALESCED),
            case((2048, 2048), F32, 0, 1024),
            case((1024, 1024), F32, 1, 256),
            case((4 * Mi, 4), F32, 1, 256),
            case((32, 64), F32, 0, 128, planted=LAUNCH),
            case((3000, 5000), F32, 0, 256, planted=UNCOALESCED),
        ],
    ),
    Family(
        "shared_transpose",
        "fit",
        shared_transpose,
        lambda a: a.T,
        case((32, 64), F32, 32, 1, 128),
        [
            case((8192, 8192), F32, 32, 1, 128, planted=BANDWIDTH),
            case((8192, 8192), F32, 32, 0, 128, planted=BANKS),
            case((8192, 8192), F16, 64, 0, 256, planted=BANKS),
            case((8192, 8192), F16, 64, 2, 256),
            case((4096, 4096), BF16, 128, 0, 512, planted=BANKS),
            case((4096, 4096), F32, 64, 4, 256),
            case((4096, 4096), F32, 16, 0, 256),
            case((2048, 2048), F32, 8, 0, 32, planted=TINY_BLOCKS),
            case((1024, 1024), F32, 32, 1, 256),
            case((4096, 4096), F32, 32, 1, 1024),
        ],
    ),
    Family(
        "reverse_rows",
        "fit",
        reverse_rows,
        lambda a: a.flip(1),
        case((2, 128), F32, 32),
        [
            case((32768, 2048), F32, 256, planted=BANDWIDTH),
            case((1024, 32768), F32, 32, planted=OCCUPANCY),
            case((1024, 49152), F32, 64, planted=OCCUPANCY),
            case((1024, 49152), F16, 64, planted=OCCUPANCY),
            case((1024, 32768), F32, 1024),
            case((2048, 16384), F32, 128),
            case((4096, 8192), F32, 64),
        ],
    ),
    Family(
        "batched_transpose",
        "report",
        batched_transpose,
        lambda a: a.mT,
        case((2, 32, 64), F32, 32, 32, 1, 128),
        [
            case((16, 2048, 2048), F32, 32, 32, 1, 128, planted=BANDWIDTH),
            case((16, 2048, 2048), F32, 32, 32, 0, 128),
            case((64, 1024, 512), F32, 128, 32, 0, 256, planted=BANKS),
            case((32, 2048, 1024), F16, 256, 64, 0, 256, planted=BANKS),
            case((32, 2048, 1024), F16, 64, 64, 2, 256),
            case((8, 512, 512), BF16, 64, 64, 0, 128),
            case((8, 1024, 1024), F32, 4, 8, 0, 32, planted=TINY_BLOCKS),
            case((4, 1024, 1024), F32, 64, 16, 1, 64),
            case((256, 128, 128), F32, 128, 128, 1, 512),
        ],
    ),
]
