"""The rest of a training step: backward passes, other layouts, log-softmax and the loss, each against its floor."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..timing.gpu_timer import GpuTimer
from .methods import training_methods
from .results import BenchmarkResults, Problem
from .running import run_benchmark

TRAINING_RECORDING = Path(__file__).parent / "recordings" / "training.json"


def _each(operation: str, *shapes: tuple[int, int, str]) -> tuple[Problem, ...]:
    return tuple(Problem(*shape, operation) for shape in shapes)


_NARROW, _GPT2, _LLAMA = (32768, 4096, "bf16"), (4096, 50257, "bf16"), (2048, 128256, "bf16")
_VOCABULARIES = (
    (4096, 32000, "bf16"),
    _GPT2,
    _LLAMA,
    (1024, 262144, "bf16"),
    (2048, 50257, "fp32"),
)

# What is measured: the most times its floor that it may take, and on which problems.
GROUPS: dict[str, tuple[float, tuple[Problem, ...]]] = {
    "Forward": (
        1.10,
        _each("softmax", (4096, 65536, "bf16"), _LLAMA, (2048, 151936, "bf16"), (1024, 131072, "fp32")),
    ),
    "Backward": (
        1.15,
        _each("softmax backward", _NARROW, (4096, 32768, "bf16"), _GPT2, _LLAMA, (512, 262144, "fp32")),
    ),
    "An inner dimension": (
        1.30,
        (
            Problem(16, 21, "fp32", inner=512 * 512),
            Problem(4096, 4096, "fp32", inner=4),
            Problem(4096, 4096, "bf16", inner=4),
        ),
    ),
    "Padded rows": (1.15, (Problem(*_GPT2, pitch=50304), Problem(2048, 50257, "fp32", pitch=50304))),
    "log_softmax": (1.10, _each("log_softmax", _NARROW, _GPT2, _LLAMA)),
    "log_softmax backward": (1.15, _each("log_softmax backward", _NARROW, _GPT2, _LLAMA)),
    "Cross-entropy": (1.15, _each("cross_entropy", *_VOCABULARIES)),
    "Cross-entropy backward": (1.15, _each("cross_entropy backward", *_VOCABULARIES)),
}
TRAINING = tuple(problem for _, problems in GROUPS.values() for problem in problems)


def recorded_training() -> BenchmarkResults:
    """As scripts/record.py measured them on a real card."""
    return BenchmarkResults.replay(TRAINING_RECORDING)


def run_training(timer: GpuTimer, problems: Sequence[Problem] = TRAINING) -> Iterator[BenchmarkResults]:
    return run_benchmark(problems, training_methods, timer)
