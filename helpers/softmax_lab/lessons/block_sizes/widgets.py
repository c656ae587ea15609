"""BLOCK_N and BLOCK_M sliders: over the tiling, and over the latency."""

from collections.abc import Sequence
from typing import Any

import ipywidgets

from ...device import gpu
from ...figures.style import Picture
from ...profiling.cards import model_for
from ...tilelang_bridge import can_lower
from ...timing.results import Shape, Timings, shape_name
from ...timing.sweep import FULL_GRID, SHAPES, recorded_sweep
from ...widgets.panel import Panel
from .estimates import Estimates
from .estimating_panel import EstimatingPanel
from .figures.latency import LatencyFigure
from .figures.tiling import TilingFigure
from .tiling import Tiling

_RAGGED = (40, 1000)


def _slider(name: str, values: Sequence[int], start: int) -> ipywidgets.SelectionSlider:
    return ipywidgets.SelectionSlider(
        description=name,
        options=values,
        value=start if start in values else values[0],
        disabled=len(values) == 1,
        layout=ipywidgets.Layout(width="225px"),
        style={"description_width": "62px"},
    )


def _shape_menu(shapes: Sequence[Shape]) -> ipywidgets.Dropdown:
    options = [(shape_name(shape), shape) for shape in shapes]
    return ipywidgets.Dropdown(
        description="N×M",
        options=options,
        layout=ipywidgets.Layout(width="150px"),
        style={"description_width": "32px"},
    )


def tiling_explorer() -> Panel:
    """Blocks, padding and bytes, drawn for this machine's card or else for the recording's."""
    if card := gpu():
        figure = TilingFigure(card.multiprocessors, card.name)
    else:
        recorded = recorded_sweep().provenance
        figure = TilingFigure(recorded.multiprocessors, recorded.card)

    def draw(shape: Shape, block_n: int, block_m: int) -> Picture:
        return figure.draw(Tiling(*shape, block_n, block_m))

    return Panel(
        draw,
        shape=_shape_menu([*SHAPES, _RAGGED]),
        block_n=_slider("BLOCK_N", FULL_GRID.block_n, 16),
        block_m=_slider("BLOCK_M", FULL_GRID.block_m, 256),
    )


def latency_explorer(timings: Timings, kernel: Any = None) -> Panel:
    """A finished sweep; beside a recorded one, estimates for `kernel` on the same card.

    The sliders only look times up: nothing compiles in their callbacks.
    """
    controls = {
        "shape": _shape_menu(timings.shapes),
        "block_n": _slider("BLOCK_N", timings.values("block_n"), 16),
        "block_m": _slider("BLOCK_M", timings.values("block_m"), 256),
        "threads": _slider("threads", timings.values("threads"), 128),
    }
    if timings.recorded and kernel is not None:
        if can_lower():
            return EstimatingPanel(timings, Estimates(kernel, model_for(timings.provenance.card)), **controls)
        print(
            "Your kernel has no estimates here, because TileLang cannot generate CUDA on this platform.\n"
            "The plot shows only the recording."
        )
    return Panel(LatencyFigure(timings).draw, **controls)
