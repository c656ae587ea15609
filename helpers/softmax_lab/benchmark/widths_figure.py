"""How the time depends on the width of the rows, when the matrix keeps its size."""

from statistics import median

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..figures.style import COPY_FLOOR, GREY, PYTORCH, TILELANG, WRONG, Picture, new_figure, styled
from .results import COPY, OURS, TORCH, BenchmarkResults, ShapeResults

_COLOURS = {TORCH: PYTORCH, OURS: TILELANG}


@styled()
def draw_widths(recording: BenchmarkResults) -> Picture:
    precisions = list(dict.fromkeys(entry.problem.precision for entry in recording.per_shape))
    figure = new_figure(width=11.6, height=4.5)
    panels = figure.subplots(1, len(precisions), sharey=True, squeeze=False)[0]
    for axes, precision in zip(panels, precisions, strict=True):
        _panel(axes, [entry for entry in recording.per_shape if entry.problem.precision == precision])
        axes.set_title(precision)
    panels[0].set_ylabel("device time ÷ a copy's\n(lower is faster)")
    key = [Line2D([], [], color=_COLOURS[name], marker="o", label=name) for name in (OURS, TORCH)]
    key.append(Line2D([], [], color=GREY, marker="o", mfc="white", linestyle="", label="odd width"))
    key.append(Line2D([], [], color=COPY_FLOOR, linestyle="--", linewidth=1.5, label=COPY))
    figure.legend(handles=key, ncols=len(key), loc="outside upper center")
    figure.supxlabel(recording.label, color=GREY, size=12)
    return Picture.of(
        figure, f"{recording.label}. Device time against the rows' width. {summarise_widths(recording)}"
    )


def _panel(axes: Axes, per_shape: list[ShapeResults]) -> None:
    for name, colour in _COLOURS.items():
        points = {entry.problem.columns: ratio for entry in per_shape if (ratio := entry.ratio(name))}
        axes.plot(list(points), list(points.values()), color=colour, linewidth=1.4)
        faces = ["white" if width % 2 else colour for width in points]
        axes.scatter(list(points), list(points.values()), s=30, c=faces, edgecolors=colour, zorder=3)
    for entry in per_shape:
        if entry.ratio(OURS) is None:
            axes.text(
                entry.problem.columns,
                1.05,
                entry.results[OURS].outcome,
                rotation=90,
                ha="center",
                color=WRONG,
            )
    axes.axhline(1, color=COPY_FLOOR, linestyle="--", linewidth=1.5)
    axes.set(xscale="log", yscale="log", xlabel="columns")
    limits = axes.get_ylim()
    ticks = [tick for tick in (1, 1.5, 2, 3, 4, 6, 10, 20, 50) if tick <= limits[1]]
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_xticks([16**power for power in range(1, 6)], [f"{16**power:,}" for power in range(1, 6)])
    axes.minorticks_off()


def summarise_widths(recording: BenchmarkResults) -> str:
    sentences = []
    for name in (OURS, TORCH):
        if ratios := {entry.problem: ratio for entry in recording.per_shape if (ratio := entry.ratio(name))}:
            worst = max(ratios, key=ratios.__getitem__)
            sentences.append(
                f"{name} takes {median(ratios.values()):.2f} times a copy's time at the median of "
                f"{len(ratios)} shapes, and {ratios[worst]:.2f} at worst ({worst})."
            )
    return " ".join(sentences)
