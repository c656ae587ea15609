# mypy: ignore-errors
# (TileLang reads annotations as declarations, which a type checker cannot follow.)
"""Four ways to share a row among threads. N and M are run-time sizes, so one kernel serves many shapes."""

from dataclasses import replace

import tilelang
import tilelang.language as T

from .pieces import (
    LOG2_E,
    fetch,
    load,
    locate,
    merge,
    merge_in_block,
    merge_stored,
    minus_infinity,
    move,
    normalised,
    park,
    scaled,
    store,
    summarise,
)
from .plans import Plan

OPTIONS = {
    "tl.enable_fast_math": True,  # exp2 as one instruction; results below 1e-38 become 0
    "tl.disable_safe_memory_legalize": True,  # `load` and `store` do their own guarding, a vector at a time
    "tl.disable_thread_storage_sync": True,  # the barriers that are needed are written out
}


@tilelang.jit(pass_configs=OPTIONS)
def rows_in_registers(A, plan: Plan):
    """A row fits in one block, or several rows do: one read, one write."""
    N, M = T.dynamic("N, M")
    A: T.Tensor((N, M), plan.dtype)
    B = T.empty((N, M), plan.dtype)
    rows_per_block = plan.threads // plan.lanes
    with T.Kernel(T.ceildiv(N, rows_per_block), threads=plan.threads) as block:
        T.annotate_min_blocks_per_sm(plan.resident)
        scores = T.alloc_local((plan.held,), plan.dtype)
        weights = T.alloc_local((plan.held,), T.float32)
        state = T.alloc_local((2,), T.float32)
        thread = T.get_thread_binding()
        lane = thread % plan.lanes
        at = locate(block * rows_per_block + thread // plan.lanes, N, M, plan)

        load(scores, flat(A), at, lane, plan)
        summarise(state, weights, scores, plan)
        own_max = state[0]
        merge_in_block(state, thread, plan)
        finish(flat(B), state, own_max, weights, at, lane, plan)
    return B


@tilelang.jit(pass_configs=OPTIONS)
def rows_through_shared(A, plan: Plan):
    """A narrow row of odd width is mostly edges. So a block moves all its rows as one, by way of shared memory."""
    N, M = T.dynamic("N, M")
    A: T.Tensor((N, M), plan.dtype)
    B = T.empty((N, M), plan.dtype)
    rows_per_block = plan.threads // plan.lanes
    with T.Kernel(T.ceildiv(N, rows_per_block), threads=plan.threads) as block:
        staged = T.alloc_shared((plan.threads * plan.held,), plan.dtype)
        scores = T.alloc_local((plan.held,), plan.dtype)
        weights = T.alloc_local((plan.held,), T.float32)
        state = T.alloc_local((2,), T.float32)
        thread = T.get_thread_binding()
        lane = thread % plan.lanes
        rows = T.alloc_var(T.int32, init=T.min(N - block * rows_per_block, rows_per_block))
        start = T.alloc_var(T.int64, init=T.cast(block * rows_per_block, T.int64) * M)
        at = locate(thread // plan.lanes, rows, M, plan)

        move(staged, 0, flat(A), start, rows * M, thread, plan.in_bulk)
        T.sync_threads()
        load(scores, staged, at, lane, plan)
        summarise(state, weights, scores, plan)
        own_max = state[0]
        merge_in_block(state, thread, plan)
        finish(staged, state, own_max, weights, at, lane, plan)
        T.sync_threads()
        move(flat(B), start, staged, 0, rows * M, thread, plan.in_bulk)
    return B


@tilelang.jit(pass_configs=OPTIONS)
def row_across_cluster(A, partials, plan: Plan):
    """The blocks of a cluster hold one row between them, and swap (m, s) around one barrier."""
    N, M, P = T.dynamic("N, M, P")
    A: T.Tensor((N, M), plan.dtype)
    partials: T.Tensor((P, 2), T.float32)
    B = T.empty((N, M), plan.dtype)
    with T.ClusterKernel(N * plan.cluster, threads=plan.threads, cluster_dims=(plan.cluster, 1, 1)) as block:
        T.annotate_min_blocks_per_sm(plan.resident)
        scores = T.alloc_local((plan.held,), plan.dtype)
        weights = T.alloc_local((plan.held,), T.float32)
        state = T.alloc_local((2,), T.float32)
        earlier = T.alloc_local((2,), T.float32)
        thread = T.get_thread_binding()
        row, lane = block // plan.cluster, block % plan.cluster * plan.threads + thread
        whole = locate(row, N, M, plan)

        # Stretch 0 stays in registers. The next few wait in shared memory, and any others are read again.
        earlier[0] = minus_infinity()
        earlier[1] = 0
        last = T.alloc_var(T.int32, init=(whole.vectors - 1) // plan.reach) if plan.rereads else plan.parked
        if plan.parked:
            parking = T.alloc_shared((plan.parked, plan.depth, plan.threads, plan.vector), plan.dtype)
        for k in T.Serial(last):
            load(scores, flat(A), stretch(whole, last - k, plan), lane, plan)
            if plan.parked and last - k <= plan.parked:
                park(parking, scores, last - k - 1, thread, plan)
            summarise(state, weights, scores, plan)
            merge(earlier, state[0], state[1])

        load(scores, flat(A), whole, lane, plan)
        summarise(state, weights, scores, plan)
        own_max = state[0]
        merge(state, earlier[0], earlier[1])
        merge_in_block(state, thread, plan)
        if thread == 0:
            partials[block, 0] = state[0]
            partials[block, 1] = state[1]
        T.cluster_sync()
        merge_stored(state, partials, row * plan.cluster, plan.cluster, thread)
        finish(flat(B), state, own_max, weights, whole, lane, plan)

        for k in T.Serial(last):  # backwards: what was read last is likeliest to be in the cache
            at = stretch(whole, k + 1, plan)
            if plan.parked and k < plan.parked:
                fetch(scores, parking, k, thread, plan)
            else:
                load(scores, flat(A), at, lane, plan)
            store(flat(B), normalised(scores, state[0], 1 / state[1]), at, lane, plan)
    return B


@tilelang.jit(pass_configs=OPTIONS)
def row_in_two_launches(A, partials, plan: Plan):
    """Any width, on any card: the end of the first launch is the barrier, and the row is read twice."""
    N, M, P = T.dynamic("N, M, P")
    A: T.Tensor((N, M), plan.dtype)
    partials: T.Tensor((P, 2), T.float32)
    B = T.empty((N, M), plan.dtype)
    with T.Kernel(P, threads=plan.threads) as block:
        scores = T.alloc_local((plan.held,), plan.dtype)
        weights = T.alloc_local((plan.held,), T.float32)
        state = T.alloc_local((2,), T.float32)
        thread = T.get_thread_binding()
        part = T.alloc_var(T.int32, init=block % (P // N))
        whole = locate(block // (P // N), N, M, plan)

        load(scores, flat(A), stretch(whole, part, plan), thread, plan)
        summarise(state, weights, scores, plan)
        merge_in_block(state, thread, plan)
        if thread == 0:
            partials[block, 0] = state[0]
            partials[block, 1] = state[1]

    with T.Kernel(P, threads=plan.threads) as block:
        scores = T.alloc_local((plan.held,), plan.dtype)
        state = T.alloc_local((2,), T.float32)
        thread = T.get_thread_binding()
        parts = T.alloc_var(T.int32, init=P // N)
        row = T.alloc_var(T.int32, init=(P - 1 - block) // parts)  # backwards, for the cache
        part = T.alloc_var(T.int32, init=(P - 1 - block) % parts)
        at = stretch(locate(row, N, M, plan), part, plan)

        load(scores, flat(A), at, thread, plan)
        merge_stored(state, partials, row * parts, parts, thread)
        store(flat(B), normalised(scores, state[0], 1 / state[1]), at, thread, plan)
    return B


def flat(matrix):
    return T.Tensor((T.cast(matrix.shape[0], T.int64) * matrix.shape[1],), matrix.dtype, matrix.data)


def stretch(whole, k, plan: Plan):
    """Stretch number k of a row, as long as the lanes can hold at once. The edges go with stretch 0."""
    skipped = k * plan.reach
    edges = T.if_then_else(k == 0, whole.edges, 0)
    return replace(whole, first=whole.first + skipped, vectors=whole.vectors - skipped, edges=edges)


@T.macro
def finish(B, state, own_max, weights, at, lane, plan: Plan):
    """Each thread's weights are against its own maximum, so one factor turns them into the result."""
    factor = T.exp2((own_max - state[0]) * LOG2_E) / state[1]
    store(B, scaled(weights, factor), at, lane, plan)
