"""How the benchmark's recordings are made."""

from collections.abc import Iterator
from pathlib import Path

from ..timing.gpu_timer import GpuTimer
from ..timing.recording import Recorder, Recording
from .drawn import DRAWN, DRAWN_RECORDING, drawn_table, run_drawn
from .programs import ProgramResults, measure_programs
from .reports import plans_table, targets_table, times_table, training_table, widths_table
from .results import OURS, BenchmarkResults
from .rivals import RIVALS_RECORDING, TWELVE, run_rivals
from .running import compile_everyone, compile_ours
from .targets import targets, training_targets
from .training import TRAINING, TRAINING_RECORDING, run_training
from .widths import SWEEP, WIDTHS_RECORDING, run_widths


def _as_recordings(benchmark: Iterator[BenchmarkResults]) -> Iterator[Recording]:
    for results in benchmark:
        yield results.to_recording()
    if wrong := [str(each.problem) for each in results.per_shape if each.results[OURS].outcome != "correct"]:
        raise SystemExit(f"softmax_lab failed on {', '.join(wrong)}.")


def _record_rivals(timer: GpuTimer) -> Iterator[Recording]:
    compile_everyone(TWELVE)
    return _as_recordings(run_rivals(timer))


def _record_training(timer: GpuTimer) -> Iterator[Recording]:
    compile_everyone(TRAINING)
    return _as_recordings(run_training(timer))


def _record_widths(timer: GpuTimer) -> Iterator[Recording]:
    compile_ours(SWEEP, timer.card)
    return _as_recordings(run_widths(timer, SWEEP))


def _record_drawn(timer: GpuTimer) -> Iterator[Recording]:
    compile_ours(DRAWN, timer.card)
    return _as_recordings(run_drawn(timer))


def _report_rivals(path: Path) -> str:
    results = BenchmarkResults.replay(path)
    return f"{plans_table(results)}\n\n{times_table(results)}\n\n{targets_table(targets(results))}"


def _report_training(path: Path) -> str:
    results = BenchmarkResults.replay(path)
    return f"{training_table(results)}\n\n{targets_table(training_targets(results))}"


RECORDERS = [
    Recorder(RIVALS_RECORDING, _record_rivals, report=_report_rivals),
    Recorder(TRAINING_RECORDING, _record_training, report=_report_training),
    Recorder(DRAWN_RECORDING, _record_drawn, report=lambda path: drawn_table(BenchmarkResults.replay(path))),
    Recorder(ProgramResults.path, lambda timer: [measure_programs(timer)]),
    Recorder(
        WIDTHS_RECORDING, _record_widths, report=lambda path: widths_table(BenchmarkResults.replay(path))
    ),
]
