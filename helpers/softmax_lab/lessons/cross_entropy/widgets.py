"""A slider over the steps of gradient descent on one row of scores."""

from collections.abc import Sequence

import ipywidgets
import torch

from ...figures.style import Picture
from ...widgets.panel import Panel
from .figures.descent import DescentFigure

STEPS, STEP_SIZE = 20, 0.5


def descend(scores: torch.Tensor, target: int) -> torch.Tensor:
    """The scores at the start, and after each step against the gradient of their cross-entropy."""
    history, is_target = [scores], (torch.arange(len(scores)) == target).float()
    for _ in range(STEPS):
        history.append(history[-1] - STEP_SIZE * (history[-1].softmax(0) - is_target))
    return torch.stack(history)


def descent(words: Sequence[str], scores: torch.Tensor, target: str) -> Panel:
    figure = DescentFigure(words)

    def draw(step: int, target: str) -> Picture:
        column = words.index(target)
        return figure.draw(descend(scores, column), column, step)

    step = ipywidgets.IntSlider(0, min=0, max=STEPS, description="step")
    return Panel(
        draw, step=step, target=ipywidgets.Dropdown(options=words, value=target, description="target")
    )
