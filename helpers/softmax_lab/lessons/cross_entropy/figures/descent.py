"""One step of gradient descent on a row of scores: its weights, their gradient, and the loss so far."""

from collections.abc import Sequence

import torch

from ....figures.style import BLUE, GREY, PALE, RIGHT, Picture, new_figure, styled


class DescentFigure:
    """Keeps its artists between draws, so that a slider can drive it."""

    @styled()
    def __init__(self, words: Sequence[str]) -> None:
        self.words, self.figure = words, new_figure(height=3.3, constrained=False)
        places = range(len(words))
        weights = self.figure.add_axes(
            (0.09, 0.18, 0.25, 0.7), title="weight", xlim=(0, 1), xticks=(0, 0.5, 1)
        )
        gradient = self.figure.add_axes(
            (0.39, 0.18, 0.26, 0.7), title="gradient", xlim=(-1, 1), xticks=(-1, 0, 1)
        )
        self.curve = self.figure.add_axes((0.73, 0.18, 0.25, 0.7), xlabel="step")
        self.bars = [axes.barh(places, [0] * len(words), height=0.7) for axes in (weights, gradient)]
        weights.set_yticks(places, words, parse_math=False)
        gradient.set(yticks=[], xlabel="← to be raised  |  to be lowered →")
        gradient.xaxis.label.set_fontsize(12)
        gradient.spines["left"].set_position("zero")
        for axes in (weights, gradient):
            axes.invert_yaxis()
        (self.whole,) = self.curve.plot([], [], color=PALE)
        (self.so_far,) = self.curve.plot([], [], color=GREY, marker="o", markevery=[-1], clip_on=False)

    @styled()
    def draw(self, history: torch.Tensor, target: int, step: int) -> Picture:
        """`history` has the row's scores after each step."""
        losses, weights = -history.log_softmax(1)[:, target], history[step].softmax(0)
        gradient = weights - (torch.arange(len(weights)) == target).float()
        for bars, values in zip(self.bars, (weights, gradient), strict=True):
            for column, (bar, value) in enumerate(zip(bars, values.tolist(), strict=True)):
                bar.set(width=value, color=RIGHT if column == target else BLUE)
        self.whole.set_data(range(len(losses)), losses)
        self.so_far.set_data(range(step + 1), losses[: step + 1])
        self.curve.set(xlim=(0, len(losses) - 1), ylim=(0, float(losses[0]) * 1.05))
        self.curve.set_title(f"loss: {losses[step]:.2f}")
        return Picture.of(
            self.figure,
            f"At step {step}, the target, {self.words[target]}, has weight {weights[target]:.2f} and derivative "
            f"{gradient[target]:.2f}. The loss is {losses[step]:.2f}.",
            compression=1,
        )
