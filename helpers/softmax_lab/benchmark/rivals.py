"""softmax_lab.softmax beside a copy, torch.softmax, torch.compile, Liger and QuACK, on twelve shapes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..timing.gpu_timer import GpuTimer
from .methods import METHODS
from .results import BenchmarkResults, Problem
from .running import run_benchmark

RIVALS_RECORDING = Path(__file__).parent / "recordings" / "rivals.json"
SMALL_CALL = Problem(64, 4096, "fp32")  # where the host's cost shows, so wall time is taken too
TWELVE = (
    SMALL_CALL,
    Problem(16384, 128, "fp32"),
    Problem(16384, 1024, "fp32"),
    Problem(4096, 4096, "fp32"),
    Problem(4096, 4096, "bf16"),
    Problem(4096, 16384, "bf16"),
    Problem(4096, 32768, "fp32"),
    Problem(4096, 50257, "bf16"),
    Problem(2048, 128256, "bf16"),
    Problem(1024, 262144, "fp32"),
    Problem(1, 128256, "fp32"),
    Problem(8, 151936, "bf16"),
)


def recorded_rivals() -> BenchmarkResults:
    """As scripts/record.py measured them on a real card."""
    return BenchmarkResults.replay(RIVALS_RECORDING)


def run_rivals(timer: GpuTimer, problems: Sequence[Problem] = TWELVE) -> Iterator[BenchmarkResults]:
    return run_benchmark(problems, lambda _: METHODS, timer, wall_time_on=[SMALL_CALL])
