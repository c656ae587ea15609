"""How the benchmark's two recordings are made."""

from collections.abc import Iterator
from pathlib import Path

from ..timing.gpu_timer import GpuTimer
from ..timing.recording import Recorder, Recording
from .reports import plans_table, targets_table, times_table, widths_table
from .results import OURS, BenchmarkResults
from .rivals import RIVALS_RECORDING, TWELVE, run_rivals
from .running import compile_everyone, compile_ours
from .widths import SWEEP, WIDTHS_RECORDING, run_widths


def _as_recordings(benchmark: Iterator[BenchmarkResults]) -> Iterator[Recording]:
    for results in benchmark:
        yield results.to_recording()
    if wrong := [str(each.problem) for each in results.per_shape if each.results[OURS].outcome != "correct"]:
        raise SystemExit(f"softmax_lab.softmax failed on {', '.join(wrong)}.")


def _record_rivals(timer: GpuTimer) -> Iterator[Recording]:
    # A timed run starts no processes for the rivals: it reads their caches, or compiles as it goes.
    (compile_everyone if timer.dry_run else compile_ours)(TWELVE, timer.card)
    return _as_recordings(run_rivals(timer, TWELVE))


def _record_widths(timer: GpuTimer) -> Iterator[Recording]:
    compile_ours(SWEEP, timer.card)
    return _as_recordings(run_widths(timer, SWEEP))


def _report_rivals(path: Path) -> str:
    results = BenchmarkResults.replay(path)
    return "\n\n".join(str(table(results)) for table in (plans_table, times_table, targets_table))


RECORDERS = [
    Recorder(RIVALS_RECORDING, _record_rivals, report=_report_rivals),
    Recorder(
        WIDTHS_RECORDING, _record_widths, report=lambda path: widths_table(BenchmarkResults.replay(path))
    ),
]
