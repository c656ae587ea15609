"""Other plans that a shape could have, and their times: the evidence for the rule in `kernels/plans.py`."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import median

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
from ..timing.rig import Rig
from .race import ROUNDS, SAMPLES, failure, verify
from .standings import Problem, Result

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


def time_plans(problem: Problem, plans: Sequence[Plan], rig: Rig) -> tuple[float, dict[Plan, Result]]:
    """A copy's device time, and each plan's result. They take turns, as in a race."""
    generator = torch.Generator(rig.device).manual_seed(0)
    scores = torch.empty(problem.rows, problem.columns, dtype=problem.dtype, device=rig.device)
    results, calls = {}, {}
    for plan in plans:
        scores.normal_(generator=generator)  # so that an unwritten output cannot hold the right answer
        try:
            call = partial(rig.compile(dispatch.traced(plan)), *dispatch.arguments(scores, plan))
            results[plan] = verify(scores, call())
        except Exception as error:  # a plan may ask for more than the card has
            results[plan] = failure(error)
        if results[plan].outcome == "correct":
            calls[plan] = call
    copies = []
    for _ in range(ROUNDS):
        copies.append(rig.device_time(scores.clone, SAMPLES))
        for plan, call in calls.items():
            rounds = (*results[plan].rounds_us, round(rig.device_time(call, SAMPLES), 2))
            results[plan] = replace(results[plan], rounds_us=rounds)
    return median(copies), results
