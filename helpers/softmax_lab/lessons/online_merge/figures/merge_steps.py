"""One step of the online merge: the row so far, and what the new tile does to the running sum."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from matplotlib.collections import PatchCollection
from matplotlib.patches import Rectangle

from ....figures.backdrop import Backdrop
from ....figures.scores import short
from ....figures.style import BLUE, GREY, INK, PALE, RUNNING_MAX, RUNNING_SUM, Picture, new_figure, styled


@dataclass(frozen=True)
class State:
    m: float
    s: float


class MergeStepFigure:
    """The axes are fixed: scores must lie in [0, highest_score], and sums stay under `largest_sum`."""

    def __init__(self, tiles: int, tile_width: int, highest_score: float, largest_sum: float) -> None:
        self.tile_width, self.largest_sum = tile_width, largest_sum
        with styled():
            figure = new_figure(height=4.4, constrained=False)
            self.scores = figure.add_axes((0.16, 0.53, 0.73, 0.37), ylabel="score")
            self.scores.set(xlim=(-0.3, tiles * (tile_width + 1) - 0.7), ylim=(0, highest_score + 0.5))
            middles = [tile * (tile_width + 1) + tile_width / 2 for tile in range(tiles)]
            self.scores.set_xticks(middles, [f"tile {tile}" for tile in range(tiles)])
            self.sums = figure.add_axes((0.16, 0.12, 0.73, 0.31), xlabel="running sum s")
            self.sums.set(xlim=(0, largest_sum * 1.5), ylim=(2.5, -0.5))
            self.sums.set_yticks(range(3), ["old sum", "rescaled", "plus this tile"])
            self.backdrop = Backdrop(figure)

    def draw(self, row: torch.Tensor, states: Sequence[State]) -> Picture:
        """`states` runs from the empty state to the one after the newest tile."""
        with self.backdrop.frame():
            self._draw_scores(row, states)
            if len(states) == 1:
                title, detail = "Nothing read yet: m = −∞ and s = 0", ""
            else:
                title, detail = self._draw_sums(states[-2], states[-1])
                seen = row[: (len(states) - 1) * self.tile_width].double()
                direct = float(torch.exp(seen - seen.max()).sum())
                detail += f" Summing all {len(seen)} scores directly gives {direct:.3f}."
            self.scores.text(
                0.5, 1.1, title, ha="center", size=14, weight="bold", transform=self.scores.transAxes
            )
        return self.backdrop.picture(f"{title}.{detail}")

    def _draw_scores(self, row: torch.Tensor, states: Sequence[State]) -> None:
        newest, bars = len(states) - 2, []
        for column, score in enumerate(row.tolist()):
            tile = column // self.tile_width
            colour = BLUE if tile == newest else RUNNING_SUM if tile < newest else PALE
            bars.append(Rectangle((column + tile + 0.08, 0), 0.84, score, facecolor=colour, linewidth=0))
        self.scores.add_collection(PatchCollection(bars, match_original=True), autolim=False)
        if newest < 0:
            return
        right = self.scores.get_xlim()[1]
        lefts = [tile * (self.tile_width + 1) - 0.5 for tile in range(newest + 1)]
        maxima = [state.m for state in states[1:]]
        self.scores.step([*lefts, right], [*maxima, maxima[-1]], where="post", color=RUNNING_MAX)
        self.scores.text(right + 0.3, maxima[-1], f"m = {short(maxima[-1])}", va="center", weight="bold")

    def _draw_sums(self, old: State, new: State) -> tuple[str, str]:
        factor = math.exp(old.m - new.m)
        kept = old.s * factor
        before = "−∞" if math.isinf(old.m) else short(old.m)
        lines = (
            (old.s, f"{old.s:.3f}", GREY),
            (kept, f"× exp({before} − {short(new.m)}) → {kept:.3f}", GREY),
            (new.s, f"+ {new.s - kept:.3f} = {new.s:.3f}", INK),
        )
        for place, (length, text, ink) in enumerate(lines):
            self.sums.add_patch(
                Rectangle(
                    (0, place - 0.35), min(length, kept) if place else length, 0.7, color=RUNNING_SUM, lw=0
                )
            )
            self.sums.text(length + 0.02 * self.largest_sum, place, text, va="center", color=ink)
        self.sums.add_patch(Rectangle((kept, 1.65), new.s - kept, 0.7, color=BLUE, lw=0))
        if math.isinf(old.m):
            title = f"The first tile sets m to {short(new.m)}; there is no old sum yet"
        elif new.m > old.m:
            title = f"m rises from {before} to {short(new.m)}, so the old sum shrinks"
        else:
            title = f"m stays at {before}, so the old sum stays too"
        return title, f" The merge gives s = {new.s:.3f}."
