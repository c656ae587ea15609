"""A sweep's times: every configuration at one shape, and one configuration at every shape."""

import itertools
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from ....figures.backdrop import Backdrop
from ....figures.style import (
    COPY_FLOOR,
    GREY,
    INK,
    PALE,
    PYTORCH,
    TILELANG,
    WRONG,
    Picture,
    new_figure,
    styled,
)
from ....timing.results import Shape, SweepTrial, Timings, shape_name

LONGEST_BAR = 7  # in copy times; longer bars are cut off and say so
_DARKEST = 16  # times the shape's fastest
_FAILURES = {"wrong answer": "wrong", "does not compile": "won't\ncompile", "crashed": "crash"}


def _microseconds(time: float) -> str:
    return f"{time:.1f}" if time < 99.95 else f"{time:.0f}"


@dataclass(frozen=True)
class Layout:
    height: float = 4.5  # inches
    bottom: float = 0.2  # of both plots, as a share of the height, as is the next
    top: float = 0.84
    bar_height: float = 0.36  # in rows of its plot, as are the offsets below
    kernel_bar: float = -0.19
    torch_bar: float = 0.19
    time_in_cell: float = 0.0


class LatencyFigure:
    layout = Layout()

    @styled()
    def __init__(self, timings: Timings) -> None:
        self.timings = timings
        self.heights, self.widths = timings.values("block_n"), timings.values("block_m")
        figure = new_figure(width=10.4, height=self.layout.height, constrained=False)
        bottom, height = self.layout.bottom, self.layout.top - self.layout.bottom
        self.map = figure.add_axes((0.07, bottom, 0.385, height))
        self.map.set(xlim=(-0.5, len(self.widths) - 0.5), ylim=(len(self.heights) - 0.5, -0.5))
        self.map.set_xticks(range(len(self.widths)), map(str, self.widths))
        self.map.set_yticks(range(len(self.heights)), map(str, self.heights))
        self.map.set(xlabel="BLOCK_M", ylabel="BLOCK_N")
        self.map.spines[:].set_visible(False)

        self.bars = figure.add_axes((0.6, bottom, 0.385, height))
        self.bars.set(xlim=(0, LONGEST_BAR), ylim=(len(timings.shapes) - 0.5, -0.5))
        self.bars.set_xlabel("device time, in multiples of a copy's")
        names = [
            f"{shape_name(s)}\ncopy {_microseconds(timings.rivals[s].copy_us)} µs" for s in timings.shapes
        ]
        self.bars.set_yticks(range(len(names)), names, size=12)
        for place, shape in enumerate(timings.shapes):
            self._bar(place + self.layout.torch_bar, shape, timings.rivals[shape].torch_us, PYTORCH)
        self._explain(figure)
        self.backdrop = Backdrop(figure)
        # A heat map's labels are most of a frame's cost, so each map is drawn once, before a slider moves.
        self.heat_maps = {}
        for shape, threads in itertools.product(timings.shapes, timings.values("threads")):
            with self.backdrop.frame():
                self._heat_map(shape, threads)
            self.heat_maps[shape, threads] = self.backdrop.keep()

    def _explain(self, figure: Figure) -> None:
        figure.text(0.2625, 0.865, "paler is faster; the fastest is bold", ha="center", color=GREY, size=12)
        key = self._key("TileLang")
        figure.legend(handles=key, ncols=3, loc="center", bbox_to_anchor=(0.78, 0.877), columnspacing=1.2)
        figure.text(0.5, 0.015, self.timings.label, ha="center", color=GREY, size=12)

    def _key(self, kernel: str) -> list[Artist]:
        return [
            Patch(color=TILELANG, label=kernel),
            Patch(color=PYTORCH, label="PyTorch"),
            Line2D([], [], color=COPY_FLOOR, linestyle="--", linewidth=1.5, label="copy floor"),
        ]

    def draw(self, shape: Shape, block_n: int, block_m: int, threads: int) -> Picture:
        found, rivals = self.timings.at(shape, block_n, block_m, threads), self.timings.rivals[shape]
        corner = (self.widths.index(block_m) - 0.5, self.heights.index(block_n) - 0.5)
        with self.backdrop.frame(over=self.heat_maps[shape, threads]):
            self.map.add_patch(
                Rectangle(corner, 1, 1, fill=False, ec=TILELANG, lw=4, clip_on=False, zorder=2)
            )
            self._kernel_bars(found.trial)
            self.bars.axvline(1, color=COPY_FLOOR, linestyle="--", linewidth=1.5)
            titles = {self.map: f"µs at {shape_name(shape)}, {threads} threads", self.bars: str(found.trial)}
            for axes, title in titles.items():
                axes.text(0.5, 1.15, title, transform=axes.transAxes, ha="center", size=14)
        result = (
            f"{found.outcome}. {found.detail}" if found.device_us is None else f"{found.device_us:.1f} µs."
        )
        alt = (
            f"{self.timings.label}. At {shape_name(shape)} with {found.trial}: {result} "
            f"PyTorch takes {rivals.torch_us:.1f} µs and a copy {rivals.copy_us:.1f} µs."
        )
        return self.backdrop.picture(alt)

    def _heat_map(self, shape: Shape, threads: int) -> None:
        times = self.timings.timed(shape)
        fastest = min(times.values(), default=1.0)  # over all thread counts, so that their maps compare
        fastest_here = min((time for trial, time in times.items() if trial.threads == threads), default=None)
        cells, colours = [], []
        for y, block_n in enumerate(self.heights):
            for x, block_m in enumerate(self.widths):
                trial = SweepTrial(shape, block_n, block_m, threads)
                cells.append([(x - 0.5, y - 0.5), (x + 0.5, y - 0.5), (x + 0.5, y + 0.5), (x - 0.5, y + 0.5)])
                if trial in times:
                    slowness = min(1.0, np.log(times[trial] / fastest) / np.log(_DARKEST))
                    colours.append(colormaps["magma_r"](0.85 * slowness))
                    label = self.map.text(
                        x, y + self.layout.time_in_cell, _microseconds(times[trial]), size=12
                    )
                    label.set(color="white" if slowness > 0.5 else INK)
                    label.set(weight="bold" if times[trial] == fastest_here else "normal")
                else:
                    colours.append(to_rgba(PALE))
                    label = self.map.text(x, y, _FAILURES[self.timings.measurements[trial].outcome], size=10)
                label.set(ha="center", va="center")
        squares = PolyCollection(cells, facecolors=colours, edgecolors="white", linewidths=1.5)
        self.map.add_collection(squares, autolim=False)

    def _kernel_bars(self, trial: SweepTrial) -> None:
        for place, shape in enumerate(self.timings.shapes):
            found = self.timings.measurements[trial._replace(shape=shape)]
            if found.device_us is None:
                self.bars.text(1.1, place + self.layout.kernel_bar, found.outcome, va="center", color=WRONG)
            else:
                self._bar(place + self.layout.kernel_bar, shape, found.device_us, TILELANG)

    def _bar(self, y: float, shape: Shape, time: float, colour: str) -> None:
        ratio = time / self.timings.rivals[shape].copy_us
        length, height = min(ratio, LONGEST_BAR), self.layout.bar_height
        self.bars.add_patch(Rectangle((0, y - height / 2), length, height, color=colour, linewidth=0))
        self._label_bar(y, ratio, _microseconds(time), "white" if colour == TILELANG else INK)

    def _label_bar(self, y: float, ratio: float, time: str, ink_inside: str) -> None:
        length = min(ratio, LONGEST_BAR)
        text = f"{time} µs" + (f", {ratio:.0f}× →" if ratio > LONGEST_BAR else "")
        if length < LONGEST_BAR - 1.6:
            self.bars.text(max(length, 1) + 0.1, y, text, va="center", size=12)
        else:
            self.bars.text(length - 0.1, y, text, va="center", ha="right", size=12, color=ink_inside)
