"""`softmax-lab bench` without a file: softmax_lab's operators, checked here and timed here or in a recording."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch

from ..device import gpu
from ..kernels.launches import SIMULATOR_LIMIT
from ..timing.gpu_timer import GpuTimer
from ..timing.harness import MethodResult, failure
from .methods import training_methods
from .problems import check, new_inputs
from .programs import ProgramResults, measure_programs
from .reports import targets_table, times_table, training_table
from .results import OURS, BenchmarkResults, Problem
from .rivals import TWELVE, recorded_rivals, run_rivals
from .running import compile_everyone
from .table import Table, cell
from .targets import Target, targets, training_targets
from .training import TRAINING, recorded_training, run_training

FORMAT_VERSION = 1
# Narrow, odd and wide rows, so that the simulator meets each kind of kernel.
SIMULATED = (
    Problem(37, 128, "fp32"),
    Problem(5, 4096, "bf16"),
    Problem(3, 1025, "fp16"),
    Problem(2, 50257, "bf16"),
    Problem(1, 128256, "fp32"),
    Problem(2, 21, "fp32", inner=64),
    Problem(3, 1001, "bf16", pitch=1024),
    *(Problem(3, 1025, "fp32", each) for each in ("softmax backward", "log_softmax", "log_softmax backward")),
    *(Problem(3, 50257, "bf16", each) for each in ("cross_entropy", "cross_entropy backward")),
)


@dataclass(frozen=True, repr=False)
class ShippedBench:
    softmax: BenchmarkResults
    training: BenchmarkResults | None = None  # None, like `programs`, when the user chose the shapes
    programs: ProgramResults | None = None
    simulated: dict[Problem, MethodResult] | None = None  # None on a GPU, where the benchmark itself checks

    @property
    def correct(self) -> bool:
        if self.simulated is not None:
            return all(found.outcome == "correct" for found in self.simulated.values())
        return all(part.correct for part in (self.softmax, self.training, self.programs) if part)

    def _targets(self, training: BenchmarkResults) -> list[Target]:
        return training_targets(training) + ([self.programs.decoding_target()] if self.programs else [])

    def __repr__(self) -> str:
        parts = [] if self.simulated is None else [_simulated_table(self.simulated)]
        parts += [times_table(self.softmax), targets_table(targets(self.softmax))]
        if self.training:
            parts += [training_table(self.training), targets_table(self._targets(self.training))]
        if self.programs:
            parts.append(self.programs.step_table())
        return "\n\n".join(map(str, parts))

    def to_json(self) -> dict[str, Any]:
        summary = {"format_version": FORMAT_VERSION, "correct": self.correct}
        times = _times_as_json(self.softmax, targets(self.softmax))
        if self.training:
            times["training"] = _times_as_json(self.training, self._targets(self.training))
        if self.programs:
            times["programs"] = self.programs.recording.tables
        if self.simulated is None:
            return {**summary, "ran_on": "gpu", **times}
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


def _times_as_json(results: BenchmarkResults, aims: Iterable[Target]) -> dict[str, Any]:
    return {
        "provenance": asdict(results.provenance),
        "rows": [entry.to_row() for entry in results.per_shape],
        "targets": [asdict(target) for target in aims],
    }


def _simulated_table(simulated: dict[Problem, MethodResult]) -> Table:
    rows = [
        [str(each), found.outcome, cell(found.largest_error, "{:.1e}")] for each, found in simulated.items()
    ]
    notes = [f"{problem}: {found.detail}" for problem, found in simulated.items() if found.detail]
    title = "softmax_lab, simulated on the CPU: timing it needs a GPU"
    return Table(title, [["shape simulated", "result", "largest error"], *rows], notes)


def _with_fewer_rows(problem: Problem) -> Problem:
    if problem.columns > SIMULATOR_LIMIT:
        raise ValueError(
            f"Without a GPU a row can have {SIMULATOR_LIMIT:,} columns at most, not {problem.columns:,}."
        )
    return problem._replace(rows=min(problem.rows, SIMULATOR_LIMIT // problem.columns))


def _simulate(problem: Problem) -> MethodResult:
    inputs = new_inputs(problem, "cpu", torch.Generator().manual_seed(0))
    try:
        return check(problem, training_methods(problem)[OURS].make()(*inputs), *inputs)
    except Exception as error:
        return failure(error)


def bench_shipped(
    problems: Sequence[Problem] = (), on_progress: Callable[[str], None] = print
) -> ShippedBench:
    """Everything, or only the softmax of `problems`. Without a GPU, small problems beside the recordings."""

    def finished(benchmark: Iterable[BenchmarkResults]) -> BenchmarkResults:
        for results in benchmark:
            on_progress(f"Timed {results.per_shape[-1].problem}.")
        return results

    if card := gpu():
        timer = GpuTimer(card)
        on_progress("Compiling every method. The first time, this takes some minutes.")
        compile_everyone(problems or (*TWELVE, *TRAINING))
        softmax = finished(run_rivals(timer, problems or TWELVE))
        if problems:
            return ShippedBench(softmax)
        return ShippedBench(softmax, finished(run_training(timer)), _programs(timer, on_progress))
    simulated = {problem: _simulate(problem) for problem in map(_with_fewer_rows, problems or SIMULATED)}
    if problems:
        return ShippedBench(recorded_rivals(), simulated=simulated)
    return ShippedBench(recorded_rivals(), recorded_training(), ProgramResults.replay(), simulated)


def _programs(timer: GpuTimer, on_progress: Callable[[str], None]) -> ProgramResults | None:
    try:
        return ProgramResults(measure_programs(timer))
    except torch.OutOfMemoryError:
        on_progress("The training step was left out: it does not fit this card's memory.")
        return None
