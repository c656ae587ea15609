"""How lesson 06's two recordings are made, both of lesson 05's reference kernel."""

from collections.abc import Iterator
from typing import Any

from ... import catalog
from ...benchmark.bench import BENCH_RECORDING
from ...data.gpt2 import gpt2_logits
from ...execution.answer_file import answer_from_file
from ...timing.accuracy import check_level_1_softmax
from ...timing.cache import default_folder
from ...timing.gpu_timer import GpuTimer
from ...timing.harness import require_correct
from ...timing.measuring import measure_in_batches, measure_trials
from ...timing.recording import Recorder, Recording
from ...timing.results import SweepTrial
from ...timing.sweep import FULL_GRID, SHAPES, SWEEP_RECORDING


def _checked_kernel() -> Any:
    """Tried on GPT-2's logits through `compile`, as a benchmark outside this course would call it."""
    logits = gpt2_logits().logits.cuda()
    rows, columns = logits.shape
    kernel = catalog.course_answer("two_pass_kernel").compile(N=rows, M=columns, BLOCK_N=1, BLOCK_M=1024)
    found = check_level_1_softmax(kernel(logits), logits)
    require_correct({"two_pass_kernel": found}, "GPT-2's logits")
    print(f"GPT-2's logits, {rows}×{columns}: largest relative error {found.largest_error:.1e}")
    return answer_from_file(catalog.solution_path("two_pass_kernel"), "tl_softmax")


def _record_bench(timer: GpuTimer) -> Iterator[Recording]:
    trials = [SweepTrial(shape, 16, 256) for shape in SHAPES]
    timings = measure_trials(_checked_kernel(), trials, timer, cache_folder=None)
    if any(found.outcome != "correct" for found in timings.measurements.values()):
        raise SystemExit(f"Nothing was recorded. {timings}")
    yield timings.to_recording()


def _record_sweep(timer: GpuTimer) -> Iterator[Recording]:
    for so_far in measure_in_batches(_checked_kernel(), FULL_GRID.trials(), timer, default_folder()):
        yield so_far.to_recording()


RECORDERS = [Recorder(BENCH_RECORDING, _record_bench), Recorder(SWEEP_RECORDING, _record_sweep)]
