"""Controls over one picture: the frame that every widget uses."""

import html
import struct
import threading
from collections.abc import Callable
from typing import Any

import ipywidgets

from ..figures.style import Picture

# JupyterLab runs a control's callback in a thread of its own, and matplotlib's settings are global.
DRAWING = threading.RLock()


class Panel(ipywidgets.VBox):
    """Redraws `draw(**values)` into one fixed-size image whenever a control changes.

    `interact` and `Output` flicker and can hang a headless run. The first picture also goes into the cell's
    output, for readers who have no kernel.
    """

    def __init__(self, draw: Callable[..., Picture], **controls: ipywidgets.Widget) -> None:
        self.draw, self.controls = draw, controls
        self.image, self.caption = ipywidgets.Image(format="png"), ipywidgets.HTML()
        self.redraw()
        (width,) = struct.unpack(">I", self.picture.png[16:20])
        self.image.layout = ipywidgets.Layout(width=f"{width}px", max_width="100%", height="auto")
        for control in controls.values():
            control.observe(self.redraw, "value")
        self.row = ipywidgets.HBox(list(controls.values()), layout=ipywidgets.Layout(flex_flow="row wrap"))
        super().__init__([self.row, self.image, self.caption])

    def redraw(self, _change: object = None) -> None:
        with DRAWING:
            self.picture = self.draw(**{name: control.value for name, control in self.controls.items()})
            self.image.value = self.picture.png
            # An Image widget has no alt attribute, so the description stands below it.
            self.caption.value = (
                f'<div aria-live="polite" style="line-height:1.4">{html.escape(self.picture.alt)}</div>'
            )

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data, metadata = self.picture._repr_mimebundle_()
        return {**super()._repr_mimebundle_(**kwargs), **data}, metadata
