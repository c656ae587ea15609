"""The values that tell a thread where it is, and those that it gets from other threads."""

import math
from collections.abc import Callable
from typing import Any

from ...simulator import program as ir
from ...simulator.warps import WARP
from .buffers import callee, formula
from .launch_state import LaunchState

Translate = Callable[[Any], ir.Expr]

_WHOLE_WARP = ir.Const(2**WARP - 1, "uint32")
_WARP_GROUP = 4  # warps
_SHUFFLES = {
    **{f"{name}_sync": name for name in ("shfl", "shfl_xor", "shfl_down", "shfl_up")},
    **{f"tvm_warp_shuffle{way}": f"shfl{way}" for way in ("", "_down", "_up")},
}


def _linear(positions: tuple[ir.Expr, ...], sizes: tuple[int, ...]) -> ir.Expr:
    """The first position varies fastest."""
    total: ir.Expr = ir.Const(0)
    for position, size in reversed(list(zip(positions, sizes, strict=False))):
        total = formula("add", formula("mul", total, size), position)
    return total


def lane_number(state: LaunchState) -> ir.Expr:
    return formula("floormod", _linear(state.thread_vars, state.threads), WARP)


def shuffled(value: ir.Expr, lane: ir.Expr) -> ir.Expr:
    return ir.Op("shfl", (value, lane, ir.Const(WARP), _WHOLE_WARP), value.dtype)


def _shuffle(state: LaunchState, expr: Translate, call: Any, dtype: str) -> ir.Expr:
    mask, value, offset, width = map(expr, list(call.args)[:4])
    return ir.Op(_SHUFFLES[callee(call)], (value, offset, width, mask), dtype)


def _vote(state: LaunchState, expr: Translate, call: Any, dtype: str) -> ir.Expr:
    name, (mask, choice) = callee(call), (_WHOLE_WARP, *map(expr, call.args))[-2:]
    choice = ir.Op("cast", (choice,), "bool")
    if name.startswith("ballot"):
        return ir.Op("ballot", (choice, mask), dtype)
    votes = ir.Op(
        "ballot", (choice if name == "any_sync" else ir.Op("not", (choice,), "bool"), mask), "uint64"
    )
    return ir.Op("cast", (formula("ne" if name == "any_sync" else "eq", votes, 0),), dtype)


def _active_lanes(state: LaunchState, expr: Translate, call: Any, dtype: str) -> ir.Expr:
    """Defined only where the whole warp runs it, since the lanes of a branch need not keep together."""
    return ir.Op("cast", (ir.Op("ballot", (ir.Const(True, "bool"), _WHOLE_WARP), "uint64"),), dtype)


def _block_vote(state: LaunchState, expr: Translate, call: Any, dtype: str) -> ir.Expr:
    kind = {"syncthreads_count": "sum", "syncthreads_and": "min", "syncthreads_or": "max"}[callee(call)]
    choice = ir.Op("cast", (ir.Op("cast", (expr(call.args[0]),), "bool"),), dtype)
    return ir.Op(f"block_reduce_{kind}", (choice, *map(ir.Const, range(3))), dtype)


def _place(state: LaunchState, expr: Translate, call: Any, dtype: str) -> ir.Expr:
    name, given = callee(call), [expr(each) for each in call.args]
    warp = given[0] if given else ir.Const(WARP)
    group = given[1] if len(given) > 1 else ir.Const(_WARP_GROUP)
    size = formula("mul", warp, group) if name == "get_warp_group_idx" else warp
    return formula(
        "floormod" if "lane" in name else "floordiv", _linear(state.thread_vars, state.threads), size
    )


def leader(state: LaunchState, threads: int) -> ir.Expr:
    """Whether this is the first lane of one warp in every so many threads. 0 stands for the block."""
    span = -(-threads // WARP) * WARP or math.prod(state.threads)
    return formula("eq", formula("floormod", _linear(state.thread_vars, state.threads), span), 0)


def _rank(state: LaunchState, expr: Translate, call: Any, dtype: str) -> ir.Expr:
    places = tuple(
        formula("floormod", var, size) for var, size in zip(state.block_vars, state.cluster, strict=False)
    )
    return _linear(places, state.cluster)


VALUES: dict[str, Callable[[LaunchState, Translate, Any, str], ir.Expr]] = {
    **dict.fromkeys(_SHUFFLES, _shuffle),
    **dict.fromkeys(("ballot", "ballot_sync", "any_sync", "all_sync"), _vote),
    **dict.fromkeys(("activemask", "tvm_warp_activemask"), _active_lanes),
    **dict.fromkeys(("syncthreads_count", "syncthreads_and", "syncthreads_or"), _block_vote),
    **dict.fromkeys(("get_lane_idx", "get_warp_idx", "get_warp_idx_sync", "get_warp_group_idx"), _place),
    "tl_shuffle_elect": lambda state, expr, call, dtype: leader(state, int(call.args[0])),
    "block_rank_in_cluster": _rank,
}
