"""What a compiled kernel checks at its call, so that the simulator refuses the same inputs."""

import numbers
from collections.abc import Sequence
from typing import Any

import torch

from .kinds import is_ir
from .source_lines import nodes

Place = list[tuple[str, int]]


class ArgumentError(TypeError):
    """The arguments do not suit the kernel. The message is for the learner."""


class Misdeclared(ArgumentError):
    """A line that declares or returns a tensor is wrong. `place` holds its file and number, if they are known."""

    def __init__(self, message: str, mistake: str, place: Place) -> None:
        super().__init__(message)
        self.mistake, self.place = mistake, place


class EmptyKernel(ArgumentError):
    pass


def outputs_of(function: Any) -> list[int]:
    return [int(index) % len(function.params) for index in function.attrs.get("tilelang_out_idx", [])]


def input_parameters(function: Any) -> list[Any]:
    """A Buffer for each tensor that the caller passes, and a Var for each number."""
    outputs = outputs_of(function)
    given = [each for position, each in enumerate(function.params) if position not in outputs]
    return [function.buffer_map.get(each, each) for each in given]


def span(shape: Sequence[int], strides: Sequence[int]) -> int:
    """How many elements lie from a tensor's first to its last."""
    return (
        1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True)) if all(shape) else 0
    )


def with_gaps(tensor: torch.Tensor) -> torch.Tensor:
    """A flat view of its memory, from its first element to its last."""
    return tensor.detach().as_strided((span(tensor.shape, tensor.stride()),), (1,))


def run_time_numbers(function: Any, inputs: Sequence[Any]) -> dict[Any, int]:
    """By Var: the integer arguments, and the `T.dynamic` sizes and strides. The first to give one decides."""
    pairs = list(zip(input_parameters(function), inputs, strict=True))
    known = {each: int(value) for each, value in pairs if isinstance(value, numbers.Integral)}
    sizes = [
        pair
        for buffer, tensor in pairs
        if is_ir(buffer, "Buffer") and isinstance(tensor, torch.Tensor)
        for declared, actual in zip((buffer.shape, buffer.strides), _layout(buffer, tensor), strict=True)
        for pair in zip(declared, actual, strict=False)
        if not is_ir(pair[0], "IntImm")
    ]
    for size, actual in sorted(sizes, key=lambda pair: not is_ir(pair[0], "Var")):
        if len(unknown := {*nodes(size, "Var")} - known.keys()) == 1:
            (name,) = unknown
            # TileLang solves a size such as `n + 1` or `2 * n`. A wrong guess fails the check of the shape.
            at_0, at_1 = (_value(size, known | {name: guess}) or 0 for guess in (0, 1))
            known[name] = (actual - at_0) // (at_1 - at_0 or 1)
    return known


def _value(size: Any, known: dict[Any, int]) -> int | None:
    from tilelang import tvm

    if not is_ir(size, "IntImm") and known:
        constants = {each: tvm.tirx.const(number, each.dtype) for each, number in known.items()}
        size = tvm.arith.Analyzer().simplify(tvm.tirx.stmt_functor.substitute(size, constants))
    return int(size) if is_ir(size, "IntImm") else None


def check_inputs(function: Any, inputs: Sequence[Any]) -> None:
    parameters = input_parameters(function)
    if len(parameters) != len(inputs):
        raise ArgumentError(
            "An exercise's kernel takes its tensors as arguments and makes its result with T.empty. It does not "
            "return a T.prim_func."
        )
    pairs = list(zip(parameters, inputs, strict=True))
    for parameter, value in pairs:
        _check_kind(parameter, value)
    known = run_time_numbers(function, inputs)
    for parameter, value in pairs:
        if is_ir(parameter, "Buffer"):
            _check_dtype(parameter, value)
            _check_layout(parameter, value, known)


def _check_kind(parameter: Any, value: Any) -> None:
    name, dtype, got = parameter.name, str(parameter.dtype), type(value).__name__
    if is_ir(parameter, "Buffer"):
        if not isinstance(value, torch.Tensor):
            raise ArgumentError(f"The kernel needs a torch tensor for {name}, and got {got}.")
        return
    is_integer = dtype.startswith(("int", "uint"))
    if dtype != "handle" and not isinstance(value, numbers.Integral if is_integer else numbers.Real):
        raise ArgumentError(f"The kernel declares {name} as a number of type {dtype}, and got {got}.")
    lowest = 0 if dtype.startswith("u") else -(2 ** (parameter.dtype.bits - 1))
    if is_integer and not lowest <= value < lowest + 2**parameter.dtype.bits:
        raise ArgumentError(f"The kernel declares {name} as {dtype}, which cannot hold {value}.")


def _check_dtype(buffer: Any, tensor: torch.Tensor) -> None:
    given, declared = str(tensor.dtype).removeprefix("torch."), str(buffer.dtype)
    if given == declared or (_is_packed(buffer) and tensor.itemsize == 1):
        return
    stored = str(buffer.dtype.as_torch()).removeprefix("torch.")
    if given != stored:
        raise Misdeclared(
            f"The kernel declares {buffer.name} as {declared}, but the tensor is {given}. Declare it as "
            f"T.{given}, or convert the tensor with .to(torch.{stored}).",
            "wrong_dtype",
            _place_of(buffer),
        )


def _is_packed(buffer: Any) -> bool:
    return bool(buffer.dtype.bits * buffer.dtype.lanes < 8 and str(buffer.dtype) != "bool")


def _layout(buffer: Any, tensor: torch.Tensor) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The tensor's shape and strides in the kernel's elements, several of which may share a byte."""
    shape, strides = tuple(tensor.shape), tensor.stride()
    if not shape or not _is_packed(buffer):
        return shape, strides
    packing = 8 * tensor.itemsize // (buffer.dtype.bits * buffer.dtype.lanes)
    return (*shape[:-1], shape[-1] * packing), (*(each * packing for each in strides[:-1]), strides[-1])


def _evaluated(declared: Sequence[Any], actual: Sequence[int], known: dict[Any, int]) -> tuple[int, ...]:
    """What depends on a size that nothing gives is taken to be right."""
    values = zip((_value(size, known) for size in declared), [*actual, *[1] * len(declared)], strict=False)
    return tuple(otherwise if value is None else value for value, otherwise in values)


def _check_layout(buffer: Any, tensor: torch.Tensor, known: dict[Any, int]) -> None:
    name, (shape, strides) = buffer.name, _layout(buffer, tensor)
    if (wanted := _evaluated(buffer.shape, shape, known)) != shape:
        raise Misdeclared(
            f"The kernel declares {name} with shape {wanted}, but the tensor's is {shape}.",
            "wrong_size",
            _place_of(buffer),
        )
    dense = torch.empty(shape, device="meta").stride()
    wanted = _evaluated(buffer.strides, strides, known) or dense
    if not tensor.numel() or all(
        size == 1 or one == other for size, one, other in zip(shape, wanted, strides, strict=True)
    ):
        return
    if wanted == dense:
        raise ArgumentError(
            f"The kernel expects the rows of {name} to lie one after another in memory, but this tensor is a "
            "transposed or sliced view. Pass a copy made with .contiguous()."
        )
    raise Misdeclared(
        f"The kernel declares {name} with strides {wanted}, but the tensor's are {strides}.",
        "wrong_size",
        _place_of(buffer),
    )


def _place_of(buffer: Any) -> Place:
    import tilelang

    span = tilelang.ir.get_buffer_span(buffer)
    return [(str(span.source_name.name), int(span.line))] if span else []
