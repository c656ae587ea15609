"""One rounded addition in close-up, and the running sum that such additions make."""

import math
from functools import lru_cache

import torch
from matplotlib.axes import Axes

from ....figures.backdrop import Backdrop
from ....figures.float_ranges import FORMATS
from ....figures.style import BLUE, GREY, INK, RIGHT, RUNNING_SUM, WRONG, Picture, new_figure, styled

MOST_TERMS = 4096


@lru_cache(maxsize=32)
def running_totals(term: float, format_name: str) -> tuple[float, ...]:
    """The total after 0, 1, ... MOST_TERMS additions of `term`, each rounded to the format."""
    total = torch.zeros((), dtype=FORMATS[format_name])
    stored, totals = torch.tensor(term, dtype=total.dtype), [0.0]
    for _ in range(MOST_TERMS):
        total = total + stored
        totals.append(float(total))
    return tuple(totals)


def _draw_addition(axes: Axes, total: float, term: float, format_name: str) -> str:
    """On a line from 0 to 1, so that the axes never change. Returns what happened, in words."""
    dtype = FORMATS[format_name]
    start, stored = torch.tensor(total, dtype=dtype), torch.tensor(term, dtype=dtype)
    result, exact = float(start + stored), total + float(stored)
    gap = float(torch.nextafter(start, torch.tensor(math.inf, dtype=dtype))) - total
    span = 1.25 * max(2 * gap, float(stored), result - total)

    def place(value: float) -> float:
        return 0.13 + 0.85 * (value - total) / span

    samples = total + torch.linspace(0, span, 400, dtype=torch.float64)
    held = [place(value) for value in samples.to(dtype).unique().tolist() if place(value) <= 1]
    axes.vlines(held, -0.08, 0.08, color=INK, lw=1.5 if len(held) < 40 else 0.5)
    colour = WRONG if result == total else RIGHT
    for value, height, shade, words in ((exact, 0.35, BLUE, "exact"), (result, -0.35, colour, "stored")):
        axes.plot(
            [place(total), place(value), place(value)], [height, height, 0], color=shade, lw=2, zorder=1
        )
        axes.plot(place(value), 0, "o", color=shade, ms=10)
        axes.text(place(total), 1.6 * height, f"{words}: {value:.7g}", color=shade, va="center", size=14)
    axes.text(0.5, 1.0, f"{total:.6g} + {term:g} in {format_name}", ha="center", size=14)
    axes.text(0.5, -1.0, f"ticks: the numbers it can hold, {gap:.3g} apart", ha="center", color=GREY, size=12)
    outcome = "the term is lost" if result == total else f"the total grows by {result - total:.4g}"
    return f"In {format_name}, {total:.6g} + {term:g} is stored as {result:.6g}: {outcome}."


def _number_line(axes: Axes) -> None:
    axes.axhline(0, color=GREY, lw=1, zorder=0)
    axes.set(xlim=(0, 1), ylim=(-1.15, 1.25))
    axes.axis("off")


@styled()
def draw_additions(totals: list[float], term: float, format_name: str) -> Picture:
    """`term` added to each total, side by side."""
    figure = new_figure(height=2.5)
    sentences = []
    for axes, total in zip(figure.subplots(1, len(totals), squeeze=False)[0], totals, strict=True):
        _number_line(axes)
        sentences.append(_draw_addition(axes, total, term, format_name))
    return Picture.of(figure, " ".join(sentences))


class StallFigure:
    """The running sum on the left, and its next addition on the right."""

    @styled()
    def __init__(self) -> None:
        figure = new_figure(height=3.4, constrained=False)
        self.curve, self.line = (
            figure.add_axes((0.09, 0.18, 0.42, 0.76)),
            figure.add_axes((0.55, 0.1, 0.44, 0.8)),
        )
        self.curve.plot([0, MOST_TERMS], [0, MOST_TERMS], "--", color=GREY, lw=1.5, label="exact")
        self.curve.plot([], [], color=RUNNING_SUM, label="serial sum")
        self.curve.set(xlim=(0, MOST_TERMS), ylim=(0, 1.1 * MOST_TERMS))
        self.curve.set(xlabel="terms added", ylabel="total ÷ term")
        self.curve.legend(loc="upper left")
        _number_line(self.line)
        self.backdrop = Backdrop(figure)

    def draw(self, added: int, term: float, format_name: str) -> Picture:
        totals = running_totals(term, format_name)
        with self.backdrop.frame():
            self.curve.plot([total / term for total in totals], color=RUNNING_SUM)
            self.curve.plot(added, totals[added] / term, "o", color=INK, ms=9)
            sentence = _draw_addition(self.line, totals[added], term, format_name)
        return self.backdrop.picture(
            f"After {added:,} terms the total should be {added * term:.6g}. {sentence}"
        )
