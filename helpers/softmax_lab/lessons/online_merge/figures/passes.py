"""A row cut into tiles, and the order in which a function loads them."""

from collections.abc import Mapping, Sequence

import torch
from matplotlib.collections import PolyCollection

from ....figures.matrices import MOST_CELLS_ACROSS, draw_cell, grid_axes, group_colour
from ....figures.scores import short
from ....figures.style import BLUE, Picture, new_figure, styled

_GAP = 0.25


@styled()
def tiled_row(rows: Mapping[str, torch.Tensor], tile_width: int) -> Picture:
    """Rows coloured by tile. The first holds scores; the others, weights, shown with their total."""
    width = len(next(iter(rows.values())))
    if tile_width < 1 or not 1 <= width <= MOST_CELLS_ACROSS:
        raise ValueError(f"This needs 1 to {MOST_CELLS_ACROSS} columns and a tile width of at least 1.")
    starts = range(0, width, tile_width)
    end = width + _GAP * (len(starts) - 1)
    figure = new_figure(height=0.5 + 0.52 * len(rows))
    axes = grid_axes(figure, (-0.23 * end, 1.16 * end), (-0.7, 1.15 * len(rows)))
    for tile, start in enumerate(starts):
        axes.text(
            (start + min(start + tile_width, width)) / 2 + _GAP * tile, -0.2, f"tile {tile}", ha="center"
        )
    described = []
    for place, (name, row) in enumerate(rows.items()):
        top = 1.15 * place
        texts = [f"{value:.2f}" if place else short(value) for value in row.tolist()]
        for column, text in enumerate(texts):
            tile = column // tile_width
            draw_cell(axes, column + _GAP * tile, top, text, group_colour(tile))
        axes.text(-0.2, top + 0.5, name, ha="right", va="center")
        if place:
            axes.text(end + 0.2, top + 0.5, f"total {float(row.sum()):.2f}", va="center", weight="bold")
        described.append(f"{name}: {', '.join(texts)}")
    return Picture.of(figure, f"A row of {width} in tiles of {tile_width}. {'; '.join(described)}.")


def _bar(place: int, load: range) -> list[tuple[float, float]]:
    top, bottom = place - 0.4, place + 0.4
    return [(load.start, top), (load.stop, top), (load.stop, bottom), (load.start, bottom)]


@styled()
def loads_in_order(recordings: Mapping[str, Sequence[range]], width: int) -> Picture:
    """For each recording, a bar across the columns of every load, with time running down."""
    figure = new_figure(height=3.1)
    all_axes = figure.subplots(1, len(recordings), sharey=True, squeeze=False)[0]
    titles = []
    for axes, (name, loads) in zip(all_axes, recordings.items(), strict=True):
        lengths = [len(load) for load in loads]
        # One collection, since a loop over single scores makes too many bars to draw one by one.
        axes.add_collection(PolyCollection([_bar(*each) for each in enumerate(loads, 1)], color=BLUE, lw=0.5))
        titles.append(f"{name}: each score loaded {sum(lengths) / width:.3g} times")
        axes.set(title=titles[-1], xlim=(0, width), xlabel="column")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.locator_params(nbins=4, integer=True)
    all_axes[0].set(ylabel="← loads, in order", ylim=(max(map(len, recordings.values())) + 1, 0))
    return Picture.of(figure, f"The columns loaded, in order. {'; '.join(titles)}.")
