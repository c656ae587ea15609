"""How NineToothed's `.tile` cuts a tensor, and which block gets which piece.

A layout is what `Tensor.eval` gives: each element's flat position, outermost level first, and -1 for padding.
"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import FancyBboxPatch, Rectangle

from ....figures.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PADDING,
    PURPLE,
    SKY,
    Picture,
    new_figure,
    styled,
)

_BLOCK_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY)


def _colour(block: int) -> str:
    return _BLOCK_COLOURS[block % len(_BLOCK_COLOURS)]


def _cells(axes: Axes, tile: np.ndarray, x: float, y: float, colour: str, size: float = 12) -> None:
    for (i, j), position in np.ndenumerate(tile):
        real = position >= 0
        face = to_rgba(colour, 0.3) if real else PADDING
        axes.add_artist(Rectangle((x + j, y + i), 1, 1, facecolor=face, edgecolor="white", linewidth=1.5))
        text, ink = (str(position), INK) if real else ("×", GREY)
        axes.text(x + j + 0.5, y + i + 0.53, text, ha="center", va="center", color=ink, fontsize=size)


def _frame(axes: Axes, x: float, y: float, width: float, height: float, colour: str) -> None:
    axes.add_artist(
        FancyBboxPatch((x, y), width, height, "round,pad=0.1", fill=False, color=colour, linewidth=2)
    )


def _canvas(width: float, height: float, inches: float = 9.6) -> Axes:
    axes = new_figure(inches, inches * height / width, constrained=False).add_axes((0, 0, 1, 1))
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.axis("off")
    return axes


def _arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float], colour: str = INK) -> None:
    axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": colour, "linewidth": 1.8})


def _picture(axes: Axes, alt: str) -> Picture:
    return Picture.of(axes.get_figure(root=True), alt)  # type: ignore[arg-type]


@styled()
def draw_tiled_vector(layout: np.ndarray) -> Picture:
    """A vector above its tiles."""
    tiles, size = layout.shape
    length = int((layout >= 0).sum())
    axes = _canvas(tiles * (size + 1) + 6, 6.2)
    axes.text(4.9, 0.9, "x", ha="right", va="center", family="monospace")
    _cells(axes, np.arange(length)[None], 5.5, 0.4, GREY)
    axes.text(4.9, 3.7, f"x.tile(({size},))", ha="right", va="center", family="monospace")
    for block, tile in enumerate(layout):
        left, real = 5.5 + block * (size + 1), (tile >= 0).sum()
        _cells(axes, tile[None], left, 3.2, _colour(block))
        _frame(axes, left, 3.2, size, 1, _colour(block))
        _arrow(axes, (5.5 + block * size + real / 2, 1.5), (left + size / 2, 3.0), _colour(block))
        axes.text(left + size / 2, 4.85, f"tile {block}", ha="center", va="center")
    note = f"outer shape ({tiles},): one element per tile      inner shape ({size},)      × is padding"
    axes.text(axes.get_xlim()[1] / 2, 5.7, note, ha="center", va="center", color=GREY)
    alt = f"A vector of {length} is cut into {tiles} tiles of {size}. The last has {layout.size - length} padded cells."
    return _picture(axes, alt)


@styled()
def draw_blocks_at_work(layout: np.ndarray) -> Picture:
    """Three vectors with this layout, and the block that gets each tile."""
    tiles, size = layout.shape
    axes = _canvas(tiles * (size + 1.4) + 4, 7.9)
    heights = {"lhs": 1.3, "rhs": 2.6, "output": 5.6}
    for name, y in heights.items():
        axes.text(2.9, y + 0.5, name, ha="right", va="center", family="monospace")
    for block, tile in enumerate(layout):
        left, colour = 3.7 + block * (size + 1.4), _colour(block)
        middle = left + size / 2
        axes.text(middle, 0.55, f"block {block}", ha="center", va="center", weight="bold")
        _frame(axes, left - 0.25, 1.1, size + 0.5, 5.7, colour)
        for y in heights.values():
            _cells(axes, tile[None], left, y, colour)
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        _arrow(axes, (middle, 3.65), (middle, 5.55), colour)
        axes.text(middle, 4.45, "application", ha="center", va="center", family="monospace", bbox=box)
    note = "The arrangement decides what is in each frame. The application sees one frame only."
    axes.text(axes.get_xlim()[1] / 2, 7.45, note, ha="center", va="center", color=GREY)
    return _picture(
        axes, f"{tiles} blocks side by side. Block k holds tile k of lhs, of rhs and of the output."
    )


@styled()
def draw_tiled_matrix(layout: np.ndarray, code: str) -> Picture:
    """A matrix beside its blocks. With two levels of tiles, a block holds a row of them."""
    twice = layout.ndim == 6
    blocks = layout[:, :, 0] if twice else layout[:, :, None]
    down, across, steps, height, width = blocks.shape
    rows = int((blocks[:, 0, 0, :, 0] >= 0).sum())
    columns = int((layout >= 0).sum()) // rows
    axes = _canvas(23, 8.4)
    axes.text(0.5, 0.6, "x", va="center", family="monospace")
    _cells(axes, np.arange(rows * columns).reshape(rows, columns), 0.5, 1.4, GREY)
    _arrow(axes, (columns + 0.9, 1.4 + rows / 2), (columns + 2.3, 1.4 + rows / 2))
    start, block_width = columns + 2.9, steps * (width + 0.3) - 0.3
    axes.text(start, 0.6, code, va="center", family="monospace")
    for block, (i, j) in enumerate(np.ndindex(down, across)):
        left, top = start + j * (block_width + 0.5), 1.4 + i * (height + 0.5)
        _frame(axes, left, top, block_width, height, _colour(block))
        for step, tile in enumerate(blocks[i, j]):
            _cells(axes, tile, left + step * (width + 0.3), top, _colour(block))
    holds = f"{steps} tile{'s' * (steps > 1)} of {height}×{width}"
    count = f"{down * across} block{'s' * (down * across > 1)}"
    summary = f"Outer shape ({down}, {across}): {count}, each with {holds}."
    axes.text(11.5, 7.8, f"{summary} A frame is a block; × is padding.", ha="center", va="center", color=GREY)
    whole = "Every row lies within one block." if across == 1 else f"Each row is split over {across} blocks."
    return _picture(axes, f"{code} on a {rows}×{columns} matrix. {summary} {whole}")
