"""Lesson 10's timings: one block to a row, two launches, and a cluster, on rows too wide for registers."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import torch

from ... import steps
from ... import tilelang_bridge as bridge
from ...checking.compare import mismatches
from ...checking.softmax_cases import LEVEL_2_TOLERANCE, reference_softmax
from ...device import gpu
from ...errors import AnswerRaised
from ...timing.lesson_times import LessonTimes, measure_live
from ...timing.measuring import usable_cores
from ...timing.provenance import Provenance
from ...timing.recordings import RECORDED, Recording
from ...timing.rig import Rig

WIDE_ROWS_RECORDING = RECORDED / "wide_rows.json"
COLUMNS = 128_256  # the size of Llama 3's vocabulary
RECORDED_ROWS, LIVE_ROWS = (1, 8, 64, 512), (1, 512)
SLICE, CLUSTER, CLUSTER_SLICE = 4096, 8, 16_384
_FIRST_WITH_CLUSTERS = (9, 0)


class Entrants(NamedTuple):
    """The answers to robust_kernel, slice_stats_kernel, finish_kernel and cluster_kernel."""

    two_pass: Any
    slice_stats: Any
    finish: Any
    cluster: Any


class WideRowTimes(LessonTimes):
    recorded_from = "The course's kernels"

    @property
    def times(self) -> dict[int, dict[str, float]]:
        """Device time in µs, by number of rows and then by method."""
        found: dict[int, dict[str, float]] = {}
        for row in self.recording.tables["times"]:
            found.setdefault(row["rows"], {})[row["method"]] = row["device_us"]
        return found


def trace_all(entrants: Entrants, rows: int, columns: int, with_cluster: bool) -> dict[str, bridge.Traced]:
    scores = torch.empty(rows, columns, device="meta")
    pairs = torch.empty(rows, -(-columns // SLICE), device="meta")
    traced = {
        "two_pass": bridge.trace(entrants.two_pass, scores, 1, SLICE),
        "slice_stats": bridge.trace(entrants.slice_stats, scores, SLICE),
        "finish": bridge.trace(entrants.finish, scores, pairs, pairs, SLICE),
    }
    if with_cluster:
        traced["cluster"] = bridge.trace(entrants.cluster, scores, CLUSTER, CLUSTER_SLICE)
    return traced


def fingerprint(entrants: Entrants) -> str:
    parts = [traced.fingerprint for traced in trace_all(entrants, 1, COLUMNS, with_cluster=True).values()]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]


def compile_entrants(
    entrants: Entrants, row_counts: Sequence[int], rig: Rig, columns: int = COLUMNS
) -> dict[int, dict[str, Callable[..., Any]]]:
    with_cluster = rig.card.capability >= _FIRST_WITH_CLUSTERS
    traced = {rows: trace_all(entrants, rows, columns, with_cluster) for rows in row_counts}
    with ThreadPoolExecutor(usable_cores()) as pool:
        jobs = {
            rows: {name: pool.submit(rig.compile, each) for name, each in kernels.items()}
            for rows, kernels in traced.items()
        }
    return {rows: {name: job.result() for name, job in each.items()} for rows, each in jobs.items()}


def _methods(kernels: dict[str, Callable[..., Any]]) -> dict[str, Callable[[torch.Tensor], torch.Tensor]]:
    methods: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
        "torch.softmax": lambda x: torch.softmax(x, dim=1),
        "one block a row": kernels["two_pass"],
        "two launches": lambda x: kernels["finish"](x, *kernels["slice_stats"](x)),
    }
    if "cluster" in kernels:
        methods["cluster"] = lambda x: kernels["cluster"](x)[0]
    return methods


def _require_right(method: str, scores: torch.Tensor, result: torch.Tensor) -> None:
    # A few rows at a time: the float64 reference of them all would not fit on a small card.
    for part, got in zip(scores.split(64), result.split(64), strict=True):
        if mismatches(got, reference_softmax(part), LEVEL_2_TOLERANCE).any():
            rows, columns = scores.shape
            raise AnswerRaised(f"'{method}' is wrong on {rows}×{columns} scores, so it was not timed.")


def measure_wide_rows(
    entrants: Entrants, row_counts: Sequence[int], rig: Rig, columns: int = COLUMNS
) -> Recording:
    """Check and time every method that the card can run."""
    steps.step("compiling for the GPU", steps.COMPILE_SECONDS * len(row_counts), compiling=True)
    table = []
    for rows, kernels in compile_entrants(entrants, row_counts, rig, columns).items():
        steps.step(f"timing {rows}×{columns}", steps.COMPILE_SECONDS)
        methods = _methods(kernels)
        for seed, (method, call) in enumerate(methods.items()):
            # New scores for each, so that what the last method left in memory cannot pass for an answer.
            generator = torch.Generator(rig.device).manual_seed(seed)
            scores = torch.randn(rows, columns, generator=generator, device=rig.device) * 3
            _require_right(method, scores, call(scores))
        for method, call in {"copy": torch.clone, **methods}.items():
            device_us, wall_us = rig.times(partial(call, scores))
            table.append(
                {
                    "rows": rows,
                    "columns": columns,
                    "method": method,
                    "device_us": device_us,
                    "wall_us": wall_us,
                }
            )
    return Recording(Provenance.now(rig.card), fingerprint(entrants), {"times": table})


def recorded_wide_rows() -> WideRowTimes:
    """The course's own kernels, as scripts/record_wide_rows.py measured them on a real card."""
    return WideRowTimes(Recording.load(WIDE_ROWS_RECORDING), replayed=True)


def time_wide_rows(two_pass: Any, slice_stats: Any, finish: Any, cluster: Any) -> WideRowTimes:
    """With a GPU, these kernels timed on it. Without one, the recording, whose label says so."""
    card = gpu()
    if card is None:
        return recorded_wide_rows()
    entrants = Entrants(two_pass, slice_stats, finish, cluster)
    live = measure_live(measure_wide_rows, entrants, LIVE_ROWS, Rig(card))
    return WideRowTimes(live, replayed=False) if live else recorded_wide_rows()
