"""Finds the table in a roster's file, however a spreadsheet saved it. Every cell stays text."""

import csv
import io
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from ..marks import GradingError
from .owners import squashed

LARGEST_ROSTER = 16 * 2**20
LOWEST_HEADER = 50  # rows


class Column(Enum):
    NAME = auto()
    FIRST = auto()
    LAST = auto()
    ID = auto()
    LOGIN = auto()
    EMAIL = auto()
    SUBMISSION = auto()  # Gradescope's number for what the student handed in
    ROLE = auto()
    DETAIL = auto()  # about the student, and no help in matching


_HEADINGS = {
    Column.NAME: "student, name, full name, student name, 姓名, 学生姓名",
    Column.FIRST: "first name, given name, forename, 名",
    Column.LAST: "last name, surname, family name, 姓",
    Column.ID: "id, student id, sid, sis user id, id number, student number, student no, user id, identifier, 学号",
    Column.LOGIN: "username, login, login id, sis login id, net id, 用户名",
    Column.EMAIL: "email, email address, 邮箱, 电子邮件, 电子邮件地址",
    Column.SUBMISSION: "submission id",
    Column.ROLE: "role",
    Column.DETAIL: "section, sections, section name, integration id, root account, institution, department, "
    "group, class, last access, availability, child course id, 班级",
}
_COLUMNS = {squashed(heading): column for column, each in _HEADINGS.items() for heading in each.split(",")}
NAMING = (Column.NAME, Column.FIRST, Column.LAST)
IDENTIFYING = (Column.ID, Column.LOGIN, Column.EMAIL)


@dataclass(frozen=True)
class RosterTable:
    header: list[str]
    rows: dict[int, list[str]]  # by line, each as long as the header


def column_of(heading: str) -> Column | None:
    return _COLUMNS.get(squashed(heading))


def read_table(path: Path) -> RosterTable:
    text = _text_of(path)
    # Only the right separator cuts a line into known headings, and a title holds fewer than the header.
    known, _, separator = max(
        (_known_headings(cells), -line, separator)
        for separator in ",;\t|"
        for line, cells in _head(text, separator) or [(0, [])]
    )
    if not known:
        raise GradingError(
            f"{path} has no header in its first {LOWEST_HEADER} rows. Give it a row of headings with Name or ID "
            "(or Student, First name and Last name, Student ID, SID, Username, Email, 姓名, 学号)."
        )
    start, header = next(row for row in _head(text, separator) if _known_headings(row[1]) == known)
    while not header[-1]:
        header.pop()
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows, line = {}, 1
    try:
        for raw in reader:
            cells = list(map(_cell, raw))
            if line > start and any(cells) and cells[: len(header)] != header:
                if any(cells[len(header) :]):
                    raise GradingError(
                        f"{path}, line {line} has more cells than the header. Give each column a heading, and "
                        f"put quotes around a name that holds {separator!r}."
                    )
                rows[line] = (cells + [""] * len(header))[: len(header)]
            line = reader.line_num + 1
    except csv.Error as error:
        raise GradingError(f"{path}, line {line} is not CSV: {error}.") from None
    return RosterTable(header, rows)


def _text_of(path: Path) -> str:
    if not path.is_file():
        raise GradingError(f"There is no roster named {path}.")
    if path.stat().st_size > LARGEST_ROSTER:
        raise GradingError(f"{path} is larger than {LARGEST_ROSTER // 2**20} MiB, the limit for a roster.")
    advice = 'Open it in a spreadsheet and save it as "CSV UTF-8".'
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise GradingError(
            f"{path} is not UTF-8 text: it is a workbook, or in an encoding such as GBK or UTF-16. {advice}"
        ) from None
    if "\0" in text:
        raise GradingError(f"{path} is not UTF-8 text: it holds zero bytes, as UTF-16 does. {advice}")
    return text.rstrip("\x1a")


def _head(text: str, separator: str) -> list[tuple[int, list[str]]]:
    """Line by line, so that a stray quote in a title swallows nothing."""
    lines = [line[: csv.field_size_limit()] for line in text.split("\n", LOWEST_HEADER)[:LOWEST_HEADER]]
    return [
        (number, list(map(_cell, cells)))
        for number, line in enumerate(lines, 1)
        for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
    ]


def _known_headings(cells: list[str]) -> int:
    # A whole unsplit line can squash to one heading, as "Student;ID" does.
    columns = [column_of(cell) for cell in cells if not set(cell) & set(",;\t|")]
    return sum(map(bool, columns)) if set(columns) & {*NAMING, *IDENTIFYING} else 0


def _cell(text: str) -> str:
    """="007" is how exporters make Excel keep leading zeros."""
    text = text.strip()
    return text[2:-1] if text.startswith('="') and text.endswith('"') and text[2:-1].isalnum() else text
