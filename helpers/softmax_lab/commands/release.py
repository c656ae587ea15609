"""Write notebooks to hand out for credit: no answers, and `solution()` off.

With --nbgrader, DIR becomes an nbgrader course with one assignment for each lesson. With --gradescope, the
notebooks go to DIR/handout, and DIR/autograder.zip is the autograder to upload.
A file that is already in DIR is never touched. Exit status: 0 written, 1 some files differ and were kept, 2 error.
"""

import argparse
import secrets
import sys
from importlib.metadata import PackageNotFoundError
from pathlib import Path

from ..classroom.recipes import nbgrader_config
from ..classroom.shipped import find_lesson, shipped_lessons

HANDOUT, AUTOGRADER = "handout", "autograder"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("lessons", nargs="*", metavar="LESSON", help="as in 05 (default: all)")
    service = parser.add_mutually_exclusive_group()
    service.add_argument("--nbgrader", action="store_true", help="write source/ and nbgrader_config.py")
    service.add_argument("--gradescope", action="store_true", help="write handout/ and an autograder for it")
    parser.add_argument(
        "--seed", type=int, help="of their inputs (default: the one in DIR, else a random one)"
    )


def _chosen(names: list[str]) -> list[Path]:
    lessons = shipped_lessons()
    return sorted({find_lesson(name, lessons) for name in names}) or lessons


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def _seed(asked: int | None, kept: int | None) -> int:
    """Learners' checks use 0, so that is never drawn."""
    return next(each for each in (asked, kept, 1 + secrets.randbelow(2**32 - 1)) if each is not None)


def _notebooks(lessons: list[Path], for_nbgrader: bool = False) -> dict[Path, bytes]:
    import nbformat

    from ..classroom.release import nbgrader_source, released

    convert = nbgrader_source if for_nbgrader else released
    return {
        path: f"{nbformat.writes(convert(nbformat.read(path, as_version=4)))}\n".encode() for path in lessons
    }


def _for_nbgrader(folder: Path, lessons: list[Path], seed: int | None) -> dict[str, bytes]:
    kept = nbgrader_config.seed_in(_text_of(folder / nbgrader_config.NAME))
    files = {f"source/{path.stem}/{path.name}": source for path, source in _notebooks(lessons, True).items()}
    return {nbgrader_config.NAME: nbgrader_config.config_text(_seed(seed, kept)).encode(), **files}


def _for_gradescope(folder: Path, lessons: list[Path], seed: int | None) -> dict[str, bytes]:
    from ..classroom.recipes import course_copy, gradescope

    own = folder / AUTOGRADER
    kept = _text_of(own / gradescope.SEED_NAME).strip()
    autograder = gradescope.autograder_files(lessons, _seed(seed, int(kept) if kept.isdecimal() else None))
    # The zip holds what the folder will, the instructor's edits included.
    edited = {name: (own / name).read_bytes() for name in autograder if (own / name).is_file()}
    return {
        **{f"{HANDOUT}/{path.name}": notebook for path, notebook in _notebooks(lessons).items()},
        **{f"{AUTOGRADER}/{name}": content for name, content in autograder.items()},
        f"{AUTOGRADER}.zip": course_copy.zipped(autograder | edited, gradescope.PROGRAMS),
    }


def _contents(arguments: argparse.Namespace) -> dict[str, bytes]:
    seed, lessons = arguments.seed, _chosen(arguments.lessons)
    if seed is not None and not ((arguments.nbgrader or arguments.gradescope) and 0 <= seed < 2**63):
        raise ValueError(
            "--seed goes with --nbgrader or --gradescope, and is a whole number from 0 to 2**63 - 1."
        )
    if arguments.nbgrader:
        return _for_nbgrader(arguments.folder, lessons, seed)
    if not arguments.gradescope:
        return {path.name: notebook for path, notebook in _notebooks(lessons).items()}
    if not arguments.lessons:
        raise ValueError("An autograder is for one assignment: name its lesson, as in 05.")
    return _for_gradescope(arguments.folder, lessons, seed)


def _write(folder: Path, files: dict[str, bytes]) -> tuple[int, list[str]]:
    """How many were written, and which were there and differ."""
    written, differing = 0, []
    for name, content in files.items():
        path = folder / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            if content.startswith(b"#!"):
                path.chmod(path.stat().st_mode | 0o111)
            written += 1
        elif path.read_bytes() != content:
            differing.append(name)
    return written, differing


def _say_what_goes_where(folder: Path, lessons: list[Path]) -> None:
    from ..classroom.recipes.gradescope import LARGE_LESSONS

    print(f"Hand out {folder / HANDOUT}, and nothing else: the autograder holds the seed and the answers.")
    print(f"Upload {folder / AUTOGRADER}.zip to Gradescope.")
    if any(path.name.startswith(LARGE_LESSONS) for path in lessons):
        print("In its Autograder Settings, choose more than the default 768 MB: this lesson can need it.")


def main(arguments: argparse.Namespace) -> int:
    from ..classroom.release import ReleaseError

    folder = arguments.folder
    try:
        written, differing = _write(folder, _contents(arguments))
    except (OSError, ValueError, ReleaseError, PackageNotFoundError) as error:
        print(f"Cannot release into {folder}. {error}", file=sys.stderr)
        return 2
    print(f"Files written to {folder}: {written}.")
    if arguments.gradescope:
        _say_what_goes_where(folder, _chosen(arguments.lessons))
    if differing:
        print(f"Already there, different, and kept as they are: {', '.join(differing)}.", file=sys.stderr)
    if f"{AUTOGRADER}.zip" in differing:
        print(f"{AUTOGRADER}.zip is out of date: delete it, and run this again.", file=sys.stderr)
    config = folder / nbgrader_config.NAME
    if config.name in differing and nbgrader_config.runs_notebooks(_text_of(config)):
        print(
            f"{config} is NOT SAFE: with it, `nbgrader autograde` runs students' notebooks with your rights, and "
            "they can forge their marks. Move it away, run this again, and copy your own settings into the new one.",
            file=sys.stderr,
        )
    return 1 if differing else 0
