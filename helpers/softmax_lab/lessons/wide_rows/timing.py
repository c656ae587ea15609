"""Lesson 10's timings: one block to a row, two launches, and a cluster, on rows too wide for registers."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from ... import catalog
from ... import tilelang_bridge as bridge
from ...checking.softmax_cases import LEVEL_2_TOLERANCE
from ...device import gpu
from ...timing.accuracy import check_softmax
from ...timing.compiling import Compiled, compile_groups
from ...timing.gpu_timer import GpuTimer
from ...timing.harness import BOTH_CLOCKS, ready, seeded_randn
from ...timing.lesson_times import LessonTimes, timed_rows
from ...timing.recording import Recorder, Recording, Row, joint_fingerprint

ANSWERS = ("robust_kernel", "slice_stats_kernel", "finish_kernel", "cluster_kernel")  # `kernels`, below
COLUMNS = 128_256  # the size of Llama 3's vocabulary
RECORDED_ROWS, LIVE_ROWS = (1, 8, 64, 512), (1, 512)
SLICE, CLUSTER, CLUSTER_SLICE = 4096, 8, 16_384


class WideRowTimes(LessonTimes):
    path = Path(__file__).parent / "recordings" / "wide_rows.json"
    recorded_from = "The course's kernels"

    @property
    def times(self) -> dict[int, dict[str, float]]:
        """Device time in µs, by number of rows and then by method."""
        return self.pivot("times", "rows", "method")


def _traces(kernels: Sequence[Any], rows: int, columns: int, with_cluster: bool) -> dict[str, bridge.Traced]:
    two_pass, slice_stats, finish, cluster = kernels
    scores = torch.empty(rows, columns, device="meta")
    pairs = torch.empty(rows, -(-columns // SLICE), device="meta")
    traced = {
        "two_pass": bridge.trace(two_pass, scores, 1, SLICE),
        "slice_stats": bridge.trace(slice_stats, scores, SLICE),
        "finish": bridge.trace(finish, scores, pairs, pairs, SLICE),
    }
    if with_cluster:
        traced["cluster"] = bridge.trace(cluster, scores, CLUSTER, CLUSTER_SLICE)
    return traced


def fingerprint(*kernels: Any) -> str:
    return joint_fingerprint(each.fingerprint for each in _traces(kernels, 1, COLUMNS, True).values())


def _time(timer: GpuTimer, jobs: Compiled, rows: int, columns: int) -> list[Row]:
    compiled = {name: job.result() for name, job in jobs.items()}
    check = partial(check_softmax, tolerance=LEVEL_2_TOLERANCE)
    methods = {
        "copy": ready(torch.clone),
        "torch.softmax": ready(lambda x: torch.softmax(x, dim=1), check),
        "one block a row": ready(compiled["two_pass"], check),
        "two launches": ready(lambda x: compiled["finish"](x, *compiled["slice_stats"](x)), check),
    }
    if "cluster" in compiled:
        methods["cluster"] = ready(lambda x: compiled["cluster"](x)[0], check)
    randn, size = seeded_randn(timer, 0), {"rows": rows, "columns": columns}
    return timed_rows(
        timer, f"{rows}×{columns} scores", size, methods, lambda: (randn(rows, columns) * 3,), BOTH_CLOCKS
    )


def measure_wide_rows(
    timer: GpuTimer, row_counts: Sequence[int], *kernels: Any, columns: int = COLUMNS
) -> Recording:
    """Check and time every method that the card can run."""
    with_cluster = not timer.card.lacks({"clusters"})
    jobs = compile_groups(timer, {rows: _traces(kernels, rows, columns, with_cluster) for rows in row_counts})
    times = [row for rows in row_counts for row in _time(timer, jobs[rows], rows, columns)]
    return Recording.now(timer, fingerprint(*kernels), times=times)


def time_wide_rows(two_pass: Any, slice_stats: Any, finish: Any, cluster: Any) -> WideRowTimes:
    """With a GPU, these kernels timed on it. Without one, the recording, whose label says so."""
    kernels = two_pass, slice_stats, finish, cluster
    return WideRowTimes.live_or_replay(gpu(), measure_wide_rows, LIVE_ROWS, *kernels)


def _record(timer: GpuTimer) -> list[Recording]:
    return [measure_wide_rows(timer, RECORDED_ROWS, *map(catalog.course_answer, ANSWERS))]


RECORDERS = [Recorder(WideRowTimes.path, _record, features=("clusters",))]
