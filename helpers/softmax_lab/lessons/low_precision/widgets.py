"""Add one term again and again, and watch the sum stall."""

import ipywidgets

from ...figures.float_ranges import FORMATS
from ...widgets.panel import Panel
from .figures.rounding import MOST_TERMS, StallFigure


def stall_explorer() -> Panel:
    added = ipywidgets.IntSlider(1500, min=1, max=MOST_TERMS, description="terms")
    added.layout.width = "440px"
    term = ipywidgets.Dropdown(options=[1.0, 0.7, 0.1, 0.001], value=0.7, description="each term")
    term.layout.width = "180px"
    formats = ipywidgets.ToggleButtons(options=list(FORMATS), value="fp16", style={"button_width": "70px"})
    return Panel(StallFigure().draw, added=added, term=term, format_name=formats)
