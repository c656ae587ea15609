"""Rows stored one after another in memory, and the loads that can fetch them."""

import math

from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from ....figures.backdrop import Backdrop
from ....figures.matrices import group_colour
from ....figures.style import GREY, INK, RIGHT, WRONG, Picture, new_figure, styled

ROWS, SHOWN_BYTES, WIDEST_LOAD = 3, 96, 16


class AlignmentFigure:
    @styled()
    def __init__(self) -> None:
        figure = new_figure(height=3.0, constrained=False)
        self.axes = axes = figure.add_axes((0.09, 0.2, 0.89, 0.68))
        axes.set(xlim=(-1, SHOWN_BYTES + 1), ylim=(ROWS, -0.1), xlabel="address, in bytes")
        axes.set_xticks(range(0, SHOWN_BYTES + 1, WIDEST_LOAD))
        axes.set_yticks([row + 0.3 for row in range(ROWS)], [f"row {row}" for row in range(ROWS)])
        axes.grid(axis="x", color=GREY, ls=":")
        axes.spines["left"].set_visible(False)
        axes.tick_params(left=False)
        self.backdrop = Backdrop(figure)

    def draw(self, columns: int, itemsize: int) -> Picture:
        length = columns * itemsize
        if not 0 < ROWS * length <= SHOWN_BYTES:
            raise ValueError(f"There is room for rows of 1 to {SHOWN_BYTES // ROWS} bytes, not {length}.")
        load, axes = math.gcd(WIDEST_LOAD, length), self.axes
        starts = range(0, ROWS * length, length)
        with self.backdrop.frame():
            for row, start in enumerate(starts):
                colour = to_rgba(group_colour(row), 0.45)
                for left in range(start, start + length, itemsize):
                    axes.add_patch(Rectangle((left, row), itemsize, 0.6, facecolor=colour, edgecolor="white"))
                for left in range(start, start + length, load):
                    axes.add_patch(Rectangle((left, row), load, 0.6, fill=False, edgecolor=INK, lw=1.8))
                shade = WRONG if start % WIDEST_LOAD else RIGHT
                axes.text(start, row + 0.81, f"starts at {start}", color=shade, va="center", size=12)
            title = f"each outline is one load of {load} bytes: {length // load} per row"
            axes.text(SHOWN_BYTES / 2, -0.25, title, ha="center", size=14)
        where = ", ".join(map(str, starts))
        return self.backdrop.picture(
            f"Rows of {columns} values of {itemsize} bytes start at {where}, so {title}."
        )
