"""Finds the lessons' exercises. Each folder's `exercises.py` gives its `NUMBER` and its `EXERCISES`."""

import difflib
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from .checking.contract import Exercise
from .execution.answer_file import load_file


@cache
def _modules() -> list[ModuleType]:
    folders = (path.parent.name for path in Path(__file__).parent.glob("lessons/*/exercises.py"))
    return sorted(
        (import_module(f".lessons.{name}.exercises", __package__) for name in folders), key=lambda m: m.NUMBER
    )


@cache
def by_lesson() -> dict[str, tuple[Exercise, ...]]:
    """Exercises by two-digit lesson number, in the course's order."""
    return {module.NUMBER: tuple(module.EXERCISES) for module in _modules()}


def all_exercises() -> dict[str, Exercise]:
    return {exercise.id: exercise for lesson in by_lesson().values() for exercise in lesson}


def find(exercise_id: str) -> Exercise:
    known = all_exercises()
    if not isinstance(exercise_id, str):
        raise TypeError('The exercise\'s name comes first, in quotes: check("naive_softmax", naive_softmax).')
    if exercise_id in known:
        return known[exercise_id]
    close = difflib.get_close_matches(exercise_id, known, n=1)
    advice = f"Did you mean {close[0]!r}?" if close else f"The exercises are: {', '.join(known)}."
    raise ValueError(f"There is no exercise named {exercise_id!r}. {advice}")


def solution_path(exercise_id: str) -> Path:
    """The course's answer, generated from the lesson as a file that stands alone."""
    exercise = find(exercise_id)
    home = next(module for module in _modules() if any(each is exercise for each in module.EXERCISES))
    return Path(str(home.__file__)).with_name("solutions") / f"{exercise.id}.py"


def course_answer(exercise_id: str) -> Any:
    return load_file(solution_path(exercise_id), find(exercise_id).function)
