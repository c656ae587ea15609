"""How blocks work together: sharing a row, waiting for each other, and arriving in any order."""

from collections import Counter
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from ....figures.shapes import block_colour, box, canvas, label, tint
from ....figures.style import (
    COPY_FLOOR,
    GREY,
    INK,
    PALE,
    PYTORCH,
    RIGHT,
    TILELANG,
    WRONG,
    Picture,
    new_figure,
    styled,
)

_PER_LINE = 22  # multiprocessors in a line of the drawing


@styled()
def draw_busy(multiprocessors: int, slices: int) -> Picture:
    """A card working on a single row, with one block and with one block per slice."""
    figure = new_figure(height=2.2)
    lines = -(-multiprocessors // _PER_LINE)
    for axes, blocks, name in zip(figure.subplots(1, 2), (1, slices), ("row", "slice"), strict=True):
        canvas(axes, (0, _PER_LINE), (0, lines))
        for number in range(multiprocessors):
            line, place = divmod(number, _PER_LINE)
            box(axes, place, line, 0.85, 0.85, fc=TILELANG if number < blocks else PALE, ec="none")
        busy = min(blocks, multiprocessors)
        axes.set_title(f"One block per {name}:\n{busy} of {multiprocessors} multiprocessors busy")
    return Picture.of(
        figure,
        f"Of {multiprocessors} multiprocessors, a single row keeps 1 busy. Cut into {slices} slices, it keeps "
        f"{min(slices, multiprocessors)} busy.",
    )


def _timeline(axes: Axes, title: str, merges_at: Sequence[float], barrier: str = "") -> None:
    starts, length = (0, 0.8, 3.4), 2.4
    canvas(axes, (-1.6, 14.6), (-0.1, 2.3))
    axes.set_aspect("auto")
    axes.set_title(title, loc="left", weight="bold", size=13)
    for p, (start, merge) in enumerate(zip(starts, merges_at, strict=True)):
        y, colour, early = p * 0.75, tint(block_colour(p)), merge < max(starts) + length
        label(axes, -0.2, y + 0.33, f"block {p}", ha="right", color=GREY)
        box(axes, start, y, length, 0.65, "stages 1, 2", fc=colour)
        box(axes, merge, y, length, 0.65, "stages 3, 4", fc=colour, ec=WRONG if early else GREY, lw=1 + early)
        if barrier == "cluster":
            axes.plot([start + length, merge], [y + 0.33] * 2, color=block_colour(p), lw=5, zorder=0)
    if barrier:
        axes.plot([6.1, 6.1], [-0.1, 2.25], color=INK, lw=3)
    note = {
        "": "Blocks 0 and 1 read block 2's\npair before it is written.",
        "launch": "New blocks start, with empty\nregisters: A is read again.",
        "cluster": "The same blocks continue, each\nwith its slice still in registers.",
    }[barrier]
    label(axes, 9.7, 1.1, note, ha="left", color=INK if barrier else WRONG)


@styled()
def draw_barrier(cluster: bool = False) -> Picture:
    """A sketch, not a measurement. Two launches, below no barrier at all or above a cluster."""
    figure = new_figure(height=3.6)
    upper, lower = figure.subplots(2, 1)
    _timeline(
        upper if cluster else lower,
        "Two launches: the first ends before the second begins",
        (6.4, 6.8, 6.6),
        "launch",
    )
    if cluster:
        _timeline(lower, "A cluster: all wait at T.cluster_sync()", (6.4, 6.4, 6.4), "cluster")
        alt = "Between two launches the blocks end. In a cluster they wait at a barrier, and keep their registers."
    else:
        _timeline(upper, "One launch: no block waits for another", (2.4, 3.2, 5.8))
        alt = "In one launch, early blocks merge before a late one has stored its pair. With two launches none can."
    figure.supxlabel("time →  (a sketch)", color=GREY, size=12)
    return Picture.of(figure, alt)


@styled()
def draw_arrivals(results: Sequence[tuple[float, float]], true_m: float, true_s: float) -> Picture:
    """One dot for each order of arrival, at the (m, s) that it led to."""
    figure = new_figure(height=2.9)
    grid = figure.subplots(1, 2, width_ratios=(1, 2.4), sharey=True)
    right = []
    for position, (axes, name, truth) in enumerate(zip(grid, "ms", (true_m, true_s), strict=True)):
        values = [result[position] for result in results]
        is_right = [abs(value - truth) <= 1e-5 * abs(truth) for value in values]
        right.append(sum(is_right))
        stacked: Counter[float] = Counter()
        for value, good in zip(values, is_right, strict=True):
            stacked[round(value, 2)] += 1
            axes.plot(
                value, stacked[round(value, 2)], "o" if good else "X", color=RIGHT if good else WRONG, ms=10
            )
        axes.axvline(truth, color=GREY, ls=":", zorder=0)
        axes.set(xlabel=f"final ${name}$ (dotted: correct)", ylim=(0, max(stacked.values()) + 1), yticks=[])
        axes.set_title(f"${name}$ is right in {right[-1]} of {len(results)} orders")
        axes.spines["left"].set_visible(False)
    grid[0].set(xlim=(true_m - 1.5, true_m + 1.5), ylim=(0, len(results) + 1))
    return Picture.of(
        figure,
        f"Of {len(results)} orders of arrival, {right[0]} give the right m and {right[1]} the right s.",
    )


@styled()
def draw_wide_row_times(times: Mapping[int, Mapping[str, float]], source: str) -> Picture:
    """Device time in µs, by number of rows and then by method. `source` says where it was measured."""
    figure = new_figure(height=3.3)
    grid = figure.subplots(1, len(times), sharey=True, squeeze=False)[0]
    colours = {"copy": COPY_FLOOR, "torch.softmax": PYTORCH}
    summary = []
    for axes, (rows, by_method) in zip(grid, times.items(), strict=True):
        name = f"{rows} row{'s' * (rows > 1)}"
        bars = axes.barh(
            list(by_method),
            list(by_method.values()),
            color=[colours.get(each, TILELANG) for each in by_method],
        )
        axes.bar_label(
            bars, [f"{us:.1f}" if us < 100 else f"{us:.0f}" for us in by_method.values()], padding=3
        )
        axes.set(title=name, xlabel="device time (µs)", xlim=(0, 1.4 * max(by_method.values())))
        axes.locator_params(axis="x", nbins=2)
        us, fastest = min((us, method) for method, us in by_method.items() if method != "copy")
        summary.append(f"for {name}, {fastest} at {us:.1f} µs")
    grid[0].invert_yaxis()
    figure.supxlabel(source, color=GREY, size=12)
    return Picture.of(figure, f"The fastest softmax: {'; '.join(summary)}. {source}.")
