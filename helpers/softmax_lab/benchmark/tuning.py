"""Other plans that a shape could have, and their times: the evidence for the rule in `kernels/plans.py`."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import torch

from ..device import Card
from ..kernels import dispatch
from ..kernels.plans import (
    VECTOR_BYTES,
    Cluster,
    Plan,
    across_cluster,
    ceildiv,
    choose,
    in_registers,
    through_shared,
    whole_vectors,
)
from ..timing.accuracy import check_softmax
from ..timing.gpu_timer import GpuTimer
from ..timing.harness import Method, MethodResult
from .methods import METHODS
from .results import COPY, Problem
from .running import IN_TURNS, measure_problem

_NARROW = 256  # columns; up to here a ragged row's edges are a large part of it
_SCORES_A_MULTIPROCESSOR = 32768  # that its registers hold as fp32, with room left to work
_SHARED_BYTES = 200_000


def alternatives(problem: Problem, card: Card) -> list[Plan]:
    """Today's plan comes first."""
    columns, dtype = problem.columns, problem.dtype
    plans = [choose(problem.rows, columns, dtype, card), *_in_one_block(columns, dtype)]
    if columns * dtype.itemsize % VECTOR_BYTES and columns <= _NARROW:
        plans += (
            through_shared(columns, dtype, lanes) for lanes in (1, 2, 4, 8, 16) if 8 <= columns / lanes <= 40
        )
    if card.capability[0] == 9:
        plans += _across_clusters(columns, dtype)
    return list(dict.fromkeys(plans))


def _in_one_block(columns: int, dtype: torch.dtype) -> Iterator[Plan]:
    """More or fewer lanes a row."""
    for lanes in (2**power for power in range(11)):
        plan = in_registers(columns, dtype, lanes)
        fewest, most = min(8, columns / 8), min(65, _SCORES_A_MULTIPROCESSOR // lanes + 1)
        if plan.depth and fewest <= columns / lanes and plan.held <= most:
            yield plan


def _across_clusters(columns: int, dtype: torch.dtype) -> Iterator[Plan]:
    """Those that fill a multiprocessor's registers, and that the row fills more than half. The largest may reread."""
    vectors = whole_vectors(columns, dtype)
    for threads, held, parked in itertools.product((128, 256, 512), (32, 64), range(4)):
        resident, depth = _SCORES_A_MULTIPROCESSOR // (threads * held), whole_vectors(held, dtype)
        if parked * held * dtype.itemsize * threads * resident > _SHARED_BYTES:
            continue
        fewest = ceildiv(vectors, threads * depth * (1 + parked))
        for blocks in sorted({4, 8, 16, min(max(fewest, 4), 16)}):
            cluster = Cluster(threads, blocks, depth, parked, resident)
            if depth / 2 < cluster.depth_for(vectors) <= (depth if blocks < 16 or not parked else 2 * depth):
                yield across_cluster(columns, dtype, cluster)


def time_plans(
    problem: Problem, plans: Sequence[Plan], timer: GpuTimer
) -> tuple[float | None, dict[Plan, MethodResult]]:
    """A copy's device time, and each plan's result. They take turns, as in the benchmark."""

    def make(plan: Plan) -> Callable[[torch.Tensor], torch.Tensor]:
        kernel = timer.compile(dispatch.traced(plan))
        like_scores = torch.empty((), device=timer.device).expand(problem.rows, problem.columns)
        _, *workspace = dispatch.arguments(like_scores, plan)
        return lambda scores: kernel(scores, *workspace)

    methods: dict[Plan | str, Method] = {COPY: METHODS[COPY]}
    methods.update({plan: Method(partial(make, plan), check_softmax) for plan in plans})
    results = measure_problem(problem, methods, timer, replace(IN_TURNS, memory=False))
    return results[COPY].device_us, {plan: results[plan] for plan in plans}
