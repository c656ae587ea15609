"""The latency table: one configuration of a kernel beside PyTorch, shape by shape."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from ..device import gpu
from ..execution.running import simulate
from ..timing.accuracy import check_level_1_softmax
from ..timing.gpu_timer import GpuTimer
from ..timing.measuring import measure_trials, require_sizes
from ..timing.results import Measurement, Shape, SweepTrial, Timings, shape_name
from ..timing.sweep import SHAPES
from .table import Table, cell

FORMAT_VERSION = 1
BENCH_RECORDING = Path(__file__).parent / "recordings" / "two_pass_bench.json"
_SIMULATED_VALUES = 2**18  # enough for the simulator to take about a second


@dataclass(frozen=True, repr=False)
class Bench:
    """`checked` is always about the kernel that was handed in; `timings` only when it is not a recording."""

    checked: list[Measurement]
    timings: Timings

    @property
    def correct(self) -> bool:
        return all(found.outcome == "correct" for found in self.checked)

    def _tables(self) -> list[Table]:
        timed = list(self.timings.measurements.values())
        headings = ["shape", "correct", "TileLang µs", "PyTorch µs", "largest error", "first compilation"]
        rows = [
            [
                shape_name(found.trial.shape),
                _verdict(found),
                cell(found.device_us, "{:.1f}"),
                cell(self.timings.rivals[found.trial.shape].torch_us, "{:.1f}"),
                cell(found.largest_error, "{:.1e}"),
                cell(found.compile_s, "{:.1f} s"),
            ]
            for found in timed
        ]
        times = Table(
            f"{self.timings.label} ({timed[0].trial}, device time)", [headings, *rows], _notes(timed)
        )
        if not self.timings.recorded:
            return [times]
        rows = [
            [shape_name(found.trial.shape), _verdict(found), cell(found.largest_error, "{:.1e}")]
            for found in self.checked
        ]
        title = f"This kernel, simulated on the CPU ({self.checked[0].trial}): timing it needs a GPU"
        return [
            Table(title, [["shape simulated", "correct", "largest error"], *rows], _notes(self.checked)),
            times,
        ]

    def __repr__(self) -> str:
        return "\n\n".join(str(table) for table in self._tables())

    def _repr_html_(self) -> str:
        return "".join(table._repr_html_() for table in self._tables())

    def to_json(self) -> dict[str, Any]:
        def row(found: Measurement, timed: bool) -> dict[str, Any]:
            rivals = asdict(self.timings.rivals[found.trial.shape]) if timed else {}
            return {"correct": found.outcome == "correct", **found.to_row(), **rivals}

        times = {
            "provenance": asdict(self.timings.provenance),
            "fingerprint": self.timings.fingerprint,
            "rows": [row(found, timed=True) for found in self.timings.measurements.values()],
        }
        summary = {"format_version": FORMAT_VERSION, "correct": self.correct}
        if not self.timings.recorded:
            return {**summary, "ran_on": "gpu", **times}
        rows = [row(found, timed=False) for found in self.checked]
        return {**summary, "ran_on": "simulator", "rows": rows, "recorded_reference": times}


def _verdict(found: Measurement) -> str:
    return "yes" if found.outcome == "correct" else f"no: {found.outcome}"


def _notes(measurements: list[Measurement]) -> list[str]:
    return [f"{shape_name(found.trial.shape)}: {found.detail}" for found in measurements if found.detail]


def bench(kernel: Any, block_n: int = 16, block_m: int = 256, shapes: Sequence[Shape] = SHAPES) -> Bench:
    """Check `kernel(A, block_n, block_m)` on fp32 scores of each shape, and time it if there is a GPU."""
    trials = [SweepTrial(shape, block_n, block_m) for shape in shapes]
    require_sizes(trials)
    if card := gpu():
        timings = measure_trials(kernel, trials, GpuTimer(card), cache_folder=None)
        return Bench(list(timings.measurements.values()), timings)
    checked = [_simulated(kernel, trial) for trial in dict.fromkeys(map(_with_fewer_rows, trials))]
    return Bench(checked, Timings.replay(BENCH_RECORDING))


def _with_fewer_rows(trial: SweepTrial) -> SweepTrial:
    """Drop whole blocks from a large shape: the columns and the ragged last block stay as they are."""
    rows, columns = trial.shape
    blocks = max(2, _SIMULATED_VALUES // (columns * trial.block_n))
    return trial._replace(shape=(min(rows, blocks * trial.block_n + rows % trial.block_n), columns))


def _simulated(kernel: Any, trial: SweepTrial) -> Measurement:
    scores = torch.randn(trial.shape, generator=torch.Generator().manual_seed(0))
    result = simulate(kernel, scores, trial.block_n, trial.block_m).result
    return Measurement.of(trial, check_level_1_softmax(result, scores))
