# mypy: ignore-errors
# (TileLang reads annotations as declarations, which a type checker cannot follow.)
"""Stretches 1 to `plan.parked` of a row wait in shared memory, so that a block holds more than its registers can.

They get there by asynchronous copies, which take no registers: the whole row is on its way at once. A thread
fetches only what its own warp parked, so the block needs no barrier.
"""

from typing import Any

import tilelang.language as T

from ..simulator.warps import WARP
from .moving import Row, shared_memory, splice
from .plans import Plan


def _places_per_warp(plan: Plan) -> int:
    """A shifted vector lies across two of the input, so a warp needs one more than it has threads."""
    return WARP + plan.shifted


def new_parking(plan: Plan) -> list[Any]:
    return shared_memory(_place(plan.parked, 0, 0, plan), plan) if plan.parked else []


def _place(slot: Any, k: Any, thread: Any, plan: Plan) -> Any:
    warp = (slot * plan.depth + k) * (plan.threads // WARP) + thread // WARP
    return (warp * _places_per_warp(plan) + thread % WARP) * plan.vector


@T.macro
def park(parking: list[Any], inputs: list[Any], whole: Row, lane: Any, thread: Any, plan: Plan) -> None:
    own = T.alloc_var(T.int64, init=whole.first + whole.skew // plan.vector + lane * whole.step)
    for slot in T.unroll(plan.parked):
        for k in T.unroll(plan.depth):
            ahead = (slot + 1) * plan.reach + k * plan.lanes
            if ahead + lane < whole.vectors:
                to, start = _place(slot, k, thread, plan), (own + ahead * whole.step) * plan.vector
                _copy_each(parking, to, inputs, start, plan)
                if plan.shifted and (thread % WARP == WARP - 1 or ahead + lane == whole.vectors - 1):
                    _copy_each(parking, to + plan.vector, inputs, start + plan.vector, plan)
        if plan.parks_directly:
            T.ptx_commit_group()


def _copy_each(parking: list[Any], to: Any, inputs: list[Any], start: Any, plan: Plan) -> None:
    for shared, A in zip(parking, inputs, strict=True):
        _copy(shared, to, A, start, plan)


@T.macro
def _copy(shared: Any, to: Any, A: Any, start: Any, plan: Plan) -> None:
    V = plan.vector
    if plan.parks_directly:
        T.ptx_cp_async(T.access_ptr(shared[to], "w", V), T.access_ptr(A[start], "r", V), V)
    else:
        shared[to] = A[start]


@T.macro
def wait_for_slot(plan: Plan) -> None:
    """Slots arrive in order. The wait counts back from the newest group of copies, so an empty one is added."""
    if plan.parks_directly:
        T.ptx_wait_group(plan.parked - 1)
        T.ptx_commit_group()
    if plan.shifted:  # a thread also fetches what its neighbour parked
        T.sync_warp()


def fetch(
    held: list[Any], parking: list[Any], slot: Any, at: Row, lane: Any, thread: Any, plan: Plan
) -> None:
    for scores, shared in zip(held, parking, strict=True):
        _fetch(scores, shared, slot, at, lane, thread, plan)


@T.macro
def _fetch(scores: Any, shared: Any, slot: Any, at: Row, lane: Any, thread: Any, plan: Plan) -> None:
    right = T.alloc_local((plan.held,), plan.dtype)
    for k in T.unroll(plan.depth):
        if k * plan.lanes + lane < at.vectors:
            for e in T.vectorized(plan.vector):
                scores[k * plan.vector + e] = shared[_place(slot, k, thread, plan) + e]
            if plan.shifted:
                for e in T.vectorized(plan.vector):
                    right[k * plan.vector + e] = shared[_place(slot, k, thread, plan) + plan.vector + e]
                splice(scores, right, k, at, plan)
        else:
            for e in T.vectorized(plan.vector):
                scores[k * plan.vector + e] = T.cast(plan.padding, plan.dtype)
