"""From a check's report to the mark that is kept, and back."""

import os
import re
import site
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...checking.report import Finding, Report, Status
from ...checking.tile_map import TileMap
from ...execution.sandbox.policy import PACKAGE
from ...simulator.program import Line
from .marks import Mark
from .reading.excerpts import excerpts
from .reading.loading import Answer

LONGEST_TEXT = 3_500  # of one paragraph or error
_MOST_NOTES = 5
_PROSE = ("headline", "evidence", "question", "original")
_WITHOUT_REPORT: dict[str, tuple[Status, str]] = {
    "passed": ("passed", "passes"),
    "missing": ("unfinished", "no answer was found"),
    "syntax_error": ("wrong", "is not valid Python"),
    "timeout": ("wrong", "took too long"),
    "out_of_memory": ("wrong", "took too much memory"),
    "crash": ("wrong", "did not give a result"),
    "unreadable": ("unchecked", "your file could not be read"),
    "ambiguous": ("unchecked", "more than one answer was found"),
}


def mark_for(report: Report, answer: Answer, answer_folder: Path) -> Mark:
    outcome, kept = _outcome(report), _as_data(report, _tidier(answer_folder))
    text = _from_data(report.exercise, outcome, kept).text_to_send()
    code = excerpts(answer, report.finding.line if report.finding else None)
    return Mark(outcome, text, report=kept, code=code)


def report_of(exercise: str, mark: Mark) -> Report:
    """The check's report, or one in its style for an answer that got none."""
    if mark.report:
        return _from_data(exercise, mark.outcome, mark.report)
    status, summary = _WITHOUT_REPORT.get(mark.outcome, ("unchecked", "could not be checked"))
    return Report(exercise, status, summary, notes=(shortened(mark.text),))


def shortened(text: str, longest: int = LONGEST_TEXT) -> str:
    return (text if len(text) <= longest else f"{text[:longest]}…").encode(errors="replace").decode()


def _outcome(report: Report) -> str:
    """An error's name comes from the answer's process, which could call it anything."""
    if report.status != "wrong":
        return report.status
    name = report.mistake or ""
    return name if re.fullmatch(r"[a-z0-9_]{1,40}", name) and name != "passed" else "unknown"


def _tidier(answer_folder: Path) -> Callable[[str], str]:
    """Errors name files. A student is to see them without the grading machine's folders."""
    run = answer_folder.parent
    folders: list[Path | str] = [answer_folder, run, run.parent, PACKAGE.parent, *site.getsitepackages()]
    folders += [sys.prefix, sys.base_prefix, *(each for each in sys.path if os.path.isabs(each))]
    names = {spell(each).rstrip(os.sep) for each in folders for spell in (os.path.abspath, os.path.realpath)}
    longest_first = sorted(filter(None, names), key=len, reverse=True)
    paths = re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, longest_first))})(?![\w-])([/\\]?)")

    def tidy(text: str) -> str:
        text = paths.sub(lambda found: "" if found[1] else ".", text[: 2 * LONGEST_TEXT])
        return shortened(re.sub(r"<\w+ \d+>\.py", "<your code>", text))

    return tidy


def _as_data(report: Report, tidy: Callable[[str], str]) -> dict[str, Any]:
    """Never HTML: the judge reads what an answer sends, so what it writes is escaped like the rest."""
    found = report.finding or Finding("", "")
    data: dict[str, Any] = {name: tidy(getattr(found, name)) for name in _PROSE}
    data.update(status=report.status, summary=tidy(report.summary))
    data["notes"] = [tidy(note) for note in report.notes[:_MOST_NOTES]]
    if found.line:
        data["line"] = [int(found.line), tidy(found.line.text)]
    if tiles := found.picture:
        spots = [list(row) for row in tiles.spots]
        data["picture"] = [spots, sorted(tiles.row_cuts), sorted(tiles.column_cuts), tiles.caption]
    return data


def _from_data(exercise: str, outcome: str, data: dict[str, Any]) -> Report:
    picture = None
    if "picture" in data:
        spots, row_cuts, column_cuts, caption = data["picture"]
        picture = TileMap(tuple(map(tuple, spots)), frozenset(row_cuts), frozenset(column_cuts), caption)
    line = Line(*data["line"]) if "line" in data else None
    finding = Finding(outcome, line=line, picture=picture, **{name: data[name] for name in _PROSE})
    return Report(exercise, data["status"], data["summary"], finding, tuple(data["notes"]))
