"""A recorded sweep, with the estimates for the learner's kernel beside it: hollow, dashed and marked ≈."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from ....figures.style import GREY, INK, TILELANG, WRONG, Picture
from ....timing.results import Shape, SweepTrial, Timings, shape_name
from ..estimates import Estimated, Estimates, NoEstimate
from .latency import LONGEST_BAR, LatencyFigure, Layout

_HOLLOW: dict[str, Any] = {"facecolor": "white", "edgecolor": TILELANG, "linestyle": "--", "linewidth": 1.4}
_ON_THE_MAP = {"wrong answer": "wrong", "outside the model": "none"}
_OWN_BAR = -0.29


def _about(time_us: float) -> str:
    """Two digits, since the model is good for no more."""
    return f"{float(f'{time_us:.2g}'):.{int(time_us < 9.95)}f}"


class EstimatedLatencyFigure(LatencyFigure):
    layout = Layout(
        height=4.7,
        bottom=0.245,
        top=0.865,
        bar_height=0.26,
        kernel_bar=0.0,
        torch_bar=0.28,
        time_in_cell=-0.2,
    )

    def __init__(self, timings: Timings, estimates: Estimates) -> None:
        self.estimates = estimates
        self._found: dict[SweepTrial, Estimated | NoEstimate] = {}
        super().__init__(timings)

    def _explain(self, figure: Figure) -> None:
        figure.text(0.2625, 0.885, "recorded; below it yours, estimated", ha="center", color=GREY, size=12)
        key = [Patch(label=f"your kernel, {self.estimates.label}", **_HOLLOW), *self._key("reference kernel")]
        figure.legend(handles=key, ncols=4, loc="center", bbox_to_anchor=(0.5, 0.085), columnspacing=1.2)
        footer = f"{self.timings.label}, with PyTorch and a copy"
        figure.text(0.5, 0.015, footer, ha="center", color=GREY, size=12)

    def draw(self, shape: Shape, block_n: int, block_m: int, threads: int) -> Picture:
        recorded = super().draw(shape, block_n, block_m, threads)
        own = self._in_words(self._found.get(SweepTrial(shape, block_n, block_m, threads)))
        return Picture(recorded.png, f"{own} {recorded.alt}")

    def _in_words(self, found: Estimated | NoEstimate | None) -> str:
        if found is None:
            return "Your kernel: the estimate has not come yet."
        if isinstance(found, NoEstimate):
            return f"Your kernel has no estimate here: {found.obstacle}. {found.detail}"
        return (
            f"Your kernel: about {_about(found.time_us)} µs ({self.estimates.label}). "
            f"Bottleneck: {found.bottleneck}. {found.headline}"
        )

    def catch_up(self) -> list[SweepTrial]:
        """Takes in the estimates that have come, and names their trials. Each is drawn once, onto its kept map."""
        new = {
            trial: found for trial, found in self.estimates.found.copy().items() if trial not in self._found
        }
        for trial, found in new.items():
            kept = trial.shape, trial.threads or 0
            with self.backdrop.frame(over=self.heat_maps[kept]):
                self._own_cell(self.widths.index(trial.block_m), self.heights.index(trial.block_n), found)
            self.heat_maps[kept] = self.backdrop.keep()
        self._found |= new
        return list(new)

    def _own_cell(self, x: int, y: int, found: Estimated | NoEstimate) -> None:
        if isinstance(found, Estimated):
            text, colour = f"≈{_about(found.time_us)}", INK
        else:
            text, colour = _ON_THE_MAP.get(found.obstacle, "fails"), WRONG
        self.map.add_patch(Rectangle((x - 0.42, y + 0.02), 0.84, 0.39, **_HOLLOW))
        size = min(11, 50 / len(text))
        self.map.text(x, y + 0.235, text, ha="center", va="center", size=size, color=colour)

    def _kernel_bars(self, trial: SweepTrial) -> None:
        super()._kernel_bars(trial)
        for place, shape in enumerate(self.timings.shapes):
            self._own_bar(place + _OWN_BAR, shape, self._found.get(trial._replace(shape=shape)))
        if isinstance(found := self._found.get(trial), Estimated):
            text = f"estimated bottleneck at {shape_name(trial.shape)}: {found.bottleneck}"
            self.bars.text(
                0.755, 0.885, text, transform=self.backdrop.figure.transFigure, ha="center", size=12
            )

    def _own_bar(self, y: float, shape: Shape, found: Estimated | NoEstimate | None) -> None:
        if not isinstance(found, Estimated):
            text, colour = (f"yours: {found.obstacle}", WRONG) if found else ("yours: to come", GREY)
            self.bars.text(1.1, y, text, va="center", size=12, color=colour)
            return
        ratio, height = found.time_us / self.timings.rivals[shape].copy_us, self.layout.bar_height
        self.bars.add_patch(Rectangle((0, y - height / 2), min(ratio, LONGEST_BAR), height, **_HOLLOW))
        self._label_bar(y, ratio, f"≈{_about(found.time_us)}", INK)
