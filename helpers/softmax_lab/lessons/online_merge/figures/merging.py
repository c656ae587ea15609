"""Why a running sum can be rescaled, and why merges can be done in any order."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import torch
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from ....figures.matrices import group_colour
from ....figures.scores import short
from ....figures.style import GREY, RUNNING_SUM, Picture, new_figure, styled

Pair = tuple[torch.Tensor, torch.Tensor]
Merge = Callable[[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor], Pair]


@styled()
def rescaling(tile: torch.Tensor, new_max: float) -> Picture:
    """A tile's terms, end to end, shifted by its own maximum and by a higher one."""
    old_max = float(tile.max())
    if new_max < old_max:
        raise ValueError(f"A running maximum never falls: new_max must be at least {old_max:g}.")
    figure = new_figure(height=2.4)
    axes = figure.subplots()
    terms = [torch.exp(tile - m) for m in (old_max, new_max)]
    old_sum, new_sum = (float(row.sum()) for row in terms)
    edges = [[0.0, *row.cumsum(0).tolist()] for row in terms]
    for index, score in enumerate(tile.tolist()):
        colour = to_rgba(RUNNING_SUM, 0.3 + 0.3 * (index % 2))
        above, below = (row[index : index + 2] for row in edges)
        for place, (left, right) in enumerate((above, below)):
            axes.barh(place, right - left, left=left, height=0.42, color=colour, edgecolor="white")
        axes.plot([above[1], below[1]], [0.21, 0.79], color=GREY, linewidth=1, linestyle=":")
        axes.text(sum(above) / 2, 0, f"x={short(score)}", ha="center", va="center", size=12)
    factor = f"× exp({short(old_max)} − {short(new_max)}) = {math.exp(old_max - new_max):.3f}"
    axes.text(old_sum * 1.015, 0, f"s = {old_sum:.3f}", va="center", weight="bold")
    axes.text(new_sum + old_sum * 0.015, 1, f"s = {new_sum:.3f}", va="center", weight="bold")
    axes.text(old_sum * 1.2, 0.75, f"every term, and so the sum,\n{factor}", va="center", ha="right")
    axes.set_yticks([0, 1], [f"shifted by\nm = {short(old_max)}", f"shifted by\nm′ = {short(new_max)}"])
    axes.set(xlim=(0, old_sum * 1.2), ylim=(1.35, -0.35), xlabel="the first tile's terms, added up")
    return Picture.of(
        figure, f"Each term is rescaled ({factor}), so the sum goes from {old_sum:.3f} to {new_sum:.3f}."
    )


@dataclass(frozen=True)
class _Node:
    pair: Pair
    x: float
    depth: int

    @property
    def text(self) -> str:
        return f"m = {short(float(self.pair[0]))}\ns = {float(self.pair[1]):.3f}"


def _draw_node(axes: Axes, node: _Node, colour: str) -> _Node:
    box = {"boxstyle": "round,pad=0.25", "facecolor": "white", "edgecolor": colour, "linewidth": 2}
    axes.text(node.x, node.depth, node.text, ha="center", va="center", size=12, bbox=box)
    return node


def _draw_tree(axes: Axes, pairs: Sequence[Pair], merge: Merge, in_pairs: bool) -> _Node:
    def join(a: _Node, b: _Node) -> _Node:
        # A learner's merge is checked on tensors with an element for each row, never on bare numbers.
        merged = merge(*(value.reshape(1) for value in (*a.pair, *b.pair)))
        joined = _Node(merged, (a.x + b.x) / 2, max(a.depth, b.depth) + 1)
        for child in (a, b):
            axes.plot(
                [child.x, child.x, joined.x], [child.depth, joined.depth, joined.depth], color=GREY, lw=1.2
            )
        return _draw_node(axes, joined, GREY)

    def halves(nodes: list[_Node]) -> _Node:
        middle = len(nodes) // 2
        return join(halves(nodes[:middle]), halves(nodes[middle:])) if middle else nodes[0]

    leaves = [
        _draw_node(axes, _Node(pair, place, 0), group_colour(place)) for place, pair in enumerate(pairs)
    ]
    return halves(leaves) if in_pairs else reduce(join, leaves)


@styled()
def merge_trees(pairs: Sequence[Pair], merge: Merge) -> Picture:
    """Tiles' (m, s) pairs combined by `merge`: one after another, and as a balanced tree."""
    if not 2 <= len(pairs) <= 4:
        raise ValueError(f"There is room for 2 to 4 tiles, not {len(pairs)}.")
    figure = new_figure(height=3.2)
    described = []
    for axes, in_pairs in zip(figure.subplots(1, 2), (False, True), strict=True):
        root = _draw_tree(axes, pairs, merge, in_pairs)
        title = f"{'As a tree' if in_pairs else 'Left to right'}: {root.depth} rounds"
        axes.set(title=title, xlim=(-0.6, len(pairs) - 0.4), ylim=(len(pairs) - 0.5, -0.5))
        axes.axis("off")
        described.append(f"{title}, ending at {' and '.join(root.text.splitlines())}")
    return Picture.of(figure, f"Two orders of merging. {'. '.join(described)}.")
