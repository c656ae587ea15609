"""Steps through a row one tile at a time, merging each into the running (m, s)."""

import math

import ipywidgets
import torch

from ...figures.style import Picture
from ...widgets.panel import Panel
from .figures.merge_steps import MergeStepFigure, State
from .figures.merging import Merge

TILE_WIDTH = 4
_RISING = (0.5, 1, 0.5, 1, 1.5, 1, 2, 1.5, 2, 3, 2.5, 2, 3.5, 3, 4, 3.5, 4, 5, 4.5, 4, 5.5, 5, 6, 5.5)
ROWS = {
    "mixed": (1, 2, 0.5, 1.5, 2, 3, 1, 2.5, 2.5, 1, 2, 3, 1.5, 5, 3, 4, 4.5, 2, 4, 1, 3, 5.5, 2, 4.5),
    "rising": _RISING,
    "falling": _RISING[::-1],
}


def running_states(row: torch.Tensor, merge: Merge) -> list[State]:
    """The empty state, then the state after each tile."""
    m, s = torch.tensor([-math.inf]), torch.zeros(1)
    states = [State(float(m), float(s))]
    for tile in row.split(TILE_WIDTH):
        tile_max = tile.amax(dim=0, keepdim=True)
        m, s = merge(m, s, tile_max, torch.exp(tile - tile_max).sum(dim=0, keepdim=True))
        states.append(State(float(m), float(s)))
    return states


def merge_stepper(merge: Merge) -> Panel:
    """`merge` has the signature of the exercise `merge_stats`, and produces every state shown."""
    rows = {name: torch.tensor(scores) for name, scores in ROWS.items()}
    states = {name: running_states(row, merge) for name, row in rows.items()}
    every_state = [state for history in states.values() for state in history]
    tiles = len(_RISING) // TILE_WIDTH
    figure = MergeStepFigure(
        tiles, TILE_WIDTH, max(map(max, ROWS.values())), max(state.s for state in every_state)
    )

    def draw(tiles_read: int, row: str) -> Picture:
        return figure.draw(rows[row], states[row][: tiles_read + 1])

    return Panel(
        draw,
        tiles_read=ipywidgets.IntSlider(2, min=0, max=tiles, description="tiles read"),
        row=ipywidgets.ToggleButtons(options=list(ROWS), style={"button_width": "90px"}),
    )
