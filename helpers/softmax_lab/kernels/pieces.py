# mypy: ignore-errors
# (TileLang reads annotations as declarations, which a type checker cannot follow.)
"""The steps that every shipped softmax kernel is made of, each as one thread sees it.

The matrix is one long line of 16-byte vectors. `lanes` threads share a row, and lane number `lane` holds vectors
lane, lane + lanes, lane + 2 * lanes, ... so that neighbours read neighbouring memory. A row of odd width begins and
ends inside a vector; those few scores are its edges, and are moved one at a time.
"""

import math
from dataclasses import dataclass
from typing import Any

import tilelang.language as T

from .plans import WARP, Plan

LOG2_E = math.log2(math.e)


@dataclass(frozen=True)
class Row:
    """Where a row lies in the flat matrix."""

    start: Any  # in scores
    first: Any  # its first whole vector
    vectors: Any  # how many whole vectors it has
    head: Any  # scores before the first of them
    edges: Any  # scores outside them, at both ends


@T.macro
def locate(row: Any, N: Any, M: Any, plan: Plan) -> Row:
    """A row past the last is empty. These are variables because TileLang copies a formula into its every use."""
    V = plan.vector
    start = T.alloc_var(T.int64, init=T.cast(row, T.int64) * M)
    width = T.alloc_var(T.int32, init=T.if_then_else(row < N, M, 0))
    head = T.alloc_var(T.int32, init=T.cast(-start % V, T.int32) if plan.ragged else 0)
    first = T.alloc_var(T.int64, init=(start + head) // V)
    vectors = T.alloc_var(T.int32, init=T.max(width - head, 0) // V)
    return Row(start, first, vectors, head, width - vectors * V)


def edge_position(at: Row, edge: Any, plan: Plan) -> Any:
    return at.start + (edge + T.if_then_else(edge < at.head, 0, at.vectors * plan.vector))


def minus_infinity(dtype: Any = T.float32) -> Any:
    return T.cast(-math.inf, dtype)


def weight(x: Any, m: Any) -> Any:
    """exp(x - m), subtracting first. While m is -inf every score is masked, and any finite shift gives 0."""
    return T.exp2((x - T.if_then_else(m == minus_infinity(), 0.0, m)) * LOG2_E)


@T.macro
def load(scores: Any, A: Any, at: Row, lane: Any, plan: Plan) -> None:
    V = plan.vector
    for k in T.unroll(plan.depth):
        vector = k * plan.lanes + lane
        if vector < at.vectors:
            for e in T.vectorized(V):
                scores[k * V + e] = A[(at.first + vector) * V + e]
        else:
            for e in T.vectorized(V):
                scores[k * V + e] = minus_infinity(scores.dtype)
    for k in T.unroll(plan.edge_depth):
        edge = k * plan.lanes + lane
        scores[plan.depth * V + k] = minus_infinity(scores.dtype)
        if edge < at.edges:
            scores[plan.depth * V + k] = A[edge_position(at, edge, plan)]


@T.macro
def summarise(state: Any, weights: Any, scores: Any, plan: Plan) -> None:
    """state = (m, s) of this thread's scores alone, and weights = exp(scores - m)."""
    state[0] = minus_infinity()
    state[1] = 0
    for i in T.unroll(plan.held):
        state[0] = T.max(state[0], T.cast(scores[i], T.float32))
    for i in T.unroll(plan.held):
        weights[i] = weight(T.cast(scores[i], T.float32), state[0])
        state[1] += weights[i]


@T.macro
def merge(state: Any, m: Any, s: Any) -> None:
    """Lesson 03's merge: fold (m, s) into state."""
    larger = T.max(state[0], m)
    state[1] = state[1] * weight(state[0], larger) + s * weight(m, larger)
    state[0] = larger


@T.macro
def merge_lanes(state: Any, lanes: int) -> None:
    """Among `lanes` neighbours in a warp, which swap registers directly. All end with the same state."""
    own = state[0]
    for step in T.unroll(lanes.bit_length() - 1):
        state[0] = T.max(state[0], T.shfl_xor(state[0], 1 << step))
    state[1] *= weight(own, state[0])
    for step in T.unroll(lanes.bit_length() - 1):
        state[1] += T.shfl_xor(state[1], 1 << step)


@T.macro
def merge_stored(state: Any, stored: Any, first: Any, count: Any, thread: Any) -> None:
    """state = the merge of stored[first : first + count]. Each warp works it out for itself."""
    if isinstance(count, int) and count in (1, 2, 4, 8, 16, 32):
        state[0] = stored[first + thread % count, 0]
        state[1] = stored[first + thread % count, 1]
        merge_lanes(state, count)
    else:
        state[0] = minus_infinity()
        state[1] = 0
        for k in T.Serial(T.ceildiv(count, WARP)):
            part = k * WARP + thread % WARP
            if part < count:
                merge(state, stored[first + part, 0], stored[first + part, 1])
        merge_lanes(state, WARP)


@T.macro
def merge_in_block(state: Any, thread: Any, plan: Plan) -> None:
    """Among the threads of this block that share a row: first within warps, then through shared memory."""
    sharing = min(plan.lanes, plan.threads)
    merge_lanes(state, min(sharing, WARP))
    if sharing > WARP:
        per_warp = T.alloc_shared((plan.threads // WARP, 2), T.float32)
        if thread % WARP == 0:
            per_warp[thread // WARP, 0] = state[0]
            per_warp[thread // WARP, 1] = state[1]
        T.sync_threads()
        merge_stored(state, per_warp, thread // sharing * (sharing // WARP), sharing // WARP, thread)


@T.macro
def store(B: Any, value: Any, at: Row, lane: Any, plan: Plan) -> None:
    """The mirror of `load`. `value(i)` is the result for this thread's score number i."""
    V = plan.vector
    rounded = T.alloc_local((V,), B.dtype)
    # Given this sum as a formula, nvcc 13 splits each thread's first vector into four narrow stores.
    own = T.alloc_var(T.int64, init=at.first + lane)
    for k in T.unroll(plan.depth):
        vector = k * plan.lanes + lane
        for e in T.unroll(V):
            rounded[e] = value(k * V + e)
        if vector < at.vectors:
            for e in T.vectorized(V):
                B[(own + k * plan.lanes) * V + e] = rounded[e]
    for k in T.unroll(plan.edge_depth):
        edge = k * plan.lanes + lane
        if edge < at.edges:
            B[edge_position(at, edge, plan)] = value(plan.depth * V + k)


@T.macro
def move(target: Any, to: Any, source: Any, start: Any, count: Any, thread: Any, plan: Plan) -> None:
    """target[to : to + count] = source[start : start + count], where both begin on a whole vector."""
    V = plan.vector
    moving = T.alloc_local((plan.held,), source.dtype)
    load(moving, source, Row(start, start // V, count // V, 0, count % V), thread, plan)
    store(target, lambda i: moving[i], Row(to, to // V, count // V, 0, count % V), thread, plan)


@T.macro
def park(parking: Any, scores: Any, slot: Any, thread: Any, plan: Plan) -> None:
    """A thread fetches only what it parked itself, so no barrier is needed."""
    for k in T.unroll(plan.depth):
        for e in T.vectorized(plan.vector):
            parking[slot, k, thread, e] = scores[k * plan.vector + e]


@T.macro
def fetch(scores: Any, parking: Any, slot: Any, thread: Any, plan: Plan) -> None:
    for k in T.unroll(plan.depth):
        for e in T.vectorized(plan.vector):
            scores[k * plan.vector + e] = parking[slot, k, thread, e]


def scaled(weights: Any, factor: Any) -> Any:
    return lambda i: weights[i] * factor


def normalised(scores: Any, m: Any, reciprocal: Any) -> Any:
    return lambda i: T.exp2((T.cast(scores[i], T.float32) - m) * LOG2_E) * reciprocal
