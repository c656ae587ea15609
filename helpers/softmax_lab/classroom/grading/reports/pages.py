"""Fills the templates of the student's page and the instructor's."""

import json
from collections.abc import Sequence
from functools import cache

import jinja2
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from .... import catalog
from ....templating import prose_html
from ...shipped import shipped_lessons
from ..marking import report_of, shortened
from ..marks import NEEDS_A_LOOK, Excerpt, Mark, Settings, StudentResult

_MOST_NOTES, _LONGEST_NOTE = 10, 500
_FORMATTER = HtmlFormatter(nowrap=True)


def student_page(result: StudentResult) -> str:
    template = _templates().get_template("student.html")
    return template.render(result=result, lessons=_lessons(list(result.marks)), notes=notes_on_files(result))


def class_page(
    results: list[StudentResult], links: list[str], settings: Settings, remarks: Sequence[str], chart_alt: str
) -> str:
    """`links` lead to the students' pages."""
    graded = list(results[0].marks) if results else []
    rows = list(zip(results, links, strict=True))
    doubts = {
        outcome: [(result, link, found) for result, link in rows if (found := _causes(result, outcome))]
        for outcome in NEEDS_A_LOOK
    }
    template = _templates().get_template("class.html")
    return template.render(
        rows=rows,
        lessons=_lessons(graded),
        passes={name: sum(result.marks[name].points for result in results) for name in graded},
        doubts={outcome: found for outcome, found in doubts.items() if found},
        remarks=remarks,
        settings=settings,
        chart_alt=chart_alt,
    )


def notes_on_files(result: StudentResult) -> list[str]:
    notes = [shortened(note, _LONGEST_NOTE) for note in result.notes[:_MOST_NOTES]]
    more = len(result.notes) - len(notes)
    return [*notes, f"And {more} more."] if more else notes


def what_happened(exercise: str, mark: Mark) -> str:
    finding = report_of(exercise, mark).finding
    return shortened(finding.headline if finding else mark.text, _LONGEST_NOTE)


def _causes(result: StudentResult, outcome: str) -> dict[str, list[str]]:
    """The exercises by cause: one damaged file is one decision, however many zeros it gave."""
    found: dict[str, list[str]] = {}
    for name, mark in result.marks.items():
        if mark.outcome == outcome:
            found.setdefault(what_happened(name, mark), []).append(name)
    return found


def _lessons(graded: list[str]) -> dict[str, dict[str, str]]:
    """Each lesson's title, with the titles of its graded exercises by ID."""
    return {
        _lesson_title(number): titles
        for number, lesson in catalog.by_lesson().items()
        if (titles := {each.id: each.title for each in lesson if each.id in graded})
    }


@cache
def _lesson_title(number: str) -> str:
    """The notebook's first heading."""
    for path in shipped_lessons():
        if path.name.startswith(number):
            for cell in json.loads(path.read_bytes())["cells"]:
                if cell["cell_type"] == "markdown" and (text := "".join(cell["source"])).startswith("# "):
                    return text[2:].partition("\n")[0]
    return f"Lesson {number}"


def _numbered(excerpt: Excerpt) -> list[tuple[int, Markup]]:
    coloured = highlight("\n".join(excerpt["lines"]), PythonLexer(stripnl=False), _FORMATTER)
    return list(enumerate(map(Markup, coloured.removesuffix("\n").split("\n")), excerpt["first"]))


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(str(__package__)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # Each of these three escapes what it is given.
    templates.filters["prose"] = prose_html
    templates.filters["report"] = lambda mark, name: Markup(report_of(name, mark).html(hint=False))
    templates.filters["numbered"] = _numbered
    templates.globals["code_colours"] = Markup("\n".join(_FORMATTER.get_token_style_defs(".excerpt")))
    return templates
