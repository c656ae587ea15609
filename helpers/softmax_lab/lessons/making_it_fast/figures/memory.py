"""Where a warp's lanes go: sectors of global memory, and banks of shared memory."""

from collections import Counter
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from ....figures.shapes import arrow, box, canvas, label, tint
from ....figures.style import BLUE, GREY, PALE, PURPLE, SKY, VERMILION, Picture, new_figure, styled
from ....profiling.requests import BANKS, SECTOR
from ....simulator.warps import WARP

_VALUES_IN_A_SECTOR = SECTOR // 4
_SHOWN_ROWS, _SHOWN_COLUMNS = 6, 8


def _request(axes: Axes, name: str, places: list[tuple[int, int]]) -> str:
    """The first rows of a tile, with the (row, column) of each lane."""
    height, per = 2.4, _VALUES_IN_A_SECTOR
    canvas(axes, (-4.6, WARP + 0.3), (-0.3, height * (_SHOWN_ROWS + 0.8)))
    sectors = {(row, column // per) for row, column in places}
    for row in range(_SHOWN_ROWS):
        label(axes, -0.5, height * row + 1, f"row {row}", ha="right", size=11, color=GREY)
        for sector in range(WARP // per):
            colour = tint(VERMILION) if (row, sector) in sectors else "white"
            box(axes, sector * per, height * row, per, 2, fc=colour)
    for row, column in places:
        if row < _SHOWN_ROWS:
            box(axes, column, height * row, 1, 2, fc=BLUE, ec="white", lw=0.6)
    for row, sector in sectors:
        if row < _SHOWN_ROWS:
            box(axes, sector * per, height * row, per, 2, fc="none", ec="black", lw=1.4)
    label(
        axes, WARP / 2, height * (_SHOWN_ROWS + 0.3), f"… and so on, to row {WARP - 1}", size=11, color=GREY
    )
    said = f"{len(sectors)} sectors, {len(places) / (len(sectors) * per):.0%} of their bytes used"
    axes.set_title(f"{name}\n{said}")
    return f"{name}: {said}."


@styled()
def draw_sectors() -> Picture:
    figure = new_figure(height=3.4)
    left, right = figure.subplots(1, 2)
    said = [
        _request(left, "32 lanes along a row", [(0, lane) for lane in range(WARP)]),
        _request(right, "32 lanes down a column", [(lane, 0) for lane in range(WARP)]),
    ]
    key: dict[str, Any] = {
        "asked for by a lane": BLUE,
        "delivered, but not asked for": tint(VERMILION),
        "another sector": "white",
    }
    figure.legend(
        [Patch(facecolor=colour, edgecolor=GREY) for colour in key.values()],
        list(key),
        loc="outside lower center",
        ncols=3,
    )
    return Picture.of(figure, " ".join(said))


@styled()
def draw_transpose() -> Picture:
    figure = new_figure(height=2.9)
    axes = canvas(figure.add_subplot(), (-0.5, 22.5), (-1.3, 5.4))
    for left, name in (
        (0, "A, in global memory"),
        (9, "the tile, in shared memory"),
        (18, "B, in global memory"),
    ):
        label(axes, left + 2, -0.7, name)
        for row in range(4):
            for column in range(4):
                i, j = (column, row) if name.startswith("B") else (row, column)
                box(axes, left + column, row, text="abcdefghijklmnop"[4 * i + j])
    for left, top, width, height, colour in (
        (0, 0, 4, 1, BLUE),
        (9, 0, 4, 1, BLUE),
        (11, 0, 1, 4, PURPLE),
        (18, 2, 4, 1, PURPLE),
    ):
        box(axes, left, top, width, height, fc=(*to_rgb(colour), 0.3), ec=colour, lw=2.5)
    arrow(axes, (4.2, 0.5), (8.8, 0.5), BLUE)
    arrow(axes, (13.2, 2.5), (17.8, 2.5), PURPLE)
    label(axes, 6.5, 1.5, "1. a row in,\nas a row", size=12)
    label(axes, 15.5, 1.5, "2. a column out,\nas a row", size=12)
    label(axes, 11, 4.9, "In global memory, a warp always goes along a row.", color=GREY)
    return Picture.of(
        figure,
        "A warp copies a row of A into a row of a tile in shared memory. Later a warp copies a column of that "
        "tile into a row of B.",
    )


@styled()
def draw_banks(row_length: int) -> Picture:
    figure = new_figure(height=3.3, constrained=False)
    tile, queues = figure.add_axes((0.01, 0.03, 0.42, 0.84)), figure.add_axes((0.53, 0.18, 0.45, 0.69))
    canvas(tile, (-2, _SHOWN_COLUMNS + 0.9), (-0.1, _SHOWN_ROWS + 0.8))
    for row in range(_SHOWN_ROWS):
        label(tile, -0.2, row + 0.5, f"lane {row}", ha="right", size=11, color=GREY)
        for column in range(_SHOWN_COLUMNS):
            bank = (row * row_length + column) % BANKS
            box(
                tile,
                column,
                row,
                text=str(bank),
                fc="white" if column else SKY,
                ec=GREY if not column else PALE,
            )
    label(tile, _SHOWN_COLUMNS + 0.5, _SHOWN_ROWS / 2, "…")
    label(tile, 0.5, _SHOWN_ROWS + 0.45, "⋮")
    tile.set_title("The bank of each word of the tile")

    asked = Counter(lane * row_length % BANKS for lane in range(WARP))
    passes = max(asked.values())
    queues.bar(list(asked), passes, color=VERMILION)
    queues.bar(list(asked), 1, color=SKY)
    queues.set(xlim=(-1, BANKS), ylim=(0, WARP), xlabel="bank", ylabel="lanes in its queue")
    queues.set(xticks=[0, 8, 16, 24, 31], yticks=[1, 8, 16, 24, 32])
    in_passes = f"{passes} pass{'es' * (passes > 1)}"
    queues.set_title(f"Reading column 0 takes {in_passes}")
    return Picture.of(
        figure,
        f"With rows of {row_length} words, a column lies in {len(asked)} of the {BANKS} banks, and takes {in_passes}.",
    )
