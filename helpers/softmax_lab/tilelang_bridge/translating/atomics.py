"""Atomics and reducers."""

import re
from typing import Any

from ...simulator import program as ir
from ...simulator.arithmetic import identity
from ...simulator.number_types import numpy_type
from ..thread_values import kind_of
from .buffers import callee
from .tiles import elementwise, require_no_layout
from .values import Values

_KINDS = {"add": "sum", "max": "max", "min": "min", "or": "bitor"}
_ON_ELEMENTS = re.compile(r"atomic_(add|max|min|or)(?:x(\d))?(_ret)?_elem_op")
_SIGNALS = "orders threads by an atomic. In such a kernel, races between blocks are not looked for"
_COMBINERS = {"Add": "sum", "Max": "max", "Min": "min"}


def _note_signal(translator: Values) -> None:
    translator.launch_state.blocks_signal = True
    translator.launch_state.cautions.setdefault(_SIGNALS, translator.line)


def _updates(translator: Values, call: Any) -> ir.Body:
    if not (parts := _ON_ELEMENTS.fullmatch(callee(call))):
        raise translator.refuse(f"T.{callee(call)}")
    (target, source, *order), count = call.args, int(parts[2] or 1)
    if order and int(order[0]):
        _note_signal(translator)
    first, checks = translator.pointee(target), []
    places = [first]
    values: list[ir.Expr] = []
    if count > 1:
        places, checks = translator.run_from(first, count), [translator.aligned(first, count)]
        values += translator.run_from(translator.pointee(source), count)
    stores = (
        translator.store(
            place, value, _KINDS[parts[1]], ir.Var("previous", place.dtype) if parts[3] else None
        )
        for place, value in zip(places, values or [translator.value(source)], strict=True)
    )
    return (*checks, *stores)


def value_of(translator: Values, call: Any) -> list[ir.Expr]:
    """Lane by lane. An update goes before the statement that uses its value."""
    if callee(call) == "atomic_load_elem_op":
        _note_signal(translator)
        translator.launch_state.atomic_loads += 1
        return [translator.pointee(call.args[0])]
    updates = _updates(translator, call)
    translator.hoisted += updates
    found: list[ir.Expr] = [each.previous for each in updates if isinstance(each, ir.Store) and each.previous]
    translator.checks.unbounded.update(each for each in found if isinstance(each, ir.Var))
    return found


def _store(translator: Values, call: Any) -> ir.Body:
    _note_signal(translator)
    return (translator.store(translator.pointee(call.args[0]), translator.value(call.args[1])),)


def _on_tile(translator: Values, call: Any) -> ir.Body:
    source, target = call.args
    if call.annotations.get("memory_order"):
        _note_signal(translator)
    if call.annotations.get("use_tma"):
        require_no_layout(translator, translator.region(target))
    is_tile = kind_of(source) == "BufferRegion" or (kind_of(source) == "Call" and callee(source) == "region")
    value = translator.region(source) if is_tile else translator.value(source)
    return (
        elementwise(
            translator, translator.region(target), value, _KINDS[callee(call).removeprefix("atomic")]
        ),
    )


def _start_reducer(translator: Values, call: Any) -> ir.Body:
    region, *seed = call.args
    target = translator.region(region)
    dtype = target.buffer.dtype
    nothing = identity(translator.launch_state.reducers[target.buffer.allocation], numpy_type(dtype))
    return (
        elementwise(
            translator, target, translator.value(seed[0]) if seed else ir.Const(nothing.item(), dtype)
        ),
    )


def _update_reducer(translator: Values, place: ir.Load, value: Any) -> ir.Store:
    if not translator.launch_state.parallel_depth:
        raise translator.refuse("an update of a reducer outside T.Parallel")
    return translator.store(
        place, translator.value(value), translator.launch_state.reducers[place.buffer.allocation]
    )


def assignment_to_reducer(translator: Values, place: ir.Load, value: Any) -> ir.Store:
    """The older way to update one: `total[i] += x`."""
    reducer = place.buffer.allocation
    if _COMBINERS.get(kind_of(value)) == translator.launch_state.reducers[reducer]:
        for old, new in ((value.a, value.b), (value.b, value.a)):
            if kind_of(old) == "BufferLoad" and translator.load(old) == place:
                return _update_reducer(translator, place, new)
    raise translator.refuse(f"an assignment to the reducer {reducer.name} that is not its own kind of update")


def _finalize_reducer(translator: Values, call: Any) -> ir.Body:
    reducer, *target = map(translator.region, call.args)
    translator.launch_state.finalized.add(reducer.buffer.allocation)
    return tuple(elementwise(translator, each, reducer) for each in target)


def _reduce_threads(translator: Values, call: Any) -> ir.Body:
    """T.tvm_thread_allreduce. Its last arguments are the thread indices along which it reduces."""
    state, (count, value, condition, target, *indices) = translator.launch_state, call.args
    results = [] if state.combiner is None else list(state.combiner.result)
    kind = _COMBINERS.get(kind_of(results[0])) if len(results) == 1 else None
    is_plain = kind and {kind_of(results[0].a), kind_of(results[0].b)} == {"Var"}
    axes = [state.axis_of(each) for each in indices]
    if (
        not is_plain
        or int(count) != 1
        or kind_of(condition) != "IntImm"
        or not condition.value
        or None in axes
    ):
        raise translator.refuse(
            "T.tvm_thread_allreduce, but for one sum, maximum or minimum along thread indices"
        )
    own = translator.expr(value)
    total = ir.Op(f"block_reduce_{kind}", (own, *(ir.Const(each or 0) for each in axes)), own.dtype)
    return (translator.store(translator.load(target), total),)


EFFECTS = {
    **{
        f"atomic_{name}{returns}_elem_op": _updates
        for name in (*_KINDS, "addx2", "addx4")
        for returns in ("", "_ret")
    },
    **dict.fromkeys(("atomicadd", "atomicmax", "atomicmin"), _on_tile),
    "atomic_store_elem_op": _store,
    "reducer_init": _start_reducer,
    "reducer_update": lambda translator, call: (
        _update_reducer(translator, translator.load(call.args[0]), call.args[1]),
    ),
    **dict.fromkeys(("finalize_reducer", "finalize_reducer_v2"), _finalize_reducer),
    "tvm_thread_allreduce": _reduce_threads,
}
