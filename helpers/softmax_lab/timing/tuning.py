"""Other plans that a shape could have, and their times: the evidence for the rule in `kernels/plans.py`."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import median

import torch

from ..device import Card
from ..kernels import dispatch
from ..kernels.plans import VECTOR_BYTES, Plan, ceildiv, choose
from .race import ROUNDS, SAMPLES, failure, verify
from .rig import Rig
from .standings import Problem, Result

_NARROW = 256  # columns; up to here a ragged row's edges are a large part of it
_SCORES_A_MULTIPROCESSOR = 32768  # that its registers hold as fp32, with room left to work
_SHARED_BYTES = 200_000


def alternatives(problem: Problem, card: Card) -> list[Plan]:
    """Today's plan comes first."""
    today = choose(problem.rows, problem.columns, problem.dtype, card)
    vector = VECTOR_BYTES // problem.dtype.itemsize
    in_vectors = replace(today, vector=vector, ragged=problem.columns % vector != 0)
    others = list(_in_one_block(problem.columns, in_vectors))
    if in_vectors.ragged and problem.columns <= _NARROW:
        others += _through_shared(problem.columns, today.dtype)
    if card.capability[0] == 9:
        others += _across_clusters(problem, in_vectors)
    return list(dict.fromkeys([today, *others]))


def _in_one_block(columns: int, like: Plan) -> Iterator[Plan]:
    """More or fewer lanes a row."""
    for lanes in (2**power for power in range(11)):
        depth = ceildiv(columns // like.vector, lanes)
        plan = Plan("rows_in_registers", like.dtype, like.vector, like.ragged, max(lanes, 128), lanes, depth)
        fewest, most = min(8, columns / 8), min(65, _SCORES_A_MULTIPROCESSOR // lanes + 1)
        if depth and fewest <= columns / lanes and plan.held <= most:
            yield plan


def _through_shared(columns: int, dtype: str) -> Iterator[Plan]:
    """With more than 16 lanes a row, a block's rows would not begin on a whole vector."""
    for lanes in (1, 2, 4, 8, 16):
        if 8 <= columns / lanes <= 40:
            yield Plan("rows_through_shared", dtype, 1, False, 128, lanes, ceildiv(columns, lanes))


def _across_clusters(problem: Problem, like: Plan) -> Iterator[Plan]:
    """Those that fill a multiprocessor's registers, and that the row fills more than half. The largest may reread."""
    vectors = problem.columns // like.vector
    for threads, held, parked in itertools.product((128, 256, 512), (32, 64), range(4)):
        resident, depth = _SCORES_A_MULTIPROCESSOR // (threads * held), held // like.vector
        if parked * held * problem.dtype.itemsize * threads * resident > _SHARED_BYTES:
            continue
        fewest = ceildiv(vectors, threads * depth * (1 + parked))
        for blocks in sorted({4, 8, 16, min(max(fewest, 4), 16)}):
            needed = ceildiv(vectors, threads * blocks * (1 + parked))
            if depth / 2 < needed <= (depth if blocks < 16 or not parked else 2 * depth):
                yield replace(
                    like,
                    kernel="row_across_cluster",
                    threads=threads,
                    lanes=threads * blocks,
                    depth=min(depth, needed),
                    rereads=needed > depth,
                    parked=parked,
                    resident=resident,
                )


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
