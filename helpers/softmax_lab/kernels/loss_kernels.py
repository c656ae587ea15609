# mypy: ignore-errors
# (TileLang reads annotations as declarations, which a type checker cannot follow.)
"""Cross-entropy is the softmax cut in two: the forward pass finds (m, s), and the backward pass writes the weights."""

from dataclasses import replace
from functools import partial
from typing import Any

import tilelang
import tilelang.language as T
from tilelang import tvm

from .formulas import exp, log_of_sum, minus_infinity
from .moving import Layout, Row, edge_position, load, locate, registers, span, store, stretch
from .plans import Plan
from .reducing import State, accumulate, merge_in_block, new_state
from .row_kernels import OPTIONS


@tilelang.jit(pass_configs=OPTIONS)
def cross_entropy(
    A,
    TARGETS,
    LOSS,
    SAVED,
    DIVISOR,
    M: T.int32,
    pitch: T.int64,
    offset: T.int32,
    ignored: T.int64,
    smoothing: T.float32,
    plan: Plan,
    reduction: str,
    smoothed: bool,
):
    """SAVED[row] is (m, s, loss). A row whose target is ignored is not read."""
    N, L = T.dynamic("N, L")
    A_SIZE = T.dynamic("A_SIZE", T.int64)
    A: T.Tensor((A_SIZE,), plan.dtype)
    TARGETS: T.Tensor((N,), T.int64)
    LOSS: T.Tensor((L,), plan.result_dtype)
    SAVED: T.Tensor((N, 3), T.float32)
    DIVISOR: T.Tensor((1,), T.float32)
    with T.Kernel(T.ceildiv(N, plan.rows_per_block), threads=plan.threads) as block:
        T.annotate_min_blocks_per_sm(plan.resident)
        thread = T.get_thread_binding()
        row, lane = block * plan.rows_per_block + thread // plan.lanes, thread % plan.lanes
        held, state, gaps = registers(plan), new_state(plan), new_state(plan, with_max=False)
        target = T.alloc_var(T.int64, init=T.if_then_else(row < N, TARGETS[row], ignored))
        whole = span(T.cast(row, T.int64) * pitch + offset, T.if_then_else(target == ignored, 0, M), 0, plan)
        chosen = T.alloc_var(T.float32, init=0)
        if target != ignored and target >= 0 and target < M:
            chosen = A[whole.start + target]

        for k in T.Serial(T.max(T.ceildiv(whole.vectors - lane, plan.reach), 1)):
            load(held, [A], stretch(whole, k, plan), lane, plan)
            accumulate(state, held, plan)
            if smoothed:
                add_gaps(gaps, chosen, held[0], stretch(whole, k, plan), lane, plan)
        merge_in_block(state, thread, plan)
        if smoothed:
            merge_in_block(gaps, thread, plan)

        if lane == 0 and row < N:
            require(
                target == ignored or (target >= 0 and target < M), "a cross_entropy target is out of range"
            )
            loss = T.alloc_var(T.float32, init=0)
            if target != ignored:
                loss = (state.m[0] - chosen) + log_of_sum(state.s[0]) + smoothing * gaps.s[0] / M
            SAVED[row, 0], SAVED[row, 1], SAVED[row, 2] = state.m[0], state.s[0], loss
            if reduction == "none":
                LOSS[row] = loss
                if row == 0:
                    DIVISOR[0] = 1

    if reduction != "none":
        add_up(LOSS, DIVISOR, SAVED, TARGETS, ignored, reduction, replace(plan, threads=1024, lanes=1024))


@T.macro
def require(condition: Any, message: str):
    """T.device_assert, less the file's path, which would make the kernel differ from machine to machine."""
    T.call_intrin("void", tvm.ir.Op.get("tl.device_assert_with_msg"), condition, message)


@T.macro
def add_gaps(gaps: State, chosen: Any, scores: Any, at: Row, lane: Any, plan: Plan):
    """Smoothing adds the mean of x_t - x_j to the loss. Subtracting first keeps the digits of large scores."""
    pivot = T.if_then_else(chosen == minus_infinity(), 0.0, chosen)
    for k in T.unroll(plan.depth):
        if k * plan.lanes + lane < at.vectors:
            for e in T.unroll(plan.vector):
                gaps.s[0] += pivot - T.cast(scores[k * plan.vector + e], T.float32)
    for k in T.unroll(plan.edge_depth):
        if k * plan.lanes + lane < at.edges:
            gaps.s[0] += pivot - T.cast(scores[plan.depth * plan.vector + k], T.float32)


