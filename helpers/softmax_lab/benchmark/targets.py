"""What softmax_lab aims for on an H100 or H200, and how a benchmark's results compare."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from .results import OURS, QUACK, TORCH, BenchmarkResults, Problem, ShapeResults
from .rivals import SMALL_CALL, TWELVE
from .training import GROUPS, TRAINING


@dataclass(frozen=True)
class Target:
    measure: str
    goal: str
    verdict: str  # "met", "missed", or "not measured" when a figure that it needs is lacking
    value: float | None = None
    measured: str = "–"


def _at_most(
    measure: str,
    limit: float,
    form: str,
    problems: Sequence[Problem],
    per_shape: dict[Problem, ShapeResults],
    figure: Callable[[ShapeResults], float | None],
) -> Target:
    """A limit that every one of `problems` must keep."""
    goal = f"at most {form.format(limit)}"
    values = {
        each: value
        for each in problems
        if each in per_shape and (value := figure(per_shape[each])) is not None
    }
    if not values or len(values) < len(problems):
        return Target(measure, goal, "not measured")
    worst = max(values, key=values.__getitem__)
    kept = sum(value <= limit for value in values.values())
    measured = form.format(values[worst])
    if len(problems) > 1:
        measured = f"worst {measured} ({worst}); met on {kept} of {len(problems)}"
    return Target(measure, goal, "met" if kept == len(problems) else "missed", values[worst], measured)


def _to_fastest_rival(entry: ShapeResults) -> float | None:
    return entry.ratio(OURS, entry.fastest_rival) if entry.fastest_rival else None


def _wall_ratio(entry: ShapeResults) -> float | None:
    ours, theirs = entry.results[OURS].wall_us, entry.results[TORCH].wall_us
    return ours / theirs if ours and theirs else None


def _extra_share(entry: ShapeResults) -> float | None:
    ours = entry.results[OURS]
    return (
        ours.extra_bytes / entry.problem.bytes
        if ours.outcome == "correct" and ours.extra_bytes is not None
        else None
    )


def speed_up(results: BenchmarkResults) -> Target:
    measure, limit = "Speed-up over torch.softmax, geometric mean", 1.7
    ratios = [
        ratio
        for entry in results.per_shape
        if entry.problem in TWELVE and (ratio := entry.ratio(TORCH, OURS))
    ]
    if len(ratios) < len(TWELVE):
        return Target(measure, f"at least {limit:.2f}×", "not measured")
    mean = geometric_mean(ratios)
    return Target(
        measure, f"at least {limit:.2f}×", "met" if mean >= limit else "missed", mean, f"{mean:.2f}×"
    )


def targets(results: BenchmarkResults) -> list[Target]:
    per_shape = {entry.problem: entry for entry in results.per_shape}
    tall = [problem for problem in TWELVE if problem.rows >= 64]
    return [
        _at_most(
            "Time ÷ copy, 64 rows or more", 1.10, "{:.3f}", tall, per_shape, lambda entry: entry.ratio(OURS)
        ),
        _at_most("Time ÷ fastest rival", 1.03, "{:.3f}", TWELVE, per_shape, _to_fastest_rival),
        speed_up(results),
        _at_most(
            f"Wall time ÷ torch.softmax, {SMALL_CALL}", 2, "{:.2f}", [SMALL_CALL], per_shape, _wall_ratio
        ),
        _at_most("Extra memory ÷ input", 0.01, "{:.2%}", TWELVE, per_shape, _extra_share),
    ]


def training_targets(results: BenchmarkResults) -> list[Target]:
    per_shape = {entry.problem: entry for entry in results.per_shape}
    found = [
        _at_most(f"{name} ÷ floor", limit, "{:.3f}", problems, per_shape, lambda entry: entry.ratio(OURS))
        for name, (limit, problems) in GROUPS.items()
    ]
    # QuACK refuses some widths, and is wrong at others.
    forward = [each for each in GROUPS["Forward"][1] if each not in per_shape or per_shape[each].time(QUACK)]
    return [
        found[0],
        _at_most(
            "Forward ÷ QuACK", 1.03, "{:.3f}", forward, per_shape, lambda entry: entry.ratio(OURS, QUACK)
        ),
        *found[1:],
        _at_most("Extra memory ÷ input", 0.01, "{:.2%}", TRAINING, per_shape, _extra_share),
    ]
