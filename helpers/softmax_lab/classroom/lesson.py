"""Reads a lesson's source, and says where the files made from it belong."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jupytext

from .regions import RegionError, has_region, with_answers, without_answers

SLIDE_TYPES = ("slide", "subslide", "fragment", "skip", "notes", "-")
CELL_OPTIONS = ("exercise", "check", "setup", "slide", "tags")


class LessonError(Exception):
    """A lesson cannot be built; the message is for its author."""


@dataclass(frozen=True)
class Cell:
    kind: str  # "markdown" or "code"
    source: str
    exercise: str | None = None
    check: str | None = None
    setup: bool = False
    slide: str | None = None
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Lesson:
    name: str  # as in "02_max_shift"
    cells: tuple[Cell, ...]

    @property
    def exercises(self) -> dict[str, Cell]:
        return {cell.exercise: cell for cell in self.cells if cell.exercise}


@dataclass(frozen=True)
class Course:
    """The layout of a checkout."""

    root: Path = Path(__file__).resolve().parents[3]

    @property
    def notebooks(self) -> Path:
        return self.root / "notebooks"

    @property
    def solutions(self) -> Path:
        return self.notebooks / "solutions"

    @property
    def lesson_folders(self) -> Path:
        return self.root / "helpers" / "softmax_lab" / "lessons"

    def answers(self, lesson: Lesson) -> Path:
        return self.lesson_folders / lesson.name.partition("_")[2] / "solutions"

    def sources(self, prefixes: Sequence[str] = ()) -> list[Path]:
        """The lessons whose names start with one of `prefixes`; all of them when there is none."""
        folder = self.notebooks / "source"
        found = sorted(folder.glob("[0-9][0-9]_*.py"))
        for prefix in prefixes or [""]:
            if not any(path.name.startswith(prefix) for path in found):
                raise LessonError(f"There is no lesson {prefix}*.py in {folder}.")
        return [path for path in found if not prefixes or path.name.startswith(tuple(prefixes))]


def read_lesson(path: Path) -> Lesson:
    cells = []
    for raw in jupytext.reads(path.read_text(encoding="utf-8"), fmt="py:percent").cells:
        options = {key: value for key, value in raw.metadata.items() if not key.startswith(_JUPYTEXT_KEYS)}
        opening = raw.source.partition("\n")[0]
        try:
            cells.append(_cell(raw.cell_type, raw.source.strip("\n"), options))
        except (LessonError, RegionError, SyntaxError) as error:
            raise LessonError(f"{path.name}, the cell that starts {opening!r}: {error}") from None
    lesson = Lesson(path.stem, tuple(cell for cell in cells if cell.source))
    _require_one_check_each(lesson)
    return lesson


_JUPYTEXT_KEYS = ("lines_to_", "cell_marker")


def _cell(kind: str, source: str, options: dict) -> Cell:
    if unknown := sorted(set(options) - set(CELL_OPTIONS)):
        raise LessonError(f"unknown option {unknown[0]!r}; a cell can have {', '.join(CELL_OPTIONS)}.")
    cell = Cell(kind, source, **{**options, "tags": tuple(options.get("tags", ()))})
    if cell.slide not in (None, *SLIDE_TYPES):
        raise LessonError(f"slide is {cell.slide!r}; it can be {', '.join(SLIDE_TYPES)}.")
    if has_region(source) != bool(cell.exercise):
        raise LessonError('exercise="id" and ### BEGIN SOLUTION go together, and this cell has only one.')
    if cell.exercise:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", cell.exercise):
            raise LessonError(f"the id {cell.exercise!r} names a module: use a-z, 0-9 and _.")
        ast.parse(with_answers(source))
        ast.parse(without_answers(source))
    if cell.check and not re.search(rf"""check\(\s*["']{re.escape(cell.check)}["']""", source):
        raise LessonError(f'a check cell must call check("{cell.check}", ...).')
    return cell


def _require_one_check_each(lesson: Lesson) -> None:
    for name in dict.fromkeys(cell.exercise or cell.check for cell in lesson.cells):
        roles = ["exercise" if c.exercise else "check" for c in lesson.cells if name in (c.exercise, c.check)]
        if name and roles != ["exercise", "check"]:
            raise LessonError(
                f"{lesson.name}: {name} needs one exercise cell, then one check cell; it has {roles}."
            )
