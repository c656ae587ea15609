"""Runs a benchmark: several methods on each problem, checked and then timed in turns."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import replace

import torch

from .. import device
from ..kernels.running import compiled, traced
from ..timing.compiling import compile_all, usable_cores
from ..timing.gpu_timer import GpuTimer
from ..timing.harness import Key, Method, MethodResult, Procedure, failure, measure
from ..timing.provenance import Provenance
from .methods import training_methods
from .problems import fingerprint, new_inputs, planned_launch
from .results import COMPILED, LIGER, OURS, QUACK, BenchmarkResults, Problem, ShapeResults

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
        return measure(methods, lambda: new_inputs(problem, timer.device, generator), timer, procedure)
    except torch.OutOfMemoryError as error:
        return dict.fromkeys(methods, failure(error))


def _compile_ours(problem: Problem) -> None:
    compiled(traced(planned_launch(problem, device.card())), 0)


def _compile_methods(problem: Problem) -> None:
    methods, inputs = training_methods(problem), new_inputs(problem, "cuda")
    for name in (OURS, COMPILED, LIGER, QUACK):
        with contextlib.suppress(Exception):  # the benchmark meets the same failure, and reports it
            methods[name].make()(*inputs)
    del inputs
    torch.cuda.empty_cache()


def _in_processes(work: Callable[[Problem], None], problems: Collection[Problem], most: int) -> None:
    with contextlib.suppress(BrokenExecutor):  # what is not in a cache compiles when it is first called
        compile_all(work, dict(enumerate(problems)), max(1, min(usable_cores(), most)), in_processes=True)


def compile_ours(problems: Sequence[Problem], card: device.Card) -> None:
    """Into the disk cache. A plan that does not compile holds up no other."""
    forward = [each._replace(operation=each.function) for each in problems]  # a backward pass needs one first
    one_for_each_plan = {planned_launch(problem, card).plan: problem for problem in (*problems, *forward)}
    _in_processes(_compile_ours, one_for_each_plan.values(), len(one_for_each_plan))


def compile_everyone(problems: Sequence[Problem]) -> None:
    """Also fills the rivals' disk caches. They compile only by running, so the card's memory limits how many."""
    each = _CONTEXT_BYTES + 4 * max(problem.bytes for problem in problems)
    _in_processes(_compile_methods, problems, min(len(problems), torch.cuda.mem_get_info()[0] // each))


def run_benchmark(
    problems: Sequence[Problem],
    methods_for: Callable[[Problem], Mapping[str, Method]],
    timer: GpuTimer,
    wall_time_on: Collection[Problem] = (),
) -> Iterator[BenchmarkResults]:
    """The results so far, after each problem."""
    provenance = Provenance.now(timer.card, "triton", "liger-kernel", "quack-kernels", method=DESCRIPTION)
    done: list[ShapeResults] = []
    for problem in problems:
        procedure = replace(IN_TURNS, wall_time=problem in wall_time_on)
        results = measure_problem(problem, methods_for(problem), timer, procedure)
        plan = str(planned_launch(problem, timer.card).plan)
        done = [*done, ShapeResults(problem, plan, fingerprint(problem, timer.card), results)]
        yield BenchmarkResults(done, timer.card, provenance)
