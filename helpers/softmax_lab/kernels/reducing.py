# mypy: ignore-errors
# (TileLang reads annotations as declarations, which a type checker cannot follow.)
"""How the threads that share a row agree on its maximum m and its sum s, each as one thread sees it."""

from dataclasses import dataclass, replace
from typing import Any

import tilelang.language as T

from ..simulator.warps import WARP
from .formulas import FORMULAS, exp, minus_infinity, weight
from .plans import Plan, ceildiv, power_of_two

_FEW_MERGES = 4  # for each thread


@dataclass(frozen=True)
class State:
    """m[j] and s[j] for each row j that a thread holds scores of: one row, unless they lie side by side."""

    m: Any  # None for a plain sum
    s: Any

    @property
    def rows(self) -> int:
        return int(self.s.shape[0])


@T.macro
def new_state(plan: Plan, with_max: bool | None = None) -> State:
    m = T.alloc_local((plan.side_by_side,), T.float32)
    s = T.alloc_local((plan.side_by_side,), T.float32)
    state = State(m if (plan.inputs == 1 if with_max is None else with_max) else None, s)
    clear(state)
    return state


@T.macro
def clear(state: State) -> None:
    for j in T.unroll(state.rows):
        if state.m is not None:
            state.m[j] = minus_infinity()
        state.s[j] = 0


def operands(held: list[Any], state: State, i: Any) -> list[Any]:
    """What a formula gets for a thread's score number i."""
    scores = [T.cast(each[i], T.float32) for each in held]
    return scores if state.m is None else [*scores, state.m[i % state.rows]]


@T.macro
def accumulate(state: State, held: list[Any], plan: Plan) -> Any:
    """Fold a thread's own scores into its state, and return their terms."""
    terms = T.alloc_local((plan.held,), T.float32)
    if state.m is not None:
        before = T.alloc_local((state.rows,), T.float32)
        for j in T.unroll(state.rows):
            before[j] = state.m[j]
        for i in T.unroll(plan.held):
            state.m[i % state.rows] = T.max(state.m[i % state.rows], T.cast(held[0][i], T.float32))
        for j in T.unroll(state.rows):
            state.s[j] *= weight(before[j], state.m[j])
    for i in T.unroll(plan.held):
        terms[i] = FORMULAS[plan.formula].term(*operands(held, state, i))
        state.s[i % state.rows] += terms[i]
    return terms


@T.macro
def merge(state: State, j: Any, m: Any, s: Any) -> None:
    """Lesson 03's merge: fold (m, s) into the state of row j."""
    larger = T.max(state.m[j], m)
    state.s[j] = state.s[j] * weight(state.m[j], larger) + s * weight(m, larger)
    state.m[j] = larger


@T.macro
def merge_lanes(state: State, lanes: int, plan: Plan) -> None:
    """Among `lanes` threads of a warp, which swap registers directly. All end with the same state."""
    for j in T.unroll(state.rows if lanes > 1 else 0):
        if state.m is not None:
            own = state.m[j]
            _largest_of_lanes(state, j, lanes, plan)
            state.s[j] *= weight(own, state.m[j])
        _sum_of_lanes(state, j, lanes, plan)


@T.macro
def _largest_of_lanes(state: State, j: Any, lanes: int, plan: Plan) -> None:
    for step in T.unroll(lanes.bit_length() - 1):
        state.m[j] = T.max(state.m[j], T.shfl_xor(state.m[j], plan.across << step))


@T.macro
def _sum_of_lanes(state: State, j: Any, lanes: int, plan: Plan) -> None:
    for step in T.unroll(lanes.bit_length() - 1):
        state.s[j] += T.shfl_xor(state.s[j], plan.across << step)


def _place(part: Any, j: Any, thread: Any, plan: Plan) -> Any:
    return part * plan.saved + 2 * (j * plan.across + thread % plan.across)


@T.macro
def save(stored: Any, part: Any, state: State, thread: Any, plan: Plan) -> None:
    for j in T.unroll(state.rows):
        if state.m is not None:
            stored[_place(part, j, thread, plan)] = state.m[j]
        stored[_place(part, j, thread, plan) + 1] = state.s[j]


@T.macro
def merge_saved(state: State, stored: Any, part: Any, thread: Any, plan: Plan) -> None:
    for j in T.unroll(state.rows):
        place = _place(part, j, thread, plan)
        if state.m is not None:
            merge(state, j, stored[place], stored[place + 1])
        else:
            state.s[j] += stored[place + 1]


@T.macro
def gather(state: State, stored: Any, first: Any, count: int, thread: Any, plan: Plan) -> None:
    """state = the merge of `count` saved parts."""
    if state.rows * ceildiv(count * plan.across, WARP) > _FEW_MERGES:
        _gather_once(state, stored, first, count, thread, plan)
    else:
        _gather_in_warp(state, stored, first, count, thread, plan)


