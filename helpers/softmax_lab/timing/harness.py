"""The one way that anything is measured on a GPU: check each method on new inputs, then time the right ones."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from typing import Any, Literal, NamedTuple, TypeVar

import torch

from ..errors import AnswerRaised
from .clock import SAMPLES
from .gpu_timer import GpuTimer

Key = TypeVar("Key")


class NotInstalled(Exception):
    pass


@dataclass(frozen=True)
class MethodResult:
    """One method on one input. Only a correct one has times."""

    outcome: Literal["correct", "wrong answer", "failed", "not installed"]
    largest_error: float | None = None  # relative; None where there is no finite one
    rounds_us: tuple[float, ...] = ()  # each round's device time
    wall_us: float | None = None
    extra_bytes: int | None = None
    detail: str = ""

    @property
    def device_us(self) -> float | None:
        return median(self.rounds_us) if self.rounds_us else None

    def figures(self) -> dict[str, Any]:
        """For a row of a recording: what was measured, or why nothing was."""
        taken = {"device_us": self.device_us, "wall_us": self.wall_us, "extra_bytes": self.extra_bytes}
        if self.outcome != "correct":
            return {"failure": self.detail}
        return {name: value for name, value in taken.items() if value is not None}


Check = Callable[..., MethodResult]  # of (result, *inputs)


class Method(NamedTuple):
    make: Callable[[], Callable[..., Any]]  # gives the function to time; its failure is the method's
    check: Check | None = None  # None: a baseline that needs none
    prepares: bool = False  # its first call on new inputs does other work too, whose memory does not count
    waits: bool = False  # for the card, in mid-call; so it has no device time, and gets its wall time


def ready(function: Callable[..., Any], check: Check | None = None) -> Method:
    return Method(lambda: function, check)


@dataclass(frozen=True)
class Procedure:
    rounds: int = 1  # the methods take turns, and another goes first in each round
    samples: int = SAMPLES  # calls in a round
    wall_time: bool = False
    memory: bool = False
    survives: tuple[type[Exception], ...] = ()  # these cost a method its time; others end the measurement


DEVICE_TIME, BOTH_CLOCKS = Procedure(), Procedure(wall_time=True)


def seeded_randn(timer: GpuTimer, seed: int) -> Callable[..., torch.Tensor]:
    """`torch.randn` on the timer's device. Each call gives new values, and each run the same ones."""
    return partial(
        torch.randn, device=timer.device, generator=torch.Generator(timer.device).manual_seed(seed)
    )


def failure(error: Exception) -> MethodResult:
    if isinstance(error, NotInstalled):
        return MethodResult("not installed", detail=str(error))
    words = re.sub(r"\x1b\[[\d;]*m", "", str(error)).split()  # without a terminal's colours
    return MethodResult("failed", detail=f"{type(error).__name__}: {' '.join(words)}"[:300])


def _checked(
    function: Callable[..., Any], check: Check | None, inputs: tuple[Any, ...], timer: GpuTimer, memory: bool
) -> MethodResult:
    call = partial(function, *inputs)
    result, extra_bytes = timer.extra_memory(call) if memory else (call(), None)
    return replace(check(result, *inputs) if check else MethodResult("correct"), extra_bytes=extra_bytes)


def measure(
    methods: Mapping[Key, Method],
    new_inputs: Callable[[], tuple[Any, ...]],
    timer: GpuTimer,
    procedure: Procedure = DEVICE_TIME,
) -> dict[Key, MethodResult]:
    """Each method is checked on inputs of its own, and all are timed on the last of those.

    On shared inputs, an output that is never written could still hold the last method's right answer.
    """
    results: dict[Key, MethodResult] = {}
    correct = {}
    for name, method in methods.items():
        inputs: tuple[Any, ...] = ()  # frees the last ones first
        inputs = new_inputs()
        try:
            function = method.make()
            if method.prepares:
                function(*inputs)
            results[name] = _checked(function, method.check, inputs, timer, procedure.memory)
        except procedure.survives as error:
            results[name] = failure(error)
        if results[name].outcome == "correct":
            correct[name] = function

    def in_turns(clock: Callable[[Callable[[], object], int], float]) -> dict[Key, list[float]]:
        readings: dict[Key, list[float]] = {name: [] for name in correct}
        for round_number in range(procedure.rounds):
            order = list(correct)
            first = round_number % max(1, len(order))
            for name in order[first:] + order[:first]:
                try:
                    own_clock = timer.wall_time if methods[name].waits else clock
                    time = own_clock(partial(correct[name], *inputs), procedure.samples)
                    readings[name].append(round(time, 2))  # the 10 ns that a median of CUDA events can bear
                except procedure.survives as error:
                    results[name] = failure(error)
                    del correct[name], readings[name]
        return readings

    for name, times in in_turns(timer.device_time).items():
        results[name] = replace(results[name], rounds_us=tuple(times))
    if procedure.wall_time:
        for name, times in in_turns(timer.wall_time).items():
            results[name] = replace(results[name], wall_us=median(times))
    return results


def require_correct(results: Mapping[str, MethodResult], inputs: str) -> None:
    for name, found in results.items():
        if found.outcome == "wrong answer":
            raise AnswerRaised(f"'{name}' is wrong on {inputs}, so it was not timed. {found.detail}")
