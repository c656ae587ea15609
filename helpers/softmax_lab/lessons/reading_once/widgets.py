"""Lesson 09's controls: over the timings, and over a row's alignment."""

from collections.abc import Mapping
from functools import cache

import ipywidgets

from ...figures.style import Picture
from ...widgets.panel import Panel
from .figures.alignment import ROWS, SHOWN_BYTES, AlignmentFigure
from .figures.traffic import draw_race
from .timing import Heat, Race


def race_explorer(race: Race, predicted: Mapping[str, float], start: Heat) -> Panel:
    heats = {heat.columns: heat for heat in race.times if heat.dtype == "float32"}

    @cache
    def draw(columns: int) -> Picture:
        return draw_race(race, heats[columns], predicted)

    buttons = ipywidgets.ToggleButtons(
        options=sorted(heats), value=start.columns, description="columns", style={"button_width": "80px"}
    )
    return Panel(draw, columns=buttons)


def alignment_explorer() -> Panel:
    columns = ipywidgets.IntSlider(8, min=1, max=SHOWN_BYTES // ROWS // 4, description="columns")
    itemsize = ipywidgets.ToggleButtons(options={"fp32": 4, "bf16": 2}, style={"button_width": "70px"})
    return Panel(AlignmentFigure().draw, columns=columns, itemsize=itemsize)
