"""Wrong vector additions. A vector's missing tail counts as rows: the grid dropped it."""

# ruff: noqa: F842
import tilelang
import tilelang.language as T

from .entry import answers


@answers("vector_add_kernel", "dropped_tail_rows")
@tilelang.jit
def add_floor_grid(A, B, BLOCK_N: int):
    N = T.const("N")
    A: T.Tensor((N,), T.float16)
    B: T.Tensor((N,), T.float16)
    C = T.empty((N,), T.float16)
    with T.Kernel(N // BLOCK_N, threads=128) as b:
        for i in T.Parallel(BLOCK_N):
            C[b * BLOCK_N + i] = A[b * BLOCK_N + i] + B[b * BLOCK_N + i]
    return C


@answers("vector_add_kernel", "uninitialised_read")
@tilelang.jit
def add_onto_fresh_fragment(A, B, BLOCK_N: int):
    N = T.const("N")
    A: T.Tensor((N,), T.float16)
    B: T.Tensor((N,), T.float16)
    C = T.empty((N,), T.float16)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        acc = T.alloc_fragment((BLOCK_N,), T.float16)
        for i in T.Parallel(BLOCK_N):
            acc[i] += A[b * BLOCK_N + i] + B[b * BLOCK_N + i]
        T.copy(acc, C[b * BLOCK_N])
    return C


@answers("vector_add_kernel", "off_by_one")
@tilelang.jit
def add_off_by_one(A, B, BLOCK_N: int):
    N = T.const("N")
    A: T.Tensor((N,), T.float16)
    B: T.Tensor((N,), T.float16)
    C = T.empty((N,), T.float16)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        for i in T.Parallel(BLOCK_N):
            C[b * BLOCK_N + i] = A[b * BLOCK_N + i] + B[b * BLOCK_N + i + 1]
    return C
