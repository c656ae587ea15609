"""Choose a tile's shape, and see how NineToothed divides a matrix among blocks."""

from functools import cache

import ipywidgets

from ...figures.style import Picture
from ...ninetoothed_bridge.layout import positions
from ...ninetoothed_bridge.library import prepare_ninetoothed
from ...widgets.panel import Panel
from .figures.arrangements import draw_tiled_matrix

SHAPE = (4, 7)


@cache
def _draw(height: int, width: int, twice: bool) -> Picture:
    tile_shapes = [(height, width), (1, -1)][: 1 + twice]
    return draw_tiled_matrix(
        positions(SHAPE, *tile_shapes), "x" + "".join(f".tile({s})" for s in tile_shapes)
    )


def tile_explorer(height: int = 2, width: int = 4, twice: bool = False) -> Panel:
    prepare_ninetoothed()  # fail here, and not while drawing

    def choice(name: str, value: int) -> ipywidgets.Dropdown:
        layout = ipywidgets.Layout(width="170px")
        return ipywidgets.Dropdown(options=[1, 2, 4, -1], value=value, description=name, layout=layout)

    again = ipywidgets.Checkbox(twice, description="then tile the tiles")
    return Panel(_draw, height=choice("tile height", height), width=choice("tile width", width), twice=again)
