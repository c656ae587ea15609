"""The operations on whole tiles."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ...simulator import program as ir
from ...simulator.number_types import bit_width, numpy_type
from .barriers import slot_of
from .buffers import callee, formula
from .threads import leader
from .values import Values

_BULK_BYTES = 16
_OTHER_COPIES = {
    "cluster_mask": "a copy into several blocks at once",
    "is_gather4": "T.tma_gather4",
    "is_scatter4": "T.tma_scatter4",
}


def elementwise(
    translator: Values,
    target: ir.Region,
    source: ir.Region | ir.Expr,
    atomic: str | None = None,
    bulk: bool = False,
) -> ir.Statement:
    if atomic:
        translator.require_arithmetic(target.buffer.dtype)
    translator.launch_state.stored.add(target.buffer.allocation)
    return translator.copies.as_loop(
        target, source, translator.line, translator.launch_state.team, atomic, bulk
    )


def require_no_layout(translator: Values, *regions: ir.Region) -> None:
    """The copy engine may be given such a copy, and it ignores the layout."""
    for tensor in translator.laid_out & {each.buffer.allocation for each in regions}:
        raise translator.refuse(
            f"T.annotate_layout on {tensor.name} together with a copy to or from shared memory"
        )


def _fill(translator: Values, call: Any) -> ir.Body:
    return (elementwise(translator, translator.region(call.args[0]), translator.value(call.args[1])),)


def _copy(translator: Values, call: Any) -> ir.Body:
    name, notes, line = callee(call), call.annotations, translator.line
    for note in _OTHER_COPIES.keys() & set(notes.keys()):
        raise translator.refuse(_OTHER_COPIES[note])
    source, target = map(translator.region, list(call.args)[:2])
    if "shared" in (source.buffer.allocation.scope, target.buffer.allocation.scope):
        require_no_layout(translator, source, target)
    loop = elementwise(translator, target, source, bulk=name == "tma_copy")
    if "dst_block" in notes:
        return _to_another_block(translator, notes, source, target, loop)
    if name == "async_copy":
        return (ir.Asynchronous(line, "async_copy", (loop,)), ir.Commit(line, "async_copy"))
    if name == "copy":
        if "barrier" in notes:
            raise translator.refuse("T.copy with a barrier")
        return (loop,)
    started: ir.Body = (replace(loop, team=None),) if isinstance(loop, ir.Parallel) else (loop,)
    if "barrier" in notes and target.buffer.allocation.scope != "global":
        slot = slot_of(translator, notes["barrier"])
        arrival = (ir.Arrive(line, slot),) if notes.get("emit_arrive") else ()
        started = (ir.Asynchronous(line, "bulk_copy", started, slot), *arrival)
    state = translator.launch_state
    return (ir.If(line, leader(state, int(notes.get("leader_scope_threads", len(state.team)))), started, ()),)


def _bytes_in_one_run(region: ir.Region) -> int | None:
    """None unless its elements lie side by side, and their number is fixed."""
    sizes = [int(each.value) for each in region.extents if isinstance(each, ir.Const)]
    inner = 1 + next((axis for axis, size in enumerate(sizes) if size > 1), len(sizes))
    if len(sizes) < len(region.extents) or region.extents[inner:] != region.buffer.shape[inner:]:
        return None
    return math.prod(sizes) * bit_width(numpy_type(region.buffer.dtype)) // 8


def _to_another_block(
    translator: Values, notes: Any, source: ir.Region, target: ir.Region, loop: ir.Statement
) -> ir.Body:
    """The team's first thread starts one bulk copy, and arrives at the other block's barrier."""
    size, state, line = _bytes_in_one_run(source), translator.launch_state, translator.line
    is_one_run = size and size == _bytes_in_one_run(target) and source.buffer.dtype == target.buffer.dtype
    if (
        "barrier" not in notes
        or not is_one_run
        or (size or 0) % _BULK_BYTES
        or not isinstance(loop, ir.Parallel)
    ):
        raise translator.refuse(
            f"T.copy_cluster, but for one run of a multiple of {_BULK_BYTES} bytes with a `remote_barrier`"
        )
    block, slot = notes["dst_block"], slot_of(translator, notes["barrier"])
    rank = ir.Const(block) if isinstance(block, int) else translator.expr(block)
    stores = tuple(replace(each, rank=rank) for each in loop.body if isinstance(each, ir.Store))
    started = ir.Asynchronous(line, "bulk_copy", (replace(loop, body=stores, team=None),), slot)
    is_first = formula("eq", state.thread_vars[0], state.team.start)
    return (ir.If(line, is_first, (started, ir.Arrive(line, slot, ranks=(rank,))), ()),)


def _loop_over(
    translator: Values, target: ir.Region, value: Callable[[tuple[ir.Var, ...]], ir.Expr]
) -> ir.Body:
    """`value` gives an element from its position in the region."""
    axes = tuple(ir.Var("position") for _ in target.extents)
    place = ir.Load(target.buffer, tuple(map(formula, ["add"] * len(axes), target.starts, axes)))
    store = translator.store(place, value(axes))
    return (ir.Parallel(translator.line, axes, target.extents, (store,), team=translator.launch_state.team),)


def _transpose(translator: Values, call: Any) -> ir.Body:
    source, target = map(translator.region, call.args)
    sizes = (*source.extents[:-2], source.extents[-1], source.extents[-2])

    def element(axes: tuple[ir.Var, ...]) -> ir.Expr:
        swapped = (*axes[:-2], axes[-1], axes[-2])
        return ir.Load(source.buffer, tuple(map(formula, ["add"] * len(axes), source.starts, swapped)))

    return _loop_over(translator, replace(target, extents=sizes), element)


def _im2col(translator: Values, call: Any) -> ir.Body:
    """A row of the tile is a pixel of the output. A column is a channel, at one place in the kernel's window."""
    image, tile = map(translator.region, list(call.args)[:2])
    require_no_layout(translator, image)
    row_step, column_step = translator.exprs(list(call.args)[2:4])
    window, stride, dilation, padding = map(int, list(call.args)[4:8])
    channels = image.buffer.shape[3]
    height, width = (
        formula(
            "add",
            formula("floordiv", formula("add", size, 2 * padding - (window - 1) * dilation - 1), stride),
            1,
        )
        for size in image.buffer.shape[1:3]
    )

    def split(number: ir.Expr, size: ir.Expr | int) -> tuple[ir.Expr, ir.Expr]:
        return formula("floordiv", number, size), formula("floormod", number, size)

    def position(pixel: ir.Expr, tap: ir.Expr) -> ir.Expr:
        return formula(
            "add", formula("mul", pixel, stride), formula("add", formula("mul", tap, dilation), -padding)
        )

    def element(axes: tuple[ir.Var, ...]) -> ir.Expr:
        rows, x = split(formula("add", formula("mul", row_step, tile.extents[-2]), axes[-2]), width)
        taps, channel = split(
            formula("add", formula("mul", column_step, tile.extents[-1]), axes[-1]), channels
        )
        (picture, y), (tap_y, tap_x) = split(rows, height), split(taps, window)
        indices = (picture, position(y, tap_y), position(x, tap_x), channel)
        value: ir.Expr = ir.Load(image.buffer, indices, padding="zero")
        for index, size in zip(indices[1:3], image.buffer.shape[1:3], strict=True):
            inside = formula("and", formula("ge", index, 0), formula("lt", index, size))
            value = ir.Op("select", (inside, value, ir.Const(0, value.dtype)), value.dtype)
        return value

    return _loop_over(translator, tile, element)


