"""What the learner has passed and tried: a log of checks, one JSON object a line.

Lines are only ever appended, each in one write. So two open notebooks cannot undo each other's entries, and a
crash or a damaged line costs that line alone.
"""

import datetime
import json
from dataclasses import dataclass
from pathlib import Path

from .. import catalog
from ..checking.contract import Exercise
from ..checking.report import Report
from ..templating import render
from .answer_store import home

FORMAT_VERSION = 1
_LOOK = {"passed": ("✓", "#009E73"), "tried": ("✗", "#D55E00"), "untouched": ("○", "#888888")}
_HTML = """
<p><b>{{ summary }}</b></p>
{% for number, lesson in lessons %}
  <div><b style='margin-right:.6em'>{{ number }}</b>
    {% for exercise, state in lesson %}{% set mark, colour = look[state] %}
      <span title='{{ exercise.title }}: {{ state }}' style='display:inline-block;border:1px solid {{ colour }};
        background:{{ colour }}22;border-radius:4px;padding:0 .4em;margin:.1em'>{{ mark }} {{ exercise.id }}</span>
    {% endfor %}
  </div>
{% endfor %}
"""


def log_path() -> Path:
    return home() / "progress.jsonl"


def record(report: Report) -> None:
    """Raises OSError if the folder cannot be written. Running a placeholder is not a try."""
    if report.status not in ("passed", "wrong"):
        return
    entry = {
        "format_version": FORMAT_VERSION,
        "exercise": report.exercise,
        "passed": report.passed,
        "mistake": report.mistake,
        "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
    }
    log_path().parent.mkdir(parents=True, exist_ok=True)
    with log_path().open("ab", buffering=0) as log:
        log.write(
            f"\n{json.dumps(entry)}".encode()
        )  # the line break first, in case a crash cut the last line


@dataclass(frozen=True, repr=False)
class Progress:
    states: dict[str, str]  # exercise -> "passed", "tried" or "untouched", in the course's order
    warning: str = ""

    def _lessons(self) -> list[tuple[str, list[tuple[Exercise, str]]]]:
        lessons = catalog.by_lesson().items()
        return [(number, [(each, self.states[each.id]) for each in lesson]) for number, lesson in lessons]

    def _summary(self) -> str:
        states = list(self.states.values())
        counts = ", ".join(f"{mark} {states.count(state)} {state}" for state, (mark, _) in _LOOK.items())
        waiting = (
            (number, each)
            for number, lesson in self._lessons()
            for each, state in lesson
            if state != "passed"
        )
        upcoming = next(waiting, None)
        onward = (
            f"Next: {upcoming[1].id}, in lesson {upcoming[0]}." if upcoming else "That is the whole course."
        )
        return f"{counts}. {onward} {self.warning}".strip()

    def __repr__(self) -> str:
        rows = [
            f"{number}  " + "  ".join(f"{_LOOK[state][0]} {each.id}" for each, state in lesson)
            for number, lesson in self._lessons()
        ]
        return "\n".join([self._summary(), *rows])

    def _repr_html_(self) -> str:
        return render(_HTML, summary=self._summary(), lessons=self._lessons(), look=_LOOK)


def progress() -> Progress:
    """What you have passed, tried and not yet touched, across the course. A pass is never taken back."""
    states, skipped = dict.fromkeys(catalog.all_exercises(), "untouched"), 0
    try:
        lines = log_path().read_text(encoding="utf-8-sig", errors="replace").split("\n")
    except FileNotFoundError:
        lines = []
    except OSError as error:
        return Progress(states, f"{log_path()} cannot be read: {error.strerror}.")
    for line in filter(str.strip, lines):
        try:
            entry = json.loads(line)
            if entry["format_version"] != FORMAT_VERSION:
                raise ValueError("from a later version")
            if states[entry["exercise"]] != "passed":
                states[entry["exercise"]] = "passed" if entry["passed"] is True else "tried"
        except (ValueError, KeyError, TypeError):
            skipped += 1
    warning = f"Skipped {skipped} of the lines in {log_path()}: damaged, or from a later version."
    return Progress(states, warning if skipped else "")
