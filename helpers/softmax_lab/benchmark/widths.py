"""softmax_lab.softmax between the benchmark's shapes: matrices of one size, from narrow to wide."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..timing.gpu_timer import GpuTimer
from .methods import METHODS
from .results import COPY, DTYPES, OURS, TORCH, BenchmarkResults, Problem
from .running import run_benchmark

WIDTHS_RECORDING = Path(__file__).parent / "recordings" / "widths.json"
MATRIX_BYTES = 256 * 2**20

_POWERS_OF_TWO = (16, 64, 128, 256, *(2**power for power in range(10, 21)))
_ONE_PAST = (17, 129, 1025, 4097, 16385, 32769, 65537, 262145)  # where padding to a power of two costs most
_JUST_OUTGROWN = (8201, 16401, 33001, 66001, 132001, 263001, 530001, 650001)  # where a plan is emptiest
_ODD = (23, 33, 63, 77, 197, 577, 2999, 9999, 50257, 100003, 999999)
_IN_BETWEEN = (48, 384, 768, 1536, 6000, 12288, 24000, 200064, 400000)
WIDTHS = tuple(sorted(_POWERS_OF_TWO + _ONE_PAST + _JUST_OUTGROWN + _ODD + _IN_BETWEEN))
SWEEP = tuple(
    Problem(round(MATRIX_BYTES / (width * DTYPES[precision].itemsize)), width, precision)
    for precision in ("fp32", "bf16")
    for width in WIDTHS
)


def recorded_widths() -> BenchmarkResults:
    """The sweep as scripts/record.py ran it on a real card."""
    return BenchmarkResults.replay(WIDTHS_RECORDING)


def run_widths(timer: GpuTimer, problems: Sequence[Problem] = SWEEP) -> Iterator[BenchmarkResults]:
    return run_benchmark(problems, lambda _: {name: METHODS[name] for name in (OURS, COPY, TORCH)}, timer)
