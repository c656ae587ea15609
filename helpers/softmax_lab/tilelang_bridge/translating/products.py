"""T.gemm and its kin: Hopper's asynchronous products, sparse ones, and Blackwell's in tensor memory."""

from dataclasses import replace
from typing import Any

from ...simulator import program as ir
from ...simulator.warps import WARP
from ..thread_values import kind_of
from .barriers import tensor_core_arrival
from .buffers import callee, flattened, formula
from .threads import lane_number
from .values import Values

_LANES = 128  # of tensor memory
_WORDS = _LANES // WARP  # of scales, in each lane


def _is_in_tensor_memory(region: Any) -> bool:
    return bool(
        (region if kind_of(region) == "BufferRegion" else region.args[0]).buffer.scope() == "shared.tmem"
    )


def _gemm(translator: Values, call: Any) -> ir.Body:
    args, paired = list(call.args), bool(call.annotations.get("use_2cta"))
    left, right, target = map(translator.region, args[:3])
    product = ir.Gemm(
        translator.line,
        left,
        right,
        bool(int(args[3])),
        bool(int(args[4])),
        translator.expr(args[9]),
        paired=paired,
        target=target,
        team=translator.launch_state.team,
    )
    if len(args) > 13:
        product = replace(product, scales=_scales(translator, call, product))
    if _is_in_tensor_memory(args[2]):
        return _on_tensor_memory(translator, call, product)
    return _with_waits(translator, call, product)


def _on_tensor_memory(translator: Values, call: Any, product: ir.Gemm) -> ir.Body:
    """Blackwell's. T.gemm waits for it; T.tcgen05_gemm leaves that to a barrier."""
    barrier = call.args[10]
    arrivals = (
        () if kind_of(barrier) == "IntImm" else (tensor_core_arrival(translator, barrier, product.paired),)
    )
    if callee(call).startswith("tcgen05"):
        return (*_by_tensor_core(translator, call, replace(product, team=None)), *arrivals)
    if product.paired or product.scales:
        raise translator.refuse(f"T.{callee(call)} in tensor memory, with scales or use_2cta")
    return (product, *arrivals)


def _by_tensor_core(translator: Values, call: Any, work: ir.Collective) -> ir.Body:
    state = translator.launch_state
    if not state.scheduled:
        raise translator.refuse(f"T.{callee(call)} in a kernel without a barrier")
    if work.paired and sorted(state.cluster) != [1, 1, 2]:
        raise translator.refuse("use_2cta outside a cluster of two blocks")
    return (ir.Asynchronous(translator.line, "tensor_core", (work,)),)


def _with_waits(translator: Values, call: Any, product: ir.Gemm) -> ir.Body:
    state, line = translator.launch_state, translator.line
    if int(call.annotations.get("wg_wait", 0)):
        state.starts_products = True
        return (ir.Asynchronous(line, "wgmma", (product,)), ir.Commit(line, "wgmma"))
    return (product, ir.Await(line, "wgmma", 0)) if state.starts_products else (product,)


def _sparse_gemm(translator: Values, call: Any) -> ir.Body:
    args = list(call.args)
    left, places, right, target = map(translator.region, args[:4])
    if left.buffer.dtype.endswith("32"):
        raise translator.refuse(f"T.gemm_sp on {left.buffer.dtype}")
    product = ir.Gemm(
        translator.line,
        left,
        right,
        bool(int(args[4])),
        bool(int(args[6])),
        translator.expr(args[11]),
        places=places,
        transpose_places=bool(int(args[5])),
        target=target,
        team=translator.launch_state.team,
    )
    return _with_waits(translator, call, product)


def _scales(translator: Values, call: Any, product: ir.Gemm) -> tuple[ir.Scales, ...]:
    *regions, start = list(call.args)[13:]
    if not all(map(_is_in_tensor_memory, regions)) or product.target.extents[-2] != ir.Const(_LANES):
        raise translator.refuse(
            f"a block-scaled product, but for one of {_LANES} rows with scales in tensor memory"
        )
    spans = (int(call.annotations[f"sf_{side}_granularity_k"]) for side in "ab")
    return tuple(
        ir.Scales(translator.region(region), translator.expr(start), span)
        for region, span in zip(regions, spans, strict=True)
    )


def _word(first: ir.Load, offset: ir.Expr) -> ir.Load:
    first = flattened(first)
    return replace(first, indices=(formula("add", first.indices[0], offset),))


def _transpose_scales(translator: Values, call: Any) -> ir.Body:
    """A warp turns 4 rows of 32 words into 32 rows of 4."""
    first, lane = translator.pointee(call.args[0]), lane_number(translator.launch_state)
    words = [
        ir.Let(translator.line, ir.Var("word", first.dtype), _word(first, formula("add", lane, row * WARP)))
        for row in range(_WORDS)
    ]
    places = (_word(first, formula("add", formula("mul", lane, _WORDS), row)) for row in range(_WORDS))
    return (*words, *(translator.store(place, word.var) for place, word in zip(places, words, strict=True)))


def _copy_scales(translator: Values, call: Any) -> ir.Body:
    """32 rows of 4 words go to each quarter of the lanes."""
    first, data, offset = call.args
    target, lane, column = translator.allocations[data], ir.Var("lane"), ir.Var("column")
    place = ir.Load(ir.Buffer(target, target.shape), (lane, formula("add", translator.expr(offset), column)))
    row = formula("mul", formula("floormod", lane, WARP), _WORDS)
    store = translator.store(place, _word(translator.pointee(first), formula("add", row, column)))
    sizes, paired = (ir.Const(_LANES), ir.Const(_WORDS)), bool(call.annotations.get("use_2cta"))
    return _by_tensor_core(
        translator, call, ir.Parallel(translator.line, (lane, column), sizes, (store,), paired=paired)
    )


EFFECTS = {
    **dict.fromkeys(
        ("gemm", "wgmma_gemm", "tcgen05_gemm", "gemm_blockscaled", "tcgen05_gemm_blockscaled"), _gemm
    ),
    **dict.fromkeys(("gemm_sp", "wgmma_gemm_sp"), _sparse_gemm),
    "ptx_tcgen05_sf_warp_transpose": _transpose_scales,
    "ptx_tcgen05_cp_warpx4": _copy_scales,
}
