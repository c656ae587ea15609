"""A kernel after all of TileLang's passes: its CUDA, and the program that each thread runs."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ..thread_program.program import Space, TensorMap, ThreadLaunch
from . import compiling
from .arguments import input_parameters, run_time_numbers, span, with_gaps
from .source_lines import SourceLines, nodes
from .thread_translating import ThreadTranslator
from .thread_values import ThreadValues
from .tracing import Traced

_REMEMBERED = 32

_artifacts: dict[str, Any] = {}


@dataclass(frozen=True)
class Lowered:
    source: str
    launches: tuple[ThreadLaunch, ...]
    shapes: dict[str, tuple[int, ...]]  # of the global tensors whose rows lie one after another, by name
    integers: dict[str, np.ndarray]  # the integer inputs that have values, flat


def lowered(traced: Traced, args: tuple[Any, ...], arch: str) -> Lowered:
    """Raises CompileError. A kernel that has not changed is not lowered again."""
    artifact, function = artifact_of(traced, arch), traced.function
    numbers, integers = _arguments(traced, traced.inputs(args))
    sizes = ThreadValues(numbers)
    buffers = [*function.buffer_map.values(), *_workspaces(function)]
    shapes = {
        str(each.name): tuple(map(sizes.number, each.shape)) for each in buffers if _is_dense(each, sizes)
    }
    # By the pointer's name, which is that of the last view if there is one.
    spaces = {str(each.data.name): Space(str(each.name), "global", _bytes(each, sizes)) for each in buffers}
    kernels = {str(name.name_hint): each for name, each in artifact.device_mod.functions.items()}
    lines = SourceLines(function)
    tensor_maps: dict[str, TensorMap] = {}
    launches: list[ThreadLaunch] = []
    for name, call in _host_calls(artifact.host_mod):
        if name == "__tvm_tensormap_create_tiled":
            rank, layout = int(call[2]), [sizes.number(each) for each in call[4:]]
            shape, strides, box = (tuple(layout[part * rank : (part + 1) * rank]) for part in range(3))
            tensor = next(each for each in nodes(call[3], "Var") if each.name in spaces)
            tensor_maps[str(call[0].name)] = TensorMap(spaces[tensor.name], shape, strides, box)
        elif name in kernels:
            line = lines.launches[min(len(launches), len(lines.launches) - 1)]
            launches.append(
                ThreadTranslator(numbers, spaces, tensor_maps, lines).launch(name, kernels[name], line)
            )
    return Lowered(str(artifact.kernel_source), tuple(launches), shapes, integers)


def artifact_of(traced: Traced, arch: str) -> Any:
    from tilelang import tvm

    # Unlike the fingerprint, this holds the names and the line numbers, which a report shows.
    text = repr((tvm.ir.save_json(traced.function), traced.options, arch))
    key = hashlib.sha256(text.encode()).hexdigest()
    if key not in _artifacts:
        _artifacts[key] = compiling.lower_fully(traced, arch)
        for oldest in list(_artifacts)[:-_REMEMBERED]:
            _artifacts.pop(oldest, None)
    return _artifacts[key]


def _arguments(traced: Traced, inputs: Sequence[Any]) -> tuple[dict[str, int], dict[str, np.ndarray]]:
    """By name: the `T.dynamic` sizes and strides, and the integer arguments; the integer tensors."""
    numbers = {str(each.name): value for each, value in run_time_numbers(traced.function, inputs).items()}
    integers = {
        str(buffer.data.name): with_gaps(value).cpu().numpy().astype(np.int64)
        for buffer, value in zip(input_parameters(traced.function), inputs, strict=True)
        if isinstance(value, torch.Tensor) and not value.is_meta and not value.is_floating_point()
    }
    return numbers, integers


def _is_dense(buffer: Any, sizes: ThreadValues) -> bool:
    shape = [sizes.number(each) for each in buffer.shape]
    return all(sizes.number(each) == math.prod(shape[axis + 1 :]) for axis, each in enumerate(buffer.strides))


def _bytes(buffer: Any, sizes: ThreadValues) -> int:
    shape, strides = ([sizes.number(each) for each in part] for part in (buffer.shape, buffer.strides))
    return int((span(shape, strides) if strides else math.prod(shape)) * buffer.dtype.bits // 8)


def _workspaces(function: Any) -> list[Any]:
    buffers = [each for block in nodes(function.body, "SBlock") for each in block.alloc_buffers]
    buffers += [each.buffer for each in nodes(function.body, "AllocBuffer")]
    return [each for each in buffers if each.scope() == "global"]


def _host_calls(module: Any) -> Iterator[tuple[str, list[Any]]]:
    for function in module.functions.values():
        for call in nodes(function.body, "Call"):
            if "call_packed" in getattr(call.op, "name", ""):
                yield str(call.args[0].value), list(call.args)[1:]
