"""Cuts a row into more or fewer slices, and merges their pairs with or without rescaling."""

import math
from collections.abc import Callable
from functools import cache

import ipywidgets
import torch

from ...figures.style import Picture
from ...widgets.panel import Panel
from .figures.slices import draw_slice_merge, slice_pairs

MergeSlices = Callable[[torch.Tensor, torch.Tensor], tuple[torch.Tensor, torch.Tensor]]

_MIXED = (1, 2, 0.5, 1.5, 2, 3, 1, 2.5, 2.5, 1, 2, 3, 1.5, 5, 3, 4, 4.5, 2, 4, 1, 3, 4.5, 2, 3.5)
ROWS = {
    "mixed": _MIXED,
    "spike": (*_MIXED[:5], 9, *_MIXED[6:]),
    "masked": (*_MIXED[:15], *[-math.inf] * 9),
    "level": (2,) * len(_MIXED),
}
SLICE_COUNTS = (1, 2, 3, 4, 6, 8, 12)


def slice_explorer(merge: MergeSlices) -> Panel:
    """`merge` has the signature of the exercise `merge_slices`, and gives the rescaled m and s on show."""

    @cache
    def draw(slices: int, row: str, rescale: bool) -> Picture:
        scores = torch.tensor(ROWS[row], dtype=torch.float32)
        maxes, sums = slice_pairs(scores, slices)
        m, s = merge(maxes[None], sums[None]) if rescale else (maxes.max(), sums.sum())
        return draw_slice_merge(scores, slices, float(m), float(s), rescale)

    return Panel(
        draw,
        slices=ipywidgets.SelectionSlider(options=SLICE_COUNTS, value=4, description="slices P"),
        row=ipywidgets.ToggleButtons(options=list(ROWS), style={"button_width": "80px"}),
        rescale=ipywidgets.Checkbox(True, description="rescale", indent=False, layout={"width": "100px"}),
    )
