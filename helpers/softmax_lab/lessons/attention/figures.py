"""Attention's tensors: where their numbers lie, how large they are, and what a real head's weights look like."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from ...figures.matrices import draw_cell, grid_axes, group_colour
from ...figures.style import BLUE, GREY, INK, ORANGE, WRONG, Picture, new_figure, styled


@styled()
def draw_flat_layout(shape: tuple[int, int, int, int], place: tuple[int, int, int, int]) -> Picture:
    """The flat memory of a (batch, head, token, feature) array, with one element picked out."""
    size = math.prod(shape)
    if len(shape) != 4 or not 1 <= size <= 32:
        raise ValueError(f"There is room for four axes and 32 numbers in all, not the shape {shape}.")
    if len(place) != 4 or not all(0 <= index < length for index, length in zip(place, shape, strict=True)):
        raise ValueError(f"{place} is not an element of the shape {shape}.")
    position = int(np.ravel_multi_index(place, shape))
    figure = new_figure(height=2.7)
    axes = grid_axes(figure, (-0.16 * size, size), (0, 5.4))
    for level, name in enumerate(("passage b", "head h", "token i", "feature d")):
        width = math.prod(shape[level + 1 :])
        axes.text(-0.2, level + 0.5, name, ha="right", va="center")
        for number, left in enumerate(range(0, size, width)):
            colour = to_rgba(ORANGE, 0.7) if left <= position < left + width else to_rgba(GREY, 0.13)
            axes.add_patch(Rectangle((left, level), width, 1, facecolor=colour, edgecolor="white", lw=3))
            axes.text(left + width / 2, level + 0.5, str(number % shape[level]), ha="center", va="center")
    for cell in range(size):
        draw_cell(
            axes,
            cell,
            4.4,
            str(cell),
            ORANGE if cell == position else BLUE,
            0.7 if cell == position else 0.25,
        )
    axes.text(-0.2, 4.9, "position", ha="right", va="center")
    return Picture.of(
        figure, f"An array of shape {shape} in flat memory. Element {place} is at position {position}."
    )


@styled()
def draw_attention_sizes(tokens: int, features: int, one_row: bool = False) -> Picture:
    """One head's five matrices, to scale. With `one_row`, only what one query needs is filled in."""
    figure = new_figure(height=3.5)
    gap = 0.42 * tokens
    axes = grid_axes(figure, (-0.3 * gap, 4 * features + tokens + 4.3 * gap), (-0.26 * tokens, 1.02 * tokens))
    axes.set_aspect("equal")
    matrices = [
        ("q\nN × D", features, BLUE, "and"),
        ("k\nM × D", features, BLUE, "give"),
        ("scores, then weights\nN × M", tokens, WRONG, "mix"),
        ("v\nM × D", features, BLUE, "into"),
        ("out\nN × D", features, BLUE, ""),
    ]
    left = 0.0
    for title, width, colour, link in matrices:
        whole = not one_row or title[0] in "kv"
        axes.add_patch(
            Rectangle((left, 0), width, tokens, fc=to_rgba(colour, 0.5 if whole else 0.07), ec=colour)
        )
        if not whole:
            axes.add_patch(Rectangle((left, 0.3 * tokens), width, 0.025 * tokens, color=colour))
        axes.text(left + width / 2, -0.04 * tokens, title, ha="center", va="bottom")
        axes.text(left + width + gap / 2, tokens / 2, link, ha="center", va="center", color=GREY)
        left += width + gap
    if one_row:
        return Picture.of(
            figure, "One row of the output needs one query, all of k and v, and one row of scores."
        )
    sizes = f"With {tokens} tokens of {features} features, the scores are {tokens / features:g} times the size of q."
    return Picture.of(figure, sizes)


@styled()
def draw_head_weights(weights: np.ndarray, tokens: Sequence[str]) -> Picture:
    labels = [token.strip().replace("$", r"\$") for token in tokens]
    figure = new_figure(6.4, 4.4)
    axes = figure.subplots()
    image = axes.imshow(weights, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(labels)), labels, rotation=90, size=12)
    axes.set_yticks(range(len(labels)), labels, size=12)
    axes.set(xlabel="key: the token looked at", ylabel="query: the token that looks")
    figure.colorbar(image, label="weight")
    favourite = tokens[int(weights[-1].argmax())].strip()
    alt = (
        f'Weights among {len(tokens)} tokens. The last, "{tokens[-1].strip()}", looks most at "{favourite}".'
    )
    return Picture.of(figure, alt)


@styled()
def draw_shared_scratch() -> Picture:
    """One order in which two threads can reach the same scratch array."""
    figure = new_figure(height=2.3)
    axes = grid_axes(figure, (-1.1, 4), (-0.5, 3))
    events = [(0, "writes row 0"), (1, "writes row 1"), (0, "reads: row 1!"), (1, "reads: row 1")]
    for time, (thread, text) in enumerate(events):
        draw_cell(axes, time, 2 * thread, text, WRONG if "!" in text else group_colour(thread), 0.45)
        draw_cell(axes, time, 1, f"holds row {min(time, 1)}", group_colour(min(time, 1)), 0.16)
    for row, name in enumerate(("thread 0", "the one scratch", "thread 1")):
        axes.text(-0.05, row + 0.5, name, ha="right", va="center", color=INK)
    axes.text(2, -0.15, "time →", ha="center", color=GREY)
    return Picture.of(
        figure, "Thread 1 overwrites the scratch array before thread 0 has read its own row back."
    )
