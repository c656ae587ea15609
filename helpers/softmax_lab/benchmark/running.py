"""Runs a benchmark: several methods on each problem, checked and then timed in turns."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import replace

import torch

from ..device import Card
from ..kernels import dispatch
from ..kernels.plans import choose
from ..timing.compiling import compile_all, usable_cores
from ..timing.gpu_timer import GpuTimer
from ..timing.harness import Key, Method, MethodResult, Procedure, failure, measure
from ..timing.provenance import Provenance
from .methods import METHODS
from .results import COMPILED, LIGER, BenchmarkResults, Problem, ShapeResults

# Other people's libraries may refuse a shape in any way.
IN_TURNS = Procedure(rounds=5, samples=20, memory=True, survives=(Exception,))
DESCRIPTION = (
    f"Methods take turns for {IN_TURNS.rounds} rounds, and a time is the median over the rounds of each round's "
    f"median of {IN_TURNS.samples} calls. Device time lies between two CUDA events that are queued before the card "
    "reaches them; wall time is taken on the host until the result is ready. L2 is cleared before each call."
)
_CONTEXT_BYTES = 2**30  # a generous guess at what a process takes on the card before its first tensor


def measure_problem(
    problem: Problem, methods: Mapping[Key, Method], timer: GpuTimer, procedure: Procedure = IN_TURNS
) -> dict[Key, MethodResult]:
    generator = torch.Generator(timer.device).manual_seed(0)
    try:
        scores = torch.empty(problem.rows, problem.columns, dtype=problem.dtype, device=timer.device)
    except torch.OutOfMemoryError as error:
        return dict.fromkeys(methods, failure(error))
    return measure(methods, lambda: (scores.normal_(generator=generator),), timer, procedure)


def compile_ours(problems: Sequence[Problem], card: Card) -> None:
    """A plan that does not compile holds up no other: the benchmark meets the same failure, and reports it."""
    shapes = [(problem.rows, problem.columns, problem.dtype) for problem in problems]
    one_for_each_plan = {choose(*shape, card): [shape] for shape in shapes}
    for plan in one_for_each_plan:
        dispatch.traced(plan)  # only the compilers gain from threads
    compile_all(dispatch.precompile, one_for_each_plan)


def _compile_rivals(problem: Problem) -> None:
    scores = torch.zeros(problem.rows, problem.columns, dtype=problem.dtype, device="cuda")
    for rival in (COMPILED, LIGER):
        with contextlib.suppress(Exception):  # the benchmark meets the same failure, and reports it
            METHODS[rival].make()(scores)
    del scores
    torch.cuda.empty_cache()


def compile_everyone(problems: Sequence[Problem], card: Card) -> None:
    """Also fills torch.compile's and Triton's disk caches, in other processes."""
    compile_ours(problems, card)
    each = _CONTEXT_BYTES + 3 * max(problem.bytes for problem in problems)
    processes = max(1, min(usable_cores(), len(problems), torch.cuda.mem_get_info()[0] // each))
    with contextlib.suppress(BrokenExecutor):  # what is not in a cache compiles when it is first called
        compile_all(_compile_rivals, dict(enumerate(problems)), processes, in_processes=True)


def run_benchmark(
    problems: Sequence[Problem], names: Sequence[str], timer: GpuTimer, wall_time_on: Collection[Problem] = ()
) -> Iterator[BenchmarkResults]:
    """The results so far, after each problem."""
    provenance = Provenance.now(timer.card, "triton", "liger-kernel", method=DESCRIPTION)
    methods = {name: METHODS[name] for name in names}
    done: list[ShapeResults] = []
    for problem in problems:
        choice = (problem.rows, problem.columns, problem.dtype, timer.card)
        results = measure_problem(
            problem, methods, timer, replace(IN_TURNS, wall_time=problem in wall_time_on)
        )
        done = [*done, ShapeResults(problem, str(choose(*choice)), dispatch.fingerprint(*choice), results)]
        yield BenchmarkResults(done, timer.card, provenance)
