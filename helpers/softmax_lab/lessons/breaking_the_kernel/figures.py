"""Lesson 07's pictures: where attention weights went wrong, the gaps between floats, and a test matrix."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from ...figures.style import BLUE, GREY, INK, PALE, RIGHT, WRONG, Picture, new_figure, styled

_MASK_LEVEL = -1e4  # a score this low is drawn as masked


@styled()
def draw_masked_result(scores: torch.Tensor, weights: torch.Tensor, block_m: int) -> Picture:
    """The scores with their tile boundaries, and beside each row what its weights sum to."""
    figure = new_figure(9.6, 4.2)
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    left.set_facecolor(PALE)
    # A finite mask would stretch the colour scale until all real scores looked alike.
    is_masked = scores <= _MASK_LEVEL
    shown = np.ma.masked_invalid(scores.masked_fill(is_masked, torch.nan).numpy())
    image = left.imshow(shown, cmap="Blues", aspect="auto", interpolation="nearest")
    figure.colorbar(image, ax=left, label="score")
    for edge in range(block_m, scores.shape[1], block_m):
        left.axvline(edge - 0.5, color=INK, linestyle="--", linewidth=1.5)
    masked = f" (grey: masked with {scores.min():g})" if is_masked.any() else ""
    left.set(title=f"Scores{masked}", xlabel="column (dashes: a new tile starts)", ylabel="row")

    sums = weights.sum(dim=1).numpy()
    kinds = {"sum 1": np.abs(sums - 1) < 1e-3, "zeros": sums == 0, "NaN": np.isnan(sums)}
    kinds["other"] = ~np.any(list(kinds.values()), axis=0)
    for place, (rows, colour) in enumerate(zip(kinds.values(), (RIGHT, BLUE, WRONG, GREY), strict=True)):
        right.barh(np.flatnonzero(rows), 0.8, height=1, left=place - 0.4, color=colour, antialiased=False)
    right.set_xticks(
        range(len(kinds)), [f"{name}\n{rows.sum()}" for name, rows in kinds.items()], fontsize=12
    )
    right.tick_params(labelleft=True)
    right.set(
        title="Each row's weights", ylabel="row", xlim=(-0.5, len(kinds) - 0.5), ylim=(len(sums) - 0.5, -0.5)
    )
    counts = "; ".join(f"{name}: {rows.sum()}" for name, rows in kinds.items())
    return Picture.of(figure, f"A matrix of scores{masked}, and its rows counted by their weights. {counts}.")


@styled()
def draw_offset_errors(offsets: Sequence[float], errors: Mapping[str, Sequence[float]]) -> Picture:
    figure = new_figure(9.6, 3.6)
    axes = figure.subplots()
    for index, (name, values) in enumerate(errors.items()):
        axes.loglog(offsets, values, marker="os^"[index % 3], label=name)
    axes.set(xlabel="number added to every score", ylabel="largest relative error")
    axes.grid(color=PALE)
    axes.legend()
    ends = "; ".join(f"{name}: from {values[0]:.0e} to {values[-1]:.0e}" for name, values in errors.items())
    return Picture.of(
        figure, f"Relative error as the offset grows from {offsets[0]:g} to {offsets[-1]:g}. {ends}."
    )


@styled()
def draw_test_matrix(
    exposed: Mapping[str, Sequence[str]], kernels: Sequence[str] | Mapping[str, object]
) -> Picture:
    """A row for each input and a column for each kernel, marked where the input exposes it."""
    letters = list(kernels)
    marked = np.array([[letter in found for letter in letters] for found in exposed.values()])
    figure = new_figure(9.6, 1.4 + 0.42 * len(exposed))
    axes = figure.subplots()
    axes.pcolormesh(
        marked, cmap=ListedColormap([PALE, WRONG]), vmin=0, vmax=1, edgecolors="white", linewidth=2
    )
    for row, column in np.argwhere(marked):
        axes.text(column + 0.5, row + 0.5, "✗", color="white", ha="center", va="center", fontsize=16)
    names = [textwrap.shorten(str(name), 36, placeholder="…") for name in exposed]
    axes.set_yticks(np.arange(len(names)) + 0.5, names, parse_math=False)
    missed = [letter for letter, found in zip(letters, marked.T, strict=True) if not found.any()]
    axes.set_xticks(
        np.arange(len(letters)) + 0.5,
        [f"{each}\n{'missed' if each in missed else 'exposed'}" for each in letters],
    )
    axes.invert_yaxis()
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    key = [Patch(color=WRONG, label="wrong result: exposed"), Patch(color=PALE, label="right result")]
    figure.legend(handles=key, loc="outside lower right", ncols=2)
    rows = "; ".join(f"{name} exposes {', '.join(found) or 'none'}" for name, found in exposed.items())
    return Picture.of(figure, f"A test matrix: {rows}. Not yet exposed: {', '.join(missed) or 'none'}.")
