"""Builds the learner's notebooks, the executed solutions and the reference answers from notebooks/source."""

import argparse
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from ..files import backup_names, write_atomically
from .answer_modules import answer_modules
from .audit import audit, carry_outputs, read_notebook
from .execute import execute, problems
from .lesson import Course, Lesson, LessonError, read_lesson
from .notebooks import as_text, learner_notebook, solution_notebook
from .upgrading.editions import extended_history


def write_unexecuted(course: Course, lesson: Lesson) -> None:
    """Everything that needs no kernel. After an edit to prose alone, the solution keeps its outputs."""
    for name, text in answer_modules(lesson).items():
        write_atomically(course.answers(lesson) / f"{name}.py", text)
    write_atomically(*extended_history(course, lesson))
    _keep_if_worked_on(course.notebooks / f"{lesson.name}.ipynb")
    write_atomically(course.notebooks / f"{lesson.name}.ipynb", as_text(learner_notebook(lesson)))
    path = course.solutions / f"{lesson.name}.ipynb"
    write_atomically(path, as_text(carry_outputs(read_notebook(path), solution_notebook(lesson))))


def _keep_if_worked_on(path: Path) -> None:
    """In a clone, a learner answers in the very file that the builder writes."""
    notebook = read_notebook(path)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    answered = any(
        cell.metadata.get("nbgrader", {}).get("solution") and "raise NotImplementedError" not in cell.source
        for cell in code
    )
    if answered or any(cell.get("execution_count") for cell in code):
        kept = path.rename(next(name for name in backup_names(path) if not name.exists()))
        print(f"{path.name} has been worked on: kept as {kept.name}")


def run_solution(lesson: Lesson, folder: Path, force_cpu: bool) -> bool:
    """Executes the answered lesson into `folder`, as far as it gets, and says whether it ran cleanly."""
    started = time.monotonic()
    executed = execute(solution_notebook(lesson), force_cpu=force_cpu)
    write_atomically(folder / f"{lesson.name}.ipynb", as_text(executed))
    found = problems(executed)
    verdict = f"{lesson.name}: {'FAILED' if found else 'ran'} in {time.monotonic() - started:.0f} s"
    print("\n".join([verdict, *found]), flush=True)
    return not found


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m softmax_lab.classroom.build", description=__doc__)
    parser.add_argument("lessons", nargs="*", metavar="NN", help="lesson numbers (default: all)")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--no-execute", action="store_true", help="do not run the solutions")
    mode.add_argument("--check", action="store_true", help="write nothing; fail on stale files or leaks")
    mode.add_argument(
        "--run-only", action="store_true", help="only run the solutions, on a GPU if there is one"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="where --run-only puts the notebooks")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="lessons to run at once")
    parser.add_argument("--root", type=Path, default=Course().root, help="the checkout (default: this one)")
    arguments = parser.parse_args(argv)
    if arguments.run_only != bool(arguments.out):
        parser.error("--run-only and --out go together")
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    return arguments


def _build(arguments: argparse.Namespace) -> bool:
    course = Course(arguments.root)
    if arguments.check:
        findings = audit(course, arguments.lessons)
        print("\n".join(findings) or "The generated files match their sources.")
        return not findings
    lessons = [read_lesson(path) for path in course.sources(arguments.lessons)]
    if not arguments.run_only:
        for lesson in lessons:  # all of them first: a lesson may load another's answer
            write_unexecuted(course, lesson)
            print(f"{lesson.name}: written, with {len(lesson.exercises)} exercises", flush=True)
    if arguments.no_execute:
        return True
    run = partial(run_solution, folder=arguments.out or course.solutions, force_cpu=not arguments.run_only)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        return all(list(pool.map(run, lessons)))


def main(argv: Sequence[str] | None = None) -> int:
    try:
        return 0 if _build(_parse(argv)) else 1
    except LessonError as error:
        print(error, file=sys.stderr)
        return 2


if __name__ == "__main__":
    raise SystemExit(main())
