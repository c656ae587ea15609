"""The two passes over a row: what each computes, and what the first gives the second."""

import numpy as np
import torch

from ...figures.shapes import arrow, box, canvas, label, tint
from ...figures.style import (
    BLUE,
    GREY,
    PADDING,
    PYTORCH,
    RUNNING_MAX,
    TILELANG,
    WRONG,
    Picture,
    new_figure,
    styled,
)


@styled()
def draw_early_weights(early: torch.Tensor, right: torch.Tensor, block_m: int) -> Picture:
    """One row's weights, written with the LSE known at each tile, beside the true ones."""
    figure = new_figure(height=3.1)
    axes = figure.add_subplot()
    columns = np.arange(len(right))
    axes.bar(columns - 0.2, early.tolist(), 0.4, color=WRONG, label=f"written early: sum {early.sum():.2f}")
    axes.bar(
        columns + 0.2,
        right.tolist(),
        0.4,
        color=tint(GREY, 0.7),
        label=f"true softmax: sum {right.sum():.2f}",
    )
    top = 1.2 * float(max(early.max(), right.max()))
    for k, start in enumerate(range(0, len(right), block_m)):
        end = min(start + block_m, len(right))
        label(axes, (start + end - 1) / 2, 0.94 * top, f"tile {k}", color=GREY)
        if k:
            axes.axvline(start - 0.5, color=GREY, lw=1, ls=":")
    axes.set(xlabel="column", ylabel="weight", ylim=(0, top), xticks=columns)
    figure.legend(loc="outside upper center", ncols=2)
    return Picture.of(
        figure,
        f"Weights written tile by tile sum to {early.sum():.2f}; the true ones sum to {right.sum():.2f}.",
    )


@styled()
def draw_two_scans(running_lse: torch.Tensor) -> Picture:
    """`running_lse` holds one row's LSE after each of its tiles."""
    values = running_lse.tolist()
    end = 4.0 * len(values)
    figure = new_figure(height=4.1)
    axes = canvas(figure.add_subplot(), (-6.2, end + 0.8), (-0.1, 8.3))
    state = tint(RUNNING_MAX)
    label(axes, -6.1, 0.5, "First pass", ha="left", weight="bold")
    label(axes, -6.1, 4.5, "Second pass", ha="left", weight="bold")
    box(axes, -3.2, 1.7, 2.6, 1, "lse = −∞", fc=state)
    for k, lse in enumerate(values):
        left, middle = 4.0 * k, 4.0 * k + 1.9
        for y in (0, 4):
            box(axes, left, y, 3.8, 1, f"A, tile {k}", fc=PADDING)
            arrow(axes, (middle, y + 1), (middle, y + 1.7))
        box(axes, left + 0.6, 1.7, 2.6, 1, f"lse = {lse:.2f}", fc=state)
        arrow(axes, (left - (0.8 if k else 0.6), 2.2), (left + 0.6, 2.2))
        box(axes, left + 0.3, 5.7, 3.2, 1, f"$2^{{\\,z\\,-\\,{values[-1]:.2f}}}$", fc=state)
        arrow(axes, (left - (0.5 if k else 1.9), 6.2), (left + 0.3, 6.2), RUNNING_MAX)
        arrow(axes, (middle, 6.7), (middle, 7.3))
        box(axes, left, 7.3, 3.8, 1, f"B, tile {k}", fc=tint(BLUE))
    axes.plot([end - 2.1, end - 2.1, -1.9, -1.9], [2.7, 3.35, 3.35, 6.2], color=RUNNING_MAX, lw=1.8)
    label(axes, -2.1, 6.0, "only the final\nlse is kept", ha="right", size=12)
    return Picture.of(
        figure,
        f"The first pass merges {len(values)} tiles into a running LSE that ends at {values[-1]:.2f}. "
        "The second reads each tile again and writes its weights, using that one number.",
    )


@styled()
def draw_next_tokens(context: str, tokens: list[str], kernel: torch.Tensor, pytorch: torch.Tensor) -> Picture:
    figure = new_figure(height=3.1)
    axes = figure.add_subplot()
    places = np.arange(len(tokens))
    for offset, weights, colour, name in (
        (-0.2, kernel, TILELANG, "the kernel"),
        (0.2, pytorch, PYTORCH, "PyTorch"),
    ):
        axes.bar_label(
            axes.bar(places + offset, weights.tolist(), 0.4, color=colour, label=name), fmt="%.3f", size=11
        )
    axes.set_xticks(places, tokens, parse_math=False)
    axes.set_title(f"GPT-2's next token after “{context}”", parse_math=False)
    axes.set_ylabel("probability")
    axes.margins(y=0.15)
    axes.legend()
    return Picture.of(figure, f"Probabilities of {', '.join(tokens)}, from the kernel and from PyTorch.")
