"""Every answer in the corpus gets its verdict and the name of a mistake that it really has."""

from collections import Counter

import pytest

from corpus import CORPUS
from softmax_lab import catalog
from softmax_lab.checking.diagnosis.wording import CONCEPTS
from softmax_lab.checking.verdict import judge

BY_NAME = {entry.name: entry for entry in CORPUS}


def report_on(name):
    return judge(catalog.find(BY_NAME[name].exercise), BY_NAME[name].answer)


@pytest.mark.parametrize("name", BY_NAME)
def test_verdict_and_name(name):
    report, mistakes = report_on(name), BY_NAME[name].mistakes
    assert report.passed == (not mistakes), report.text()
    assert report.passed or report.mistake in mistakes, report.text()


def test_the_corpus_has_each_mistake_twice():
    counts = Counter(mistake for entry in CORPUS for mistake in entry.mistakes)
    assert all(
        counts[name] >= 2 for name in (*CONCEPTS, "unfinished", "does_not_compile", "timeout", "unknown")
    )
    assert sum(not entry.mistakes for entry in CORPUS) >= 12


def test_the_taught_update_passes_with_a_pointer_to_lesson_07():
    assert "Lesson 07" in " ".join(report_on("gollamago_update").notes)


@pytest.mark.parametrize(
    "name, code, mark",
    [
        ("floor_tiles", "M // BLOCK_M", "?"),
        ("floor_grid", "N // BLOCK_N", "?"),
        ("floor_in_first_scan_only", "// BLOCK_M", "x"),
    ],
)
def test_a_report_gives_the_line_and_draws_the_cells(name, code, mark):
    report = report_on(name)
    assert code in report.finding.line.text and code in report.text()
    assert mark in report.finding.picture.text().splitlines()[-2] and "<img" in report.html()
