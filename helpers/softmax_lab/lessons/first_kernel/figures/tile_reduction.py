"""One tile, reduced to a value per row."""

import math

import torch

from ....figures.shapes import arrow, box, canvas, label, tint
from ....figures.style import BLUE, PADDING, RIGHT, WRONG, Picture, new_figure, styled


def _number(value: float) -> str:
    return f"{value:.3g}".replace("inf", "∞").replace("-", "−")


@styled()
def draw_reduction(
    tile: torch.Tensor, result: torch.Tensor, expected: torch.Tensor, name: str, columns: int | None = None
) -> Picture:
    """`result` is what the reduction `name` gave. Only the first `columns` of the tile are real scores."""
    rows, width = tile.shape
    columns = width if columns is None else columns
    figure = new_figure(height=1.0 + 0.6 * rows)
    axes = canvas(figure.add_subplot(), (-0.2, width + 6.6), (-0.9, rows + 0.1))
    label(axes, columns / 2, -0.45, "tile" if columns == width else "scores from A")
    if columns < width:
        label(axes, (columns + width) / 2, -0.45, "padding")
    label(axes, width + 3.5, -0.45, "result")
    label(axes, width + 1.5, -0.45, name, family="monospace", size=12)
    wrong = 0
    for row, (values, got, wanted) in enumerate(
        zip(tile.tolist(), result.tolist(), expected.tolist(), strict=True)
    ):
        for column, value in enumerate(values):
            box(axes, column, row, text=_number(value), fc=tint(BLUE, 0.25) if column < columns else PADDING)
        right = math.isclose(got, wanted, rel_tol=1e-4)
        wrong += not right
        arrow(axes, (width + 0.3, row + 0.5), (width + 2.7, row + 0.5))
        box(axes, width + 3, row, text=_number(got), fc=tint(RIGHT if right else WRONG))
        label(axes, width + 4.2, row + 0.5, "right" if right else f"should be {_number(wanted)}", ha="left")
    return Picture.of(
        figure,
        f"{name} on a {rows} by {width} tile with {width - columns} padding columns: "
        f"{rows - wrong} of {rows} rows are right.",
    )
