"""One `with T.Kernel(...)`: its threads, its buffers and what its annotations say of them."""

from collections.abc import Callable
from typing import Any

from ...simulator import program as ir
from ..thread_values import kind_of
from .launch_state import LaunchState
from .layouts import GlobalLayout, with_own_fragments
from .values import Values


def launch(
    translator: Values,
    translate_body: Callable[[Any], ir.Body],
    node: Any,
    block_vars: tuple[ir.Var, ...],
    grid: tuple[ir.Expr, ...],
) -> ir.Launch:
    """`node` is what lies within the loops over blocks."""
    if kind_of(node) != "SeqStmt" or kind_of(node.seq[-1]) != "SBlockRealize":
        raise translator.refuse("a thread binding other than T.Kernel's")
    line, (*thread_binds, realize) = translator.line, node.seq
    notes = realize.block.annotations
    state = translator.launch_state = LaunchState(
        block_vars,
        [bind.var for bind in thread_binds],
        tuple(translator.var(bind.var) for bind in thread_binds),
        tuple(int(size) for size in notes.get("tl.launch_threads", (128, 1, 1))),
        tuple(int(size) for size in notes.get("cluster_dims", (1, 1, 1))),
    )
    for data, counts in notes.get("barrier_init", {}).items():
        state.add_barriers(data, [int(each) for each in counts])
    allocations = [
        translator.allocate(each) for each in realize.block.alloc_buffers if each.data not in state.slots
    ]
    layouts = _read_annotations(translator, notes)
    translator.in_launch = True
    body = translate_body(realize.block.body)
    translator.in_launch = False
    for layout in layouts:
        body = layout.applied(body)
    for reducer in state.reducers.keys() & state.stored - state.finalized:
        raise ir.Unsupported(f"the reducer {reducer.name} without T.finalize_reducer", reducer.line)
    translated = ir.Launch(
        line,
        block_vars,
        grid,
        state.thread_vars,
        state.threads,
        state.cluster,
        (*allocations, *state.generators),
        tuple(translator.copies.safe_values.items()),
        ir.without(body, ir.Meet) if state.meets and not state.scheduled else body,
        translator.semantics.fast_math,
        tuple(state.barriers),
        state.scheduled,
        state.blocks_signal,
        tuple((where, deed) for deed, where in state.cautions.items()),
    )
    return with_own_fragments(translated) if state.assigns_to_fragment else translated


def _read_annotations(translator: Values, notes: Any) -> list[GlobalLayout]:
    state, known = translator.launch_state, translator.allocations
    if "tl.ws_schedule" in notes:
        raise translator.refuse("T.annotate_ws_schedule")
    for data, info in (*notes.get("reducer_info", {}).items(), *notes.get("reducer_info_v2", {}).items()):
        state.reducers[known[data]] = str(getattr(info["op"], "value", info["op"]))
    safe_values = notes.get("safe_value_map", {})
    translator.copies.start_launch(
        {known[data]: translator.expr(value) for data, value in safe_values.items()}
    )
    aliased = {known[data] for data in notes.get("tl.non_restrict_params", ())}
    state.restricted = {each for each in known.values() if each.scope == "global"} - aliased
    layouts = [
        GlobalLayout(translator, known[data], layout)
        for data, layout in notes.get("layout_map", {}).items()
        if known[data].scope == "global"
    ]
    translator.laid_out |= {each.tensor for each in layouts}
    return layouts
