"""One query's output, o / s, moving among the values as the tiles of keys arrive."""

import numpy as np
from matplotlib.collections import PatchCollection
from matplotlib.patches import Rectangle

from ....figures.backdrop import Backdrop
from ....figures.style import (
    BLUE,
    GREY,
    INK,
    PALE,
    RIGHT,
    RUNNING_MAX,
    SKY,
    WRONG,
    Picture,
    new_figure,
    styled,
)

_REACH = 3.2  # values have two features, each within this of 0


class RunningOutputFigure:
    def __init__(self, scores: np.ndarray, values: np.ndarray, tile_width: int) -> None:
        self.scores, self.values, self.tile_width = scores, values, tile_width
        self.tile_of = np.arange(len(scores)) // tile_width
        tiles = int(self.tile_of[-1]) + 1
        with styled():
            figure = new_figure(height=4.3, constrained=False)
            self.bars = figure.add_axes((0.07, 0.14, 0.42, 0.68), ylabel="score", title="one query's scores")
            self.bars.set(xlim=(-0.4, tiles * (tile_width + 1) - 0.6), ylim=(0, scores.max() + 0.8))
            middles = np.arange(tiles) * (tile_width + 1) + tile_width / 2
            self.bars.set_xticks(middles, [f"tile {tile}" for tile in range(tiles)])
            self.plane = figure.add_axes((0.58, 0.14, 0.4, 0.68), title="the values (area = weight so far)")
            self.plane.set(
                xlim=(-_REACH, _REACH), ylim=(-_REACH, _REACH), xlabel="feature 0", ylabel="feature 1"
            )
            self.backdrop = Backdrop(figure)

    def draw(self, outputs: np.ndarray) -> Picture:
        """`outputs` has a row for each tile read so far: o / s after that tile."""
        newest = len(outputs) - 1
        seen = self.tile_of <= newest
        weights = np.where(seen, np.exp(self.scores - self.scores[seen].max()), 0)
        weights /= weights.sum()
        colours = np.where(self.tile_of == newest, BLUE, np.where(seen, SKY, PALE))
        right = weights @ self.values
        is_right = np.allclose(outputs[-1], right, atol=1e-3)
        verdict = "is" if is_right else "is NOT"
        title = f"After tile {newest}, o / s {verdict} the weighted mean of the {seen.sum()} values seen"
        with self.backdrop.frame():
            self._draw_scores(colours, float(self.scores[seen].max()))
            self.plane.scatter(
                self.values[:, 0],
                self.values[:, 1],
                s=14 + 900 * weights,
                c=colours,
                edgecolors=GREY,
                linewidths=0.5,
            )
            self.plane.scatter(
                right[0], right[1], s=330, facecolors="none", edgecolors=INK, linewidths=1.5, zorder=4
            )
            path, colour = outputs.clip(-_REACH + 0.1, _REACH - 0.1), RIGHT if is_right else WRONG
            self.plane.plot(*path.T, color=colour, marker=".", linewidth=1.5, zorder=3)
            self.plane.scatter(path[-1, 0], path[-1, 1], s=200, marker="*", color=colour, zorder=5)
            self.plane.text(-_REACH + 0.1, -_REACH + 0.2, "★ o / s    ○ weighted mean", size=12)
            self.bars.text(
                1.08, 1.17, title, ha="center", size=14, weight="bold", transform=self.bars.transAxes
            )
        (x, y), (right_x, right_y) = outputs[-1], right
        return self.backdrop.picture(
            f"{title}: o / s = ({x:.2f}, {y:.2f}), and the mean is ({right_x:.2f}, {right_y:.2f})."
        )

    def _draw_scores(self, colours: np.ndarray, m: float) -> None:
        bars = [
            Rectangle((key + tile + 0.08, 0), 0.84, score, facecolor=colour, linewidth=0)
            for key, (tile, score, colour) in enumerate(zip(self.tile_of, self.scores, colours, strict=True))
        ]
        self.bars.add_collection(PatchCollection(bars, match_original=True), autolim=False)
        self.bars.axhline(m, color=RUNNING_MAX)
        self.bars.text(0, m + 0.15, f"m = {m:g}", weight="bold")
