# mypy: ignore-errors
# (TileLang reads annotations as declarations, which a type checker cannot follow.)
"""Four ways to share a row among threads. Each serves every formula, along any dimension."""

from dataclasses import dataclass, replace
from typing import Any

import tilelang
import tilelang.language as T

from ..simulator.warps import WARP
from .moving import Layout, Row, load, locate, move, registers, shared_memory, store, stretch
from .parking import fetch, new_parking, park, wait_for_slot
from .plans import Plan
from .reducing import (
    State,
    accumulate,
    constants,
    merge_in_block,
    merge_in_cluster,
    merge_saved,
    new_state,
    own_maxima,
    rescaled,
    results,
    save,
)

OPTIONS = {
    "tl.enable_fast_math": True,  # exp2 as one instruction; results below 1e-38 become 0
    "tl.disable_safe_memory_legalize": True,  # `load` and `store` do their own guarding, a vector at a time
    "tl.disable_thread_storage_sync": True,  # the barriers that are needed are written out
    "tl.disable_shared_memory_reuse": True,  # which would need more of them
}


@dataclass(frozen=True)
class Tensors:
    inputs: list[Any]
    result: Any
    partials: Any  # a workspace, for what one launch hands to the next


@tilelang.jit(pass_configs=OPTIONS)
def reduce_rows(
    A, G, B, partials, N: T.int32, M: T.int32, inner: T.int32, pitch: T.int64, offset: T.int32, plan: Plan
):
    """Only a backward formula reads G."""
    A_SIZE, B_SIZE, P_SIZE = T.dynamic("A_SIZE, B_SIZE, P_SIZE", T.int64)
    A: T.Tensor((A_SIZE,), plan.dtype)
    G: T.Tensor((A_SIZE,), plan.dtype)
    B: T.Tensor((B_SIZE,), plan.result_dtype)
    partials: T.Tensor((P_SIZE,), T.float32)
    tensors = Tensors([A, G][: plan.inputs], B, partials)
    KERNELS[plan.kernel](tensors, Layout(N, M, inner, pitch, offset), plan)


