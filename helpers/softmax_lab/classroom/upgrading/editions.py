"""The forms in which a lesson reaches its users."""

import json
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from ..lecture.deck import make_deck
from ..lesson import Course, Lesson, read_lesson
from ..notebooks import learner_notebook, solution_notebook
from ..shipped import PACKAGE, shipped_lessons
from .history import FOLDER, LessonHistory, Release, is_untouched


def _handout(learner: NotebookNode) -> NotebookNode:
    from ..release import released  # it brings torch

    return released(learner)


def editions_of(learner: NotebookNode, solution: NotebookNode) -> dict[str, NotebookNode]:
    editions = {"learner": learner, "solution": solution, "slides": make_deck(solution)}
    if any(cell.metadata.get("softmax_lab", {}).get("setup") for cell in learner.cells):
        editions["handout"] = _handout(learner)
    return editions


def extended_history(course: Course, lesson: Lesson) -> tuple[Path, str]:
    """Where the lesson's history belongs, and its text with today's lesson in it."""
    folder = course.lesson_folders.parent / FOLDER.relative_to(PACKAGE)
    history = LessonHistory.read(lesson.name, folder)
    history.add(editions_of(learner_notebook(lesson), solution_notebook(lesson)))
    return folder / f"{lesson.name}.json", history.as_text()


def fresh_notebook(path: Path) -> NotebookNode:
    """A shipped lesson. In a clone, somebody may have worked in that very file."""
    source = path.parent / "source" / f"{path.stem}.py"
    if source.exists():
        latest = LessonHistory.read(path.stem).latest("learner")
        content = path.read_bytes()
        if not is_untouched(path.name, content) or Release.of("learner", json.loads(content)) != latest:
            return learner_notebook(read_lesson(source))
    return nbformat.read(path, as_version=4)


def current_edition(lesson: str, edition: str) -> NotebookNode:
    path = next((each for each in shipped_lessons() if each.stem == lesson), None)
    if path is None:
        raise FileNotFoundError(f"this installation does not hold {lesson}")
    if edition in ("learner", "handout"):
        learner = fresh_notebook(path)
        return _handout(learner) if edition == "handout" else learner
    solution = nbformat.read(path.parent / "solutions" / path.name, as_version=4)
    return make_deck(solution) if edition == "slides" else solution
