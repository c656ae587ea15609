"""Other plans that a problem could have, and their times: the evidence for the rule in `kernels/choosing.py`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from ..device import Card
from ..kernels.plans import (
    MOST_SIDE_BY_SIDE,
    Job,
    Plan,
    across_cluster,
    capacity,
    ceildiv,
    in_registers,
    in_stretches,
    power_of_two,
    through_shared,
    vectors_in_row,
)
from ..timing.gpu_timer import GpuTimer
from ..timing.harness import Method, MethodResult, Procedure, measure, ready
from .methods import floor
from .problems import check, launch_for, new_inputs, planned_launch
from .results import FLOOR, Problem

_QUICKLY = Procedure(rounds=2, samples=7, survives=(Exception,))
_NARROW = 256  # columns; up to here a ragged row's edges are a large part of it


def alternatives(problem: Problem, card: Card) -> list[Plan]:
    """Today's plan comes first."""
    launch = planned_launch(problem, card)
    job, plans = launch.job, [launch.plan]
    if problem.function == "cross_entropy":
        plans += _for_loss(job, launch.plan.kernel)
    else:
        most = min(power_of_two(job.inner // job.vector), 32, MOST_SIDE_BY_SIDE // job.vector)
        for across in sorted({max(most // 2, 1), most}):
            plans += _in_one_block(job, across)
            if card.capability[0] == 9:
                plans += _across_clusters(job, across)
        if job.columns % job.vector and job.columns <= _NARROW and job.is_dense and job.inner == 1:
            plans += (
                through_shared(job, lanes) for lanes in (1, 2, 4, 8, 16) if 8 <= job.columns / lanes <= 40
            )
    return list(dict.fromkeys(plans))


def _for_loss(job: Job, kernel: str) -> Iterator[Plan]:
    return (in_stretches(job, kernel, lanes, 4) for lanes in (128, 256, 512, 1024))


def _in_one_block(job: Job, across: int) -> Iterator[Plan]:
    """More or fewer lanes a row."""
    for lanes in (2**power for power in range(11) if across << power <= 512):
        plan = in_registers(job, lanes, across)
        registers = plan.held * (1 if job.inputs == 1 else job.dtype.itemsize / 2)
        if min(16, job.columns) <= registers <= min(70, 34_000 // plan.threads):
            yield replace(plan, resident=(1024 if registers <= 34 else 512) // plan.threads)


def _across_clusters(job: Job, across: int) -> Iterator[Plan]:
    """For the two smallest sizes of block that will do, the fewest that hold the row, and the next power of two."""
    vectors = vectors_in_row(job) * across
    fewest = {threads: ceildiv(vectors, capacity(job, threads)) for threads in (128, 256, 512, 1024)}
    for threads in [each for each in fewest if fewest[each] <= 16][:2]:
        for blocks in sorted({fewest[threads], power_of_two(fewest[threads])}):
            if (plan := across_cluster(job, threads, blocks, across)).parked:
                yield plan


def time_plans(
    problem: Problem, kernels: Mapping[Plan, Callable[..., Any]], timer: GpuTimer
) -> dict[Plan | str, MethodResult]:
    """Of each plan's compiled kernel, and of the floor. They take turns, as in the benchmark."""
    inputs = new_inputs(problem, timer.device, torch.Generator(timer.device).manual_seed(0))

    def make(plan: Plan) -> Callable[..., torch.Tensor]:
        launch = launch_for(problem, inputs, timer.card, plan)
        launch.outputs[0].fill_(torch.nan)  # it may hold another plan's right answer

        def call(*_: torch.Tensor) -> torch.Tensor:
            kernels[plan](*launch.arguments)
            return launch.outputs[0]

        return call

    methods: dict[Plan | str, Method] = {FLOOR: ready(floor(problem))}
    methods.update({plan: Method(partial(make, plan), partial(check, problem)) for plan in kernels})
    return measure(methods, lambda: inputs, timer, _QUICKLY)
