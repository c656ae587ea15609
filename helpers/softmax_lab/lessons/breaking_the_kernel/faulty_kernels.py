"""Softmax kernels that pass the checks of lesson 05 and are wrong. This file shows lesson 07's answers."""

import math
from functools import cache
from typing import Any

import tilelang
import tilelang.language as T

LOG2_E = math.log2(math.e)


@tilelang.jit
def tl_taught(A, BLOCK_N: int, BLOCK_M: int):  # type: ignore[no-untyped-def]
    """The update that the gollamago course teaches. A test checks that lesson 07's copy is the same."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)  # type: ignore[no-redef, valid-type]
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        t = T.alloc_fragment((BLOCK_N,), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        lse = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(lse, -T.infinity(T.float32))
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                tile[i, j] = T.if_then_else(column < M, A[row, column] * LOG2_E, -T.infinity(T.float32))
            T.reduce_max(tile, t, dim=1)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = T.exp2(tile[i, j] - t[i])
            T.reduce_sum(tile, s, dim=1)
            for i in T.Parallel(BLOCK_N):
                lse[i] = t[i] + T.log2(T.exp2(lse[i] - t[i]) + s[i])
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                B[row, column] = T.exp2(A[row, column] * LOG2_E - lse[i])
    return B


@cache
def kernel_with(fault: str | None) -> Any:
    """A correct (m, s) kernel with one fault added. Each `if fault` is decided before it is compiled."""

    def loaded(score: Any) -> Any:
        return score * LOG2_E if fault == "scales_first" else score

    def exp_of_difference(a: Any, b: Any) -> Any:
        if fault == "scales_first":
            return T.exp2(a - b)
        return T.exp(T.max(a - b, -100.0) if fault == "hides_nan" else a - b)

    def minus_infinity(unless: str | None = "") -> Any:
        return T.float32(-1e4) if fault == unless else -T.infinity(T.float32)

    @tilelang.jit
    def tl_softmax(A, BLOCK_N: int, BLOCK_M: int):  # type: ignore[no-untyped-def]
        N, M = T.const("N, M")
        A: T.Tensor((N, M), T.float32)  # type: ignore[no-redef, valid-type]
        B = T.empty((N, M), T.float32)
        with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
            tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
            m = T.alloc_fragment((BLOCK_N,), T.float32)
            s = T.alloc_fragment((BLOCK_N,), T.float32)
            new_m = T.alloc_fragment((BLOCK_N,), T.float32)
            shift = T.alloc_fragment((BLOCK_N,), T.float32)
            tile_sum = T.alloc_fragment((BLOCK_N,), T.float32)
            T.fill(m, minus_infinity(unless="finite_start"))
            T.fill(s, 0)
            for k in T.Serial(T.ceildiv(T.min(M, 4096) if fault == "short_pass" else M, BLOCK_M)):
                for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                    row, column = block * BLOCK_N + i, k * BLOCK_M + j
                    tile[i, j] = T.if_then_else(
                        column < M, loaded(A[row, column]), minus_infinity(unless="finite_padding")
                    )
                T.reduce_max(tile, new_m, dim=1)
                for i in T.Parallel(BLOCK_N):
                    if fault == "tile_shift":
                        new_m[i] = T.if_then_else(new_m[i] == minus_infinity(), m[i], new_m[i])
                    else:
                        new_m[i] = T.max(new_m[i], m[i])
                    if fault == "no_guard":
                        shift[i] = new_m[i]
                    else:
                        shift[i] = T.if_then_else(new_m[i] == minus_infinity(), 0.0, new_m[i])
                for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                    tile[i, j] = exp_of_difference(tile[i, j], shift[i])
                T.reduce_sum(tile, tile_sum, dim=1)
                for i in T.Parallel(BLOCK_N):
                    s[i] = s[i] * exp_of_difference(m[i], shift[i]) + tile_sum[i]
                    m[i] = new_m[i]
            for k in T.Serial(T.ceildiv(M, BLOCK_M)):
                for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                    row, column = block * BLOCK_N + i, k * BLOCK_M + j
                    B[row, column] = exp_of_difference(loaded(A[row, column]), m[i]) / s[i]
        return B

    return tl_softmax
