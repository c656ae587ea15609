"""A gradebook's list of students: who they are, and which of its columns an import needs again."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from ..marks import GradingError
from .listing import printable
from .owners import Platform, squashed
from .roster_table import IDENTIFYING, NAMING, Column, column_of, read_table

POINTS_POSSIBLE = "Points Possible"
_STAFF = ("instructor", "teacher", "ta", "reader")
_AS_A_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d+|\d+[.,]00?|\d{1,3}(,\d{3})+")


@dataclass(frozen=True)
class Student:
    label: str  # no other student's
    line: int
    cells: list[str]  # under the roster's header
    name: str
    spellings: frozenset[str]  # of the name, squashed
    ids: frozenset[str]  # case folded, with logins and addresses
    logins: frozenset[str]
    platform_id: str  # the one in the names of the files that the roster's platform exports


@dataclass(frozen=True)
class Roster:
    platform: Platform | None  # "moodle" only for a grading worksheet: its gradebook lacks the files' IDs
    header: list[str]
    students: list[Student]
    remarks: list[str]

    @property
    def logins(self) -> set[str]:
        return {login for student in self.students for login in student.logins}

    @property
    def canvas_users(self) -> set[tuple[str, str]]:
        students = self.students if self.platform == "canvas" else []
        return {(name, student.platform_id) for student in students for name in student.spellings}

    def position(self, heading: str) -> int | None:
        return next((at for at, each in enumerate(self.header) if squashed(each) == squashed(heading)), None)


def read_roster(path: Path) -> Roster:
    table = read_table(path)
    platform, key = _platform_of(table.header)
    # Other assignments' marks are left out, because importing them would undo what was changed since.
    kept = [at for at, each in enumerate(table.header) if column_of(each) or (each and platform == "moodle")]
    header = [table.header[at] for at in kept]
    if twice := [each for each, count in Counter(map(squashed, header)).items() if count > 1]:
        raise GradingError(f"{path} has two columns headed {twice[0]}. Delete or rename one.")
    columns = list(map(column_of, header))
    students, remarks = [], []
    for line, row in table.rows.items():
        cells = [row[at] for at in kept]
        said = [cell for cell, column in zip(cells, columns, strict=True) if column in NAMING + IDENTIFYING]
        if squashed("".join(said)) == squashed(POINTS_POSSIBLE) or (platform == "canvas" and not any(said)):
            continue
        if not any(said):
            remarks.append(f"Line {line} of the roster has neither a name nor an ID, and gets no row.")
        elif Column.ROLE in columns and cells[columns.index(Column.ROLE)].casefold() in _STAFF:
            continue
        elif any("\n" in cell and re.search("[,;\t]", cell) for cell in said):
            raise GradingError(
                f"{path}, line {line} runs on into the next lines. Is a closing quote missing?"
            )
        else:
            students.append(_student(line, header, cells, key))
    if not students:
        raise GradingError(f"{path} has a header and no students.")
    _require_sound_ids(path, header, students)
    if any(student.ids for student in students):
        remarks += [
            f"Line {each.line} of the roster, {each.label}, has no ID. If it is no student, delete it."
            for each in students
            if not each.ids
        ]
    return Roster(platform, header, _told_apart(students, columns), remarks)


def _platform_of(header: list[str]) -> tuple[Platform | None, str]:
    """And the squashed heading of the ID that its file names hold."""
    headings = set(map(squashed, header))
    if {"id", "section"} <= headings and headings & {"student", "lastname"}:
        return "canvas", "id"
    if {"identifier", "grade"} <= headings:
        return "moodle", "identifier"
    if "submissionid" in headings:
        return "gradescope", "submissionid"
    if {"username", "lastname"} <= headings and "idnumber" not in headings:
        return "blackboard", "username"
    return None, ""


def _student(line: int, header: list[str], cells: list[str], key: str) -> Student:
    def under(*wanted: Column) -> list[str]:
        return [cell for each, cell in zip(header, cells, strict=True) if cell and column_of(each) in wanted]

    pieces = under(Column.NAME)[:1] or under(Column.FIRST) + under(Column.LAST)
    name = " ".join(" ".join(pieces).split())
    # The order may be turned only where the roster shows which part is the family name.
    halves = name.split(",", 1) if len(pieces) == 1 else pieces
    spellings = {squashed("".join(order)) for order in (halves, halves[::-1])} - {""}
    addresses = [address.partition("@")[0] for address in under(Column.EMAIL, Column.LOGIN)]
    logins = frozenset(map(str.casefold, under(Column.LOGIN) or addresses + under(Column.ID)))
    ids = frozenset(each.removeprefix("'").casefold() for each in under(*IDENTIFYING) + addresses)
    own = next((cell for each, cell in zip(header, cells, strict=True) if squashed(each) == key), "")
    own = re.sub(r"^\D+", "", own) if key == "identifier" else own  # as in "Participant 31"
    label = printable(name or under(*IDENTIFYING)[0])
    return Student(label, line, cells, name, frozenset(spellings), ids, logins, own.casefold())


def _require_sound_ids(path: Path, header: list[str], students: list[Student]) -> None:
    seen: dict[tuple[str, str], int] = {}
    for student in students:
        for heading, cell in zip(header, student.cells, strict=True):
            if column_of(heading) not in IDENTIFYING or not squashed(cell):
                continue
            if _AS_A_NUMBER.fullmatch(cell):
                raise GradingError(
                    f"{path}, line {student.line}: a spreadsheet has turned the {heading} into {cell}. "
                    "Export the roster again, and use it without saving it from a spreadsheet."
                )
            first = seen.setdefault((heading, cell.casefold()), student.line)
            if first != student.line:
                raise GradingError(
                    f"{path}, lines {first} and {student.line} have the same {heading}, {cell!r}. "
                    "Delete or correct one."
                )


def _told_apart(students: list[Student], columns: list[Column | None]) -> list[Student]:
    def sign(student: Student) -> str:
        ids = (cell for cell, column in zip(student.cells, columns, strict=True) if column in IDENTIFYING)
        return printable(next(filter(squashed, ids), f"line {student.line}"))

    uses = Counter(student.label for student in students)
    return [
        each if uses[each.label] == 1 else replace(each, label=f"{each.label} ({sign(each)})")
        for each in students
    ]
