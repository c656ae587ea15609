"""The pages that `grade` writes, and Gradescope's results."""

import json
import re
import sys
import tempfile

import pytest
from bs4 import BeautifulSoup

from generated_class import notebook_of
from grading_runs import RIGHT, WRONG, doing, grade, write
from softmax_lab.classroom.grading.journal import Journal
from softmax_lab.classroom.grading.marks import Mark, Settings, StudentResult
from softmax_lab.classroom.grading.reading.answers import Work
from softmax_lab.classroom.grading.reading.excerpts import MOST_LINES, excerpts
from softmax_lab.classroom.grading.reports.feedback import write_report
from softmax_lab.classroom.grading.students.submissions import find_submissions
from softmax_lab.execution.sandbox.policy import PACKAGE
from softmax_lab.simulator.program import Line

SEED = 918273
MARKUP = "</pre><script>alert(1)</script><img src=x>"
HELPER = "def total(x):\n    scale = 1\n    return x.nope()\n"
PICTURED = RIGHT.rstrip() + " * (torch.arange(x.shape[1]) != 1)"
FILES = {
    "right.py": RIGHT,
    "wrong.py": WRONG,
    "pictured.py": PICTURED,
    "untouched.py": "def naive_softmax(x):\n    raise NotImplementedError",
    "missing.py": "x = 1",
    "crashing.py": doing("__import__('os').abort()"),
    "markup.ipynb": notebook_of("print('a demo')", doing(f"raise ValueError({MARKUP!r})")),
    "paths.py": doing(
        "import os, softmax_lab", "raise ValueError(os.getcwd(), __file__, torch, softmax_lab, os)"
    ),
    "huge.py": doing(*["y = 1"] * 3000, f"z = '{'z' * 10**5}'", "raise ValueError(z)", *["y = 2"] * 3000),
    "helped/answer.py": "from tools import total\n" + doing("total(x)"),
    "helped/tools.py": HELPER,
}


def soup(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("pages") / "class", FILES)
    assert grade(folder, "--exercise=naive_softmax", "--gradescope", f"--seed={SEED}") == 0
    return folder.parent / "grades-report"


def page_of(report, student):
    return soup(report / "students" / student / "feedback.html")


def marked(page):
    return [(int(line["data-number"]), line.text.strip()) for line in page.select("mark")]


def test_a_page_has_the_titles_the_report_with_its_picture_and_the_code(report):
    page = page_of(report, "pictured")
    assert page.h1.text == "01 · The naive softmax" and "Softmax of every row" in page.h2.text
    assert "cases pass" in page.text and page.img["src"].startswith("data:image/svg+xml")
    assert page.select_one(".excerpt").text.strip() == PICTURED[PICTURED.index("def") :]


def test_the_blamed_line_is_marked_under_the_students_own_number(report):
    page = page_of(report, "markup")
    assert marked(page) == [(5, f"raise ValueError({MARKUP!r})")]
    assert page.select_one(".place").text == "markup.ipynb, cell 2" and "a demo" not in page.text
    assert marked(page_of(report, "helped")) == [(3, "return x.nope()")]


def test_a_mark_without_a_report_reads_like_one(report):
    crashed, missing = page_of(report, "crashing"), page_of(report, "missing")
    assert "ended its process" in crashed.text and "abort()" in crashed.select_one(".excerpt").text
    assert missing.code.text == "naive_softmax"


def test_nothing_sent_has_backticks_hints_the_seed_or_the_graders_paths(report):
    unwanted = ("`", "hint(", str(SEED), "grading-", tempfile.gettempdir() + "/", sys.prefix, sys.base_prefix)
    sent = list(report.glob("students/*/*"))
    assert len(sent) == 2 * (len(FILES) - 1)
    for path in sent:
        text = path.read_text(encoding="utf-8")
        assert [each for each in (*unwanted, str(PACKAGE)) if each in text] == [], path
    assert "torch/__init__.py" in page_of(report, "paths").text


def test_gradescope_gets_paragraphs_unbroken(report):
    (test,) = json.loads((report / "students/wrong/results.json").read_text())["tests"]
    paragraphs = [div.text for div in page_of(report, "wrong").select(".mathjax_ignore > div") if not div.img]
    assert max(map(len, paragraphs)) > 110
    assert set(paragraphs) <= {line.strip() for line in test["output"].splitlines()}


def test_a_page_stands_alone_and_a_students_text_stays_text(report):
    for path in report.glob("students/*/feedback.html"):
        page = soup(path)
        assert not page.select("script, link, iframe") and not re.search(r"url\(|@import", page.style.text)
        assert all(each["src"].startswith("data:") for each in page.select("[src]"))
        assert all(each["href"].startswith("#") for each in page.select("[href]"))


def test_a_huge_answer_gives_a_small_page_that_holds_the_blamed_line(report):
    assert all(path.stat().st_size < 60_000 for path in report.glob("students/huge/*"))
    page = page_of(report, "huge")
    assert marked(page) == [(3006, "raise ValueError(z)")] and len(page.select(".line")) <= MOST_LINES + 1


def test_the_journal_keeps_all_that_a_page_shows(report, tmp_path):
    mark = next(mark for mark in Journal(report).marks.values() if mark.outcome == "wrong_axis")
    write_report(tmp_path, [StudentResult("wrong", {"naive_softmax": mark})], Settings(SEED), False)
    assert page_of(tmp_path, "wrong") == page_of(report, "wrong")


def answer_in(folder, files):
    (submission,), _ = find_submissions(write(folder, files), [], one_student=True)
    return Work(submission).answer("naive_softmax", ["naive_softmax"])


def test_a_line_is_marked_only_where_its_text_is_too(tmp_path):
    answer = answer_in(tmp_path, {"a.ipynb": notebook_of("import torch\nimport nope", doing("nope.x"))})
    assert [each["blamed"] for each in excerpts(answer, Line(5, "something else"))] == [None]
    assert [each["blamed"] for each in excerpts(answer, Line(2, "import nope"))] == [2, None]


def test_a_syntax_error_is_marked_in_the_code(tmp_path):
    mark = answer_in(tmp_path / "ada", {"a.py": doing("y = (x))")})
    write_report(tmp_path, [StudentResult("ada", {"naive_softmax": mark})], Settings(SEED), False)
    assert marked(page_of(tmp_path, "ada")) == [(5, "y = (x))")]


def test_the_instructors_page_leads_with_what_needs_a_decision(tmp_path):
    graded = ("naive_softmax", "shift_rows")
    results = [
        StudentResult("ada", dict.fromkeys(graded, Mark("passed", ""))),
        StudentResult("<b>bo", dict.fromkeys(graded, Mark("unreadable", "bo.ipynb is empty."))),
    ]
    write_report(tmp_path, results, Settings(SEED, sandbox=False), False, ["<b>cy.pdf matches nobody."])
    page = soup(tmp_path / "index.html")
    first = page.h2.parent
    assert "no sandbox" in first.text and "ada" not in first.text and not page.b
    remark, doubt = first.select("li")
    assert (
        remark.text == "<b>cy.pdf matches nobody."
        and doubt.text == "<b>bo, every exercise: bo.ipynb is empty."
    )
    linked = soup(tmp_path / doubt.a["href"].partition("#")[0])
    assert [each.text for each in linked.select("h2")] == ["01 · The naive softmax", "02 · The max shift"]

    write_report(tmp_path, results[:1], Settings(SEED), False)
    assert soup(tmp_path / "index.html").h2.parent.text.split() == ["Needs", "your", "decision", "Nothing."]