def _reduce(translator: Values, call: Any) -> ir.Body:
    source, target = map(translator.region, list(call.args)[:2])
    kind, axis, clear = str(call.args[2].value), int(call.args[3]), bool(int(call.args[4]))
    translator.require_arithmetic(target.buffer.dtype)
    if call.annotations.get("nan_propagate"):
        raise translator.refuse(f"T.reduce_{kind} with nan_propagate")
    if kind == "absmax" and target.buffer.dtype.startswith("int"):
        raise translator.refuse("T.reduce_absmax on signed integers, which comes out wrong on Hopper cards")
    team = None if source.buffer.allocation.scope == "thread" else translator.launch_state.team
    return (ir.Reduce(translator.line, source, kind, axis, clear, target=target, team=team),)


def _scan(translator: Values, call: Any) -> ir.Body:
    source, target = map(translator.region, list(call.args)[:2])
    translator.require_arithmetic(target.buffer.dtype)
    kind, axis, reverse = callee(call).removeprefix("cum"), int(call.args[2]), bool(int(call.args[3]))
    return (
        ir.Scan(
            translator.line, source, kind, axis, reverse, target=target, team=translator.launch_state.team
        ),
    )


EFFECTS = {
    "fill": _fill,
    **dict.fromkeys(("copy", "async_copy", "tma_copy"), _copy),
    "transpose": _transpose,
    "im2col": _im2col,
    "reduce": _reduce,
    **dict.fromkeys(("cumsum", "cummax"), _scan),
}
