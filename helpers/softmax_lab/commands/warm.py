"""Run lessons before a lecture, so that their kernels are compiled and their sweeps are done.

Each runs twice, and the second run names every cell that would still keep a class waiting.
"""

import argparse
import sys

from ..classroom.shipped import NoSuchLesson, find_lesson
from ..classroom.upgrading.folder import upgrade_and_say
from .slides import add_folder_option, answered_lessons


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lessons", nargs="*", metavar="LESSON", help="numbers or names (default: all)")
    add_folder_option(parser)


def main(arguments: argparse.Namespace) -> int:
    from ..classroom.lecture import deck
    from ..classroom.lecture.rehearsal import PATIENCE_SECONDS, rehearse

    upgrade_and_say(arguments.folder)
    lessons, decks = answered_lessons(), {}
    try:
        for name in arguments.lessons or [lesson.stem for lesson in lessons] or ["00"]:
            lesson = find_lesson(name, lessons)
            edited = deck.copy_path(lesson, arguments.folder)  # its kernels are the ones to compile
            decks[lesson.stem] = deck.read(edited) if edited.exists() else deck.make_deck(deck.read(lesson))
    except (NoSuchLesson, deck.DeckError) as error:
        print(error, file=sys.stderr)
        return 2
    failed = False
    for name, notebook in decks.items():
        print(f"{name}: ", end="", flush=True)
        result = rehearse(notebook)
        total, longest = sum(w.first for w in result.waits), max((w.again for w in result.waits), default=0)
        times = (
            f"{len(result.waits)} cells ran in {total:.0f} s. Run again, the slowest takes {longest:.1f} s."
        )
        print("FAILED" if result.problems else times, *result.problems, sep="\n", flush=True)
        for wait in result.slow:
            print(f"  over {PATIENCE_SECONDS:g} s: {wait.again:4.1f} s  {wait.cell}", flush=True)
        failed |= bool(result.problems)
    return int(failed)
