"""Inside the worker: one kernel's profile, with its time measured where there is a GPU."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch

from .. import device, steps
from .. import tilelang_bridge as bridge
from ..execution.calling import trace_aloud
from ..execution.launching import moved
from ..profiling.analysis import Analysis, analyse
from ..profiling.cards import CardModel
from ..tilelang_bridge.arguments import with_gaps
from .gpu_timer import GpuTimer

_SAMPLES, _SAMPLES_OF_A_SLOW_KERNEL = 25, 3
_SLOW_US = 20_000


def profile_in_worker(call: bridge.KernelCall, card: CardModel, ask_compiler: bool) -> Analysis | None:
    """None where TileLang cannot generate CUDA."""
    steps.step("tracing")
    made = trace_aloud(call, bridge.AssumedCard(f"NVIDIA {card.name}", card.multiprocessors, card.l2_bytes))
    traced, args = made.traced, made.args
    if not bridge.can_lower():
        return None
    analysis = replace(analyse(traced, args, card, ask_compiler), name=call.name)
    gpu = device.gpu_for(traced.features)
    return measured(analysis, traced, args, GpuTimer(gpu)) if gpu else analysis


def measured(analysis: Analysis, traced: bridge.Traced, args: tuple[Any, ...], timer: GpuTimer) -> Analysis:
    steps.step("compiling for the GPU", steps.COMPILE_SECONDS, compiling=True)
    compiled = timer.compile(traced)
    steps.step("timing on the GPU", steps.COMPILE_SECONDS)
    inputs = [_filled(each, timer.device) for each in traced.inputs(args)]
    slow = sum(each.estimate.time_us for each in analysis.launches) > _SLOW_US
    time_us = timer.device_time(partial(compiled, *inputs), _SAMPLES_OF_A_SLOW_KERNEL if slow else _SAMPLES)
    half = torch.empty(max(1, round(analysis.useful_bytes / 8)), dtype=torch.float32, device=timer.device)
    return replace(
        analysis, measured_us=(time_us, timer.device_time(half.clone, _SAMPLES)), measured_on=timer.card.name
    )


def _filled(value: Any, where: str) -> Any:
    """A meta tensor gets random numbers, or zeros if it holds integers, since those may be indices."""
    if not isinstance(value, torch.Tensor):
        return value
    if not value.is_meta:
        return moved(value, where)
    count = with_gaps(value).numel()
    filled = (
        torch.randn(count, device=where) if value.is_floating_point() else torch.zeros(count, device=where)
    )
    return filled.to(value.dtype).as_strided(value.shape, value.stride())
