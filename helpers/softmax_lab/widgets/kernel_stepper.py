"""A slider and two buttons over the steps of one block."""

from typing import Any

import ipywidgets

from ..execution.watching import BlockHistory
from ..figures.fragments import draw_step

# Left alone, an HTML widget grows to its longest line of code, and the cell scrolls sideways.
_FIT_THE_CELL = "<style>.softmax-lab-step .widget-html-content {min-width:0}</style>"


class KernelStepper(ipywidgets.VBox):
    """The first view also goes into the cell's output, for readers who have no kernel."""

    def __init__(self, history: BlockHistory, start: int = 1) -> None:
        self.history, self.screen = history, ipywidgets.HTML()
        self.screen.add_class("softmax-lab-step")
        self.slider = ipywidgets.IntSlider(start, min=1, max=len(history.steps), description="step")
        self.back, self.forward = ipywidgets.Button(description="Back"), ipywidgets.Button(description="Next")
        self.back.on_click(lambda _: self._move(-1))
        self.forward.on_click(lambda _: self._move(1))
        self.slider.observe(self.redraw, "value")
        self.redraw()
        super().__init__([ipywidgets.HBox([self.back, self.forward, self.slider]), self.screen])

    def _move(self, steps: int) -> None:
        self.slider.value += steps  # the slider keeps it in range

    def redraw(self, _change: object = None) -> None:
        self.view = draw_step(self.history, self.slider.value - 1)
        self.screen.value = _FIT_THE_CELL + self.view.html

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, Any]:
        return {
            **super()._repr_mimebundle_(**kwargs),
            "text/html": self.view.html,
            "text/plain": self.view.text,
        }
