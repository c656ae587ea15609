"""FlashAttention's tiles: what a block holds at one step, and which tiles a causal mask lets it skip."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.patches import Patch, Rectangle

from ....figures.backdrop import Backdrop
from ....figures.style import BLUE, GREEN, GREY, INK, ORANGE, PALE, SKY, Picture, new_figure, styled

_BLOCKS, _ROW, _STEP = 4, 1, 2


def _box(axes: Axes, x: float, y: float, width: float, height: float, colour: str) -> None:
    axes.add_patch(Rectangle((x, y), width, height, facecolor=colour, edgecolor="white", linewidth=2))


@styled()
def draw_flash_step() -> Picture:
    figure = new_figure(height=4.5)
    axes = figure.subplots()
    axes.set(xlim=(-2.2, 11.4), ylim=(5.3, -1.3), aspect="equal")
    axes.axis("off")
    for block in range(_BLOCKS):
        mine, now = block == _ROW, block == _STEP
        _box(axes, -1.2, block, 0.8, 1, BLUE if mine else PALE)
        _box(axes, block, -1.1, 1, 0.8, ORANGE if now else PALE)
        _box(axes, block, 4.3, 1, 0.8, ORANGE if now else PALE)
        _box(axes, 4.5, block, 0.8, 1, GREEN if mine else PALE)
        for step in range(_BLOCKS):
            axes.add_patch(Rectangle((step, block), 1, 1, fill=False, edgecolor=GREY, linestyle=":"))
    _box(axes, _STEP, _ROW, 1, 1, SKY)
    axes.text(_STEP + 0.5, _ROW + 0.5, "scores", ha="center", va="center", size=12)
    axes.text(2, 3.5, "N × M, never stored", ha="center", va="center", color=GREY, backgroundcolor="white")
    arrow = {"arrowstyle": "-|>", "color": INK, "linewidth": 1.6}
    across, down = _STEP + 0.5, _ROW + 0.5
    for start, end in (
        ((-0.4, down), (_STEP, down)),
        ((across, -0.3), (across, _ROW)),
        ((3, down), (4.5, down)),
    ):
        axes.annotate("", end, start, arrowprops=arrow)
    axes.annotate("", (4.5, down + 0.3), (2.9, 4.3), arrowprops={**arrow, "connectionstyle": "arc3,rad=0.3"})
    for x, y, text in ((-1.55, down, "Q"), (4.35, -0.7, "K"), (4.35, 4.7, "V"), (5.05, -0.25, "Out")):
        axes.text(x, y, text, ha="center", va="center", weight="bold", size=15)
    notes = (
        (BLUE, "Stays: one query block"),
        (ORANGE, "Loaded per step: one tile of keys,\nand their values"),
        (SKY, "Computed, used, dropped:\none tile of scores"),
        (GREEN, "Stays: m, s and o.\nWritten once, at the end: o / s"),
    )
    for line, (colour, note) in enumerate(notes):
        _box(axes, 6.1, line * 1.15, 0.5, 0.5, colour)
        axes.text(6.75, line * 1.15 + 0.25, note, va="center")
    return Picture.of(
        figure,
        "One step of FlashAttention. A query block and a tile of keys make one tile of scores, which is "
        "combined with a tile of values and added to the block's output. The matrix of scores is never stored.",
    )


class CausalTilesFigure:
    def __init__(self, tokens: int) -> None:
        self.tokens = tokens
        with styled():
            figure = new_figure(height=4.3, constrained=False)
            self.axes = figure.add_axes((0.08, 0.13, 0.37, 0.83), xlabel="key", ylabel="query")
            self.axes.set(xlim=(0, tokens), ylim=(tokens, 0))
            kinds = {SKY: "whole: no mask needed", ORANGE: "cut by an edge: masked", PALE: "skipped"}
            key = [Patch(color=colour, label=label) for colour, label in kinds.items()]
            figure.legend(handles=key, loc="upper left", bbox_to_anchor=(0.5, 0.95), fontsize=13)
            self.backdrop = Backdrop(figure)

    def draw(self, counts: Sequence[tuple[int, int]], block_n: int, block_m: int) -> Picture:
        """`counts` has, for each block of queries, its whole tiles and its visited ones."""
        tiles = [
            (step, block, SKY if step < whole else ORANGE if step < visited else PALE)
            for block, (whole, visited) in enumerate(counts)
            for step in range(-(-self.tokens // block_m))
        ]
        boxes = [
            Rectangle((step * block_m, block * block_n), block_m, block_n, fc=colour, ec="white")
            for step, block, colour in tiles
        ]
        whole, masked, skipped = (sum(each[2] == colour for each in tiles) for colour in (SKY, ORANGE, PALE))
        summary = (
            f"{whole} whole, {masked} masked and {skipped} skipped:\n"
            f"{skipped / len(tiles):.0%} of the tiles cost nothing."
        )
        with self.backdrop.frame():
            self.axes.add_collection(PatchCollection(boxes, match_original=True), autolim=False)
            edge = np.arange(self.tokens + 1)
            self.axes.step(edge, edge, where="post", color=INK, linewidth=1.4)
            note = f"A query sees the keys left of the black line.\n\n{summary}"
            self.axes.text(1.18, 0.55, note, va="top", transform=self.axes.transAxes)
        heading = f"{self.tokens} tokens in tiles of {block_n}×{block_m}, under a causal mask."
        return self.backdrop.picture(f"{heading} {' '.join(summary.split())}")
