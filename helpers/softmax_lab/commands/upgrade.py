"""Bring your notebooks, decks and stored answers up to date, and keep all your work.

It replaces only the cells that are still as some release wrote them, and backs each file up first.
Exit status: 0 all is up to date, 1 some files had to stay as they are, 2 error.
"""

import argparse
import sys
from pathlib import Path

from ..classroom.recipes import nbgrader_config
from ..classroom.upgrading.folder import upgrade_and_say
from . import release, slides, start


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="default: here")


def _folders(top: Path) -> list[Path]:
    """Also those that the other commands make in it, but no others: they may hold students' submissions."""
    inside = [top / name for name in (start.DEFAULT_FOLDER, slides.DEFAULT_FOLDER, release.HANDOUT)]
    if (top / nbgrader_config.NAME).exists():
        inside += sorted(top.glob("source/*"))
    return [top, *filter(Path.is_dir, inside)]


def main(arguments: argparse.Namespace) -> int:
    top = arguments.folder.expanduser().resolve()
    if not top.is_dir():
        print(f"There is no folder {top}.", file=sys.stderr)
        return 2
    outcomes = [upgrade_and_say(folder) for folder in _folders(top)]
    for path in (path for outcome in outcomes for path in outcome.foreign):
        print(f"Left alone: {path} is not one of the course's lessons.")
    if not any(outcome.changed or outcome.left for outcome in outcomes):
        print(f"Nothing to upgrade in {top}.")
    return int(any(outcome.left for outcome in outcomes))
