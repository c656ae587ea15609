"""A slider that shifts a row of scores, with two softmaxes side by side."""

from collections.abc import Callable

import ipywidgets
import torch

from ...figures.float_ranges import FORMATS
from ...figures.style import Picture
from ...widgets.panel import Panel
from .figures import ShiftedScoresFigure

Softmax = Callable[[torch.Tensor], torch.Tensor]

# Whole numbers up to 256 are exact even in bf16, so any error shown comes from the softmax.
SCORES = (1.0, 3.0, 0.0, 2.0, -1.0)
LARGEST_SHIFT = 120


def shift_slider(naive: Softmax, stable: Softmax) -> Panel:
    """Both functions take and return a matrix, and are run at every move.

    `stable` is a learner's answer, checked in fp32 alone. In a narrower dtype, `naive` after the shift is used.
    """
    scores = torch.tensor(SCORES)
    figure = ShiftedScoresFigure(scores)

    def draw(shift: int, dtype: str) -> Picture:
        shifted = (scores + shift).to(FORMATS[dtype])
        x = shifted[None]
        fixed = stable(x.clone()) if x.dtype == torch.float32 else naive(x - x.max())
        return figure.draw(shifted, naive(x.clone())[0], fixed[0])

    slider = ipywidgets.IntSlider(87, min=-LARGEST_SHIFT, max=LARGEST_SHIFT, description="shift")
    slider.layout.width = "560px"
    dtype = ipywidgets.ToggleButtons(options=list(FORMATS), style={"button_width": "70px"})
    return Panel(draw, shift=slider, dtype=dtype)
