"""A race's standings as tables."""

from .standings import COPY, OURS, TORCH, Heat, Standings
from .table import Table, cell
from .targets import targets


def _time(heat: Heat, contender: str) -> str:
    found = heat.results[contender]
    return found.outcome if found.device_us is None else f"{found.device_us:.1f}"


def _mishaps(standings: Standings) -> list[str]:
    notes = [
        f"{name} is not installed: {found.detail}"
        if found.outcome == "not installed"
        else f"{name} on {heat.problem}, {found.outcome}: {found.detail}"
        for heat in standings.heats
        for name, found in heat.results.items()
        if found.outcome != "correct"
    ]
    return list(dict.fromkeys(notes))


def times_table(standings: Standings) -> Table:
    rows = [["shape", *standings.contenders, "÷ copy", "÷ fastest rival", "largest error", "extra bytes"]]
    for heat in standings.heats:
        ours = heat.results[OURS]
        rows.append(
            [
                str(heat.problem),
                *(_time(heat, name) for name in standings.contenders),
                cell(heat.ratio(OURS), "{:.3f}"),
                cell(heat.ratio(OURS, heat.fastest_rival or TORCH), "{:.3f}"),
                cell(ours.largest_error, "{:.1e}"),
                cell(ours.extra_bytes, "{:,}"),
            ]
        )
    notes = []
    for heat in standings.heats:
        if walls := [f"{name} {found.wall_us:.1f}" for name, found in heat.results.items() if found.wall_us]:
            notes.append(f"Wall time in µs at {heat.problem}: {', '.join(walls)}.")
    title = f"{standings.label}. Device time in µs; the last four columns are about {OURS}"
    return Table(title, rows, notes + _mishaps(standings))


def targets_table(standings: Standings) -> Table:
    rows = [[target.measure, target.goal, target.measured, target.verdict] for target in targets(standings)]
    return Table(
        "Targets, which are set for an H100 or H200", [["measure", "target", "measured", "verdict"], *rows]
    )


def plans_table(standings: Standings) -> Table:
    rows = [[str(heat.problem), heat.plan] for heat in standings.heats]
    return Table(f"The plans chosen on {standings.card.name}", [["shape", "plan"], *rows])


def widths_table(standings: Standings) -> Table:
    rows = [["shape", "copy µs", f"{OURS} ÷ copy", f"{TORCH} ÷ copy", "plan"]]
    for heat in standings.heats:
        ratios = (cell(heat.ratio(name), "{:.2f}") for name in (OURS, TORCH))
        rows.append([str(heat.problem), _time(heat, COPY), *ratios, heat.plan])
    return Table(f"{standings.label}. Device time", rows, _mishaps(standings))
