"""Runs a launch: compiled for its tensors' GPU, or in the simulator. Each kernel is traced and compiled once."""

from collections.abc import Callable
from functools import cache, partial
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
def compiled(kernel: bridge.Traced, index: int) -> Any:
    with torch.cuda.device(index):
        return bridge.entry_point(bridge.compile_for_gpu(kernel))


def simulated(launch: Launch) -> Simulation:
    return simulate_program(_program(traced(launch)), launch.arguments)


def run(launch: Launch) -> tuple[torch.Tensor, ...]:
    runner(launch)(*launch.arguments)
    return launch.outputs


def runner(launch: Launch) -> Callable[..., None]:
    """It takes the launch's arguments, or others on the same device. It keeps no tensor alive."""
    first = launch.arguments[0]
    if first.is_cuda:
        index = first.get_device()
        return partial(_on_gpu, compiled(traced(launch), index), index)
    return partial(_in_simulator, _program(traced(launch)))


def _on_gpu(kernel: Callable[..., None], index: int, *arguments: Any) -> None:
    if index == torch.cuda.current_device():
        kernel(*arguments)
    else:
        with torch.cuda.device(index):
            kernel(*arguments)


def _in_simulator(program: Any, *arguments: Any) -> None:
    simulation = simulate_program(program, arguments)
    tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
    for name, tensor, after in zip(simulation.input_names, tensors, simulation.inputs_after, strict=True):
        if simulation.writes[name].any():
            tensor.copy_(after)
