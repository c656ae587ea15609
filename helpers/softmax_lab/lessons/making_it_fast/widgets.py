"""Lesson 15's controls: over a tile's banks, and over a multiprocessor's room."""

from functools import cache

import ipywidgets

from ...widgets.panel import Panel
from .figures.limits import draw_occupancy
from .figures.memory import draw_banks

_WHOLE_LABEL = {"description_width": "initial"}


def bank_explorer() -> Panel:
    length = ipywidgets.IntSlider(32, min=32, max=64, description="words in a row", style=_WHOLE_LABEL)
    return Panel(cache(draw_banks), row_length=length)


def occupancy_explorer() -> Panel:
    threads = ipywidgets.SelectionSlider(options=[32, 64, 128, 256, 512, 1024], description="threads")
    shared = ipywidgets.IntSlider(60, min=0, max=120, step=4, description="shared KiB", style=_WHOLE_LABEL)
    return Panel(cache(draw_occupancy), threads=threads, shared_kib=shared)
