"""`softmax-lab bench` without a file: softmax_lab.softmax, checked here and timed here or in a recording."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch

from ..device import gpu
from ..kernels.dispatch import SIMULATOR_LIMIT
from ..timing.accuracy import check_softmax
from ..timing.gpu_timer import GpuTimer
from ..timing.harness import MethodResult, failure
from .methods import METHODS
from .reports import targets_table, times_table
from .results import OURS, BenchmarkResults, Problem
from .rivals import TWELVE, recorded_rivals, run_rivals
from .running import compile_everyone
from .table import Table, cell
from .targets import targets

FORMAT_VERSION = 1
# Narrow, odd and wide rows, so that the simulator meets each kind of kernel.
SIMULATED = (
    Problem(37, 128, "fp32"),
    Problem(5, 4096, "bf16"),
    Problem(3, 1025, "fp16"),
    Problem(2, 50257, "bf16"),
    Problem(1, 128256, "fp32"),
)


@dataclass(frozen=True, repr=False)
class ShippedBench:
    results: BenchmarkResults | None
    simulated: dict[Problem, MethodResult] | None = None  # None on a GPU, where the benchmark itself checks
    why_no_times: str = ""

    @property
    def correct(self) -> bool:
        if self.simulated is not None:
            return all(found.outcome == "correct" for found in self.simulated.values())
        return self.results is not None and self.results.correct

    def __repr__(self) -> str:
        parts: list[object] = [] if self.simulated is None else [_simulated_table(self.simulated)]
        if self.results is None:
            parts.append(self.why_no_times)
        else:
            parts += [times_table(self.results), targets_table(self.results)]
        return "\n\n".join(map(str, parts))

    def to_json(self) -> dict[str, Any]:
        summary = {"format_version": FORMAT_VERSION, "correct": self.correct}
        times = None if self.results is None else _times_as_json(self.results)
        if self.simulated is None:
            return {**summary, "ran_on": "gpu", **(times or {})}
        rows = [
            {
                **problem._asdict(),
                "outcome": found.outcome,
                "largest_error": found.largest_error,
                "detail": found.detail,
            }
            for problem, found in self.simulated.items()
        ]
        return {**summary, "ran_on": "simulator", "rows": rows, "recorded_reference": times}


def _times_as_json(results: BenchmarkResults) -> dict[str, Any]:
    return {
        "provenance": asdict(results.provenance),
        "rows": [entry.to_row() for entry in results.per_shape],
        "targets": [asdict(target) for target in targets(results)],
    }


def _simulated_table(simulated: dict[Problem, MethodResult]) -> Table:
    rows = [
        [str(each), found.outcome, cell(found.largest_error, "{:.1e}")] for each, found in simulated.items()
    ]
    notes = [f"{problem}: {found.detail}" for problem, found in simulated.items() if found.detail]
    title = "softmax_lab.softmax, simulated on the CPU: timing it needs a GPU"
    return Table(title, [["shape simulated", "result", "largest error"], *rows], notes)


def _with_fewer_rows(problem: Problem) -> Problem:
    if problem.columns > SIMULATOR_LIMIT:
        raise ValueError(
            f"Without a GPU a row can have {SIMULATOR_LIMIT:,} columns at most, not {problem.columns:,}."
        )
    return problem._replace(rows=min(problem.rows, SIMULATOR_LIMIT // problem.columns))


def _simulate(problem: Problem) -> MethodResult:
    scores = torch.randn(problem.rows, problem.columns, generator=torch.Generator().manual_seed(0)).to(
        problem.dtype
    )
    try:
        return check_softmax(METHODS[OURS].make()(scores), scores)
    except Exception as error:
        return failure(error)


def bench_shipped(
    problems: Sequence[Problem] = (), on_progress: Callable[[str], None] = print
) -> ShippedBench:
    """By default on the twelve shapes, or without a GPU on a few small ones."""
    if card := gpu():
        problems = problems or TWELVE
        on_progress("Compiling every method. The first time, this takes a minute or more.")
        compile_everyone(problems, card)
        for results in run_rivals(GpuTimer(card), problems):
            on_progress(f"Timed {results.per_shape[-1].problem}.")
        return ShippedBench(results)
    simulated = {problem: _simulate(problem) for problem in map(_with_fewer_rows, problems or SIMULATED)}
    try:
        return ShippedBench(recorded_rivals(), simulated)
    except FileNotFoundError as error:
        return ShippedBench(None, simulated, str(error))
