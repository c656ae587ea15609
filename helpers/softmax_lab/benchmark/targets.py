"""What softmax_lab.softmax aims for on an H100 or H200, and how a race measures up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from .rivals import SMALL_CALL, TWELVE
from .standings import OURS, TORCH, Heat, Problem, Standings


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
    heats: dict[Problem, Heat],
    figure: Callable[[Heat], float | None],
) -> Target:
    """A limit that every one of `problems` must keep."""
    goal = f"at most {form.format(limit)}"
    values = {
        each: value for each in problems if each in heats and (value := figure(heats[each])) is not None
    }
    if len(values) < len(problems):
        return Target(measure, goal, "not measured")
    worst = max(values, key=values.__getitem__)
    kept = sum(value <= limit for value in values.values())
    measured = form.format(values[worst])
    if len(problems) > 1:
        measured = f"worst {measured} ({worst}); met on {kept} of {len(problems)}"
    return Target(measure, goal, "met" if kept == len(problems) else "missed", values[worst], measured)


def _to_fastest_rival(heat: Heat) -> float | None:
    return heat.ratio(OURS, heat.fastest_rival) if heat.fastest_rival else None


def _wall_ratio(heat: Heat) -> float | None:
    ours, theirs = heat.results[OURS].wall_us, heat.results[TORCH].wall_us
    return ours / theirs if ours and theirs else None


def _extra_share(heat: Heat) -> float | None:
    ours = heat.results[OURS]
    return (
        ours.extra_bytes / heat.problem.bytes
        if ours.outcome == "correct" and ours.extra_bytes is not None
        else None
    )


def speed_up(standings: Standings) -> Target:
    measure, limit = "Speed-up over torch.softmax, geometric mean", 1.7
    ratios = [
        ratio for heat in standings.heats if heat.problem in TWELVE and (ratio := heat.ratio(TORCH, OURS))
    ]
    if len(ratios) < len(TWELVE):
        return Target(measure, f"at least {limit:.2f}×", "not measured")
    mean = geometric_mean(ratios)
    return Target(
        measure, f"at least {limit:.2f}×", "met" if mean >= limit else "missed", mean, f"{mean:.2f}×"
    )


def targets(standings: Standings) -> list[Target]:
    heats = {heat.problem: heat for heat in standings.heats}
    tall = [problem for problem in TWELVE if problem.rows >= 64]
    return [
        _at_most("Time ÷ copy, 64 rows or more", 1.10, "{:.3f}", tall, heats, lambda heat: heat.ratio(OURS)),
        _at_most("Time ÷ fastest rival", 1.03, "{:.3f}", TWELVE, heats, _to_fastest_rival),
        speed_up(standings),
        _at_most(f"Wall time ÷ torch.softmax, {SMALL_CALL}", 2, "{:.2f}", [SMALL_CALL], heats, _wall_ratio),
        _at_most("Extra memory ÷ input", 0.01, "{:.2%}", TWELVE, heats, _extra_share),
    ]
