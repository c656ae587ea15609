"""The order in which a sum adds its terms, and the error that results."""

from collections.abc import Mapping, Sequence

import torch
from matplotlib.axes import Axes

from ....figures.style import BLUE, GREEN, GREY, PALE, PURPLE, WRONG, Picture, new_figure, styled

_Node = tuple[float, int, int]  # across, additions deep, value
_LINES = ((WRONG, "o"), (BLUE, "s"), (PURPLE, "^"), (GREEN, "D"))


def _box(axes: Axes, node: _Node, colour: str) -> _Node:
    style = {"boxstyle": "round,pad=0.25", "facecolor": "white" if node[1] else PALE, "edgecolor": colour}
    axes.text(node[0], node[1], str(node[2]), ha="center", va="center", bbox=style)
    return node


def _add(axes: Axes, a: _Node, b: _Node, across: float, colour: str) -> _Node:
    total = across, max(a[1], b[1]) + 1, a[2] + b[2]
    for part in (a, b):
        axes.plot([part[0], total[0]], [part[1], total[1]], color=colour, lw=1.3)
    return _box(axes, total, colour)


@styled()
def draw_orders() -> Picture:
    """Eight ones, added serially and as a tree."""
    figure = new_figure(height=3.5)
    serial, tree = figure.subplots(1, 2)
    total, *rest = (_box(serial, (place, 0, 1), GREY) for place in range(8))
    for term in rest:
        total = _add(serial, total, term, term[0], WRONG)
    level = [_box(tree, (place, 0, 1), GREY) for place in range(8)]
    while len(level) > 1:
        level = [
            _add(tree, a, b, (a[0] + b[0]) / 2, BLUE) for a, b in zip(level[::2], level[1::2], strict=True)
        ]
    serial.set(title="serial: large total + small term", xlim=(-0.6, 7.6), ylim=(7.5, -0.6))
    tree.set(title="tree: numbers of similar size", xlim=(-0.6, 7.6), ylim=(3.21, -0.26))
    serial.axis("off")
    tree.axis("off")
    return Picture.of(
        figure,
        "Eight ones added two ways. The serial sum is a chain of seven additions, ending in 7 + 1. The tree "
        "has three rounds: four of 1 + 1, two of 2 + 2, and 4 + 4.",
    )


@styled()
def draw_sum_errors(
    lengths: Sequence[int], errors: Mapping[torch.dtype, Mapping[str, Sequence[float]]]
) -> Picture:
    """A panel for each dtype, with a line for each of up to four methods."""
    figure = new_figure(height=4.0)
    panels = figure.subplots(1, len(errors), sharey=True, squeeze=False)[0]
    described = []
    for axes, (dtype, methods) in zip(panels, errors.items(), strict=True):
        name = str(dtype).removeprefix("torch.").replace("bfloat", "bf").replace("float", "fp")
        for (method, values), (colour, marker) in zip(methods.items(), _LINES, strict=False):
            axes.loglog(lengths, values, color=colour, marker=marker, label=method, nonpositive="mask")
            described.append(f"{name} {method} {values[-1]:.0e}")
        axes.axhline(torch.finfo(dtype).eps / 2, color=GREY, ls="--", lw=1.5, label="one rounding, at most")
        axes.set(title=f"{name} terms", xlabel="terms in a row, M")
    panels[0].set(ylabel="mean relative error")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return Picture.of(figure, f"Error against length. At {lengths[-1]:,} terms: {'; '.join(described)}.")
