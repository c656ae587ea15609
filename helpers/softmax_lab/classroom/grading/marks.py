"""What grading produces: a mark for each exercise, and a result for each student."""

from dataclasses import dataclass, field
from typing import Any, TypedDict


class GradingError(Exception):
    """The whole run cannot go on; the message is for the instructor."""


# The zeros that say nothing about the student's understanding, or that a person should confirm.
NEEDS_A_LOOK = ("unreadable", "ambiguous", "unchecked", "delegated")


class Excerpt(TypedDict):
    """Consecutive lines of a student's code."""

    place: str  # as in "lesson.ipynb, cell 7"
    first: int  # the first line's number there
    lines: list[str]
    blamed: int | None  # the number of the line that the report names


@dataclass(frozen=True)
class Mark:
    """Plain data, which goes through JSON unchanged. Older journals lack the fields that have defaults."""

    outcome: str  # "passed", the name of a mistake, or why there was nothing to check
    text: str  # for the student
    cpu_seconds: float = 0.0
    peak_bytes: int = 0
    report: dict[str, Any] | None = None  # the check's, if it got that far: `marking.report_of` reads it
    code: list[Excerpt] = field(default_factory=list)

    @property
    def points(self) -> int:
        return int(self.outcome == "passed")


@dataclass
class StudentResult:
    student: str
    marks: dict[str, Mark] = field(default_factory=dict)  # by exercise
    notes: list[str] = field(default_factory=list)  # about the files

    @property
    def total(self) -> int:
        return sum(mark.points for mark in self.marks.values())


@dataclass(frozen=True)
class Settings:
    seed: int  # learners' checks use 0
    seconds: float = 60.0  # for one answer's whole check
    memory_mib: int = 2048  # on top of the imported libraries
    sandbox: bool = True
