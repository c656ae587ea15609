"""The grade sheet: a CSV that Excel opens as UTF-8 and never reads a formula in."""

import csv
import io
import os
import re
from pathlib import Path

from ..journal import Journal
from ..marks import GradingError, StudentResult
from ..students.roster import POINTS_POSSIBLE, Roster

UNMATCHED = "unmatched.csv"
_FORMULA_SIGNS = tuple("=+-@＝＋－＠")


def sheet_bytes(results: list[StudentResult], graded: list[str]) -> bytes:
    text = io.StringIO()
    # Names are quoted, because Excel splits on semicolons in some locales.
    text.write(",".join(["student", *graded, "total"]) + "\r\n")
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [_as_text(result.student), *(result.marks[name].points for name in graded), result.total]
        for result in results
    )
    return text.getvalue().encode("utf-8-sig")


def roster_sheet_bytes(roster: Roster, results: list[StudentResult], graded: list[str]) -> bytes:
    """As the roster's gradebook imports it. `results` are in the roster's order."""
    text = io.StringIO()
    # Blackboard asks for quotes everywhere. Canvas needs none between the BOM and its first heading.
    blackboard = roster.platform == "blackboard"
    heading = csv.writer(text, quoting=csv.QUOTE_ALL if blackboard else csv.QUOTE_MINIMAL)
    body = csv.writer(text, quoting=csv.QUOTE_ALL if blackboard else csv.QUOTE_NONNUMERIC)
    heading.writerow([*map(_as_text, roster.header), *graded, "total"])
    if roster.platform == "canvas":
        blanks = [""] * (len(roster.header) - 1)
        heading.writerow([f"    {POINTS_POSSIBLE}", *blanks, *[1] * len(graded), len(graded)])
    grade = roster.position("Grade")  # the one column that Moodle reads from a grading worksheet
    for student, result in zip(roster.students, results, strict=True):
        cells = [result.total if at == grade else _as_text(cell) for at, cell in enumerate(student.cells)]
        body.writerow([*cells, *(result.marks[name].points for name in graded), result.total])
    return text.getvalue().encode("utf-8-sig")


def scale_remarks(roster: Roster, graded: list[str]) -> list[str]:
    """Moodle would take 3 points of 3 for 3 of 100."""
    if (at := roster.position("Maximum grade")) is None:
        return []
    most = roster.students[0].cells[at]
    if re.fullmatch(rf"{len(graded)}([.,]0*)?", most):
        return []
    return [
        f"The worksheet's maximum grade is {most}, and these marks are out of {len(graded)}. Change Moodle's."
    ]


def _as_text(cell: str) -> str:
    """A lone dash is Moodle's "never", and no formula."""
    return f"'{cell}" if cell != "-" and cell.lstrip().startswith(_FORMULA_SIGNS) else cell


def require_replaceable(path: Path, journal: Journal, force: bool) -> None:
    if path.is_dir():
        raise GradingError(f"{path} is a folder. Give --out a file name, such as grades.csv.")
    content = path.read_bytes() if path.exists() else b""
    if content and not force and not journal.wrote_sheet(content):
        raise GradingError(
            f"{path} exists, and is not an unedited sheet from an earlier run. "
            "Choose another --out, or replace it with --force."
        )


def write_sheet(path: Path, content: bytes, journal: Journal) -> None:
    journal.add_sheet(content)
    draft = journal.folder / "sheet.tmp"
    draft.write_bytes(content)
    try:
        os.replace(draft, path)
    except PermissionError:
        raise GradingError(f"Cannot replace {path}. If Excel has it open, close it and run again.") from None


def write_unmatched(folder: Path, results: list[StudentResult], graded: list[str]) -> None:
    """Apart from the sheet, because a gradebook may refuse a row that it does not know."""
    if results:
        (folder / UNMATCHED).write_bytes(sheet_bytes(results, graded))
    else:
        (folder / UNMATCHED).unlink(missing_ok=True)
