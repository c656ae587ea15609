"""The cross-entropy: what it measures, where it becomes infinite, its partial results, and what it costs."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from matplotlib.patches import Rectangle

from ....figures.scores import short
from ....figures.style import (
    BLUE,
    COPY_FLOOR,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PADDING,
    PYTORCH,
    RIGHT,
    RUNNING_MAX,
    RUNNING_SUM,
    SKY,
    TILELANG,
    WRONG,
    YELLOW,
    Picture,
    new_figure,
    styled,
)


@styled()
def draw_loss_curve(labels: Sequence[str], chances: torch.Tensor) -> Picture:
    """Each row's target weight as a numbered point on -log, with a key beside it."""
    figure = new_figure(height=3.6)
    axes, key = figure.subplots(1, 2, width_ratios=(1.15, 1))
    points = sorted(zip(chances.tolist(), labels, strict=True))
    weights = np.geomspace(points[0][0] / 3, 1, 200)
    axes.plot(weights, -np.log(weights), color=SKY)
    key.text(1, 1, "loss", ha="right", va="center", color=GREY)
    for number, (chance, label) in enumerate(points, start=1):
        loss, height = -math.log(chance), 1 - number / (len(points) + 0.3)
        axes.plot(chance, loss, "o", color=BLUE)
        # Neighbours take opposite sides of the curve.
        offset = (-14, -12) if number % 2 == 0 and loss > 0.3 else (4, 5)
        axes.annotate(str(number), (chance, loss), offset, textcoords="offset points")
        key.text(0, height, f"{number}  {label}", va="center", fontsize=12, parse_math=False)
        key.text(1, height, f"{loss:.2f}", ha="right", va="center", fontsize=12)
    axes.set(xlabel="the target's weight", ylabel="loss", xlim=(-0.04, 1.04), ylim=(-0.25, None))
    key.axis("off")
    listed = "; ".join(f"{label}: {-math.log(chance):.2f}" for chance, label in points)
    return Picture.of(figure, f"The loss falls steeply at first, and is 0 at a weight of 1. {listed}.")


@styled()
def draw_lost_losses() -> Picture:
    """-log(softmax) of a row of two scores, as the target falls behind the other."""
    figure = new_figure(height=3.3)
    axes = figure.subplots()
    gaps, top = torch.arange(0, 130, 0.25), 140
    rows = torch.stack([torch.zeros_like(gaps), -gaps], dim=1)
    axes.plot(gaps, -rows.double().log_softmax(1)[:, 1], color=RIGHT, linewidth=6, alpha=0.4)
    axes.text(120, 108, "the true\nloss", color=RIGHT, va="top")
    limits = []
    for name, dtype, colour in (("fp32", torch.float32, BLUE), ("fp16", torch.float16, WRONG)):
        losses = -rows.to(dtype).softmax(1).log()[:, 1].float()
        limit = float(gaps[losses.isinf()][0])
        axes.plot(gaps, losses.clamp(max=2 * top), color=colour)
        axes.text(limit - 1.5, top - 4, f"{name}:\n∞ from {limit:.0f}", color=colour, ha="right", va="top")
        limits.append(f"{limit:.0f} in {name}")
    axes.set(xlabel="how far the target's score lies below the best one", ylabel="−log(softmax)")
    axes.set(xlim=(-2, 130), ylim=(0, top))
    return Picture.of(
        figure,
        "The true loss grows in a straight line with the target's distance below the best score. The logarithm "
        f"of the softmax jumps to infinity at a distance of {' and '.join(limits)}.",
    )


@styled()
def draw_running_pairs(scores: torch.Tensor, block_m: int) -> Picture:
    """A row's tiles stacked, so that each column ends in its own partial result."""
    tiles = torch.nn.functional.pad(scores, (0, -len(scores) % block_m), value=-math.inf).view(-1, block_m)
    figure = new_figure(height=3.9)
    axes = figure.subplots()
    axes.axis("off")
    colours, pairs_at = (SKY, ORANGE, YELLOW, RUNNING_MAX), len(tiles) + 0.9
    merged_at, middle = pairs_at + 2.1, (block_m - 1) / 2

    def arrow(start: tuple[float, float], end: tuple[float, float]) -> None:
        axes.annotate("", end, start, arrowprops={"arrowstyle": "->", "color": GREY, "linewidth": 1.5})

    def pair(x: float, y: float, part: torch.Tensor) -> str:
        m, s = float(part.max()), float((part - part.max()).exp().sum())
        axes.text(x, y - 0.24, f"m = {m:g}", color=RUNNING_MAX, ha="center", va="center", weight="bold")
        axes.text(x, y + 0.24, f"s = {s:.2f}", color=RUNNING_SUM, ha="center", va="center", weight="bold")
        return f"({m:g}, {s:.2f})"

    pairs = []
    for j, column in enumerate(tiles.T):
        axes.text(j, -0.8, f"column {j}", ha="center", va="center")
        for k, score in enumerate(column.tolist()):
            colour = PADDING if score == -math.inf else colours[j % len(colours)]
            axes.add_patch(Rectangle((j - 0.46, k - 0.42), 0.92, 0.84, facecolor=colour, alpha=0.5))
            axes.text(j, k, "−∞" if score == -math.inf else short(score), ha="center", va="center")
        arrow((j, len(tiles) - 0.55), (j, pairs_at - 0.5))
        pairs.append(pair(j, pairs_at, column))
        arrow((j, pairs_at + 0.55), (middle + (j - middle) * 0.2, merged_at - 0.55))
    for k in range(len(tiles)):
        axes.text(-0.6, k, f"tile {k}", ha="right", va="center")
    whole = pair(middle, merged_at, scores)
    notes = {
        (len(tiles) - 1)
        / 2: "Each column's partial result\ngets one score per tile.\nNo thread waits for another.",
        merged_at - 0.8: "At the row's end, the partial\nresults are merged, once.",
    }
    for height, note in notes.items():
        axes.text(block_m - 0.3, height, note, va="center", color=INK)
    axes.set(xlim=(-1.2, block_m + 1.8), ylim=(merged_at + 0.6, -1.15))
    return Picture.of(
        figure,
        f"{len(scores)} scores in {len(tiles)} stacked tiles. Each of the {block_m} columns has its own partial "
        f"result (m, s): {', '.join(pairs)}. These merge into the row's, {whole}.",
    )


@styled()
def draw_loss_times(times: Mapping[str, float], label: str) -> Picture:
    """`times` is in µs: PyTorch's first, then the kernel's settings, the finished kernel, and a plain read."""
    figure = new_figure(height=1.3 + 0.33 * len(times))
    axes = figure.subplots()
    colours = [PYTORCH, *[TILELANG] * (len(times) - 3), GREEN, COPY_FLOOR]
    drawn = axes.barh(list(times), list(times.values()), color=colours, height=0.7)
    axes.bar_label(drawn, fmt="{:,.0f}", padding=4)
    axes.invert_yaxis()
    axes.margins(x=0.08, y=0.02)
    axes.set_xlabel("device time (µs); shorter is better")
    figure.suptitle(label, fontsize=13)
    listed = "; ".join(f"{method}: {time:,.0f} µs" for method, time in times.items())
    return Picture.of(figure, f"{label}. {listed}.")
