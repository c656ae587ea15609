"""Six ways to a softmax."""

import tilelang
import tilelang.language as T

from softmax_lab.lessons.two_pass_kernel.solutions.two_pass_kernel import LOG2_E, tl_softmax

from .family import (
    BANDWIDTH,
    BF16,
    F16,
    F32,
    FEW_BLOCKS,
    LAUNCH,
    OCCUPANCY,
    REPEATS,
    SPILLS,
    TINY_BLOCKS,
    UNCOALESCED,
    Family,
    Ki,
    Mi,
    case,
)


@tilelang.jit
def three_pass_softmax(A, dtype, BLOCK_N, BLOCK_M, threads):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((N, M), dtype)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=threads) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        m = T.alloc_fragment((BLOCK_N,), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(m, -T.infinity(T.float32))
        T.fill(s, 0)
        for k in T.Serial(M // BLOCK_M):
            T.copy(A[block * BLOCK_N, k * BLOCK_M], tile)
            T.reduce_max(tile, m, dim=1, clear=False)
        for k in T.Serial(M // BLOCK_M):
            T.copy(A[block * BLOCK_N, k * BLOCK_M], tile)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = T.exp(tile[i, j] - m[i])
            T.reduce_sum(tile, s, dim=1, clear=False)
        for k in T.Serial(M // BLOCK_M):
            T.copy(A[block * BLOCK_N, k * BLOCK_M], tile)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[block * BLOCK_N + i, k * BLOCK_M + j] = T.exp(tile[i, j] - m[i]) / s[i]
    return B


@tilelang.jit
def register_softmax(A, dtype, BLOCK_N, threads):
    """Whole rows stay in registers, if they fit."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((N, M), dtype)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=threads) as block:
        rows = T.alloc_fragment((BLOCK_N, M), T.float32)
        m = T.alloc_fragment((BLOCK_N,), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        T.copy(A[block * BLOCK_N, 0], rows)
        T.reduce_max(rows, m, dim=1)
        for i, j in T.Parallel(BLOCK_N, M):
            rows[i, j] = T.exp2((rows[i, j] - m[i]) * LOG2_E)
        T.reduce_sum(rows, s, dim=1)
        for i in T.Parallel(BLOCK_N):
            s[i] = 1 / s[i]
        for i, j in T.Parallel(BLOCK_N, M):
            B[block * BLOCK_N + i, j] = rows[i, j] * s[i]
    return B


@tilelang.jit
def thread_row_softmax(A, dtype, threads):
    """One thread walks along each row, three times."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((N, M), dtype)
    with T.Kernel(T.ceildiv(N, threads), threads=threads) as block:
        row = block * threads + T.get_thread_binding()
        m = T.alloc_local((1,), T.float32)
        s = T.alloc_local((1,), T.float32)
        m[0] = -T.infinity(T.float32)
        s[0] = 0
        for column in T.Serial(M):
            m[0] = T.max(m[0], T.cast(A[row, column], T.float32))
        for column in T.Serial(M):
            s[0] += T.exp(T.cast(A[row, column], T.float32) - m[0])
        for column in T.Serial(M):
            B[row, column] = T.exp(T.cast(A[row, column], T.float32) - m[0]) / s[0]
    return B


@tilelang.jit
def staged_softmax(A, dtype, BLOCK_M, threads):
    """The row is read once, and waits in shared memory."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((N, M), dtype)
    with T.Kernel(N, threads=threads) as row:
        kept = T.alloc_shared((M,), T.float32)
        partial = T.alloc_fragment((1, BLOCK_M), T.float32)
        m = T.alloc_fragment((1,), T.float32)
        s = T.alloc_fragment((1,), T.float32)
        T.fill(partial, -T.infinity(T.float32))
        for k in T.Serial(M // BLOCK_M):
            for i, j in T.Parallel(1, BLOCK_M):
                score = T.cast(A[row, k * BLOCK_M + j], T.float32)
                kept[k * BLOCK_M + j] = score
                partial[i, j] = T.max(partial[i, j], score)
        T.reduce_max(partial, m, dim=1)
        T.fill(partial, 0)
        for k in T.Serial(M // BLOCK_M):
            for i, j in T.Parallel(1, BLOCK_M):
                partial[i, j] += T.exp2((kept[k * BLOCK_M + j] - m[i]) * LOG2_E)
        T.reduce_sum(partial, s, dim=1)
        for i in T.Parallel(1):
            s[i] = m[i] * LOG2_E + T.log2(s[i])
        for k in T.Serial(M // BLOCK_M):
            for i, j in T.Parallel(1, BLOCK_M):
                B[row, k * BLOCK_M + j] = T.exp2(kept[k * BLOCK_M + j] * LOG2_E - s[i])
    return B


@tilelang.jit
def sliced_softmax(A, dtype, SLICES, BLOCK_M, threads):
    """A block writes one slice of a row, and for that it reads the whole row twice."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((N, M), dtype)
    with T.Kernel(N, SLICES, threads=threads) as (row, part):
        partial = T.alloc_fragment((1, BLOCK_M), T.float32)
        m = T.alloc_fragment((1,), T.float32)
        s = T.alloc_fragment((1,), T.float32)
        T.fill(partial, -T.infinity(T.float32))
        for k in T.Serial(M // BLOCK_M):
            for i, j in T.Parallel(1, BLOCK_M):
                partial[i, j] = T.max(partial[i, j], T.cast(A[row, k * BLOCK_M + j], T.float32))
        T.reduce_max(partial, m, dim=1)
        T.fill(partial, 0)
        for k in T.Serial(M // BLOCK_M):
            for i, j in T.Parallel(1, BLOCK_M):
                partial[i, j] += T.exp2((T.cast(A[row, k * BLOCK_M + j], T.float32) - m[i]) * LOG2_E)
        T.reduce_sum(partial, s, dim=1)
        for k in T.Serial(M // SLICES // BLOCK_M):
            for i, j in T.Parallel(1, BLOCK_M):
                column = part * (M // SLICES) + k * BLOCK_M + j
                B[row, column] = T.exp2((T.cast(A[row, column], T.float32) - m[i]) * LOG2_E) / s[i]
    return B


def _softmax(a):
    return a.softmax(1)


_TWO_PASS_CASES = [
    *(case((8192, 4096), F32, n, m) for n in (1, 2, 4, 16) for m in (128, 256, 1024)),
    *(
        case((8192, 4096), F32, n, m)
        for n, m in [(1, 4096), (2, 2048), (4, 4096), (8, 512), (1, 32), (64, 64)]
    ),
    case((8192, 4096), F32, 16, 4096, planted=SPILLS),
    case((8192, 4096), F32, 32, 2048, threads=512),
    *(case((4096, 4096), F32, n, m, threads=512) for n, m in [(1, 512), (1, 4096), (4, 256), (16, 1024)]),
    *(case((4096, 4096), F32, n, m) for n, m in [(1, 512), (8, 128), (8, 2048)]),
    *(case((64, 4096), F32, n, m) for n, m in [(1, 128), (1, 4096), (4, 1024)]),
    case((64, 4096), F32, 16, 256, planted=FEW_BLOCKS),
    *(case((16384, 128), F32, n, m) for n, m in [(1, 128), (4, 128), (16, 128), (2, 1024)]),
    *(case((8, 50257), F32, n, m, planted=FEW_BLOCKS) for n, m in [(1, 128), (1, 2048), (4, 256)]),
    case((2048, 32768), F32, 1, 2048),
    case((8, 128), F32, 1, 128, planted=LAUNCH),
]

FAMILIES = [
    Family("two_pass_softmax", "fit", tl_softmax, _softmax, case((4, 256), F32, 2, 128), _TWO_PASS_CASES),
    Family(
        "three_pass_softmax",
        "report",
        three_pass_softmax,
        _softmax,
        case((4, 256), F32, 2, 128, 32),
        [
            case((1024, 65536), F32, 1, 4096, 256, planted=REPEATS),
            case((2048, 32768), F32, 1, 2048, 128, planted=REPEATS),
            case((8192, 4096), F32, 1, 1024, 128),
            case((8192, 4096), F32, 8, 128, 128),
            case((8192, 4096), BF16, 4, 512, 256),
            case((32768, 512), F16, 8, 512, 128),
            case((1024, 1024), F32, 2, 256, 64),
            case((4, 262144), F32, 1, 1024, 256, planted=FEW_BLOCKS),
            case((256, 8192), F32, 32, 128, 128, planted=FEW_BLOCKS),
            case((16, 128), F32, 1, 128, 128, planted=LAUNCH),
            case((4096, 4096), F32, 16, 256, 128),
            case((65536, 256), F32, 1, 128, 128),
            case((512, 16384), F16, 1, 2048, 512),
        ],
    ),
    Family(
        "register_softmax",
        "report",
        register_softmax,
        _softmax,
        case((4, 128), F32, 2, 32),
        [
            case((8192, 4096), F32, 1, 256, planted=BANDWIDTH),
            case((65536, 1024), F32, 4, 128, planted=BANDWIDTH),
            case((8192, 8192), BF16, 1, 256),
            case((2048, 16384), F32, 1, 128),
            case((2048, 2048), F16, 2, 128),
            case((512, 131072), F32, 1, 1024, planted=SPILLS),
            case((1024, 65536), F32, 1, 128, planted=SPILLS),
            case((512 * Ki, 32), F32, 1, 32, planted=TINY_BLOCKS),
            case((512 * Ki, 32), F32, 32, 128),
            case((64, 512), F32, 1, 128, planted=LAUNCH),
            case((4096, 4096), F32, 4, 128),
            case((16384, 768), F32, 1, 128),
            case((1024, 1024), BF16, 8, 512),
        ],
    ),
    Family(
        "thread_row_softmax",
        "report",
        thread_row_softmax,
        _softmax,
        case((32, 8), F32, 32),
        [
            case((128 * Ki, 256), F32, 128, planted=UNCOALESCED),
            case((256 * Ki, 128), BF16, 256, planted=UNCOALESCED),
            case((8192, 4096), F32, 64),
            case((Mi, 8), F32, 256),
            case((256 * Ki, 33), F32, 128),
            case((256, 2048), F32, 128),
            case((2, 8192), F32, 1, planted=FEW_BLOCKS),
            case((32768, 64), F32, 128),
            case((16384, 1024), F16, 32),
        ],
    ),
    Family(
        "staged_softmax",
        "report",
        staged_softmax,
        _softmax,
        case((2, 256), F32, 64, 32),
        [
            case((16384, 4096), F32, 1024, 256, planted=BANDWIDTH),
            case((1024, 32768), F32, 32, 32, planted=OCCUPANCY),
            case((1024, 49152), F16, 64, 64, planted=OCCUPANCY),
            case((2048, 24576), F32, 64, 64, planted=OCCUPANCY),
            case((1024, 32768), F32, 4096, 1024),
            case((4096, 8192), BF16, 1024, 128),
            case((2048, 16384), F32, 512, 128),
            case((8192, 1024), F32, 256, 64),
            case((256, 8192), F32, 1024, 256),
        ],
    ),
    Family(
        "sliced_softmax",
        "report",
        sliced_softmax,
        _softmax,
        case((2, 256), F32, 2, 64, 32),
        [
            case((8192, 4096), F32, 4, 1024, 256, planted=REPEATS),
            case((2048, 16384), F32, 16, 1024, 128, planted=REPEATS),
            case((4096, 16384), F16, 8, 2048, 256, planted=REPEATS),
            case((8192, 4096), F32, 1, 1024, 256),
            case((16, 131072), F32, 32, 2048, 512),
            case((512, 8192), F32, 2, 512, 128),
        ],
    ),
]
