"""Barriers of every reach, the waits for asynchronous work, and `break` and `continue`."""

import math
from collections.abc import Callable
from typing import Any

from ...simulator import program as ir
from ..thread_values import kind_of
from .buffers import callee, formula
from .launch_state import NAMED_BARRIERS
from .values import Values

# Hints to the compiler, and fences that matter only where the order of the steps is not kept.
_WITHOUT_EFFECT = """
sync_warp prefetch_l2 no_set_max_nreg set_max_nreg annotate_producer_reg_dealloc annotate_consumer_reg_alloc
fence_proxy_async tma_store_arrive tma_store_wait warpgroup_fence_operand warpgroup_arrive pdl_trigger pdl_sync
tcgen05_before_thread_sync tcgen05_after_thread_sync deallocate_tmem
"""
_ANSWER_BYTES = 16
_NEVER_CANCELS = (
    "tries to take over another block's work. Here that always fails, so what would follow is not tried"
)


def slot_of(translator: Values, barrier: Any) -> ir.Expr:
    """An mbarrier's place among those of its launch. It may be given as an element, a region or a pointer."""
    if kind_of(barrier) == "Call" and callee(barrier) == "tvm_access_ptr":
        data, index = barrier.args[1], barrier.args[2]
    elif kind_of(barrier) == "Call":
        return slot_of(translator, barrier.args[0])
    else:
        data = barrier.buffer.data
        index = barrier.region[0].min if kind_of(barrier) == "BufferRegion" else barrier.indices[0]
    state = translator.launch_state
    if data not in state.slots:
        raise translator.refuse("a barrier that T.alloc_barrier did not make")
    slots, own = state.slots[data], translator.expr(index)
    _require_below(translator, own, len(slots), f"uses a barrier outside {data.name}")
    return formula("add", own, slots.start)


def _require_below(translator: Values, index: ir.Expr, size: int, deed: str) -> None:
    if translator.launch_state.parallel_depth:
        raise translator.refuse("an mbarrier or a named barrier inside T.Parallel")
    if not (isinstance(index, ir.Const) and 0 <= index.value < size):
        inside = formula("and", formula("ge", index, 0), formula("lt", index, size))
        translator.hoisted.append(ir.Require(translator.line, inside, deed))


def _named(translator: Values, number: Any, count: Any = None, *, waits: bool) -> ir.Arrive:
    state, slot = translator.launch_state, translator.expr(number)
    state.scheduled = True
    _require_below(
        translator, slot, NAMED_BARRIERS, f"names a barrier that is not from 0 to {NAMED_BARRIERS - 1}"
    )
    threads = ir.Const(math.prod(state.threads)) if count is None else translator.expr(count)
    return ir.Arrive(translator.line, slot, threads, waits=waits)


def _sync_threads(translator: Values, call: Any) -> ir.Body:
    state, (scope, *naming) = translator.launch_state, call.args
    body: list[ir.Statement] = []
    if tensors := state.stored & state.restricted:
        body.append(ir.Barrier(translator.line, frozenset(tensors)))
    if naming:
        body.append(_named(translator, *naming, waits=True))
    elif scope.value != "warp" and not state.parallel_depth:
        state.meets = True
        body.append(ir.Meet(translator.line, team=state.team))
    return tuple(body)


def _arrive(translator: Values, call: Any) -> ir.Body:
    barrier, *rank = call.args
    return (ir.Arrive(translator.line, slot_of(translator, barrier), ranks=translator.exprs(rank)),)


def tensor_core_arrival(translator: Values, barrier: Any, paired: bool) -> ir.Arrive:
    ranks = (ir.Const(0), ir.Const(1)) if paired else ()
    return ir.Arrive(translator.line, slot_of(translator, barrier), ranks=ranks, by_tensor_core=True)


def _arrive_after_copies(translator: Values, call: Any) -> ir.Body:
    line = translator.line
    return (ir.Commit(line, "async_copy"), ir.Await(line, "async_copy", 0), *_arrive(translator, call))


