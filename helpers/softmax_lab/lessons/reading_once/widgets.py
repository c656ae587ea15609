"""Lesson 09's controls: over the timings, and over a row's alignment."""

from collections.abc import Mapping
from functools import cache

import ipywidgets

from ...figures.style import Picture
from ...widgets.panel import Panel
from .figures.alignment import ROWS, SHOWN_BYTES, AlignmentFigure
from .figures.traffic import draw_race
from .timing import Matrix, ReadingTimes


def race_explorer(results: ReadingTimes, predicted: Mapping[str, float], start: Matrix) -> Panel:
    shapes = {shape.columns: shape for shape in results.times if shape.dtype == "float32"}

    @cache
    def draw(columns: int) -> Picture:
        return draw_race(results, shapes[columns], predicted)

    buttons = ipywidgets.ToggleButtons(
        options=sorted(shapes), value=start.columns, description="columns", style={"button_width": "80px"}
    )
    return Panel(draw, columns=buttons)


def alignment_explorer() -> Panel:
    columns = ipywidgets.IntSlider(8, min=1, max=SHOWN_BYTES // ROWS // 4, description="columns")
    itemsize = ipywidgets.ToggleButtons(options={"fp32": 4, "bf16": 2}, style={"button_width": "70px"})
    return Panel(AlignmentFigure().draw, columns=columns, itemsize=itemsize)
