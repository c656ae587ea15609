"""A few shifted scores against the window of their dtype, above two softmaxes' weights for them."""

import math

import torch
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from ...figures.backdrop import Backdrop
from ...figures.float_ranges import Window, shade_window, verdict, window_legend
from ...figures.style import BLUE, INK, WRONG, Picture, new_figure, styled

SPAN = (-130, 130)


class ShiftedScoresFigure:
    def __init__(self, scores: torch.Tensor) -> None:
        with styled():
            figure = new_figure(height=4.2, constrained=False)
            self.line = figure.add_axes((0.075, 0.78, 0.9, 0.11), xlim=SPAN, ylim=(0, 1), yticks=[])
            self.line.set_ylabel("scores")
            self.line.spines["left"].set_visible(False)
            figure.legend(handles=window_legend(), loc="upper center", ncols=3)
            self.sides = [figure.add_axes((left, 0.13, 0.41, 0.47)) for left in (0.075, 0.565)]
            right = torch.softmax(scores.double(), dim=0).tolist()
            for axes in self.sides:
                axes.bar(range(len(right)), right, width=0.8, fill=False, edgecolor=INK)
                axes.set(ylim=(0, 1.15), yticks=[0, 0.5, 1], ylabel="weight", xlabel="score before the shift")
                axes.set_xticks(range(len(right)), [f"{score:g}".replace("-", "−") for score in scores])
                axes.set_autoscale_on(False)
            self.right, self.backdrop = right, Backdrop(figure)

    def draw(self, shifted: torch.Tensor, naive: torch.Tensor, stable: torch.Tensor) -> Picture:
        with self.backdrop.frame():
            shade_window(self.line, Window.of(shifted.dtype), SPAN, 0, 1)
            self.line.plot(
                shifted.tolist(), torch.linspace(0.2, 0.8, len(shifted)), "o", color=INK, markersize=5
            )
            verdicts = [
                self._draw_weights(axes, name, weights, shifted)
                for axes, name, weights in zip(self.sides, ("naive", "stable"), (naive, stable), strict=True)
            ]
        scores = f"Scores from {float(shifted.min()):g} to {float(shifted.max()):g} in {shifted.dtype}"
        return self.backdrop.picture(f"{scores}. {'; '.join(verdicts)}.")

    def _draw_weights(self, axes: Axes, name: str, weights: torch.Tensor, shifted: torch.Tensor) -> str:
        words, colour = verdict(weights, shifted)
        title = f"{name.capitalize()}: {words}"
        axes.text(
            0.5, 1.04, title, color=colour, weight="bold", size=15, ha="center", transform=axes.transAxes
        )
        for place, weight in enumerate(weights.tolist()):
            height = min(weight, 1.0) if math.isfinite(weight) else 0.0
            axes.add_patch(
                Rectangle((place - 0.32, 0), 0.64, height, color=WRONG if colour == WRONG else BLUE, lw=0)
            )
            text, ink = ("NaN", WRONG) if math.isnan(weight) else (f"{weight:.3f}", INK)
            axes.text(place, max(height, self.right[place]) + 0.03, text, color=ink, ha="center", size=12)
        return title
