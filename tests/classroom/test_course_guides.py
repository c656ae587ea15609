"""The course map and the glossary keep up with the lessons."""

import re

from places import ROOT

LESSONS = {path.stem: path for path in sorted((ROOT / "notebooks" / "source").glob("[0-9][0-9]_*.py"))}


def rows(page):
    lines = (ROOT / "docs" / page).read_text(encoding="utf-8").splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if "../notebooks/" in line]


def linked_lesson(cell):
    return re.search(r"notebooks/(\w+)\.ipynb", cell)[1]


def prose(lesson):
    lines = LESSONS[lesson].read_text(encoding="utf-8").splitlines()
    return " ".join(line[2:] for line in lines if line.startswith("# ")).lower()


def test_the_map_lists_every_lesson_after_those_that_it_builds_on():
    listed = rows("course-map.md")
    assert [linked_lesson(row[0]) for row in listed] == list(LESSONS)
    for lesson, _, builds_on, _ in listed:
        assert all(earlier < linked_lesson(lesson)[:2] for earlier in re.findall(r"\d\d", builds_on))


def test_each_term_has_a_chinese_name_and_occurs_in_its_lesson():
    entries = rows("glossary.md")
    assert len({term for term, *_ in entries}) == len(entries) > 0
    assert [term for term, chinese, *_ in entries if not re.search("[\u4e00-\u9fff]", chinese)] == []
    absent = [
        term
        for term, *_, link in entries
        if term.partition(" (")[0].lower() not in prose(linked_lesson(link))
    ]
    assert absent == []
