"""Softmax kernels that fail level 1."""

# ruff: noqa: F842
import tilelang
import tilelang.language as T

from .entry import answers
from .macros import F32, INF, LOG2_E, absorb, load, store, sum_exp


@answers("two_pass_kernel", "unfinished")
@tilelang.jit
def kernel_placeholder(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128):
        raise NotImplementedError
    return B


@answers("two_pass_kernel", "no_max_shift")
@tilelang.jit
def raw_exp_tiles(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        e = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        total = T.alloc_fragment((BLOCK_N,), F32)
        T.clear(total)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                e[i, j] = T.if_then_else(k * BLOCK_M + j < M, T.exp(A[b * BLOCK_N + i, k * BLOCK_M + j]), 0.0)
            T.reduce_sum(e, total, dim=1, clear=False)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[b * BLOCK_N + i, k * BLOCK_M + j] = T.exp(A[b * BLOCK_N + i, k * BLOCK_M + j]) / total[i]
    return B


@answers("two_pass_kernel", "wrong_axis")
@tilelang.jit
def thread_per_column(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(M, BLOCK_M), threads=128) as b:
        top = T.alloc_fragment((BLOCK_M,), F32)
        total = T.alloc_fragment((BLOCK_M,), F32)
        for j in T.Parallel(BLOCK_M):
            col = b * BLOCK_M + j
            top[j] = -INF
            total[j] = 0
            for r in T.Serial(N):
                top[j] = T.max(top[j], A[r, col])
            for r in T.Serial(N):
                total[j] += T.exp(A[r, col] - top[j])
            for r in T.Serial(N):
                B[r, col] = T.exp(A[r, col] - top[j]) / total[j]
    return B


@answers("two_pass_kernel", "dropped_tail_columns")
@tilelang.jit
def floor_tiles(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        m = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), F32)
        T.fill(m, -INF)
        T.clear(s)
        for k in T.Serial(M // BLOCK_M):
            T.copy(A[b * BLOCK_N, k * BLOCK_M], x)
            absorb(x, m, s)
        for k in T.Serial(M // BLOCK_M):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[b * BLOCK_N + i, k * BLOCK_M + j] = T.exp(A[b * BLOCK_N + i, k * BLOCK_M + j] - m[i]) / s[i]
    return B


@answers("two_pass_kernel", "dropped_tail_columns")
@tilelang.jit
def floor_in_first_scan_only(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        m = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), F32)
        T.fill(m, -INF)
        T.clear(s)
        for k in T.Serial(max(1, int(M) // BLOCK_M)):
            load(A, x, b, k)
            absorb(x, m, s)
        store(A, B, m, s, b, BLOCK_N, BLOCK_M)
    return B


@answers("two_pass_kernel", "dropped_tail_rows")
@tilelang.jit
def floor_grid(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(N // BLOCK_N, threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        m = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), F32)
        T.fill(m, -INF)
        T.clear(s)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            absorb(x, m, s)
        store(A, B, m, s, b, BLOCK_N, BLOCK_M)
    return B


@answers("two_pass_kernel", "dropped_tail_rows")
@tilelang.jit
def floor_grid_at_least_one(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.max(N // BLOCK_N, 1), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        t = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), F32)
        lse = T.alloc_fragment((BLOCK_N,), F32)
        T.fill(lse, -INF)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            T.reduce_max(x, t, dim=1)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                x[i, j] = T.exp2(x[i, j] * LOG2_E - t[i] * LOG2_E)
            T.reduce_sum(x, s, dim=1)
            for i in T.Parallel(BLOCK_N):
                lse[i] = t[i] * LOG2_E + T.log2(T.exp2(lse[i] - t[i] * LOG2_E) + s[i])
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[b * BLOCK_N + i, k * BLOCK_M + j] = T.exp2(
                    A[b * BLOCK_N + i, k * BLOCK_M + j] * LOG2_E - lse[i]
                )
    return B


@answers("two_pass_kernel", "zero_padding")
@tilelang.jit
def plain_copy(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        staged = T.alloc_shared((BLOCK_N, BLOCK_M), F32)
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        m = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), F32)
        T.fill(m, -INF)
        T.clear(s)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            T.copy(A[b * BLOCK_N, k * BLOCK_M], staged)
            T.copy(staged, x)
            absorb(x, m, s)
        store(A, B, m, s, b, BLOCK_N, BLOCK_M)
    return B


@answers("two_pass_kernel", "missing_rescale")
@tilelang.jit
def sum_never_rescaled(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        m = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), F32)
        part = T.alloc_fragment((BLOCK_N,), F32)
        T.fill(m, -INF)
        T.clear(s)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            T.reduce_max(x, m, dim=1, clear=False)
            sum_exp(x, m, part)
            for i in T.Parallel(BLOCK_N):
                s[i] += part[i]
        store(A, B, m, s, b, BLOCK_N, BLOCK_M)
    return B


@answers("two_pass_kernel", "per_tile_normalisation")
@tilelang.jit
def stores_inside_first_scan(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        top = T.alloc_fragment((BLOCK_N,), F32)
        total = T.alloc_fragment((BLOCK_N,), F32)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            T.reduce_max(x, top, dim=1)
            sum_exp(x, top, total)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[b * BLOCK_N + i, k * BLOCK_M + j] = x[i, j] / total[i]
    return B


@answers("two_pass_kernel", "per_tile_normalisation")
@tilelang.jit
def stores_with_running_stats(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        m = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), F32)
        T.fill(m, -INF)
        T.clear(s)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            absorb(x, m, s)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[b * BLOCK_N + i, k * BLOCK_M + j] = T.exp(A[b * BLOCK_N + i, k * BLOCK_M + j] - m[i]) / s[i]
    return B


@answers("two_pass_kernel", "mixed_log_bases")
@tilelang.jit
def exp2_only_at_the_end(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        m = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), F32)
        T.fill(m, -INF)
        T.clear(s)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            absorb(x, m, s)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[b * BLOCK_N + i, k * BLOCK_M + j] = (
                    T.exp2(A[b * BLOCK_N + i, k * BLOCK_M + j] - m[i]) / s[i]
                )
    return B


@answers("two_pass_kernel", "mixed_log_bases")
@tilelang.jit
def natural_log_in_base_two_lse(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        t = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), F32)
        lse = T.alloc_fragment((BLOCK_N,), F32)
        T.fill(lse, -INF)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            T.reduce_max(x, t, dim=1)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                x[i, j] = T.exp2(x[i, j] * LOG2_E - t[i] * LOG2_E)
            T.reduce_sum(x, s, dim=1)
            for i in T.Parallel(BLOCK_N):
                lse[i] = t[i] * LOG2_E + T.log(T.exp2(lse[i] - t[i] * LOG2_E) + s[i])
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[b * BLOCK_N + i, k * BLOCK_M + j] = T.exp2(
                    A[b * BLOCK_N + i, k * BLOCK_M + j] * LOG2_E - lse[i]
                )
    return B


@answers("two_pass_kernel", "uninitialised_read")
@tilelang.jit
def lse_never_filled(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        t = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), F32)
        lse = T.alloc_fragment((BLOCK_N,), F32)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            T.reduce_max(x, t, dim=1)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                x[i, j] = T.exp2(x[i, j] * LOG2_E - t[i] * LOG2_E)
            T.reduce_sum(x, s, dim=1)
            for i in T.Parallel(BLOCK_N):
                lse[i] = t[i] * LOG2_E + T.log2(T.exp2(lse[i] - t[i] * LOG2_E) + s[i])
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[b * BLOCK_N + i, k * BLOCK_M + j] = T.exp2(
                    A[b * BLOCK_N + i, k * BLOCK_M + j] * LOG2_E - lse[i]
                )
    return B


@answers("two_pass_kernel", "uninitialised_read")
@tilelang.jit
def sum_never_cleared(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        hi = T.alloc_fragment((BLOCK_N,), F32)
        acc = T.alloc_fragment((BLOCK_N,), F32)
        for i in T.Parallel(BLOCK_N):
            hi[i] = A[b * BLOCK_N + i, 0]
            for c in T.Serial(M):
                hi[i] = T.max(hi[i], A[b * BLOCK_N + i, c])
            for c in T.Serial(M):
                acc[i] += T.exp(A[b * BLOCK_N + i, c] - hi[i])
            for c in T.Serial(M):
                B[b * BLOCK_N + i, c] = T.exp(A[b * BLOCK_N + i, c] - hi[i]) / acc[i]
    return B


@answers("two_pass_kernel", "stale_tile")
@tilelang.jit
def second_scan_without_load(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        work = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        m = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), F32)
        T.fill(m, -INF)
        T.clear(s)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            T.copy(x, work)
            absorb(work, m, s)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[b * BLOCK_N + i, k * BLOCK_M + j] = T.exp(x[i, j] - m[i]) / s[i]
    return B


@answers("two_pass_kernel", "data_race")
@tilelang.jit
def parallel_over_tiles(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        top = T.alloc_shared((BLOCK_N,), F32)
        total = T.alloc_shared((BLOCK_N,), F32)
        T.fill(top, -INF)
        T.clear(total)
        for i, c in T.Parallel(BLOCK_N, M):
            higher = T.max(top[i], A[b * BLOCK_N + i, c])
            total[i] = total[i] * T.exp(top[i] - higher) + T.exp(A[b * BLOCK_N + i, c] - higher)
            top[i] = higher
        store(A, B, top, total, b, BLOCK_N, BLOCK_M)
    return B


@answers("two_pass_kernel", "data_race")
@tilelang.jit
def threads_share_one_sum(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        m = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_shared((BLOCK_N,), F32)
        T.fill(m, -INF)
        T.clear(s)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            T.reduce_max(x, m, dim=1, clear=False)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                if k * BLOCK_M + j < M:
                    s[i] = s[i] + T.exp(A[b * BLOCK_N + i, k * BLOCK_M + j] - m[i])
        store(A, B, m, s, b, BLOCK_N, BLOCK_M)
    return B


@answers("two_pass_kernel", "does_not_compile")
@tilelang.jit
def reduces_into_wrong_shape(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        s = T.alloc_fragment((BLOCK_N,), F32)
        m = T.alloc_fragment((BLOCK_M,), F32)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            T.reduce_max(x, m, dim=1)
            sum_exp(x, m, s)
        store(A, B, m, s, b, BLOCK_N, BLOCK_M)
    return B


@answers("two_pass_kernel", "does_not_compile")
@tilelang.jit
def numpy_style_slices(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        T.copy(A[b * BLOCK_N, 0], x)
        e = T.exp(x - x.max(axis=1))
        T.copy(e / e.sum(axis=1), B[b * BLOCK_N, 0])
    return B


@answers("two_pass_kernel", "timeout")
@tilelang.jit
def column_never_advances(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        for i in T.Parallel(BLOCK_N):
            c = T.alloc_var(T.int32)
            c = 0
            while c < M:
                B[b * BLOCK_N + i, c] = T.exp(A[b * BLOCK_N + i, c])
    return B


@answers("two_pass_kernel", "zero_padding", "dropped_tail_rows")
@tilelang.jit
def plain_copy_and_floor_grid(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(N // BLOCK_N, threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        t = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), F32)
        lse = T.alloc_fragment((BLOCK_N,), F32)
        T.fill(lse, -INF)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            T.copy(A[b * BLOCK_N, k * BLOCK_M], x)
            T.reduce_max(x, t, dim=1)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                x[i, j] = T.exp2(x[i, j] * LOG2_E - t[i] * LOG2_E)
            T.reduce_sum(x, s, dim=1)
            for i in T.Parallel(BLOCK_N):
                lse[i] = t[i] * LOG2_E + T.log2(T.exp2(lse[i] - t[i] * LOG2_E) + s[i])
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[b * BLOCK_N + i, k * BLOCK_M + j] = T.exp2(
                    A[b * BLOCK_N + i, k * BLOCK_M + j] * LOG2_E - lse[i]
                )
    return B


@answers("two_pass_kernel", "missing_rescale", "mixed_log_bases")
@tilelang.jit
def no_rescale_and_no_log2_e(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        hi = T.alloc_fragment((BLOCK_N,), F32)
        acc = T.alloc_fragment((BLOCK_N,), F32)
        for i in T.Parallel(BLOCK_N):
            hi[i] = -INF
            acc[i] = 0
            for c in T.Serial(M):
                hi[i] = T.max(hi[i], A[b * BLOCK_N + i, c])
                acc[i] += T.exp2(A[b * BLOCK_N + i, c] - hi[i])
            for c in T.Serial(M):
                B[b * BLOCK_N + i, c] = T.exp2(A[b * BLOCK_N + i, c] - hi[i]) / acc[i]
    return B


@answers("two_pass_kernel", "finite_sentinel", "zero_padding")
@tilelang.jit
def zero_start_and_plain_copy(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        m = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), F32)
        T.clear(m)
        T.clear(s)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            T.copy(A[b * BLOCK_N, k * BLOCK_M], x)
            absorb(x, m, s)
        store(A, B, m, s, b, BLOCK_N, BLOCK_M)
    return B


@answers("two_pass_kernel", "no_max_shift", "uninitialised_read")
@tilelang.jit
def raw_exp_into_uncleared_sum(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        acc = T.alloc_fragment((BLOCK_N,), F32)
        for c in T.Serial(M):
            for i in T.Parallel(BLOCK_N):
                acc[i] += T.exp(A[b * BLOCK_N + i, c])
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[b * BLOCK_N + i, k * BLOCK_M + j] = T.exp(A[b * BLOCK_N + i, k * BLOCK_M + j]) / acc[i]
    return B


@answers("two_pass_kernel", "low_precision_sum")
@tilelang.jit
def half_precision_total(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        m = T.alloc_fragment((BLOCK_N,), F32)
        part = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), T.float16)
        T.fill(m, -INF)
        T.clear(s)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            T.reduce_max(x, m, dim=1, clear=False)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            sum_exp(x, m, part)
            for i in T.Parallel(BLOCK_N):
                s[i] += part[i]
        store(A, B, m, s, b, BLOCK_N, BLOCK_M)
    return B


@answers("two_pass_kernel", "low_precision_sum")
@tilelang.jit
def bfloat16_running_sum(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        m = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), T.bfloat16)
        T.fill(m, -INF)
        T.clear(s)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            absorb(x, m, s)
        store(A, B, m, s, b, BLOCK_N, BLOCK_M)
    return B


@answers("two_pass_kernel", "unread_input")
@tilelang.jit
def writes_zeros(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[b * BLOCK_N + i, k * BLOCK_M + j] = 0
    return B


@answers("two_pass_kernel", "unread_input")
@tilelang.jit
def writes_uniform(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        for i, c in T.Parallel(BLOCK_N, M):
            B[b * BLOCK_N + i, c] = 1.0 / T.cast(M, F32)
    return B


@answers("two_pass_kernel", "unknown")
@tilelang.jit
def never_divides(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        m = T.alloc_fragment((BLOCK_N,), F32)
        T.fill(m, -INF)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            T.reduce_max(x, m, dim=1, clear=False)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[b * BLOCK_N + i, k * BLOCK_M + j] = T.exp(A[b * BLOCK_N + i, k * BLOCK_M + j] - m[i])
    return B


@answers("two_pass_kernel", "data_race")
@tilelang.jit
def output_as_scratch_with_no_barrier(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        m = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), F32)
        part = T.alloc_fragment((BLOCK_N,), F32)
        T.fill(m, -INF)
        T.clear(s)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            T.reduce_max(x, m, dim=1, clear=False)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            sum_exp(x, m, part)
            T.copy(x, B[b * BLOCK_N, k * BLOCK_M])
            for i in T.Parallel(BLOCK_N):
                s[i] += part[i]
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[b * BLOCK_N + i, k * BLOCK_M + j] /= s[i]
    return B
