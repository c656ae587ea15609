"""Replace a lesson with a fresh copy. Your old one is kept beside it."""

import argparse
import sys
from pathlib import Path

from ..classroom.open_notebooks import is_open
from ..classroom.shipped import DEFAULT_FOLDER, NoSuchLesson, find_lesson, shipped_lessons
from ..files import backup_names, write_atomically
from .start import copy_if_missing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lesson", help="its number or name, as in 05 or 05_two_pass_kernel")
    parser.add_argument(
        "folder", nargs="?", type=Path, metavar="DIR", help=f"default: here, notebooks or {DEFAULT_FOLDER}"
    )


def main(arguments: argparse.Namespace) -> int:
    name = Path(arguments.lesson).stem
    try:
        lesson = find_lesson(name, shipped_lessons())
    except NoSuchLesson as error:
        return _refuse(str(error))
    folders = [arguments.folder.expanduser()] if arguments.folder else _usual_folders(lesson)
    copies = [folder / lesson.name for folder in folders if (folder / lesson.name).is_file()]
    if not copies:
        places = " or ".join(str(folder.resolve()) for folder in folders)
        return _refuse(f"{lesson.name} is not in {places}. `softmax-lab start DIR` copies what is missing.")
    if len(copies) > 1:
        choices = " or ".join(f"`softmax-lab reset {name} {copy.parent}`" for copy in copies)
        return _refuse(f"There are two copies of {lesson.name}. Say which: {choices}.")
    (target,) = copies
    if is_open(target):
        return _refuse(
            f"{target} is open in Jupyter, where it may hold work that is not saved yet. Save it, close its "
            "tab, and run this command again. Nothing was changed."
        )
    try:
        # In a clone, the learner may work on the very file that a fresh copy would come from.
        fresh = _generated(lesson) if target.samefile(lesson) else lesson.read_text(encoding="utf-8")
        backup = next(path for path in backup_names(target) if copy_if_missing(target, path))
        write_atomically(target, fresh)
    except OSError as error:
        return _refuse(f"Cannot reset {target}: {error}.")
    print(
        f"{target} is fresh. Your copy is now {backup.name}. If an editor still shows the old one, save that "
        "under a new name before you open the fresh one."
    )
    return 0


def _usual_folders(lesson: Path) -> list[Path]:
    if Path(lesson.name).is_file():
        return [Path()]
    if Path("course.py").is_file() and Path(DEFAULT_FOLDER, lesson.name).is_file():
        return [Path(DEFAULT_FOLDER)]  # a clone, whose notebooks/ holds the originals
    return [Path(), Path("notebooks"), Path(DEFAULT_FOLDER)]


def _refuse(message: str) -> int:
    print(message, file=sys.stderr)
    return 2


def _generated(lesson: Path) -> str:
    from ..classroom.lesson import read_lesson
    from ..classroom.notebooks import as_text, learner_notebook

    return as_text(learner_notebook(read_lesson(lesson.parent / "source" / f"{lesson.stem}.py")))
