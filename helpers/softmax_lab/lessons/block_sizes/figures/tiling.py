"""How a matrix is cut into blocks and tiles, and how much of a GPU those blocks can occupy."""

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch, Rectangle

from ....figures.backdrop import Backdrop
from ....figures.style import BLUE, GREY, INK, PADDING, SKY, Picture, new_figure, styled
from ....timing.results import shape_name
from ..tiling import Tiling

_ROWS_SHOWN = 64
_COUNTS = {
    "blocks": 0.11,
    "steps in each block": 0.31,
    "of the tiles is padding": 0.54,
    "read + written": 0.82,
}


def _box(left: float, top: float, width: float, height: float) -> list[tuple[float, float]]:
    return [(left, top), (left + width, top), (left + width, top + height), (left, top + height)]


def _bytes(count: int) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"


class TilingFigure:
    @styled()
    def __init__(self, multiprocessors: int, card: str) -> None:
        self.multiprocessors = multiprocessors
        figure = new_figure(height=4.0, constrained=False)
        self.matrix = figure.add_axes((0.03, 0.31, 0.64, 0.58))
        self.chip = figure.add_axes((0.71, 0.31, 0.27, 0.58))
        across = int(np.ceil(np.sqrt(multiprocessors)))
        self.squares = [_box(i % across, i // across, 0.82, 0.82) for i in range(multiprocessors)]
        self.chip.set(xlim=(-0.1, across), ylim=(np.ceil(multiprocessors / across), -0.1), aspect="equal")
        self.chip.add_collection(
            PolyCollection(self.squares, facecolors="white", edgecolors=GREY, linewidths=0.7)
        )
        for axes in (self.matrix, self.chip):
            axes.set_axis_off()
        figure.text(0.845, 0.25, card, ha="center", color=GREY, size=11)
        key = [
            Patch(color=BLUE, label="one block's rows"),
            Patch(color=SKY, label="the next block's"),
            Patch(facecolor=PADDING, edgecolor=GREY, hatch="//", label="padding"),
        ]
        figure.legend(handles=key, ncols=3, loc="center", bbox_to_anchor=(0.35, 0.26))
        for name, x in _COUNTS.items():
            figure.text(x, 0.03, name, ha="center", color=GREY)
        self.backdrop = Backdrop(figure)

    def draw(self, tiling: Tiling) -> Picture:
        busy = min(tiling.blocks, self.multiprocessors)
        shape, tile = shape_name((tiling.rows, tiling.columns)), shape_name((tiling.block_n, tiling.block_m))
        cropped = f" (the first {_ROWS_SHOWN} rows)" if tiling.rows > _ROWS_SHOWN else ""
        traffic = f"{_bytes(tiling.bytes_read)} + {_bytes(tiling.bytes_written)}"
        counts = [f"{tiling.blocks:,}", f"{tiling.steps:,}", f"{tiling.padding_share:.0%}", traffic]
        with self.backdrop.frame():
            self._tiles(tiling)
            self.chip.add_collection(PolyCollection(self.squares[:busy], facecolors=BLUE), autolim=False)
            self._write(0.35, 0.92, f"{shape} in {tile} tiles{cropped}", size=14)
            self._write(0.845, 0.92, f"{busy} of {self.multiprocessors} multiprocessors", size=14)
            for x, count in zip(_COUNTS.values(), counts, strict=True):
                self._write(x, 0.1, count, size=19, weight="bold")
        alt = (
            f"A {shape} matrix in {tile} tiles. Blocks: {counts[0]}, of {counts[1]} steps each, "
            f"with work for {busy} of {self.multiprocessors} multiprocessors. Padding: {counts[2]}. "
            f"Read + written: {traffic}."
        )
        return self.backdrop.picture(alt)

    def _tiles(self, tiling: Tiling) -> None:
        height, width = tiling.padded_shape
        rows = min(tiling.rows, _ROWS_SHOWN)
        if rows < tiling.rows:
            height = rows
        axes = self.matrix
        axes.set(xlim=(0, width), ylim=(height, 0))
        tops, lefts = range(0, height, tiling.block_n), range(0, width, tiling.block_m)
        bands = [_box(0, top, tiling.columns, min(tiling.block_n, rows - top)) for top in tops]
        axes.add_patch(Rectangle((0, 0), width, height, fc=PADDING, ec=GREY, hatch="//", lw=0, zorder=0))
        axes.add_collection(PolyCollection(bands, facecolors=[BLUE, SKY], linewidths=0), autolim=False)
        axes.vlines(lefts[1:], 0, height, color="white", linewidth=min(2, 60 / len(lefts)))
        axes.add_patch(Rectangle((0, 0), width, height, fill=False, ec=INK, lw=1, clip_on=False, zorder=3))

    def _write(self, x: float, y: float, text: str, size: int, weight: str = "normal") -> None:
        where = self.backdrop.figure.transFigure
        self.matrix.text(x, y, text, transform=where, ha="center", size=size, weight=weight)
