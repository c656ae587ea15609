"""A slider over a blocked product's tile sizes. The times are measured beforehand, so moving it runs no loops."""

from collections.abc import Mapping
from functools import cache

import ipywidgets

from ...figures.cpu_costs import draw_tile_time
from ...figures.style import Picture
from ...timing.on_cpu import Cost
from ...widgets.panel import Panel


def tile_size_slider(costs: Mapping[int, Cost], untiled: Cost, shape: tuple[int, int]) -> Panel:
    """`costs` is by tile size, and `shape` is that of the matrix b."""
    if not costs:
        raise ValueError("The slider needs the time of at least one tile size.")

    @cache
    def draw(tile: int) -> Picture:
        return draw_tile_time(costs, untiled, shape, tile)

    tiles = sorted(costs)
    slider = ipywidgets.SelectionSlider(options=tiles, value=tiles[len(tiles) // 2], description="tile size")
    slider.layout.width = "440px"
    return Panel(draw, tile=slider)