@T.macro
def add_up(LOSS, DIVISOR, SAVED, TARGETS, ignored, reduction: str, plan: Plan):
    """One block, in a fixed order, so that the same batch always gives the same loss."""
    N = TARGETS.shape[0]
    with T.Kernel(1, threads=plan.threads):
        thread = T.get_thread_binding()
        total, count = new_state(plan, with_max=False), new_state(plan, with_max=False)
        for k in T.Serial(T.ceildiv(N, 4 * plan.threads)):
            for turn in T.unroll(4):  # so that their loads overlap
                row = (4 * k + turn) * plan.threads + thread
                total.s[0] += T.if_then_else(row < N, SAVED[row, 2], 0.0)
                count.s[0] += T.cast(T.if_then_else(row < N, TARGETS[row], ignored) != ignored, T.float32)
        merge_in_block(total, thread, plan)
        merge_in_block(count, thread, plan)
        if thread == 0:
            divisor = count.s[0] if reduction == "mean" else 1.0
            DIVISOR[0] = divisor
            LOSS[0] = total.s[0] / divisor


@tilelang.jit(pass_configs=OPTIONS)
def cross_entropy_backward(
    A,
    TARGETS,
    SAVED,
    G,
    B,
    M: T.int32,
    pitch: T.int64,
    offset: T.int32,
    ignored: T.int64,
    smoothing: T.float32,
    plan: Plan,
):
    """G has a gradient for each row's loss, or one for all. Nothing is reduced, so each stretch stands alone."""
    N, L = T.dynamic("N, L")
    A_SIZE, B_SIZE = T.dynamic("A_SIZE, B_SIZE", T.int64)
    A: T.Tensor((A_SIZE,), plan.dtype)
    TARGETS: T.Tensor((N,), T.int64)
    SAVED: T.Tensor((N, 3), T.float32)
    G: T.Tensor((L,), T.float32)
    B: T.Tensor((B_SIZE,), plan.dtype)
    stretches = T.ceildiv(M, plan.stretch_scores)
    with T.Kernel(T.ceildiv(N, plan.rows_per_block) * stretches, threads=plan.threads) as block:
        T.annotate_min_blocks_per_sm(plan.resident)
        thread = T.get_thread_binding()
        lane = thread % plan.lanes
        row = T.alloc_var(T.int32, init=block // stretches * plan.rows_per_block + thread // plan.lanes)
        k = T.alloc_var(T.int32, init=block % stretches)
        if row < N:
            held = registers(plan)
            at = stretch(locate(row, thread, Layout(N, M, pitch=pitch, offset=offset), plan), k, plan)
            load(held, [A], at, lane, plan)
            target, g, m = TARGETS[row], G[T.min(row, L - 1)], SAVED[row, 0]
            scale = T.alloc_var(T.float32, init=1 / SAVED[row, 1])
            share = T.alloc_var(T.float32, init=smoothing / M)
            own = T.alloc_var(
                T.int32, init=T.cast(at.start + target - (at.first + lane) * plan.vector, T.int32)
            )
            wanted = partial(_wanted, at, lane, target, own, smoothing, share, plan)
            if target == ignored:
                store(B, lambda i: 0.0, at, lane, plan)
            else:
                store(
                    B,
                    lambda i: (exp(T.cast(held[0][i], T.float32) - m) * scale - wanted(i)) * g,
                    at,
                    lane,
                    plan,
                )


def _wanted(at: Row, lane: Any, target: Any, own: Any, smoothing: Any, share: Any, plan: Plan, i: Any) -> Any:
    """The weight that a thread's score number i should have. `own` is the target, counted from its first score."""
    V, in_vectors = plan.vector, plan.depth * plan.vector
    edge = edge_position(at, (i - in_vectors) * plan.lanes + lane, plan) - at.start
    is_target = T.if_then_else(i < in_vectors, own == i // V * plan.lanes * V + i % V, edge == target)
    return T.if_then_else(is_target, share + (1 - smoothing), share)
