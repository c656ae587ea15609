"""What limits a multiprocessor: its waits, its room for blocks, and the roofline."""

from matplotlib.patches import Patch

from ....figures.shapes import arrow, block_colour, box, label, tint
from ....figures.style import BLUE, GREY, PALE, PURPLE, VERMILION, Picture, new_figure, styled
from ....profiling.cards import USUAL_CARD, model_for
from ....profiling.occupancy import occupancy
from ....simulator.program import Line
from ....simulator.warps import WARP
from ....thread_program.program import ThreadLaunch

KIB = 1024
_TURN, _TURNS = 6, 3  # a warp computes for one unit of time in each turn, and waits for the rest


@styled()
def draw_waiting() -> Picture:
    figure = new_figure(height=3.1)
    said = []
    for axes, warps in zip(figure.subplots(1, 2), (2, _TURN), strict=True):
        end = _TURN * _TURNS
        for warp in range(warps):
            starts = [(start, 1) for start in range(warp, end, _TURN)]
            axes.broken_barh([(0, end)], (warp - 0.35, 0.7), color=PALE)
            axes.broken_barh(starts, (warp - 0.35, 0.7), color=BLUE)
        axes.set(xlim=(0, end), ylim=(_TURN - 0.4, -0.6), xticks=[], xlabel="time (a sketch, not to scale) →")
        axes.set_yticks(range(warps), [f"warp {warp}" for warp in range(warps)])
        said.append(f"{warps} warps: {'often both are waiting' if warps < _TURN else 'one is always ready'}")
        axes.set_title(said[-1])
    figure.legend(
        [Patch(color=BLUE), Patch(color=PALE)],
        ["computes, and starts its next load", "waits for memory"],
        loc="outside lower center",
        ncols=2,
    )
    return Picture.of(figure, f"Each warp computes briefly and then waits. With {said[0]}. With {said[1]}.")


@styled()
def draw_occupancy(threads: int, shared_kib: int) -> Picture:
    card = model_for(USUAL_CARD)
    launch = ThreadLaunch(Line(0), "", (), (1,), (), (threads,), (), 0, shared_kib * KIB, 0, 0, ())
    held, warps = occupancy(launch, 1, card), threads // WARP
    figure = new_figure(height=2.7, constrained=False)
    axes = figure.add_axes((0.02, 0.02, 0.96, 0.82))
    axes.set(xlim=(0, 1), ylim=(4.2, 0))
    axes.set_axis_off()
    bars = (
        (0.8, "shared memory", shared_kib, card.shared_bytes // KIB, "KiB"),
        (2.9, "room for warps", warps, card.warps, "warps"),
    )
    for top, name, each, room, unit in bars:
        label(axes, 0, top - 0.35, f"{name}: {held.blocks * each} of {room} {unit}", ha="left")
        box(axes, 0, top, 1, 1.1, fc="white")
        for block in range(held.blocks if each else 0):
            box(axes, block * each / room, top, each / room, 1.1, fc=tint(block_colour(block), 0.7))
    summary = (
        f"{held.blocks} block{'s fit' if held.blocks > 1 else ' fits'}, so the occupancy is {held.share:.0%}"
    )
    axes.set_title(f"One multiprocessor of an {card.name}: {summary}")
    return Picture.of(
        figure,
        f"With {threads} threads and {shared_kib} KiB of shared memory a block, {summary}. Each colour is a "
        "block. Registers are left out.",
    )


@styled()
def draw_roof() -> Picture:
    figure = new_figure(8.4, 3.2)
    axes = figure.add_subplot()
    axes.fill_between([0, 5.5], [0.8, 5], color=tint(BLUE, 0.12))
    axes.fill_between([5.5, 10], [5, 5], color=tint(PURPLE, 0.15))
    axes.plot([0, 5.5, 10], [0.8, 5, 5], color=GREY, lw=3)
    label(axes, 2.5, 3.25, "the limit of memory", rotation=37.4, transform_rotates_text=True, color=GREY)
    label(axes, 7.75, 5.4, "the limit of arithmetic", color=GREY)
    label(axes, 2.75, 0.35, "memory-bound", weight="bold")
    label(axes, 7.75, 0.35, "compute-bound", weight="bold")
    axes.plot([2.2, 8.6], [1.05, 4.2], "o", color=VERMILION, markersize=10)
    arrow(axes, (2.2, 1.25), (2.2, 2.35))
    label(axes, 2.4, 1.6, "up: waste less time", ha="left", size=12)
    arrow(axes, (8.4, 4.15), (3.4, 3.0))
    label(axes, 7.3, 3.15, "left: do less arithmetic", size=12)
    axes.set(xlim=(0, 10), ylim=(0, 5.9), xticks=[], yticks=[])
    axes.set(xlabel="operations per byte →", ylabel="operations a second →")
    return Picture.of(
        figure,
        "A sketch of the roofline. It rises with the operations per byte while memory is the limit, and is flat "
        "where arithmetic is. A kernel under the slope should move up, and one under the flat part left. "
        "That arrow also slopes down.",
    )
