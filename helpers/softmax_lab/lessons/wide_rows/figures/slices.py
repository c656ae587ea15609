"""One row cut into slices: the four stages, and what each slice adds to the row's sum."""

import math

import torch
from matplotlib.axes import Axes

from ....figures.shapes import arrow, block_colour, box, canvas, label, tint
from ....figures.style import GREY, INK, PALE, RIGHT, RUNNING_MAX, WRONG, Picture, new_figure, styled


def slice_pairs(row: torch.Tensor, slices: int) -> tuple[torch.Tensor, torch.Tensor]:
    if row.ndim != 1 or slices < 1 or len(row) % slices:
        raise ValueError(f"Scores of shape {tuple(row.shape)} are not one row of {slices} equal slices.")
    parts = row.view(slices, -1)
    maxes = parts.amax(dim=1)
    return maxes, (parts - maxes[:, None]).exp().nan_to_num().sum(dim=1)


@styled()
def draw_four_stages(row: torch.Tensor, slices: int) -> Picture:
    """For a row of about a dozen scores."""
    maxes, sums = slice_pairs(row, slices)
    m = float(maxes.max())
    s, weights = float((row - m).exp().sum()), torch.softmax(row, dim=0)
    width, gap = len(row) // slices, 0.4
    right = slices * (width + gap) - gap
    figure = new_figure(height=4.4)
    axes = canvas(figure.subplots(), (-4.3, right + 0.1), (-0.7, 7.1))
    for p in range(slices):
        left, colour = p * (width + gap), tint(block_colour(p))
        middle = left + width / 2
        label(axes, middle, -0.4, f"block {p}", color=GREY)
        for j in range(width):
            box(axes, left + j, 0, 1, 0.8, f"{row[p * width + j]:g}", fc=colour)
            box(axes, left + j, 6.2, 1, 0.8, f"{weights[p * width + j]:.2f}".removeprefix("0"), fc=colour)
        box(
            axes,
            left + 0.1,
            2,
            width - 0.2,
            0.8,
            f"$m_{p}$ = {maxes[p]:g},  $s_{p}$ = {sums[p]:.2f}",
            fc=colour,
        )
        arrow(axes, (middle, 0.8), (middle, 2))
        joint = right / 2 + (middle - right / 2) / 3
        arrow(axes, (middle, 2.8), (joint, 4.1))
        arrow(axes, (joint, 4.9), (middle, 6.2))
    box(axes, -0.1, 1.75, right + 0.2, 1.3, fc=PALE, ec="none", zorder=0)
    box(axes, right / 2 - 2.5, 4.1, 5, 0.8, f"$m$ = {m:g},  $s$ = {s:.2f}", ec=INK)
    stages = (
        (0.4, "1  Reduce", "each slice alone"),
        (2.4, "2  Store", "in the workspace"),
        (4.5, "3  Merge", "all the pairs"),
        (6.6, "4  Normalise", "each slice alone"),
    )
    for y, name, detail in stages:
        label(axes, -4.2, y - 0.25, name, ha="left", weight="bold", size=14)
        label(axes, -3.7, y + 0.3, detail, ha="left", color=GREY)
    return Picture.of(
        figure,
        f"{slices} blocks each reduce a slice to a pair and store it in the workspace. The pairs merge into "
        f"m = {m:g} and s = {s:.2f}, with which each block writes its own weights.",
    )


def _scores(axes: Axes, row: torch.Tensor, maxes: torch.Tensor, colours: list[str]) -> None:
    width = len(row) // len(maxes)
    axes.bar(range(len(row)), row.nan_to_num(neginf=0).numpy(), color=[tint(each, 0.7) for each in colours])
    starts = torch.arange(len(maxes)).numpy() * width - 0.4
    axes.hlines(maxes.nan_to_num(neginf=math.nan).numpy(), starts, starts + width - 0.2, color=INK, lw=1.5)
    axes.axhline(float(maxes.max()), color=RUNNING_MAX, ls=":")
    for column in (row == -math.inf).nonzero().flatten().tolist():
        label(axes, column, 0.6, "−∞", color=GREY, size=11)
    axes.set(xticks=[], xlim=(-0.7, len(row) - 0.3), ylim=(0, 1.12 * float(maxes.max())), ylabel="score")
    axes.set_title("The row, with each slice's maximum $m_p$ (solid) and the row's $m$ (dotted)")


@styled()
def draw_slice_merge(row: torch.Tensor, slices: int, m: float, s: float, rescaled: bool) -> Picture:
    """`m` and `s` are what a merge made of the slices' pairs, with or without rescaling them."""
    maxes, sums = slice_pairs(row, slices)
    counted = sums * (maxes - m).exp() if rescaled else sums
    weights = (row - m).exp() / s
    total = float(weights.sum())
    colours = [block_colour(column * slices // len(row)) for column in range(len(row))]
    figure = new_figure(height=4.6, constrained=False)
    _scores(figure.add_axes((0.07, 0.6, 0.91, 0.32)), row, maxes, colours)

    shares = figure.add_axes((0.07, 0.12, 0.41, 0.35))
    shares.bar(range(slices), counted.numpy(), color=[block_colour(p) for p in range(slices)])
    shares.bar(range(slices), sums.numpy(), fill=False, ec=INK)
    shares.set(xticks=range(slices), xlabel="slice p (outline: its own sum $s_p$)")
    shares.set_title(f"What each adds to $s$ = {s:.2f}")

    result = figure.add_axes((0.57, 0.12, 0.41, 0.35))
    result.bar(range(len(row)), weights.numpy(), color=colours)
    result.plot(torch.softmax(row, dim=0).numpy(), "_", color=INK, ms=9, mew=1.5)
    result.set(xlabel="column (dashes: the true weights)")
    result.set_title(f"The weights sum to {total:.3f}", color=RIGHT if abs(total - 1) < 5e-4 else WRONG)
    how = "rescaled and added" if rescaled else "added without rescaling"
    return Picture.of(
        figure,
        f"With P = {slices}, and the sums {how}: m = {m:g}, s = {s:.2f}, and the weights sum to {total:.3f}.",
        compression=1,
    )
