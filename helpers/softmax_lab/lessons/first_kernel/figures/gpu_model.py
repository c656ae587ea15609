"""How a GPU is built, and how a kernel's work is divided on it."""

import math
from itertools import product

from ....figures.shapes import arrow, block_colour, box, canvas, label, tint
from ....figures.style import BLUE, GREY, INK, PADDING, Picture, new_figure, styled

H100_MULTIPROCESSORS, H100_LANES = 132, 128  # the SXM card; a lane is one fp32 arithmetic unit


@styled()
def draw_processors() -> Picture:
    figure = new_figure(height=3.7)
    axes = canvas(figure.add_subplot(), (0, 48), (-2.2, 16))

    label(axes, 6, -1.2, "A laptop's CPU: 8 cores", size=14)
    for column, row in product(range(2), range(4)):
        box(axes, 0.5 + 5.7 * column, 0.3 + 2.85 * row, 5.3, 2.5, "core", fc=tint(GREY, 0.25))
    box(axes, 0.5, 13.2, 11, 2.4, "main memory", fc=PADDING)
    arrow(axes, (6, 13.2), (6, 11.6))

    label(axes, 24.5, -1.2, f"An H100 GPU: {H100_MULTIPROCESSORS} multiprocessors", size=14)
    for number in range(H100_MULTIPROCESSORS):
        row, column = divmod(number, 12)
        colour = BLUE if (row, column) == (5, 11) else tint(BLUE)
        box(axes, 15.5 + 1.5 * column, 0.3 + 1.02 * row, 1.3, 0.82, fc=colour, ec="none")
    box(axes, 15.5, 13.2, 17.8, 2.4, "global memory", fc=PADDING)
    arrow(axes, (24.4, 13.2), (24.4, 11.6))

    label(axes, 42, -1.2, "One multiprocessor", size=14)
    box(axes, 36.5, 0.3, 11, 11, ec=BLUE, lw=2)
    for y in (0.3, 11.3):
        axes.plot([33.3, 36.5], [5.8, y], color=BLUE, lw=1)
    for number in range(H100_LANES):
        row, column = divmod(number, 16)
        box(axes, 37.1 + 0.62 * column, 0.9 + 0.62 * row, 0.48, 0.48, fc=BLUE, ec="none")
    label(axes, 42, 6.9, f"{H100_LANES} arithmetic units", size=12)
    box(axes, 37.1, 8.3, 9.8, 2.4, "registers", fc=tint(BLUE, 0.2))
    return Picture.of(
        figure,
        f"A CPU with 8 large cores beside a GPU whose {H100_MULTIPROCESSORS} multiprocessors share global "
        f"memory. Each multiprocessor has {H100_LANES} arithmetic units and its own registers.",
    )


@styled()
def draw_grid(length: int, block_n: int) -> Picture:
    """Blocks that each read one piece of a short vector and write the same piece of another."""
    blocks = math.ceil(length / block_n)
    width = blocks * block_n
    figure = new_figure(height=3.7)
    axes = canvas(figure.add_subplot(), (-3.2, width + 0.2), (-0.6, 6.1))
    for y, name in ((0.5, "A, in global\nmemory"), (3, "the grid\nof blocks"), (5.5, "B, in global\nmemory")):
        label(axes, -0.3, y, name, ha="right")
    for block in range(blocks):
        colour, start = block_colour(block), block * block_n
        box(axes, start + 0.08, 1.9, block_n - 0.16, 2.2, fc=tint(colour, 0.15), ec=colour, lw=2)
        label(axes, start + block_n / 2, 2.45, f"block {block}", weight="bold")
        for i, position in enumerate(range(start, start + block_n)):
            inside, middle = position < length, position + 0.5
            label(axes, middle, 3.45, f"i={i}", size=11)
            look = {"fc": tint(colour)} if inside else {"fc": PADDING, "ls": ":"}
            for y in (0, 5):
                box(axes, position, y, 1, 1, str(position) if inside else "", **look)
            arrow(axes, (middle, 1), (middle, 1.9), INK if inside else GREY)
            if inside:
                arrow(axes, (middle, 4.1), (middle, 5))
    if width > length:
        label(axes, width, -0.35, "reads give 0", ha="right", size=12)
        label(axes, width, 4.6, "writes skipped", ha="right", size=11)
    tail = f" The last block goes past the end by {width - length}." if width > length else ""
    return Picture.of(figure, f"{blocks} blocks share {length} positions, {block_n} per block.{tail}")


@styled()
def draw_loops() -> Picture:
    figure = new_figure(height=3.4)
    parallel, serial = (canvas(axes, (-0.3, 10), (-0.2, 5.7)) for axes in figure.subplots(1, 2))
    parallel.set_title("for i in T.Parallel(4)", family="monospace")
    serial.set_title("for k in T.Serial(4)", family="monospace")
    for step in range(4):
        box(parallel, 0, 1.1 * step, 1.7, 0.9, f"i = {step}", fc=tint(BLUE))
        box(serial, 2.6 * step, 1.65, 1.7, 0.9, f"k = {step}", fc=tint(BLUE))
        if step:
            arrow(serial, (2.6 * step - 0.9, 2.1), (2.6 * step, 2.1))
    label(
        parallel,
        2.2,
        2.1,
        "Divided among the threads.\nNo order: no step may use\nwhat another wrote.",
        ha="left",
    )
    label(serial, 4.75, 3.5, "One after another: a step may\nuse the previous result.")
    for axes in (parallel, serial):
        arrow(axes, (0, 4.8), (9.5, 4.8), GREY)
        label(axes, 4.75, 5.3, "time", color=GREY)
    return Picture.of(figure, "Four T.Parallel steps run at the same time; four T.Serial steps run in order.")


@styled()
def draw_walk(rows: int, columns: int, block_n: int, block_m: int) -> Picture:
    """Each block's pass over its rows of a small matrix, a tile at a time."""
    blocks, tiles = math.ceil(rows / block_n), math.ceil(columns / block_m)
    figure = new_figure(height=3.4)
    axes = canvas(figure.add_subplot(), (-2.6, tiles * block_m + 0.2), (-1.1, blocks * block_n + 0.1))
    for row, column in product(range(blocks * block_n), range(tiles * block_m)):
        inside = row < rows and column < columns
        box(axes, column, row, fc=tint(block_colour(row // block_n)) if inside else PADDING, ec="white")
    for block, k in product(range(blocks), range(tiles)):
        box(axes, k * block_m, block * block_n, block_m, block_n, fc="none", ec=INK, lw=1.8)
        if k:
            y = (block + 0.5) * block_n
            arrow(axes, (k * block_m - 0.8, y), (k * block_m + 0.8, y))
    for block in range(blocks):
        label(axes, -0.3, (block + 0.5) * block_n, f"block {block}", ha="right")
    for k in range(tiles):
        label(axes, (k + 0.5) * block_m, -0.55, f"k = {k}")
    axes.set_title(
        f"N = {rows}, M = {columns}, BLOCK_N = {block_n}, BLOCK_M = {block_m}; grey cells are outside A"
    )
    return Picture.of(
        figure,
        f"A {rows} by {columns} matrix: each of {blocks} blocks reads its rows in {tiles} tiles.",
    )
