"""Runs a launch: compiled for its tensors' GPU, or in the simulator. Each kernel is traced and compiled once."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from typing import Any

import torch

from .. import tilelang_bridge as bridge
from ..simulator.record import Simulation
from ..simulator.simulate import simulate_program
from ..tilelang_bridge.batch_compiling import renamed
from .launches import Launch

_TRACED: dict[Any, bridge.Traced] = {}
_program = cache(bridge.to_program)


def traced(launch: Launch) -> bridge.Traced:
    key = (launch.plan, launch.settings)
    if (found := _TRACED.get(key)) is None:
        from . import loss_kernels, row_kernels

        plan = launch.plan
        kernel = getattr(loss_kernels, plan.kernel, row_kernels.reduce_rows)
        name = f"{plan.formula}_{plan.kernel}" if plan.kernel in row_kernels.KERNELS else plan.kernel
        found = _TRACED[key] = renamed(bridge.trace(kernel, *launch.arguments, plan, *launch.settings), name)
    return found


@cache
def compiled(kernel: bridge.Traced, index: int) -> Callable[..., Any]:
    with torch.cuda.device(index):
        return bridge.compile_for_gpu(kernel)


def simulated(launch: Launch) -> Simulation:
    return simulate_program(_program(traced(launch)), launch.arguments)


def run(launch: Launch) -> tuple[torch.Tensor, ...]:
    first = launch.arguments[0]
    if first.is_cuda:
        index = first.get_device()
        kernel = compiled(traced(launch), index)
        with nullcontext() if index == torch.cuda.current_device() else torch.cuda.device(index):
            kernel(*launch.arguments)
        return launch.outputs
    simulation = simulated(launch)
    tensors = [each for each in launch.arguments if isinstance(each, torch.Tensor)]
    for name, tensor, after in zip(simulation.input_names, tensors, simulation.inputs_after, strict=True):
        if simulation.writes[name].any():
            tensor.copy_(after)
    return launch.outputs
