"""The training benchmark's work on shapes drawn at random: whether the rule for plans holds where it was not tuned."""

import math
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from ..timing.gpu_timer import GpuTimer
from .methods import training_methods
from .results import DTYPES, FLOOR, OURS, BenchmarkResults, Problem
from .running import run_benchmark
from .table import Table
from .training import GROUPS

DRAWN_RECORDING = Path(__file__).parent / "recordings" / "drawn.json"
SEED = 2026  # once a plan has been tuned on these shapes, record with another
_TENSOR_BYTES = 384 * 2**20
_MULTIPLES = (1, 8, 64) * 3  # each group has a shape for each, whose size is rounded up to it


def _size(chance: random.Random, least: int, most: int, multiple: int) -> int:
    """Every doubling is as likely as any other."""
    return math.ceil(least * (most / least) ** chance.random() / multiple) * multiple


def _draw(like: Problem, multiple: int, chance: random.Random) -> Problem:
    precision, inner, pitch = list(DTYPES)[int(chance.random() * len(DTYPES))], 1, 0
    if like.operation == "cross_entropy backward" and precision == "fp16":
        precision = "bf16"  # the gradient of so large a mean is below fp16's smallest number
    scores = _TENSOR_BYTES // DTYPES[precision].itemsize
    if like.inner > 1:
        columns = _size(chance, 2, 8192, 1)
        inner = _size(chance, 2, min(2**18, scores // columns), multiple)
    elif like.pitch:
        columns = _size(chance, 1024, 2**18, 1)
        pitch = (columns // 64 + 1) * 64
    else:
        columns = _size(chance, 32_000 if like.function == "cross_entropy" else 4096, 2**18, multiple)
    return Problem(max(scores // (columns * inner), 1), columns, precision, like.operation, inner, pitch)


def _draw_groups(chance: random.Random) -> dict[str, list[Problem]]:
    return {
        group: [_draw(problems[0], multiple, chance) for multiple in _MULTIPLES]
        for group, (_, problems) in GROUPS.items()
    }


_BY_GROUP = _draw_groups(random.Random(SEED))
DRAWN = tuple(problem for problems in _BY_GROUP.values() for problem in problems)


def recorded_drawn() -> BenchmarkResults:
    """As scripts/record.py measured them on a real card."""
    return BenchmarkResults.replay(DRAWN_RECORDING)


def run_drawn(timer: GpuTimer, problems: Sequence[Problem] = DRAWN) -> Iterator[BenchmarkResults]:
    return run_benchmark(
        problems, lambda each: {name: training_methods(each)[name] for name in (OURS, FLOOR)}, timer
    )


def drawn_table(results: BenchmarkResults) -> Table:
    """A shape without a time counts as a miss."""
    ratios = {entry.problem: entry.ratio(OURS) for entry in results.per_shape}
    rows = [["work", "target", "met on", "median", "worst", "on"]]
    for group, problems in _BY_GROUP.items():
        limit, own = GROUPS[group][0], {each: ratios.get(each) or math.inf for each in problems}
        worst = max(own, key=own.__getitem__)
        met = f"{sum(ratio <= limit for ratio in own.values())} of {len(own)}"
        rows.append(
            [group, f"{limit:.2f}", met, f"{median(own.values()):.2f}", f"{own[worst]:.2f}", str(worst)]
        )
    return Table(f"{results.label}. Device time as a multiple of the floor's", rows)