@T.macro
def _gather_in_warp(state: State, stored: Any, first: Any, count: int, thread: Any, plan: Plan) -> None:
    """Each warp works it out for itself."""
    lanes = min(ceildiv(WARP, plan.across), power_of_two(count))
    lane = thread // plan.across % lanes
    clear(state)
    for j in T.unroll(state.rows):
        if state.m is not None:
            for k in T.unroll(ceildiv(count, lanes)):
                if k * lanes + lane < count:
                    state.m[j] = T.max(state.m[j], stored[_place(first + k * lanes + lane, j, thread, plan)])
            _largest_of_lanes(state, j, lanes, plan)
        for k in T.unroll(ceildiv(count, lanes)):
            if k * lanes + lane < count:
                place = _place(first + k * lanes + lane, j, thread, plan)
                scale = 1 if state.m is None else weight(stored[place], state.m[j])
                state.s[j] += stored[place + 1] * scale
        _sum_of_lanes(state, j, lanes, plan)


@T.macro
def _gather_once(state: State, stored: Any, first: Any, count: int, thread: Any, plan: Plan) -> None:
    """With many rows side by side, that would take as long as the scores did. So each row gets one thread."""
    apart = replace(plan, across=plan.across * state.rows, vector=1)  # it saves its states in the same places
    team, member = thread // plan.team, thread % plan.team
    merged = T.alloc_shared((max(plan.rows_per_block, 1) * plan.saved,), T.float32)
    own = new_state(apart, with_max=state.m is not None)
    if member < max(apart.across, WARP):
        _gather_in_warp(own, stored, first, count, thread, apart)
        if member < apart.across:
            save(merged, team, own, thread, apart)
    T.sync_threads()
    for j in T.unroll(state.rows):
        if state.m is not None:
            state.m[j] = merged[_place(team, j, thread, plan)]
        state.s[j] = merged[_place(team, j, thread, plan) + 1]


@T.macro
def merge_in_block(state: State, thread: Any, plan: Plan) -> None:
    """Among the threads of this block that share a row: first within warps, then through shared memory."""
    sharing = min(plan.team, plan.threads)
    merge_lanes(state, min(sharing, WARP) // plan.across, plan)
    if sharing > WARP:
        per_warp = T.alloc_shared((plan.threads // WARP * plan.saved,), T.float32)
        if thread % WARP < plan.across:
            save(per_warp, thread // WARP, state, thread, plan)
        T.sync_threads()
        gather(state, per_warp, thread // sharing * (sharing // WARP), sharing // WARP, thread, plan)


@T.macro
def merge_in_cluster(state: State, arrived: Any, rank: Any, thread: Any, plan: Plan) -> None:
    """Each block sends its state straight into the others' shared memory.

    Global memory would do, but while the rows stream through it a round trip there is slow.
    """
    size = plan.saved
    parts = T.alloc_shared((plan.cluster * size,), T.float32)
    if thread < plan.across:
        save(parts, rank, state, thread, plan)
        T.fence_proxy_async()
    T.sync_warp()
    T.cluster_wait()
    for step in T.unroll(1, plan.cluster):
        own = parts[rank * size : (rank + 1) * size]
        T.copy_cluster(own, own, dst_block=(rank + step) % plan.cluster, remote_barrier=arrived[0])
    if thread < plan.across:
        T.mbarrier_arrive(arrived[0])
    T.mbarrier_wait_parity(arrived[0], 0)
    T.cluster_arrive_relaxed()
    gather(state, parts, 0, plan.cluster, thread, plan)


@T.macro
def constants(state: State, plan: Plan) -> Any:
    c = T.alloc_local((state.rows,), T.float32)
    for j in T.unroll(state.rows):
        c[j] = FORMULAS[plan.formula].constant(state.s[j])
    return c


def results(held: list[Any], state: State, c: Any, plan: Plan) -> Any:
    return lambda i: FORMULAS[plan.formula].result(*operands(held, state, i), c[i % state.rows])


@T.macro
def own_maxima(state: State) -> Any:
    own = T.alloc_local((state.rows,), T.float32)
    if state.m is not None:
        for j in T.unroll(state.rows):
            own[j] = state.m[j]
    return own


@T.macro
def rescaled(terms: Any, own: Any, state: State, c: Any) -> Any:
    """A softmax's terms are weights against the thread's own maximum: one factor turns them into its results."""
    for j in T.unroll(state.rows):
        own[j] = exp(own[j] - state.m[j]) * c[j]
    return lambda i: terms[i] * own[i % state.rows]
