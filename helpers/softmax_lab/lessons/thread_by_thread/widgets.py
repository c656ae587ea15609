"""Lesson 16's controls: which thread is late, and whether the others wait for it."""

from collections.abc import Sequence
from functools import cache, partial

import ipywidgets

from ...widgets.panel import Panel
from .figures.race import draw_race


def race_explorer(scores: Sequence[float]) -> Panel:
    if len(scores) not in (2, 4, 8, 16):
        raise ValueError(f"The tree takes 2, 4, 8 or 16 scores, not {len(scores)}.")
    late = ipywidgets.IntSlider(len(scores) - 1, max=len(scores) - 1, description="late thread")
    barriers = ipywidgets.Checkbox(False, description="barriers")
    return Panel(cache(partial(draw_race, tuple(scores))), late=late, barriers=barriers)
