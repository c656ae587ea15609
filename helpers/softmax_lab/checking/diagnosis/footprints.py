"""The simulator's counts of reads and writes, in words."""

import numpy as np

from ...simulator.record import Simulation

_MOST_RUNS = 3


def _positions(unit: str, chosen: np.ndarray) -> str:
    """Such as "rows 16 to 63", or "rows 1, 3, 5 and 12 more"."""
    positions = np.flatnonzero(chosen)
    runs = np.split(positions, np.flatnonzero(np.diff(positions) > 1) + 1)
    words = [str(run[0]) if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs[:_MOST_RUNS]]
    if rest := sum(map(len, runs[_MOST_RUNS:])):
        words.append(f"{rest:,} more")
    listed = " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
    return f"{unit}{'s' * (len(positions) > 1)} {listed}"


def region(chosen: np.ndarray, name: str, whole: str = "all") -> str:
    """The chosen elements of a tensor. There must be some."""
    if chosen.all():
        return name if chosen.size == 1 else f"{whole} of {name}"
    if chosen.ndim == 1:
        return f"{_positions('element', chosen)} of {name}"
    plane = np.asarray(chosen.reshape(-1, *chosen.shape[-2:]).any(axis=0))
    rows, columns = (np.asarray(plane.any(axis=axis)) for axis in (1, 0))
    if (chosen == np.outer(rows, columns)).all():
        parts = [
            _positions(unit, each) for unit, each in (("column", columns), ("row", rows)) if not each.all()
        ]
        return f"{' in '.join(parts)} of {name}"
    first = ", ".join(str(axis[0]) for axis in chosen.nonzero())
    return f"{int(chosen.sum()):,} elements of {name} (the first is {name}[{first}])"


def writes_in_words(simulation: Simulation) -> str:
    """Empty if all of the result was written."""
    for name, unwritten in simulation.unwritten().items():
        counts, missing = (
            simulation.writes[name],
            f"nothing wrote {region(unwritten, name, 'any')}.",
        )
        if counts.max() <= 1:
            return missing[0].upper() + missing[1:]
        most = counts.max()
        times = "twice" if most == 2 else f"{most:,} times"
        return f"The kernel wrote {region(counts == most, name)} {times}, and {missing}"
    return ""


def unread_in_words(simulation: Simulation, needed: Simulation) -> str:
    """What one run left unread, of the inputs that a right run reads."""
    for name in simulation.input_names:
        if (unread := (simulation.reads[name] == 0) & (needed.reads[name] > 0)).any():
            return f"Nothing read {region(unread, name, 'any')}."
    return ""
