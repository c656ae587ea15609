"""softmax_lab.softmax and its rivals on each shape, as multiples of the time that a copy takes."""

from statistics import geometric_mean

from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..figures.style import (
    COPY_FLOOR,
    GREEN,
    GREY,
    PURPLE,
    PYTORCH,
    SKY,
    TILELANG,
    WRONG,
    Picture,
    new_figure,
    styled,
)
from .results import COMPILED, COPY, LIGER, OURS, QUACK, TORCH, BenchmarkResults

_COLOURS = {OURS: TILELANG, TORCH: PYTORCH, COMPILED: PURPLE, LIGER: GREEN, QUACK: SKY}
_TALLEST_BAR = 4.0  # in copy times; taller bars are cut off and carry their value


@styled()
def draw_rivals(recording: BenchmarkResults) -> Picture:
    names = [name for name in _COLOURS if name in recording.methods]
    figure = new_figure(width=11.6, height=4.7)
    axes = figure.add_subplot()
    width = 0.84 / len(names)
    for place, entry in enumerate(recording.per_shape):
        for order, name in enumerate(names):
            x, ratio = place + (order - (len(names) - 1) / 2) * width, entry.ratio(name)
            if ratio is None:
                axes.text(
                    x, 0.05, entry.results[name].outcome, rotation=90, ha="center", size=11, color=WRONG
                )
                continue
            height = min(ratio, _TALLEST_BAR)
            axes.bar(x, height, width, color=_COLOURS[name])
            if ratio > _TALLEST_BAR:
                axes.text(x, height + 0.05, f"{ratio:.1f}", rotation=90, ha="center", size=11)
            elif name == OURS:
                axes.text(x + 0.01, 0.06, f"{ratio:.2f}", rotation=90, ha="center", size=11, color="white")
    axes.axhline(1, color=COPY_FLOOR, linestyle="--", linewidth=1.5)
    labels = [
        f"{entry.problem.rows} ×\n{entry.problem.columns}\n{entry.problem.precision}"
        for entry in recording.per_shape
    ]
    axes.set_xticks(range(len(labels)), labels, size=12)
    axes.set(xlim=(-0.55, len(labels) - 0.45), ylim=(0, _TALLEST_BAR + 0.45), yticks=range(5))
    axes.set_ylabel("device time ÷ a copy's\n(lower is faster)")
    axes.set_xlabel(f"rows × columns. {recording.label}", color=GREY, size=12)
    key = [Patch(color=_COLOURS[name], label=name) for name in names]
    floor = Line2D([], [], color=COPY_FLOOR, linestyle="--", linewidth=1.5, label=COPY)
    figure.legend(handles=[*key, floor], ncols=len(names) + 1, loc="outside upper center")
    return Picture.of(figure, _describe(recording, names))


def _describe(recording: BenchmarkResults, names: list[str]) -> str:
    means = []
    for name in names:
        if ratios := [ratio for entry in recording.per_shape if (ratio := entry.ratio(name))]:
            means.append(f"{name} {geometric_mean(ratios):.2f} on {len(ratios)} shapes")
    return f"{recording.label}. Bars of device time as multiples of a copy's. Geometric means: {', '.join(means)}."
