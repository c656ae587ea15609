"""The picture of a class's commonest mistakes."""

from collections import Counter

from matplotlib.ticker import MaxNLocator

from ....figures.style import GREY, WRONG, Picture, new_figure, styled
from ..marks import NEEDS_A_LOOK, StudentResult

MOST_BARS = 12
_NO_ATTEMPT = (*NEEDS_A_LOOK, "missing", "unfinished")
_WORDING = {
    "unknown": "wrong, cause not named",
    "unfinished": "not attempted",
    "unreadable": "unreadable file",
}


def count_mistakes(results: list[StudentResult]) -> list[tuple[str, int]]:
    """Students by mistake, commonest first. A mistake repeated in several exercises counts once."""
    counts = Counter(
        outcome for result in results for outcome in {m.outcome for m in result.marks.values()} - {"passed"}
    )
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))


@styled()
def draw_mistakes(results: list[StudentResult]) -> Picture:
    counts = count_mistakes(results)[:MOST_BARS]
    labels = [_WORDING.get(outcome, outcome.replace("_", " ")) for outcome, _ in counts]
    figure = new_figure(height=1.7 + 0.36 * max(len(counts), 2))
    axes = figure.subplots()
    axes.set_title(f"The commonest mistakes in a class of {len(results)}", loc="left")
    if not counts:
        axes.text(0.5, 0.5, "None: every answer passed.", ha="center", transform=axes.transAxes)
        axes.set_axis_off()
        return Picture.of(figure, "No mistakes: every answer passed.")
    for name, colour, wanted in (("a wrong answer", WRONG, False), ("no answer to judge", GREY, True)):
        if rows := [row for row, (outcome, _) in enumerate(counts) if (outcome in _NO_ATTEMPT) == wanted]:
            axes.bar_label(
                axes.barh(rows, [counts[row][1] for row in rows], color=colour, label=name), padding=4
            )
    axes.set_yticks(range(len(counts)), labels)
    axes.invert_yaxis()
    axes.margins(x=0.08, y=0.02)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("students")
    figure.legend(loc="outside lower right", ncols=2)
    listed = ", ".join(f"{label}: {count}" for label, (_, count) in zip(labels, counts, strict=True))
    return Picture.of(figure, f"Students by mistake. {listed}.")