def _arrive_in_cluster(translator: Values, call: Any) -> ir.Body:
    translator.launch_state.has_arrived_in_cluster = True
    return () if "relaxed" in callee(call) else (ir.ClusterArrive(translator.line),)


def _wait_for_cluster(translator: Values, call: Any) -> ir.Body:
    if not translator.launch_state.has_arrived_in_cluster:
        raise translator.refuse("T.cluster_wait with no T.cluster_arrive of its own above it")
    translator.launch_state.has_arrived_in_cluster = False
    return (ir.ClusterSync(translator.line, arrives=False),)


def _expect_bytes(translator: Values, call: Any) -> ir.Body:
    slot, line = slot_of(translator, call.args[0]), translator.line
    arrival = (ir.Arrive(line, slot),) if "arrive" in callee(call) else ()
    return (ir.ExpectBytes(line, slot, translator.expr(call.args[1])), *arrival)


def _try_to_cancel(translator: Values, call: Any) -> ir.Body:
    """Blackwell lets a block take over one that has not started. Here all have started, as they may have there."""
    state = translator.launch_state
    state.cautions.setdefault(_NEVER_CANCELS, translator.line)
    ranks = tuple(map(ir.Const, range(math.prod(state.cluster)))) if "multicast" in callee(call) else ()
    return (
        ir.ExpectBytes(translator.line, slot_of(translator, call.args[1]), ir.Const(-_ANSWER_BYTES), ranks),
    )


def _wait(translator: Values, call: Any) -> ir.Body:
    return (ir.Wait(translator.line, slot_of(translator, call.args[0]), translator.expr(call.args[1])),)


def _await(engine: ir.Engine) -> Callable[[Values, Any], ir.Body]:
    def translate(translator: Values, call: Any) -> ir.Body:
        if kind_of(pending := translator.analyzer.simplify(call.args[0])) != "IntImm":
            raise translator.refuse(f"T.{callee(call)} with no fixed number")
        return (ir.Await(translator.line, engine, pending.value),)

    return translate


EFFECTS: dict[str, Callable[[Values, Any], ir.Body]] = {
    **dict.fromkeys(_WITHOUT_EFFECT.split(), lambda translator, call: ()),
    "tvm_storage_sync": _sync_threads,
    "named_barrier_arrive": lambda translator, call: (_named(translator, *call.args, waits=False),),
    "cluster_sync": lambda translator, call: (ir.ClusterSync(translator.line),),
    **dict.fromkeys(("cluster_arrive", "cluster_arrive_relaxed"), _arrive_in_cluster),
    "cluster_wait": _wait_for_cluster,
    "sync_grid": lambda translator, call: (ir.ClusterSync(translator.line, whole_grid=True),),
    **dict.fromkeys(("ptx_arrive_barrier", "ptx_arrive_cluster_barrier"), _arrive),
    "tcgen05_mma_arrive": lambda translator, call: (
        tensor_core_arrival(translator, call.args[0], bool(call.annotations.get("use_2cta"))),
    ),
    "ptx_cp_async_barrier_noinc": _arrive_after_copies,
    **dict.fromkeys(("mbarrier_expect_tx", "ptx_arrive_barrier_expect_tx"), _expect_bytes),
    **dict.fromkeys(("clc_try_cancel", "clc_try_cancel_multicast"), _try_to_cancel),
    "mbarrier_wait_parity": _wait,
    "ptx_commit_group": lambda translator, call: (ir.Commit(translator.line, "async_copy"),),
    "ptx_wait_group": _await("async_copy"),
    "warpgroup_commit_batch": lambda translator, call: (ir.Commit(translator.line, "wgmma"),),
    **dict.fromkeys(("wait_wgmma", "warpgroup_wait"), _await("wgmma")),
    **dict.fromkeys(
        ("break_loop", "loop_break"), lambda translator, call: (ir.Jump(translator.line, "break"),)
    ),
    "continue_loop": lambda translator, call: (ir.Jump(translator.line, "continue"),),
}
