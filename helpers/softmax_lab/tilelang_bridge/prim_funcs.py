"""A PrimFunc made ready for one call: its outputs marked, and its parameters those that the call fills."""

import ast
import linecache
from collections.abc import Sequence
from typing import Any

from .arguments import ArgumentError, input_parameters, outputs_of, run_time_numbers
from .kinds import BuiltKernel, is_ir
from .source_lines import nodes


def with_outputs(kernel: BuiltKernel) -> Any:
    """With `out_idx` where T.empty would have put it."""
    function, given = kernel.prim_func, kernel.out_idx
    indices = [given] if isinstance(given, int) else [] if given is None else list(map(int, given))
    count = len(function.params)
    for index in indices:
        if not -count <= index < count or function.params[index] not in function.buffer_map:
            raise ArgumentError(f"out_idx has {index}, and {kernel.name} has no tensor at that position.")
    positions = [index % count for index in indices]
    if len(set(positions)) < len(positions):
        raise ArgumentError(f"out_idx={given} names one tensor of {kernel.name} twice.")
    if positions and outputs_of(function) not in ([], positions):
        raise ArgumentError(f"{kernel.name} makes its result with T.empty, so it cannot have an out_idx too.")
    return function.with_attr("tilelang_out_idx", positions) if positions else function


def without_absent(function: Any, inputs: Sequence[Any]) -> tuple[Any, tuple[Any, ...]]:
    """TileLang takes None for a tensor that the kernel never uses, and anything for such a pointer."""
    pairs = list(zip(input_parameters(function), inputs, strict=True))
    absent = [
        each for each, value in pairs if (value is None if is_ir(each, "Buffer") else each.dtype == "handle")
    ]
    if not absent:
        return function, tuple(inputs)
    accesses = [*nodes(function.body, "BufferLoad"), *nodes(function.body, "BufferStore")]
    used = {*nodes(function.body, "Var"), *(each.buffer.data for each in accesses)}
    for each in absent:
        if is_ir(each, "Buffer") and each.data in used:
            raise ArgumentError(
                f"The kernel uses {each.name}, so it needs a torch tensor for it, and got None."
            )
    dropped = {each for each in absent if each not in used}
    kept = [each for each in function.params if function.buffer_map.get(each, each) not in dropped]
    return _with_parameters(function, kept), tuple(value for each, value in pairs if each not in dropped)


def with_implied_numbers(function: Any, inputs: Sequence[Any]) -> tuple[Any, tuple[Any, ...]]:
    """A stride that the kernel reads, or the `n` of a size `n + 1`, becomes an argument of its own."""
    parameters, known = input_parameters(function), run_time_numbers(function, inputs)
    given = {size for each in parameters for size in (each.shape if is_ir(each, "Buffer") else [each])}
    if not (implied := [each for each in known if each not in given]):
        return function, tuple(inputs)
    sizes = [size for buffer in function.buffer_map.values() for size in buffer.shape]
    used = {each for root in (function.body, *sizes) for each in nodes(root, "Var")}
    implied = [each for each in implied if each in used]
    return _with_parameters(function, [*function.params, *implied]), (*inputs, *map(known.get, implied))


def _with_parameters(function: Any, parameters: list[Any]) -> Any:
    from tilelang import tvm

    buffers = {each: function.buffer_map[each] for each in parameters if each in function.buffer_map}
    changed = tvm.tirx.PrimFunc(
        parameters, function.body, function.ret_type, buffers, function.attrs, function.span
    )
    places = {each: place for place, each in enumerate(parameters)}
    outputs = [places[function.params[position]] for position in outputs_of(function)]
    return changed.with_attr("tilelang_out_idx", outputs) if outputs else changed


def source_of(function: Any) -> dict[int, str]:
    """The lines of the `def` that it was written in, by number."""
    import tilelang

    span = tilelang.ir.get_prim_func_span(function)
    lines = linecache.getlines(str(span.source_name.name)) if span else []
    try:
        tree = ast.parse("".join(lines))
    except SyntaxError:  # the file has changed since
        return {}
    around = [
        range(min([node.lineno, *(each.lineno for each in node.decorator_list)]), (node.end_lineno or 0) + 1)
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef) and node.lineno <= span.line <= (node.end_lineno or 0)
    ]
    return {number: lines[number - 1].rstrip() for number in min(around, key=len, default=())}
