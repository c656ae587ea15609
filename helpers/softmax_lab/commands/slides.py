"""Present a lesson as slides, with its answers filled in and its cells and sliders live.

You present a copy, which is yours to edit: an upgrade keeps your edits. Options after `--` go to JupyterLab.
"""

import argparse
import os
import sys
from importlib import metadata
from pathlib import Path

from ..classroom.shipped import NoSuchLesson, find_lesson
from ..classroom.upgrading.folder import upgrade_and_say
from . import start

DEFAULT_FOLDER = "softmax-lectures"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lesson", metavar="LESSON", help="its number or name, as in 05 or two_pass_kernel")
    add_folder_option(parser)
    parser.add_argument("--no-launch", action="store_true", help="only make the copy")
    # With nargs="*", argparse would give this nothing as soon as it had read LESSON.
    passed_on = parser.add_argument(
        "jupyter_options", nargs="+", default=[], metavar="-- OPTION", help="as in: -- --port=9000"
    )
    passed_on.required = False


def add_folder_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--folder",
        type=lambda name: Path(name).expanduser().resolve(),
        default=DEFAULT_FOLDER,
        metavar="DIR",
        help="where your copies are kept (default: %(default)s)",
    )


def answered_lessons() -> list[Path]:
    found = (lesson.parent / "solutions" / lesson.name for lesson in start.shipped_lessons())
    return [path for path in found if path.is_file()]


def main(arguments: argparse.Namespace) -> int:
    from ..classroom.lecture import deck, session

    folder = arguments.folder
    try:
        lesson = find_lesson(arguments.lesson, answered_lessons())
        upgrade_and_say(folder)
        print(deck.working_copy(lesson, folder), flush=True)
        if arguments.no_launch:
            return 0
        metadata.version("jupyterlab-slideshow")
        options, environment = session.prepare(deck.copy_path(lesson, folder))
    except (NoSuchLesson, deck.DeckError) as error:
        return _refuse(str(error))
    except metadata.PackageNotFoundError:
        return _refuse(
            f"The slideshow is missing: {sys.executable} -m pip install jupyterlab-slideshow==0.3.4"
        )
    except OSError as error:
        cause = "it is a file, not a folder" if folder.is_file() else error.strerror
        return _refuse(f"Cannot keep the slides in {folder}: {cause}.")
    os.environ.update(environment)
    options += arguments.jupyter_options
    return start._launch(start.jupyter_command(deck.copy_path(lesson, folder), options))


def _refuse(message: str) -> int:
    print(message, file=sys.stderr)
    return 2
