"""Copy the lessons into a folder, where they are missing, and open JupyterLab there.

Those that are there already are upgraded, and keep your work. Options after `--` go to JupyterLab.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

from ..classroom.shipped import CHECKOUT_LESSONS, DEFAULT_FOLDER, PACKAGE, shipped_lessons
from ..classroom.upgrading.carrying_over import carry_over
from ..classroom.upgrading.folder import upgrade_and_say

EXTENSIONS = PACKAGE / "classroom" / "extensions"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", default=DEFAULT_FOLDER, metavar="DIR", help="default: %(default)s"
    )
    parser.add_argument("--no-launch", action="store_true", help="only copy and upgrade")
    parser.add_argument("jupyter_options", nargs="*", metavar="-- OPTION", help="as in: -- --port=9000")


def main(arguments: argparse.Namespace) -> int:
    name, options = arguments.folder, arguments.jupyter_options
    if name.startswith("-"):  # `start -- --port=9000` names no folder
        name, options = DEFAULT_FOLDER, [name, *options]
    folder = Path(name).expanduser().resolve()
    lessons = shipped_lessons()
    if not lessons:
        print("This installation holds no lessons: reinstall the course.", file=sys.stderr)
        return 2
    if folder == CHECKOUT_LESSONS.with_name(DEFAULT_FOLDER):
        _carry_over(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        copied = sum(copy_if_missing(lesson, folder / lesson.name) for lesson in lessons)
    except OSError as error:
        cause = "it is a file, not a folder" if folder.is_file() else error.strerror
        print(f"Cannot put the lessons in {folder}: {cause}.", file=sys.stderr)
        return 2
    print(f"Lessons in {folder}: {copied} copied, {len(lessons) - copied} already there.", flush=True)
    upgrade_and_say(folder)
    options = [f"--LabApp.extra_labextensions_path={EXTENSIONS}", *options]
    return 0 if arguments.no_launch else _launch(jupyter_command(folder / lessons[0].name, options))


def _carry_over(folder: Path) -> None:
    try:
        carry_over(CHECKOUT_LESSONS.parent, folder)
    except Exception as error:  # the lessons must open all the same
        print(f"Could not carry your work over to {folder}: {error}. Nothing is lost.", file=sys.stderr)


def jupyter_command(lesson: Path, options: list[str]) -> list[str]:
    """Leaves the token and the loopback address as JupyterLab sets them."""
    # In a checkout, serve all of it, so that the lessons' links to docs/ work.
    in_checkout = lesson.parent in (CHECKOUT_LESSONS, CHECKOUT_LESSONS.with_name(DEFAULT_FOLDER))
    root = CHECKOUT_LESSONS.parent if in_checkout else lesson.parent
    page = f"/lab/tree/{quote(lesson.relative_to(root).as_posix())}"
    command = [
        sys.executable,
        "-m",
        "jupyterlab",
        f"--ServerApp.root_dir={root}",
        f"--LabApp.default_url={page}",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0 and "--allow-root" not in options:
        command.append("--allow-root")  # containers and rented GPU machines often have no other user
    return command + options


def copy_if_missing(source: Path, target: Path) -> bool:
    content = source.read_bytes()
    try:
        file = target.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(content)
    except BaseException:
        target.unlink()  # the next run would take half a notebook for the learner's work
        raise
    return True


def _launch(command: list[str]) -> int:
    if importlib.util.find_spec("jupyterlab") is None:
        print(f"JupyterLab is missing: {sys.executable} -m pip install jupyterlab", file=sys.stderr)
        return 2
    if os.name == "nt":  # its exec returns to the prompt while the program still runs
        return subprocess.call(command)
    os.execv(command[0], command)  # so that Ctrl-C reaches JupyterLab alone
