"""Times a softmax kernel over a grid of block sizes, thread counts and shapes."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..device import gpu
from .cache import default_folder
from .gpu_timer import GpuTimer
from .measuring import measure_trials
from .results import Shape, SweepTrial, Timings

# Few rows; enough of both; short rows; and GPT-2's logits for a batch of eight.
SHAPES: tuple[Shape, ...] = ((64, 4096), (4096, 4096), (16384, 128), (8, 50257))
SWEEP_RECORDING = Path(__file__).parent / "recordings" / "two_pass_sweep.json"


@dataclass(frozen=True)
class Grid:
    block_n: Sequence[int]
    block_m: Sequence[int]
    threads: Sequence[int]
    shapes: Sequence[Shape] = SHAPES

    def trials(self) -> list[SweepTrial]:
        settings = itertools.product(self.shapes, self.block_n, self.block_m, self.threads)
        return [SweepTrial(*setting) for setting in settings]


QUICK_GRID = Grid(block_n=(1, 4, 16), block_m=(128, 256, 4096), threads=(128,))
FULL_GRID = Grid(block_n=(1, 2, 4, 8, 16), block_m=(128, 256, 512, 1024, 2048, 4096), threads=(128, 512))


def recorded_sweep() -> Timings:
    """The reference kernel over FULL_GRID, as scripts/record.py measured it on a real card."""
    return Timings.replay(SWEEP_RECORDING)


def sweep(kernel: Any, grid: Grid = QUICK_GRID) -> Timings:
    """With a GPU, `kernel` timed over `grid`. Without one, the recorded sweep, whose label says so.

    Finished trials are kept on disk, so an interrupted sweep resumes and a repeated one takes seconds.
    """
    card = gpu()
    if card is None:
        return recorded_sweep()
    return measure_trials(kernel, grid.trials(), GpuTimer(card), default_folder())
