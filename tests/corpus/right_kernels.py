"""Right kernels, in every style that must pass."""

# ruff: noqa: F842
import tilelang
import tilelang.language as T

from .entry import answers
from .macros import F32, INF, LOG2_E, absorb, load, store, sum_exp


@answers("two_pass_kernel")
@tilelang.jit
def gollamago_update(A, BLOCK_N: int, BLOCK_M: int):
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
                lse[i] = t[i] * LOG2_E + T.log2(T.exp2(lse[i] - t[i] * LOG2_E) + s[i])
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[b * BLOCK_N + i, k * BLOCK_M + j] = T.exp2(
                    A[b * BLOCK_N + i, k * BLOCK_M + j] * LOG2_E - lse[i]
                )
    return B


@answers("robust_kernel")
@tilelang.jit
def three_passes_clear_false(A, BLOCK_N: int, BLOCK_M: int):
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
            T.reduce_max(x, m, dim=1, clear=False)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                x[i, j] = T.exp(x[i, j] - m[i])
            T.reduce_sum(x, s, dim=1, clear=False)
        store(A, B, m, s, b, BLOCK_N, BLOCK_M)
    return B


@answers("robust_kernel")
@tilelang.jit
def macros_and_dynamic_shapes(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.dynamic("N, M")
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
        store(A, B, m, s, b, BLOCK_N, BLOCK_M)
    return B


@answers("robust_kernel")
@tilelang.jit
def thread_per_row_with_vars(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        for i in T.Parallel(BLOCK_N):
            top = T.alloc_var(F32)
            total = T.alloc_var(F32)
            top = -INF
            total = 0.0
            for c in T.Serial(M):
                top = T.max(top, A[b * BLOCK_N + i, c])
            for c in T.Serial(M):
                total += T.exp2((A[b * BLOCK_N + i, c] - top) * LOG2_E)
            for c in T.Serial(M):
                B[b * BLOCK_N + i, c] = T.exp2((A[b * BLOCK_N + i, c] - top) * LOG2_E) / total
    return B


@answers("two_pass_kernel")
@tilelang.jit
def whole_row_in_a_fragment(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(N, threads=128) as b:
        width = max(128, tilelang.next_power_of_2(int(M)))
        row = T.alloc_fragment((1, width), F32)
        top = T.alloc_fragment((1,), F32)
        total = T.alloc_fragment((1,), F32)
        load(A, row, b, 0)
        T.reduce_max(row, top, dim=1)
        sum_exp(row, top, total)
        for i, j in T.Parallel(1, width):
            B[b, j] = row[i, j] / total[i]
    return B


@answers("two_pass_kernel")
@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_DISABLE_WARP_SPECIALIZED: True})
def safe_value_copy_pipelined(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        T.annotate_safe_value({A: -INF})
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        m = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), F32)
        T.fill(m, -INF)
        T.clear(s)
        for k in T.Pipelined(T.ceildiv(M, BLOCK_M), num_stages=2):
            T.copy(A[b * BLOCK_N, k * BLOCK_M], x)
            absorb(x, m, s)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            T.copy(A[b * BLOCK_N, k * BLOCK_M], x)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                x[i, j] = T.exp(x[i, j] - m[i]) / s[i]
            T.copy(x, B[b * BLOCK_N, k * BLOCK_M])
    return B


@answers("two_pass_kernel")
@tilelang.jit
def shared_memory_nested_if(A, BLOCK_N: int, BLOCK_M: int):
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
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                staged[i, j] = -INF
                if b * BLOCK_N + i < N:  # noqa: SIM102
                    if k * BLOCK_M + j < M:
                        staged[i, j] = A[b * BLOCK_N + i, k * BLOCK_M + j]
            T.copy(staged, x)
            absorb(x, m, s)
        store(A, B, m, s, b, BLOCK_N, BLOCK_M)
    return B


@answers("two_pass_kernel")
@tilelang.jit
def output_as_scratch(A, BLOCK_N: int, BLOCK_M: int):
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
        T.sync_threads()  # on a ragged shape, other threads divide an element than wrote it
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[b * BLOCK_N + i, k * BLOCK_M + j] /= s[i]
    return B


@answers("two_pass_kernel")
@tilelang.jit
def natural_log_lse(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), F32)
        lse = T.alloc_fragment((BLOCK_N,), F32)
        top = T.alloc_fragment((BLOCK_N,), F32)
        part = T.alloc_fragment((BLOCK_N,), F32)
        T.fill(lse, -INF)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            load(A, x, b, k)
            T.copy(lse, top)
            T.reduce_max(x, top, dim=1, clear=False)
            sum_exp(x, top, part)
            for i in T.Parallel(BLOCK_N):
                lse[i] = top[i] + T.log(T.exp(lse[i] - top[i]) + part[i])
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[b * BLOCK_N + i, k * BLOCK_M + j] = T.exp(A[b * BLOCK_N + i, k * BLOCK_M + j] - lse[i])
    return B


@answers("robust_kernel")
@tilelang.jit
def element_by_element_online(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), F32)
    B = T.empty((N, M), F32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        m = T.alloc_fragment((BLOCK_N,), F32)
        s = T.alloc_fragment((BLOCK_N,), F32)
        T.fill(m, -INF)
        T.clear(s)
        for i in T.Parallel(BLOCK_N):
            for c in T.Serial(M):
                v = A[b * BLOCK_N + i, c]
                if v > m[i]:
                    s[i] = s[i] * T.exp(m[i] - v) + T.if_then_else(v == INF, T.exp(m[i] - v) * v, 1.0)
                    m[i] = v
                elif v != -INF:
                    s[i] += T.exp(v - m[i])
            for c in T.Serial(M):
                B[b * BLOCK_N + i, c] = T.exp(A[b * BLOCK_N + i, c] - m[i]) / s[i]
    return B


@answers("vector_add_kernel")
@tilelang.jit
def add_with_guard(A, B, BLOCK_N: int):
    N = T.const("N")
    A: T.Tensor((N,), T.float16)
    B: T.Tensor((N,), T.float16)
    C = T.empty((N,), T.float16)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        for i in T.Parallel(BLOCK_N):
            if b * BLOCK_N + i < N:
                C[b * BLOCK_N + i] = A[b * BLOCK_N + i] + B[b * BLOCK_N + i]
    return C


@answers("vector_add_kernel")
@tilelang.jit
def add_in_fragments(A, B, BLOCK_N: int):
    N = T.const("N")
    A: T.Tensor((N,), T.float16)
    B: T.Tensor((N,), T.float16)
    C = T.empty((N,), T.float16)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        left = T.alloc_fragment((BLOCK_N,), T.float16)
        right = T.alloc_fragment((BLOCK_N,), T.float16)
        T.copy(A[b * BLOCK_N], left)
        T.copy(B[b * BLOCK_N], right)
        for i in T.Parallel(BLOCK_N):
            left[i] += right[i]
        T.copy(left, C[b * BLOCK_N])
    return C
