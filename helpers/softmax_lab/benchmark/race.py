"""Checks several contenders on a matrix, then times them in turns."""

import contextlib
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from statistics import median

import torch

from ..checking.compare import mismatches
from ..checking.contract import TOLERANCES
from ..checking.softmax_cases import reference_softmax
from ..device import Card
from ..tilelang_bridge import CompileError
from ..timing.measuring import usable_cores
from ..timing.provenance import Provenance
from ..timing.rig import Rig
from .contenders import CONTENDERS, NotInstalled, Softmax, rival_versions
from .standings import COPY, Heat, Problem, Result, Standings

ROUNDS, SAMPLES = 5, 20
METHOD = (
    f"Contenders take turns for {ROUNDS} rounds, and a time is the median over the rounds of each round's "
    f"median of {SAMPLES} calls. Device time lies between two CUDA events that are queued before the card "
    "reaches them; wall time is taken on the host until the result is ready. L2 is cleared before each call."
)
_CHECKED_AT_ONCE = 2**24  # values; in float64 the largest matrices would not fit a small card


def verify(scores: torch.Tensor, result: object) -> Result:
    """Compare `result` with the float64 softmax of `scores`, by the tolerance of their dtype."""
    if not isinstance(result, torch.Tensor) or (result.shape, result.dtype) != (scores.shape, scores.dtype):
        return Result("wrong answer", detail="The result lacks the input's shape or dtype.")
    tolerance = TOLERANCES[scores.dtype]
    rows = max(1, _CHECKED_AT_ONCE // scores.shape[1])
    wrong, errors = 0, []
    for some_scores, got in zip(scores.split(rows), result.split(rows), strict=True):
        expected = reference_softmax(some_scores)
        wrong += int(mismatches(got, expected, tolerance).sum())
        # Values that underflow have no relative precision, so their error is taken against the floor.
        scale = expected.clamp(min=tolerance.floor / tolerance.relative)
        errors.append(((got.double() - expected).abs() / scale).max())
    error = torch.stack(errors).max().item()
    largest = float(f"{error:.3g}") if math.isfinite(error) else None
    if wrong:
        detail = f"{wrong:,} of {result.numel():,} values differ from the float64 softmax."
        return Result("wrong answer", largest, detail=detail)
    return Result("correct", largest)


def failure(error: Exception) -> Result:
    if isinstance(error, NotInstalled):
        return Result("not installed", detail=str(error))
    return Result("failed", detail=f"{type(error).__name__}: {' '.join(str(error).split())}"[:300])


def _qualify(name: str, function: Softmax, scores: torch.Tensor, rig: Rig) -> Result:
    result, extra_bytes = rig.extra_memory(partial(function, scores))
    if name == COPY:
        checked = Result("correct" if torch.equal(result, scores) else "wrong answer")
    else:
        checked = verify(scores, result)
    return replace(checked, extra_bytes=extra_bytes)


def run_heat(problem: Problem, names: Sequence[str], rig: Rig, with_wall_time: bool) -> dict[str, Result]:
    generator = torch.Generator(rig.device).manual_seed(0)
    try:
        scores = torch.empty(problem.rows, problem.columns, dtype=problem.dtype, device=rig.device)
    except torch.OutOfMemoryError as error:
        return dict.fromkeys(names, failure(error))

    results, calls = {}, {}
    for name in names:
        # New scores each time: an output left unwritten could still hold the last contender's right answer.
        scores.normal_(generator=generator)
        try:
            function = CONTENDERS[name]()
            results[name] = _qualify(name, function, scores, rig)
        except Exception as error:  # other people's libraries, which may refuse a shape in any way
            results[name] = failure(error)
        if results[name].outcome == "correct":
            calls[name] = partial(function, scores)

    def in_turns(clock: Callable[[Callable[[], object], int], float]) -> dict[str, list[float]]:
        readings: dict[str, list[float]] = {name: [] for name in calls}
        for round_number in range(ROUNDS):
            order = list(calls)
            first = round_number % max(1, len(order))
            for name in order[first:] + order[:first]:
                try:
                    readings[name].append(round(clock(calls[name], SAMPLES), 2))
                except Exception as error:
                    results[name] = failure(error)
                    del calls[name], readings[name]
        return readings

    for name, times in in_turns(rig.device_time).items():
        results[name] = replace(results[name], rounds_us=tuple(times))
    if with_wall_time:
        for name, times in in_turns(rig.wall_time).items():
            results[name] = replace(results[name], wall_us=median(times))
    return results


def compile_ours(problems: Sequence[Problem], card: Card) -> None:
    """Each plan on its own, so that one that does not compile holds up no other."""
    from ..kernels.dispatch import fingerprint, precompile
    from ..kernels.plans import choose

    def compile_one(shape: tuple[int, int, torch.dtype]) -> None:
        with contextlib.suppress(CompileError):  # the race meets the same failure, and reports it
            precompile([shape])

    shapes = [(problem.rows, problem.columns, problem.dtype) for problem in problems]
    one_for_each_plan = {choose(*shape, card): shape for shape in shapes}
    for shape in one_for_each_plan.values():
        fingerprint(*shape, card)  # traces the kernel; only the compilers gain from threads
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(compile_one, one_for_each_plan.values()))


def race(
    problems: Sequence[Problem], names: Sequence[str], rig: Rig, wall_time_on: Collection[Problem] = ()
) -> Iterator[Standings]:
    """The standings so far, after each problem."""
    from ..kernels.dispatch import fingerprint
    from ..kernels.plans import choose

    now = Provenance.now(rig.card)
    provenance = replace(now, method=METHOD, versions={**now.versions, **rival_versions()})
    heats: list[Heat] = []
    for problem in problems:
        choice = (problem.rows, problem.columns, problem.dtype, rig.card)
        results = run_heat(problem, names, rig, problem in wall_time_on)
        heats = [*heats, Heat(problem, str(choose(*choice)), fingerprint(*choice), results)]
        yield Standings(heats, rig.card, provenance)
