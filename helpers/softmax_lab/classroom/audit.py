"""Finds generated files that no longer match their source, and answers that a learner could see."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from .answer_modules import answer_modules
from .execute import problems
from .lesson import Course, Lesson, read_lesson
from .notebooks import as_text, learner_notebook, solution_notebook
from .regions import answers, has_region
from .upgrading.editions import extended_history

# Shorter answers, such as `return x`, turn up in honest prose.
SHORTEST_LEAK = 24


def audit(course: Course, prefixes: Sequence[str] = ()) -> list[str]:
    lessons = [read_lesson(path) for path in course.sources(prefixes)]
    found = [finding for lesson in lessons for finding in (*_stale(course, lesson), *_leaks(course, lesson))]
    owners = Counter(exercise for lesson in lessons for exercise in lesson.exercises)
    found += [
        f"duplicate: {count} lessons have the exercise {name}" for name, count in owners.items() if count > 1
    ]
    if not prefixes:
        found += [f"orphaned: no source makes {_short(course, path)}" for path in _orphans(course, lessons)]
    return found


def carry_outputs(old: NotebookNode, new: NotebookNode) -> NotebookNode:
    """`new`, with the outputs of `old` if the two hold the same code."""
    before, after = ([cell for cell in book.cells if cell.cell_type == "code"] for book in (old, new))
    if [cell.source for cell in before] == [cell.source for cell in after]:
        for source, target in zip(before, after, strict=True):
            target.outputs, target.execution_count = source.outputs, source.execution_count
    return new


def read_notebook(path: Path) -> NotebookNode:
    """An empty notebook stands in for a missing or damaged one."""
    try:
        return nbformat.read(path, as_version=4)
    except (OSError, ValueError, AttributeError, nbformat.ValidationError):
        return nbformat.v4.new_notebook()


def _stale(course: Course, lesson: Lesson) -> Iterator[str]:
    solution_path = course.solutions / f"{lesson.name}.ipynb"
    solution = carry_outputs(read_notebook(solution_path), solution_notebook(lesson))
    expected = {
        course.notebooks / f"{lesson.name}.ipynb": as_text(learner_notebook(lesson)),
        solution_path: as_text(solution),
        **{course.answers(lesson) / f"{name}.py": text for name, text in answer_modules(lesson).items()},
    }
    for path, text in (*expected.items(), extended_history(course, lesson)):
        if not path.exists():
            yield f"missing: {_short(course, path)}"
        elif path.read_text(encoding="utf-8", errors="replace") != text:
            yield f"stale: {_short(course, path)} differs from what its source makes"
        elif path == solution_path and (problems(solution) or _has_unrun_cells(solution)):
            yield f"not executed: {_short(course, path)} has not run cleanly to its end"


def _has_unrun_cells(notebook: NotebookNode) -> bool:
    return any(cell.cell_type == "code" and cell.execution_count is None for cell in notebook.cells)


def _leaks(course: Course, lesson: Lesson) -> Iterator[str]:
    """Reads the notebook on disk, so that it sees a slip in the source and one in the builder alike."""
    path = course.notebooks / f"{lesson.name}.ipynb"
    cells = read_notebook(path).cells
    if any(has_region(cell.source) or cell.get("outputs") for cell in cells):
        yield f"leaked: {_short(course, path)} holds outputs or a solution marker"
    for name, exercise in lesson.exercises.items():
        # Later cells may build on an answer: the next step's skeleton often starts from it.
        end = next((index for index, cell in enumerate(cells) if cell.get("id") == name), len(cells))
        shown = "".join(_squeeze(cell.source) for cell in cells[: end + 1])
        parts = [_squeeze(answer) for answer in answers(exercise.source)]
        if sum(map(len, parts)) >= SHORTEST_LEAK and all(part in shown for part in parts):
            yield f"leaked: {_short(course, path)} shows the answer to {name}"


def _without_comments(code: str) -> str:
    return "\n".join(line.partition("#")[0] for line in code.splitlines())


def _squeeze(text: str) -> str:
    return "".join(_without_comments(text).split())


def _orphans(course: Course, lessons: list[Lesson]) -> list[Path]:
    names = {lesson.name for lesson in lessons}
    exercises = {name for lesson in lessons for name in lesson.exercises}
    notebooks = [*course.notebooks.glob("[0-9][0-9]_*.ipynb"), *course.solutions.glob("*.ipynb")]
    modules = course.lesson_folders.glob("*/solutions/*.py")
    return sorted(
        [p for p in notebooks if p.stem.partition(".old")[0] not in names]
        + [p for p in modules if p.stem not in exercises]
    )


def _short(course: Course, path: Path) -> str:
    return path.relative_to(course.root).as_posix()
