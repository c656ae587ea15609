"""Where 16 bits do no harm: the weights that underflow, and the two ends of a kernel."""

import math

import numpy as np
import torch
from matplotlib.patches import Rectangle

from ....figures.matrices import grid_axes
from ....figures.style import BLUE, GREY, INK, ORANGE, PALE, WRONG, Picture, new_figure, styled

_FP16_ZERO = 2.0**-25  # half the smallest subnormal: anything up to this rounds to 0


@styled()
def draw_underflow(weights: torch.Tensor) -> Picture:
    """One row's weights by size: how many there are of each, and how much they weigh together."""
    values = weights.double().numpy()
    if values.ndim != 1 or not (values > 0).all():
        raise ValueError("This needs one row of weights, all above 0.")
    powers, limit = np.log10(values), math.log10(_FP16_ZERO)
    # One edge falls on the limit, so that no bar lies on both sides of it.
    edges = limit + 0.5 * np.arange(min(-1, math.floor(2 * (powers.min() - limit))), 17)
    figure = new_figure(height=3.3)
    panels = figure.subplots(1, 2, sharey=True)
    titles = []
    shares = {"of the tokens": np.full(len(values), 1 / len(values)), "of the weight": values}
    for axes, (words, share) in zip(panels, shares.items(), strict=True):
        heights, _ = np.histogram(powers, edges, weights=100 * share)
        colours = [WRONG if edge < limit else BLUE for edge in edges[:-1]]
        axes.bar(edges[:-1], heights, 0.46, align="edge", color=colours)
        axes.axvline(limit, color=INK, ls="--", lw=1.2)
        axes.text(limit - 0.2, 0.92, "0 in fp16 ←", ha="right", transform=axes.get_xaxis_transform())
        titles.append(f"{100 * share[values <= _FP16_ZERO].sum():.2g}% {words}")
        axes.set(title=f"lost: {titles[-1]}", xlabel="size of a weight")
        axes.xaxis.set_major_formatter(lambda power, _: f"$10^{{{power:.0f}}}$")
        axes.locator_params(axis="x", integer=True, nbins=5)
    panels[0].set(ylabel="share of the row, %")
    panels[0].set_ylim(top=1.15 * panels[0].get_ylim()[1])
    return Picture.of(figure, f"Two histograms of a row's weights. fp16 loses {' and '.join(titles)}.")


@styled()
def draw_mixed_precision() -> Picture:
    figure = new_figure(height=2.3)
    axes = grid_axes(figure, (0, 12), (-0.9, 2.3))
    steps = ("scores", "max", "subtract", "exp", "sum", "divide", "weights")
    for left, name in zip((0.2, 2.85, 4.13, 5.41, 6.69, 7.97, 10.6), steps, strict=True):
        stored = name in ("scores", "weights")
        top, height, colour = (0.4, 0.7, ORANGE) if stored else (0.05, 1.4, BLUE)
        axes.add_patch(Rectangle((left, top), 1.18, height, facecolor=colour, alpha=0.35))
        axes.text(left + 0.59, 0.75, name, ha="center", va="center")
    axes.add_patch(Rectangle((2.7, -0.15), 6.6, 1.8, facecolor=PALE, alpha=0.5, zorder=0))
    for left, words in ((1.45, "widen:\nexact"), (9.35, "round:\nonce")):
        axes.annotate("", (left + 1.2, 0.75), (left, 0.75), arrowprops={"arrowstyle": "->", "lw": 2})
        axes.text(left + 0.6, 1.0, words, ha="center", va="top", size=12)
    for middle, place, bits in (
        (0.85, "global memory", 16),
        (6, "registers", 32),
        (11.15, "global memory", 16),
    ):
        axes.text(middle, -0.4, place, ha="center", color=GREY)
        axes.text(middle, 2.1, f"{bits} bits", ha="center", weight="bold")
    return Picture.of(
        figure,
        "16-bit scores are widened, exactly, as they enter the registers. The maximum, subtraction, "
        "exponential, sum and division use 32 bits. Each weight is rounded to 16 bits once, as it is stored.",
    )
