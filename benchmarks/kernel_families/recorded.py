"""The recordings of the families, and how far a set of times is from them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from softmax_lab.timing.recording import Recording, Row

from . import points
from .family import Point

FOLDER = Path(__file__).with_name("recordings")


def recorded_points(path: Path) -> list[tuple[Point, Row]]:
    """Those that ran and were right."""
    rows = {row["point"]: row for row in Recording.load(path).tables["points"] if "failure" not in row}
    return [(point, rows[point.name]) for point in points() if point.name in rows]


def median_error(estimated: Sequence[float], measured: Sequence[float]) -> float:
    return float(np.median(np.abs(np.divide(estimated, measured) - 1)))
