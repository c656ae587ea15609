"""How a block's threads divide a row, and combine what they hold."""

from collections.abc import Callable, Sequence

from ....figures.shapes import arrow, block_colour, box, canvas, label, tint
from ....figures.style import BLUE, GREY, PALE, RIGHT, RUNNING_MAX, Picture, new_figure, styled

_PITCH, _DROP = 1.7, 1.9  # between the cells of a round, and between rounds


def distances(threads: int) -> list[int]:
    return [threads >> shift for shift in range(1, threads.bit_length())]


@styled()
def draw_columns(scores: Sequence[float], threads: int) -> Picture:
    figure = new_figure(height=2.9)
    steps = -(-len(scores) // threads)
    axes = canvas(figure.add_subplot(), (-2.6, steps * threads + 0.2), (-0.9, 3.9))
    for column in range(steps * threads):
        real = column < len(scores)
        colour = tint(block_colour(column % threads))
        box(axes, column, 0, text=f"{scores[column]:g}" if real else "", fc=colour if real else PALE)
        label(axes, column + 0.5, 1.35, str(column % threads) if real else "none", color=GREY)
    for k in range(steps):
        box(axes, k * threads, 0, threads, 1, fc="none", ec="black", lw=2)
        label(axes, (k + 0.5) * threads, -0.4, f"step k = {k}")
    maxima = [max(scores[thread::threads], default=float("-inf")) for thread in range(threads)]
    for thread, maximum in enumerate(maxima):
        left = thread * steps
        box(axes, left, 2.3, steps - 0.6, text=f"m = {maximum:g}", fc=tint(block_colour(thread)))
        label(axes, left + (steps - 0.6) / 2, 3.65, f"thread {thread}", color=GREY)
    for y, text in ((0.5, "the row"), (1.35, "read by thread"), (2.8, "own maximum")):
        label(axes, -0.3, y, text, ha="right", color=GREY)
    return Picture.of(
        figure,
        f"{threads} threads take {len(scores)} scores in {steps} steps. Thread 0 takes columns 0, {threads} and so on. "
        f"The threads' own maxima are {', '.join(f'{each:g}' for each in maxima)}.",
    )


def _draw_rounds(scores: Sequence[float], noun: str, partner: Callable[[int, int], int | None]) -> Picture:
    """`partner(thread, distance)` is whose value a thread takes in, or None if it is idle."""
    values, rounds = list(scores), distances(len(scores))
    figure = new_figure(height=3.9)
    axes = canvas(figure.add_subplot(), (-3.2, len(values) * _PITCH), (-0.9, len(rounds) * _DROP + 1.1))
    label(axes, -0.4, -0.45, noun, ha="right", color=GREY)
    for thread, value in enumerate(values):
        label(axes, thread * _PITCH + 0.5, -0.45, str(thread), color=GREY)
        box(axes, thread * _PITCH, 0, text=f"{value:g}", fc=_shade(value, scores))
    for number, distance in enumerate(rounds, 1):
        top, before = number * _DROP, list(values)
        label(axes, -0.4, top + 0.5, f"distance {distance}", ha="right")
        for thread in range(len(values)):
            middle = thread * _PITCH + 0.5
            if (other := partner(thread, distance)) is None:
                box(axes, middle - 0.5, top, ec=PALE)
                continue
            values[thread] = max(before[thread], before[other])
            box(axes, middle - 0.5, top, text=f"{values[thread]:g}", fc=_shade(values[thread], scores))
            arrow(axes, (middle, top - _DROP + 1), (middle, top), GREY)
            side = 0.3 if other > thread else -0.3
            arrow(axes, (other * _PITCH + 0.5, top - _DROP + 1), (middle + side, top), BLUE)
    holders = f"every {noun}" if partner(len(values) - 1, 1) is not None else f"{noun} 0"
    return Picture.of(
        figure,
        f"{len(values)} scores are combined in {len(rounds)} rounds, at distances {', '.join(map(str, rounds))}. "
        f"At the end, {holders} holds the maximum, {values[0]:g}.",
    )


def _shade(value: float, scores: Sequence[float]) -> tuple[float, ...] | str:
    return tint(RUNNING_MAX, 0.6) if value == max(scores) else "white"


@styled()
def draw_tree(scores: Sequence[float]) -> Picture:
    return _draw_rounds(scores, "slot", lambda slot, distance: slot + distance if slot < distance else None)


@styled()
def draw_butterfly(scores: Sequence[float]) -> Picture:
    return _draw_rounds(scores, "lane", lambda lane, distance: lane ^ distance)


@styled()
def draw_two_levels(warp_maxima: Sequence[float]) -> Picture:
    figure = new_figure(height=3.5)
    pitch, warps, best = 3.6, len(warp_maxima), max(warp_maxima)
    width = pitch * warps - 0.4
    axes = canvas(figure.add_subplot(), (-6.2, width + 0.2), (-0.9, 6.5))
    first_slot = (width - warps * 1.2) / 2
    for warp, maximum in enumerate(warp_maxima):
        left, slot = warp * pitch, first_slot + warp * 1.2
        label(axes, left + 1.6, -0.45, f"warp {warp}", color=GREY)
        box(axes, left, 0, 3.2, text=f"all lanes: {maximum:g}", fc=_shade(maximum, warp_maxima))
        arrow(axes, (left + 1.6, 1), (slot + 0.6, 2.1), BLUE)
        box(axes, slot, 2.1, 1.2, text=f"{maximum:g}", fc=_shade(maximum, warp_maxima))
        arrow(axes, (width / 2, 4.1), (left + 1.6, 5.3), BLUE)
        box(axes, left, 5.3, 3.2, text=f"all lanes: {best:g}", fc=_shade(best, warp_maxima))
    axes.plot([width / 2] * 2, [3.1, 4.1], color=BLUE, lw=1.5)
    axes.plot([0, width], [3.7, 3.7], color=RIGHT, lw=4)
    steps = (
        "1. shuffles in each warp",
        "2. lane 0 writes the warp's slot",
        "3. a barrier",
        "4. all read every slot",
    )
    for y, text in zip((0.5, 2.6, 3.7, 5.8), steps, strict=True):
        label(axes, -6.1, y, text, ha="left")
    return Picture.of(
        figure,
        f"Each of {warps} warps finds its own maximum by shuffles, and lane 0 writes it to the warp's slot. After a "
        f"barrier, every thread reads all the slots, and holds {best:g}.",
    )
