"""A benchmark's results as tables."""

from collections.abc import Iterable

from .methods import floor_name
from .results import COPY, FLOOR, LIGER, OURS, TORCH, BenchmarkResults, ShapeResults
from .table import Table, cell
from .targets import Target


def _time(entry: ShapeResults, method: str) -> str:
    found = entry.results[method]
    return found.outcome if found.device_us is None else f"{found.device_us:.1f}"


def _mishaps(results: BenchmarkResults) -> list[str]:
    notes = [
        f"{name} is not installed: {found.detail}"
        if found.outcome == "not installed"
        else f"{name} on {entry.problem}, {found.outcome}: {found.detail}"
        for entry in results.per_shape
        for name, found in entry.results.items()
        if found.outcome != "correct"
    ]
    return list(dict.fromkeys(notes))


def times_table(results: BenchmarkResults) -> Table:
    rows = [["shape", *results.methods, "÷ copy", "÷ fastest rival", "largest error", "extra bytes"]]
    for entry in results.per_shape:
        ours = entry.results[OURS]
        rows.append(
            [
                str(entry.problem),
                *(_time(entry, name) for name in results.methods),
                cell(entry.ratio(OURS), "{:.3f}"),
                cell(entry.ratio(OURS, entry.fastest_rival or TORCH), "{:.3f}"),
                cell(ours.largest_error, "{:.1e}"),
                cell(ours.extra_bytes, "{:,}"),
            ]
        )
    notes = []
    for entry in results.per_shape:
        if walls := [f"{name} {found.wall_us:.1f}" for name, found in entry.results.items() if found.wall_us]:
            notes.append(f"Wall time in µs at {entry.problem}: {', '.join(walls)}.")
    title = f"{results.label}. Device time in µs; the last four columns are about {OURS}"
    return Table(title, rows, notes + _mishaps(results))


def _times_floor(entry: ShapeResults, method: str) -> str:
    if (ratio := entry.ratio(method)) or method not in entry.results:
        return cell(ratio, "{:.2f}")
    return entry.results[method].outcome


def training_table(results: BenchmarkResults) -> Table:
    names = [name for name in results.methods if name != FLOOR]
    rows = [["work", "floor", "µs", *names, "extra bytes"]]
    for entry in results.per_shape:
        ratios = (_times_floor(entry, name) for name in names)
        extra = cell(entry.results[OURS].extra_bytes, "{:,}")
        rows.append([str(entry.problem), floor_name(entry.problem), _time(entry, FLOOR), *ratios, extra])
    notes = [f"{LIGER}'s loss waits for the card in mid-call, so its figure is wall time."] * (LIGER in names)
    title = f"{results.label}. Device time as a multiple of the floor's"
    return Table(title, rows, notes + _mishaps(results))


def targets_table(targets: Iterable[Target]) -> Table:
    rows = [[target.measure, target.goal, target.measured, target.verdict] for target in targets]
    return Table(
        "Targets, which are set for an H100 or H200", [["measure", "target", "measured", "verdict"], *rows]
    )


def plans_table(results: BenchmarkResults) -> Table:
    rows = [[str(entry.problem), entry.plan] for entry in results.per_shape]
    return Table(f"The plans chosen on {results.card.name}", [["shape", "plan"], *rows])


def widths_table(results: BenchmarkResults) -> Table:
    rows = [["shape", "copy µs", f"{OURS} ÷ copy", f"{TORCH} ÷ copy", "plan"]]
    for entry in results.per_shape:
        ratios = (cell(entry.ratio(name), "{:.2f}") for name in (OURS, TORCH))
        rows.append([str(entry.problem), _time(entry, COPY), *ratios, entry.plan])
    return Table(f"{results.label}. Device time", rows, _mishaps(results))
