"""Which of this package's files an answer may use. It goes by where a file lies, so a new lesson needs no entry."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cache
from pathlib import Path

from .sandbox.policy import PACKAGE


class Role(Enum):
    OPEN = auto()
    SHOWS = auto()  # draws or reports, and may import what holds answers
    HOLDS_ANSWERS = auto()  # a solution, a reference or a finished kernel


_HOLD_ANSWERS = ("benchmark", "catalog", "checking", "kernels", "notebooks", "timing")
_SHOW = ("figures", "widgets", "kernel_profile", "kernel_views", "tutor")


def _role(parts: Sequence[str]) -> Role:
    match parts:
        case ["lessons", _, inner, *_] if inner != "__init__":
            return Role.SHOWS if inner in _SHOW else Role.HOLDS_ANSWERS
        case [top, *_] if top in (*_HOLD_ANSWERS, *_SHOW):
            return Role.SHOWS if top in _SHOW else Role.HOLDS_ANSWERS
    return Role.OPEN


@cache
def role_of_module(name: str) -> Role:
    package, *parts = name.split(".")
    return _role(parts) if package == PACKAGE.name else Role.OPEN


def role_of_file(path: Path) -> Role:
    if not path.is_relative_to(PACKAGE):
        return Role.OPEN
    return _role([part.partition(".")[0] for part in path.relative_to(PACKAGE).parts])


def closed_paths(folder: Path = PACKAGE) -> Iterator[Path]:
    """The fewest files and folders that hold all that is not open."""
    for path in folder.iterdir():
        if role_of_file(path) is not Role.OPEN:
            yield path
        elif path.is_dir() and path.relative_to(PACKAGE).parts[0] == "lessons":
            yield from closed_paths(path)