@T.macro
def rows_in_registers(tensors: Tensors, layout: Layout, plan: Plan):
    """A row fits in one block, or several rows do: one read, one write."""
    with T.Kernel(T.ceildiv(layout.N, plan.rows_per_block), threads=plan.threads) as block:
        T.annotate_min_blocks_per_sm(plan.resident)
        thread = T.get_thread_binding()
        at = locate(block * plan.rows_per_block + thread // plan.team, thread, layout, plan)
        one_stretch(tensors.inputs, tensors.result, at, thread, plan)


@T.macro
def one_stretch(inputs: list[Any], B: Any, at: Row, thread: Any, plan: Plan):
    lane = thread % plan.team // plan.across
    held, state = registers(plan), new_state(plan)
    load(held, inputs, at, lane, plan)
    terms = accumulate(state, held, plan)
    own = own_maxima(state)
    merge_in_block(state, thread, plan)
    store(B, first_results(held, terms, own, state, constants(state, plan), plan), at, lane, plan)


def first_results(held: list[Any], terms: Any, own: Any, state: State, c: Any, plan: Plan) -> Any:
    """Of the stretch whose terms are still in registers."""
    return rescaled(terms, own, state, c) if plan.formula == "softmax" else results(held, state, c, plan)


@T.macro
def rows_through_shared(tensors: Tensors, layout: Layout, plan: Plan):
    """A narrow row of odd width is mostly edges. So a block moves all its rows as one, by way of shared memory."""
    N, M = layout.N, layout.M
    with T.Kernel(T.ceildiv(N, plan.rows_per_block), threads=plan.threads) as block:
        thread = T.get_thread_binding()
        staged = shared_memory(plan.threads * plan.held, plan)
        rows = T.alloc_var(T.int32, init=T.min(N - block * plan.rows_per_block, plan.rows_per_block))
        start = T.alloc_var(T.int64, init=T.cast(block * plan.rows_per_block, T.int64) * M)

        move(staged[0], 0, tensors.inputs[0], start, rows * M, thread, plan.in_bulk)
        if plan.inputs == 2:
            move(staged[1], 0, tensors.inputs[1], start, rows * M, thread, plan.in_bulk)
        T.sync_threads()
        at = locate(thread // plan.lanes, thread, Layout(rows, M), plan)
        one_stretch(staged, staged[0], at, thread, plan)
        T.sync_threads()
        move(tensors.result, start, staged[0], 0, rows * M, thread, plan.in_bulk)


@T.macro
def row_across_cluster(tensors: Tensors, layout: Layout, plan: Plan):
    """The blocks of a cluster hold one row between them, and send each other their (m, s).

    Stretch 0 stays in registers. The next few wait in shared memory, and any others are read again.
    """
    middle = replace(plan, ragged=False)  # only stretch 0 has edges
    blocks = layout.N * plan.cluster
    with T.ClusterKernel(blocks, threads=plan.threads, cluster_dims=(plan.cluster, 1, 1)) as block:
        T.annotate_min_blocks_per_sm(plan.resident)
        thread = T.get_thread_binding()
        row, lane = block // plan.cluster, (block % plan.cluster * plan.threads + thread) // plan.across
        whole = locate(row, thread, layout, plan)
        held, other, state = registers(plan), registers(middle), new_state(plan)
        parking = new_parking(plan)
        if plan.cluster > 1:
            arrived = T.alloc_barrier([plan.cluster - 1 + plan.across])  # other blocks, and own savers
            T.cluster_arrive_relaxed()  # this block is ready to be sent to
        last = T.alloc_var(T.int32, init=last_stretch(whole, lane, thread, plan))
        is_sum = state.m is None  # it needs no terms afterwards, so it can take stretch 0 first

        if is_sum:
            load(held, tensors.inputs, whole, lane, plan)
        if plan.parked:
            park(parking, tensors.inputs, whole, lane, thread, plan)
        if is_sum:
            terms = accumulate(state, held, plan)
        else:
            load(held, tensors.inputs, whole, lane, plan)
        for k in T.Serial(last):
            if is_parked(k + 1, plan):
                wait_for_slot(plan)
            get_stretch(other, k + 1, parking, tensors.inputs, whole, lane, thread, middle)
            accumulate(state, other, middle)
        if not is_sum:
            terms = accumulate(state, held, plan)
        own = own_maxima(state)

        merge_in_block(state, thread, plan)
        if plan.cluster > 1:
            merge_in_cluster(state, arrived, block % plan.cluster, thread, plan)

        c = constants(state, plan)
        store(tensors.result, first_results(held, terms, own, state, c, plan), whole, lane, plan)
        for k in T.Serial(last):  # backwards: what was read last is likeliest to be in the cache
            get_stretch(other, last - k, parking, tensors.inputs, whole, lane, thread, middle)
            at = stretch(whole, last - k, plan)
            store(tensors.result, results(other, state, c, plan), at, lane, middle)
        if plan.cluster > 1:
            T.cluster_wait()  # no block may end while another still needs what it sent


def last_stretch(whole: Row, lane: Any, thread: Any, plan: Plan) -> Any:
    """The last that this thread's warp has a share of."""
    first_lane = lane - thread % WARP // plan.across
    return (whole.vectors - 1 - first_lane) // plan.reach


def is_parked(k: Any, plan: Plan) -> Any:
    return k <= plan.parked if plan.rereads and plan.parked else plan.parked > 0


@T.macro
def get_stretch(held, k, parking, inputs, whole: Row, lane, thread, plan: Plan):
    if is_parked(k, plan):
        fetch(held, parking, k - 1, stretch(whole, k, plan), lane, thread, plan)
    else:
        load(held, inputs, stretch(whole, k, plan), lane, plan)


@T.macro
def row_in_two_launches(tensors: Tensors, layout: Layout, plan: Plan):
    """Any width, on any card: the end of the first launch is the barrier, and the row is read twice.

    The workspace has room for `parts` blocks a row, which take its stretches in turn.
    """
    blocks = T.cast(tensors.partials.shape[0] // plan.saved, T.int32)
    with T.Kernel(blocks, threads=plan.threads) as block:
        thread = T.get_thread_binding()
        held, state = registers(plan), new_state(plan)
        parts = T.alloc_var(T.int32, init=blocks // layout.N)
        part = T.alloc_var(T.int32, init=block % parts)
        whole = locate(block // parts, thread, layout, plan)

        for k in T.Serial(turns(part, parts, layout, plan)):
            load(held, tensors.inputs, stretch(whole, part + k * parts, plan), thread // plan.across, plan)
            accumulate(state, held, plan)
        merge_in_block(state, thread, plan)
        if thread < plan.across:
            save(tensors.partials, T.cast(block, T.int64), state, thread, plan)

    with T.Kernel(blocks, threads=plan.threads) as block:
        thread = T.get_thread_binding()
        lane = thread // plan.across
        held, state = registers(plan), new_state(plan)
        parts = T.alloc_var(T.int32, init=blocks // layout.N)
        row = T.alloc_var(T.int32, init=(blocks - 1 - block) // parts)  # backwards, for the cache
        part = T.alloc_var(T.int32, init=(blocks - 1 - block) % parts)
        count = T.alloc_var(T.int32, init=turns(part, parts, layout, plan))
        whole = locate(row, thread, layout, plan)

        for k in T.Serial(T.ceildiv(parts, plan.lanes)):
            if k * plan.lanes + lane < parts:
                saved = T.cast(row, T.int64) * parts + k * plan.lanes + lane
                merge_saved(state, tensors.partials, saved, thread, plan)
        merge_in_block(state, thread, plan)
        c = constants(state, plan)
        for k in T.Serial(count):
            at = stretch(whole, part + (count - 1 - k) * parts, plan)
            load(held, tensors.inputs, at, lane, plan)
            store(tensors.result, results(held, state, c, plan), at, lane, plan)


def turns(part: Any, parts: Any, layout: Layout, plan: Plan) -> Any:
    return T.ceildiv(T.ceildiv(layout.M, plan.stretch_scores) - part, parts)


KERNELS = {
    "rows_in_registers": rows_in_registers,
    "rows_through_shared": rows_through_shared,
    "row_across_cluster": row_across_cluster,
    "row_in_two_launches": row_in_two_launches,
}
