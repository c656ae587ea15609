"""Transfers to and from global memory: how many each softmax makes, and what they cost on a real card."""

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle
from matplotlib.ticker import NullLocator

from ....figures.matrices import grid_axes
from ....figures.style import (
    BLUE,
    COPY_FLOOR,
    GREEN,
    GREY,
    INK,
    PALE,
    PURPLE,
    PYTORCH,
    SKY,
    TILELANG,
    Picture,
    new_figure,
    styled,
)
from .. import timing as methods
from ..timing import Matrix, ReadingTimes

COLOURS = {
    methods.UNFUSED: PURPLE,
    methods.THREE_PASS: GREEN,
    methods.TWO_PASS: SKY,
    methods.IN_REGISTERS: TILELANG,
    methods.PYTORCH: PYTORCH,
}
# Each method's passes, as (what it does, whether it writes a whole matrix). Every pass reads one.
PASSES = {
    methods.UNFUSED: (("max", False), ("subtract", True), ("exp", True), ("sum", False), ("divide", True)),
    methods.THREE_PASS: (("max", False), ("sum", False), ("weights", True)),
    methods.TWO_PASS: (("max, sum", False), ("weights", True)),
    methods.IN_REGISTERS: (("all steps", True),),
}


def _caption(axes: Axes, results: ReadingTimes) -> None:
    axes.figure.supxlabel(results.label, size=11, color=GREY)


@styled()
def draw_trips() -> Picture:
    figure = new_figure(height=4.0)
    axes = grid_axes(figure, (-2.3, 10.5), (-0.15, 1.7 * len(PASSES) - 0.2))
    described = []
    for place, (name, passes) in enumerate(PASSES.items()):
        top = 1.7 * place
        axes.add_patch(Rectangle((0, top + 1.05), 8.4, 0.35, facecolor=PALE))
        axes.text(4.2, top + 1.24, "global memory", ha="center", va="center", size=11, color=GREY)
        for step, (work, writes) in enumerate(passes):
            left = 1.7 * step
            axes.add_patch(Rectangle((left, top), 1.6, 0.5, facecolor=to_rgba(COLOURS[name], 0.4)))
            axes.text(left + 0.8, top + 0.27, work, ha="center", va="center")
            for across, start, end in [(0.5, 1.08, 0.47), (1.1, 0.47, 1.08)][: 1 + writes]:
                arrow = {"arrowstyle": "-|>", "lw": 2, "color": INK}
                axes.annotate("", (left + across, top + end), (left + across, top + start), arrowprops=arrow)
        transfers = len(passes) + sum(writes for _, writes in passes)
        axes.text(-0.15, top + 0.7, name, ha="right", va="center")
        axes.text(8.6, top + 0.7, f"{transfers} transfers", va="center", weight="bold")
        described.append(f"{name} {transfers}")
    return Picture.of(
        figure, f"Transfers of a whole matrix to or from global memory: {', '.join(described)}."
    )


@styled()
def draw_race(results: ReadingTimes, shape: Matrix, predicted: Mapping[str, float]) -> Picture:
    """Times as multiples of a copy's, each with a mark where its bytes alone would put it."""
    measured = results.over_copy(shape)
    figure = new_figure(height=3.6)
    axes = figure.subplots()
    axes.barh(list(measured), list(measured.values()), 0.65, color=[COLOURS[name] for name in measured])
    counted = [name for name in measured if name in predicted]
    axes.plot(
        [predicted[name] for name in counted], counted, "D", color=INK, mec="white", ms=9, label="predicted"
    )
    axes.axvline(
        1, color=COPY_FLOOR, ls="--", lw=1.5, label=f"copy: {results.times[shape][methods.COPY]:.0f} µs"
    )
    for place, (name, ratio) in enumerate(measured.items()):
        axes.text(max(ratio, predicted.get(name, 1), 1) + 0.08, place, f"{ratio:.2f}", va="center")
    longest = max(*predicted.values(), *(max(results.over_copy(each).values()) for each in results.times))
    axes.set(xlim=(0, 1.12 * longest), xlabel="device time ÷ the copy's time")
    axes.set(title=f"{shape.rows}×{shape.columns}, {shape.dtype}")
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    _caption(axes, results)
    described = ", ".join(f"{name} {ratio:.2f}" for name, ratio in measured.items())
    return Picture.of(
        figure,
        f"Time divided by a copy's time at {shape.rows}×{shape.columns}: {described}. {results.label}.",
    )


@styled()
def draw_bandwidths(results: ReadingTimes, bandwidths: Mapping[Matrix, Mapping[str, float]]) -> Picture:
    """Each method's TB/s against the width of a row."""
    figure = new_figure(height=4.0)
    axes = figure.subplots()
    widths = [shape.columns for shape in bandwidths]
    first = next(iter(bandwidths.values()))
    for name, marker in zip(first, ("", "v", "^", "s", "o", "D"), strict=False):
        speeds = [each[name] for each in bandwidths.values()]
        dashes = "--" if name == methods.COPY else "-"
        axes.plot(widths, speeds, dashes, marker=marker, color=COLOURS.get(name, COPY_FLOOR), label=name)
    axes.set(xscale="log", xlabel="columns, M", ylabel="achieved bandwidth, TB/s", ylim=(0, None))
    axes.set_xticks(widths, [f"{width:,}" for width in widths])
    axes.xaxis.set_minor_locator(NullLocator())
    figure.legend(loc="outside right upper")
    _caption(axes, results)
    described = ", ".join(f"{name} {max(each[name] for each in bandwidths.values()):.2f}" for name in first)
    return Picture.of(
        figure, f"Bandwidth against row width. The best of each, in TB/s: {described}. {results.label}."
    )


@styled()
def draw_row_in_registers(threads: int = 4, each: int = 4, loads: int = 2) -> Picture:
    """A row divided among threads, `each` neighbours at a time."""
    colours = (BLUE, PYTORCH, GREEN, PURPLE)
    width = threads * each * loads
    figure = new_figure(height=2.5)
    axes = grid_axes(figure, (-0.3, width + 0.3), (-1.0, 6.0))

    def cell(left: float, top: float, across: float, column: int, thread: int) -> None:
        colour = to_rgba(colours[thread % len(colours)], 0.4)
        axes.add_patch(Rectangle((left, top), across, 1, facecolor=colour, edgecolor="white"))
        axes.text(left + across / 2, top + 0.55, str(column), ha="center", va="center", size=11)

    for column in range(width):
        load, place = divmod(column, threads * each)
        thread, offset = divmod(place, each)
        home = (thread + 0.5) * width / threads
        cell(column, 0, 1, column, thread)
        cell(home - each / 2 + offset, 3 + load, 1, column, thread)
        if offset == 0:
            arrow = {"arrowstyle": "-|>", "lw": 1.5, "color": colours[thread % len(colours)]}
            axes.annotate("", (home, 3), (column + each / 2, 1), arrowprops=arrow)
        if offset == load == 0:
            axes.text(home, 3.8 + loads, f"thread {thread}'s registers", ha="center")
    axes.text(width / 2, -0.3, "one row in global memory, by column number", ha="center")
    return Picture.of(
        figure,
        f"A row of {width} scores goes to the registers of {threads} threads, {each} neighbours at a time.",
    )
