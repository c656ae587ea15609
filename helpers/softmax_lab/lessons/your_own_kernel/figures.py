"""Lesson 17's pictures: the steps of the method, and where a kernel is right."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ...execution.running import simulate
from ...figures.shapes import arrow, box, canvas, label, tint
from ...figures.style import BLUE, GREY, INK, PYTORCH, RIGHT, WRONG, Picture, new_figure, styled

_STEPS = (
    ("1. Reference", "plain PyTorch", PYTORCH),
    ("2. Plan", "blocks, bytes", GREY),
    ("3. Write", "TileLang", BLUE),
    ("4. Verify", "is it right?", BLUE),
    ("5. Profile", "is it fast?", BLUE),
    ("6. Use", "wrap and test", RIGHT),
)
_WIDTHS = range(64, 833, 64)
_SIZES = (100, 1, 0.1, 0.01, 0.001, 0)
_TOLERANCE = 1e-4


@styled()
def draw_method() -> Picture:
    figure = new_figure(height=2.2)
    pitch, width = 3.7, 3.1
    axes = canvas(figure.add_subplot(), (-0.1, pitch * len(_STEPS) - 0.5), (-1.6, 3.2))
    for number, (name, detail, colour) in enumerate(_STEPS):
        left = number * pitch
        box(axes, left, 0, width, 1.6, fc=tint(colour, 0.3))
        label(axes, left + width / 2, 0.5, name, weight="bold", size=12)
        label(axes, left + width / 2, 1.15, detail, size=11)
        if number:
            arrow(axes, (left - pitch + width, 0.8), (left, 0.8))
    write = 2 * pitch + width / 2
    for steps, edge, turn, text in ((1, 0, -0.7, "wrong: mend it"), (2, 1.6, 2.3, "slow: change one thing")):
        start = write + steps * pitch
        axes.plot([start, start, write], [edge, turn, turn], color=WRONG, lw=1.5)
        arrow(axes, (write, turn), (write, edge), WRONG)
        label(axes, (start + write) / 2, turn + math.copysign(0.45, turn), text, size=12)
    return Picture.of(
        figure,
        "Six steps: reference, plan, write, verify, profile, use. A wrong or slow kernel goes back to step 3, and is "
        "verified again.",
    )


def relative_errors(kernel: Any, reference: Callable[..., Any], *block_sizes: int) -> torch.Tensor:
    """The largest in a row, for each size of values and each width. Each size is one row of the input."""
    generator, errors = torch.Generator().manual_seed(0), []
    for width in _WIDTHS:
        x = torch.randn(len(_SIZES), width, generator=generator) * torch.tensor(_SIZES)[:, None]
        w = torch.randn(width, generator=generator)
        got, expected = simulate(kernel, x, w, *block_sizes).result, reference(x.double(), w.double())
        errors.append(torch.where(got == expected, 0, (got - expected).abs() / expected.abs()).amax(1))
    return torch.stack(errors, dim=1)


def _in_words(error: float) -> str:
    if error <= _TOLERANCE:
        return "✓"
    return "NaN" if math.isnan(error) else f"{error:.0%}" if error >= 0.01 else f"{error:.2%}"


@styled()
def draw_errors(
    kernel: Any, reference: Callable[..., Any], *block_sizes: int, tested: torch.Tensor
) -> Picture:
    errors = relative_errors(kernel, reference, *block_sizes)
    figure = new_figure(height=3.6)
    axes = figure.add_subplot(xlim=(-0.5, len(_WIDTHS) - 0.5), ylim=(len(_SIZES) - 0.5, -0.5))
    for row, of_size in enumerate(errors.tolist()):
        for column, error in enumerate(of_size):
            strength = 0.25 if error < 0.01 else 0.55
            colour = tint(RIGHT) if error <= _TOLERANCE else tint(WRONG, strength)
            box(axes, column - 0.5, row - 0.5, fc=colour, ec="white")
            label(axes, column, row, _in_words(error), size=11)
    if tested.shape[-1] in _WIDTHS:
        size = min(_SIZES, key=lambda each: abs(each - float(tested.std())))
        box(axes, _WIDTHS.index(tested.shape[-1]) - 0.5, _SIZES.index(size) - 0.5, fc="none", ec=INK, lw=3)
    axes.set_xticks(range(len(_WIDTHS)), map(str, _WIDTHS))
    axes.set_yticks(range(len(_SIZES)), (f"{size:g}" for size in _SIZES))
    axes.set(xlabel="M, the width of a row", ylabel="size of the values")
    axes.set_title("The largest relative error. The frame marks our test.")
    right = errors <= _TOLERANCE
    widths = ", ".join(str(width) for width, some in zip(_WIDTHS, right.any(0), strict=True) if some)
    return Picture.of(
        figure,
        f"The kernel's error by a row's width and the size of its values. It is right on {int(right.sum())} of "
        f"{right.numel()} inputs, at these widths: {widths or 'none'}.",
    )
