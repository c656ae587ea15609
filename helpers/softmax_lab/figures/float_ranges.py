"""What each floating-point format can hold, and so which scores survive exp."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch, Rectangle

from .matrices import grid_axes
from .style import BLUE, GREY, INK, ORANGE, RIGHT, WRONG, YELLOW, Picture, new_figure, styled

FORMATS = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
# Rounding in bf16 alone can misplace about half of this.
MISPLACED_LIMIT = 0.01

_WORKS, _FRINGE, _FAILS = to_rgba(RIGHT, 0.22), to_rgba(YELLOW, 0.6), to_rgba(GREY, 0.13)


@dataclass(frozen=True)
class Window:
    """Scores at which exp rounds to 0, starts to lose digits, and overflows."""

    zero: float
    low: float
    high: float

    @classmethod
    def of(cls, dtype: torch.dtype) -> "Window":
        info = torch.finfo(dtype)
        low = math.log(info.tiny)
        # The smallest subnormal is tiny * eps, and anything under half of it rounds to zero.
        return cls(low + math.log(info.eps / 2), low, math.log(info.max))


def verdict(weights: torch.Tensor, scores: torch.Tensor) -> tuple[str, str]:
    """A few words on one row's weights, and their colour."""
    if weights.isnan().any():
        return "NaN", WRONG
    if not weights.any():
        return "all zeros", WRONG
    misplaced = float((weights.double() - torch.softmax(scores.double(), dim=0)).abs().sum() / 2)
    return ("right", RIGHT) if misplaced < MISPLACED_LIMIT else (f"{misplaced:.0%} misplaced", WRONG)


def shade_window(
    axes: Axes, window: Window, span: tuple[float, float], bottom: float, height: float
) -> list[Rectangle]:
    edges = (min(span[0], window.zero), window.zero, window.low, window.high, max(span[1], window.high))
    zones = [
        Rectangle((left, bottom), right - left, height, facecolor=colour, linewidth=0)
        for left, right, colour in zip(edges, edges[1:], (_FAILS, _FRINGE, _WORKS, _FAILS), strict=False)
    ]
    for zone in zones:
        axes.add_patch(zone)
    return zones


def window_legend() -> list[Patch]:
    return [
        Patch(facecolor=_WORKS, label="the window: exp works"),
        Patch(facecolor=_FRINGE, label="subnormal: exp loses digits"),
        Patch(facecolor=_FAILS, label="exp gives 0 (left) or inf (right)"),
    ]


@styled()
def bit_layouts() -> Picture:
    figure = new_figure(height=2.6)
    axes = grid_axes(figure, (-3, 32.2), (-0.7, 5.2))
    described = []
    for place, (name, dtype) in enumerate(FORMATS.items()):
        info, top = torch.finfo(dtype), 2.0 * place
        digits = round(-math.log2(info.eps))
        exponent = info.bits - 1 - digits
        for bit, colour in enumerate([GREY] + [ORANGE] * exponent + [BLUE] * digits):
            axes.add_patch(Rectangle((bit, top), 1, 1, facecolor=colour, edgecolor="white", linewidth=1.5))
        axes.text(-0.6, top + 0.5, name, ha="right", va="center", fontweight="bold")
        axes.text(0.5, top - 0.18, "±", ha="center")
        axes.text(1.1, top - 0.18, f"exponent: {exponent} bits")
        axes.text(1.1 + exponent + 1.6 * (exponent < 7), top - 0.18, f"digits: {digits} bits", color=BLUE)
        described.append(f"{name} has {exponent} exponent bits and {digits} digit bits")
    return Picture.of(figure, f"Besides a sign bit, {'; '.join(described)}.")


@styled()
def exp_windows() -> Picture:
    figure = new_figure(height=3.0)
    axes, span = figure.subplots(), (-150, 150)
    described = []
    for place, (name, dtype) in enumerate(FORMATS.items()):
        window = Window.of(dtype)
        shade_window(axes, window, span, place - 0.38, 0.76)
        below, above = f"0 below {window.zero:.0f}".replace("-", "−"), f"inf above {window.high:.1f}"
        axes.text(window.zero - 2, place, below, ha="right", va="center", size=12)
        axes.text(window.high + 2, place, above, va="center", size=12)
        described.append(f"in {name}, {below} and {above}")
    axes.set(xlim=span, ylim=(2.5, -0.5), xlabel="score")
    axes.set_yticks(range(len(FORMATS)), list(FORMATS))
    figure.legend(handles=window_legend(), loc="outside upper center", ncols=3)
    return Picture.of(figure, f"What exp gives: {'; '.join(described)}.")


@styled()
def rows_in_window(scores: torch.Tensor, weights: torch.Tensor, labels: Sequence[str]) -> Picture:
    """Each row's range of scores over the window of their dtype, with a verdict on that row of `weights`."""
    figure = new_figure(height=1.2 + 0.3 * len(labels))
    axes = figure.subplots()
    finite = scores[scores.isfinite()].tolist()
    span = (min(-200.0, *finite) - 10, max(200.0, *finite) + 10)
    shade_window(axes, Window.of(scores.dtype), span, -0.6, len(labels) + 0.2)
    described = []
    for place, (label, row, row_weights) in enumerate(zip(labels, scores, weights, strict=True)):
        low, high = float(row.min()), float(row.max())
        words, colour = verdict(row_weights, row)
        axes.plot([low, high], [place, place], color=INK, marker="o", markevery=[1], markersize=8)
        axes.text(
            1.015,
            place,
            words,
            color=colour,
            weight="bold",
            va="center",
            transform=axes.get_yaxis_transform(),
        )
        described.append(f"highest {high:.0f}, {words}" + (f" ({label})" if label else ""))
    axes.set(xlim=span, ylim=(len(labels) - 0.4, -0.6), xlabel="score")
    axes.set_yticks(range(len(labels)), labels, size=12, parse_math=False)
    figure.legend(handles=window_legend(), loc="outside upper center", ncols=3)
    return Picture.of(figure, f"Rows of scores against the window where exp works: {'; '.join(described)}.")
