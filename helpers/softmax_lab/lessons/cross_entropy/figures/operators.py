"""The finished operators beside PyTorch's, each as a multiple of its floor."""

from ....benchmark.results import EAGER, OURS, Problem
from ....benchmark.training import recorded_training
from ....figures.style import COPY_FLOOR, GREEN, GREY, PYTORCH, Picture, new_figure, styled

_BATCH = Problem(2048, 128256, "bf16")
_METHODS = {OURS: (OURS, GREEN, -0.2), EAGER: ("PyTorch", PYTORCH, 0.2)}


@styled()
def draw_finished_operators() -> Picture:
    recording = recorded_training()
    entries = [each for each in recording.per_shape if each.problem._replace(operation="softmax") == _BATCH]
    figure = new_figure(height=4.2)
    axes, described = figure.subplots(), []
    for method, (label, colour, shift) in _METHODS.items():
        ratios = [entry.ratio(method) or 0 for entry in entries]
        bars = axes.barh([row + shift for row in range(len(ratios))], ratios, 0.4, color=colour, label=label)
        axes.bar_label(bars, fmt="{:.2f}", padding=4, size=12)
        described.append(f"{label} takes {min(ratios):.2f} to {max(ratios):.2f} times the floor")
    axes.axvline(1, color=COPY_FLOOR, linestyle="--", linewidth=1.5, label="floor", zorder=0)
    axes.set_yticks(range(len(entries)), [entry.problem.operation for entry in entries])
    axes.invert_yaxis()
    axes.margins(x=0.08, y=0.02)
    axes.set_xlabel(f"device time ÷ the floor's, at {_BATCH}\n{recording.label}", color=GREY, size=12)
    figure.legend(ncols=3, loc="outside upper center")
    return Picture.of(figure, f"{recording.label}. On six operations, {', and '.join(described)}.")
