"""A tree of sums, carried out tick by tick while one thread is late."""

from collections.abc import Sequence
from dataclasses import dataclass

from ....figures.shapes import arrow, box, label, tint
from ....figures.style import BLUE, GREY, INK, PALE, RIGHT, WRONG, Picture, new_figure, styled
from .reductions import distances

DELAY = 2  # ticks
_PITCH, _DROP = 1.7, 1.75


@dataclass(frozen=True)
class Move:
    """A thread writes its slot: with its score, or after adding the slot `source`."""

    thread: int
    value: float
    source: int | None = None
    too_early: bool = False  # the source's own thread had not finished with it


def ticks(scores: Sequence[float], late: int, barriers: bool) -> list[list[Move]]:
    """In a tick, each thread that may go on takes one step, and sees the slots as the tick began."""
    threads = range(len(scores))
    # A step is a distance, or 0 for the first store.
    steps = [0, *distances(len(scores))]
    slots, done = [0.0] * len(scores), [0] * len(scores)
    history: list[list[Move]] = []
    while done[0] < len(steps):
        started = (thread for thread in threads if thread != late or len(history) >= DELAY)
        moving = [
            thread
            for thread in started
            if done[thread] < len(steps) and (not barriers or done[thread] == min(done))
        ]
        moves = []
        for thread in moving:
            distance = steps[done[thread]]
            if distance == 0:
                moves.append(Move(thread, scores[thread]))
            elif thread < distance:
                source = thread + distance
                moves.append(Move(thread, slots[thread] + slots[source], source, done[source] < done[thread]))
        for move in moves:
            slots[move.thread] = move.value
        for thread in moving:
            done[thread] += 1
        history.append(moves)
    return history


@styled()
def draw_race(scores: Sequence[float], late: int, barriers: bool) -> Picture:
    history, count = ticks(scores, late, barriers), len(scores)
    figure = new_figure(height=4.3, constrained=False)
    axes = figure.add_axes((0.01, 0.01, 0.98, 0.89))
    axes.set(xlim=(-1.6, count * _PITCH), ylim=((count.bit_length() + DELAY - 1) * _DROP + 1.2, -1))
    axes.set_axis_off()
    label(axes, -0.4, -0.5, "slot", ha="right", color=GREY)
    for thread in range(count):
        label(
            axes,
            thread * _PITCH + 0.5,
            -0.5,
            f"{thread} (late)" if thread == late else str(thread),
            color=GREY,
        )
    slots, spoilt = [0.0] * count, set[int]()
    for tick, moves in enumerate(history):
        top = tick * _DROP
        label(axes, -0.4, top + 0.5, f"tick {tick + 1}", ha="right")
        spoilt |= {move.thread for move in moves if move.too_early or move.source in spoilt}
        for move in moves:
            slots[move.thread] = move.value
            if move.source is not None:
                start, end = (move.source * _PITCH + 0.5, top - _DROP + 1), (move.thread * _PITCH + 0.8, top)
                arrow(axes, start, end, WRONG if move.too_early else BLUE)
        written = {move.thread for move in moves}
        for thread, value in enumerate(slots):
            fill = tint(WRONG if thread in spoilt else BLUE) if thread in written else "white"
            box(axes, thread * _PITCH, top, fc=fill, ec=GREY if thread in written else PALE)
            label(
                axes,
                thread * _PITCH + 0.5,
                top + 0.55,
                f"{value:g}",
                color=INK if thread in written else GREY,
            )
        if barriers and any(move.source is not None for move in moves):
            axes.plot([-1.5, count * _PITCH - 0.5], [top - 0.38] * 2, color=RIGHT, lw=3, zorder=0)
    early = next((move for moves in history for move in moves if move.too_early), None)
    if early:
        verdict = f"The sum is {slots[0]:g}, and should be {sum(scores):g}"
        why = f"Thread {early.thread} read slot {early.source} before thread {early.source} had finished with it."
    else:
        verdict = f"The sum is {slots[0]:g}: right" + ("" if barriers else ", by luck")
        why = (
            "At each green line, all wait for the slowest thread."
            if barriers
            else f"No other thread reads slot {late}, so no read came too early."
        )
    axes.set_title(verdict, color=WRONG if early else INK, weight="bold")
    key = "A coloured slot has just been written" + (
        ": orange, if a score is missing from it." if early else "."
    )
    return Picture.of(figure, f"{verdict}. {why} {key}")
