"""The report folder: a page for each student, one for the instructor, and Gradescope's results."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from .... import catalog
from ....checking.report import plain_prose
from ..marking import report_of
from ..marks import NEEDS_A_LOOK, Settings, StudentResult
from .mistakes_chart import draw_mistakes
from .pages import class_page, notes_on_files, student_page, what_happened

FEEDBACK, GRADESCOPE = "feedback.html", "results.json"
_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def write_report(
    folder: Path,
    results: list[StudentResult],
    settings: Settings,
    gradescope: bool,
    remarks: Sequence[str] = (),
) -> None:
    """`remarks` are sentences for the instructor, about files and names."""
    for stale in (*folder.glob(f"students/*/{FEEDBACK}"), *folder.glob(f"students/*/{GRADESCOPE}")):
        stale.unlink()
        with suppress(OSError):
            stale.parent.rmdir()
    names = _folder_names([result.student for result in results])
    for result, name in zip(results, names, strict=True):
        own = folder / "students" / name
        own.mkdir(parents=True, exist_ok=True)
        (own / FEEDBACK).write_text(student_page(result), encoding="utf-8", errors="replace")
        if gradescope:
            (own / GRADESCOPE).write_text(json.dumps(_for_gradescope(result), indent=2), encoding="utf-8")
    picture = draw_mistakes(results)
    (folder / "mistakes.png").write_bytes(picture.png)
    links = [f"students/{quote(name)}/{FEEDBACK}" for name in names]
    page = class_page(results, links, settings, remarks, picture.alt)
    (folder / "index.html").write_text(page, encoding="utf-8", errors="replace")


def to_look_at(results: list[StudentResult]) -> list[str]:
    """The zeros that a person should confirm."""
    found = (
        f"{result.student}: {name + ': ' if mark.report else ''}{plain_prose(what_happened(name, mark))}"
        for result in results
        for name, mark in result.marks.items()
        if mark.outcome in NEEDS_A_LOOK
    )
    return list(dict.fromkeys(found))


def _folder_names(students: list[str]) -> list[str]:
    """Valid and distinct on every file system."""
    plain = [re.sub(r"[^\w ()-]", "_", student)[:60].strip() for student in students]
    uses = Counter(name.casefold() for name in plain)
    return [
        name
        if name and uses[name.casefold()] == 1 and not _RESERVED_ON_WINDOWS.fullmatch(name)
        else f"{name}-{hashlib.sha256(student.encode()).hexdigest()[:8]}"
        for student, name in zip(students, plain, strict=True)
    ]


def _for_gradescope(result: StudentResult) -> dict[str, object]:
    tests = [
        {
            "name": name,
            "score": mark.points,
            "max_score": 1,
            "status": "passed" if mark.points else "failed",
            "output": f"{catalog.find(name).title}\n\n{report_of(name, mark).text_to_send()}",
            "output_format": "text",
        }
        for name, mark in result.marks.items()
    ]
    return {
        "score": result.total,
        "output": "\n".join(map(plain_prose, notes_on_files(result))),
        "output_format": "text",
        "stdout_visibility": "hidden",  # the grader prints its seed
        "tests": tests,
    }
