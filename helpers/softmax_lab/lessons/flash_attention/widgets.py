"""Lesson 14's two widgets: the running output of one query, and the tiles under a causal mask."""

from collections.abc import Callable

import ipywidgets
import numpy as np

from ...figures.style import Picture
from ...widgets.panel import Panel
from .figures.flash_tiles import CausalTilesFigure
from .figures.running_output import RunningOutputFigure

MergeOutputs = Callable[..., tuple[np.ndarray, np.ndarray, np.ndarray]]
CausalTiles = Callable[[int, int, int, int], tuple[int, int]]

TILE_WIDTH = 3
SCORES = np.array([1, 2, 0.5, 2.5, 3, 1.5, 1, 2, 2.5, 5, 3, 4, 3.5, 4.5, 2])
# Each tile's values lie together, so that the output can be seen to move.
_ANGLES = np.radians(
    200 - 62 * (np.arange(len(SCORES)) // TILE_WIDTH) - 15 * (np.arange(len(SCORES)) % TILE_WIDTH)
)
VALUES = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1) * np.resize([2.6, 2.0, 2.5], (len(SCORES), 1))
TOKENS, BLOCK_SIZES = 46, (2, 4, 8, 12, 16, 24)


def running_outputs(merge: MergeOutputs, rescale: bool) -> np.ndarray:
    """o / s after each tile."""
    m, s, o = np.full((1, 1), -np.inf), np.zeros((1, 1)), np.zeros((1, 2))
    outputs = []
    for scores, values in zip(
        SCORES.reshape(-1, 1, TILE_WIDTH), VALUES.reshape(-1, TILE_WIDTH, 2), strict=True
    ):
        tile_m = scores.max(keepdims=True)
        terms, old_o = np.exp(scores - tile_m), o
        sides = m, s, o, tile_m, terms.sum(keepdims=True), terms @ values
        # As in the check: fp32 arrays that the merge may change, and arrays or tensors back.
        m, s, o = map(np.asarray, merge(*(each.astype(np.float32) for each in sides)))
        if not rescale:
            o = old_o + np.exp(scores - m) @ values
        outputs.append((o / s)[0])
    return np.array(outputs)


def output_stepper(merge: MergeOutputs) -> Panel:
    """`merge` has the signature of the exercise `merge_outputs`."""
    figure = RunningOutputFigure(SCORES, VALUES, TILE_WIDTH)
    paths = {rescale: running_outputs(merge, rescale) for rescale in (True, False)}

    def draw(tiles_read: int, rescale: bool) -> Picture:
        return figure.draw(paths[rescale][:tiles_read])

    return Panel(
        draw,
        tiles_read=ipywidgets.IntSlider(3, min=1, max=len(paths[True]), description="tiles read"),
        rescale=ipywidgets.Checkbox(True, description="rescale the old o", indent=False),
    )


def causal_explorer(causal_tiles: CausalTiles) -> Panel:
    """`causal_tiles` has the signature of the exercise of that name, and decides each tile's colour."""
    figure = CausalTilesFigure(TOKENS)

    def draw(block_n: int, block_m: int) -> Picture:
        counts = [causal_tiles(first, block_n, block_m, TOKENS) for first in range(0, TOKENS, block_n)]
        return figure.draw(counts, block_n, block_m)

    return Panel(
        draw,
        block_n=ipywidgets.SelectionSlider(options=BLOCK_SIZES, value=8, description="BLOCK_N"),
        block_m=ipywidgets.SelectionSlider(options=BLOCK_SIZES, value=8, description="BLOCK_M"),
    )
