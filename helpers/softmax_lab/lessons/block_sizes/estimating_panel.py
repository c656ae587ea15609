"""The latency plot that fills in the learner's estimates as they come."""

import asyncio
import contextlib
import sys

import ipywidgets

from ...execution.interrupts import one_line_on_interrupt
from ...execution.status import in_notebook
from ...timing.results import SweepTrial, Timings
from ...widgets.panel import DRAWING, Panel
from .estimates import Estimates
from .figures.estimated_latency import EstimatedLatencyFigure
from .working_ahead import Request, estimator, is_shown, within_reach


def _someone_is_watching() -> bool:
    """A front end offers to answer `input()`. nbclient, and so every headless run, does not."""
    if not in_notebook():
        return False
    request = sys.modules["IPython"].get_ipython().kernel.get_parent()
    return bool(request.get("content", {}).get("allow_stdin"))


class EstimatingPanel(Panel):
    """In a headless run the first picture is the only one, so there it waits for its bars and does no more."""

    def __init__(self, timings: Timings, estimates: Estimates, **controls: ipywidgets.Widget) -> None:
        self.timings, self.estimates = timings, estimates
        self._loop = asyncio.get_running_loop() if in_notebook() else None
        self._figure = EstimatedLatencyFigure(timings, estimates)
        super().__init__(self._figure.draw, **controls)
        self.bar = ipywidgets.IntProgress(layout=ipywidgets.Layout(width="150px"))
        self.status = ipywidgets.Label()
        self.children = [self.row, ipywidgets.HBox([self.bar, self.status]), self.image, self.caption]
        for control in controls.values():
            control.observe(self._work_ahead, "value")
        if _someone_is_watching():
            self._work_ahead()
        else:
            self._wait_for_bars()

    @property
    def chosen(self) -> SweepTrial:
        return SweepTrial(**{name: control.value for name, control in self.controls.items()})

    def _request(self) -> Request:
        return Request(self.estimates, within_reach(self.chosen, self.timings), self._refresh_soon)

    def _wait_for_bars(self) -> None:
        with one_line_on_interrupt():
            for shape in self.timings.shapes:
                self.estimates.work_out(self.chosen._replace(shape=shape))
        self._refresh()

    def _work_ahead(self, _change: object = None) -> None:
        estimator.serve(self._request())
        self._show_progress()

    def _refresh_soon(self) -> None:
        """Between cells: drawing changes matplotlib's settings, which a running cell may be using."""
        if self._loop is None:
            self._refresh()
            return
        with contextlib.suppress(RuntimeError):  # the kernel is shutting down
            self._loop.call_soon_threadsafe(self._refresh)

    def _refresh(self) -> None:
        with DRAWING:
            if any(is_shown(trial, self.chosen) for trial in self._figure.catch_up()):
                self.redraw()
            self._show_progress()

    def _show_progress(self) -> None:
        with DRAWING:
            request, served = self._request(), estimator.request
            total = len(request.trials)
            done = total - len(request.missing)
            self.bar.max, self.bar.value = total, done
            count = f"{done} of {total} settings near the sliders"
            if done == total:
                self.status.value = f"Estimated your kernel at all {total} settings near the sliders."
            elif served and served.estimates is self.estimates:
                self.status.value = f"Estimating your kernel: {count}."
            else:
                self.status.value = f"Paused at {count}. Move one to go on."
