"""The learner's last passing answer to each exercise, kept as a Python file that stands alone."""

import contextlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ..checking.contract import Exercise
from ..execution.answer_file import load_file, load_source
from ..execution.packed_answer import packed_source
from ..files import write_atomically
from .answer_source import plain_source

HEADER = "# softmax-lab answer, format 1\n"


class CannotStore(Exception):
    pass


def home() -> Path:
    """Beside the notebooks, since a notebook's working directory is its folder."""
    return Path(os.environ.get("SOFTMAX_LAB_HOME") or ".softmax_lab")


def answer_path(exercise: Exercise) -> Path:
    return home() / "answers" / f"{exercise.id}.py"


def save(exercise: Exercise, answer: Any) -> None:
    path = answer_path(exercise)
    try:
        if path.exists() and not path.read_bytes().startswith(HEADER.strip().encode()):
            _set_aside(path)  # not ours to overwrite
        write_atomically(path, HEADER + _source(exercise.function, answer, path))
    except Exception as error:
        with contextlib.suppress(OSError):
            _set_aside(path)  # an older answer must not stand in for this one
        raise CannotStore(getattr(error, "strerror", None) or str(error)) from None


def _set_aside(path: Path) -> None:
    path.replace(path.with_suffix(f".{path.stat().st_mtime_ns}.kept"))


def _source(function: str, answer: Any, path: Path) -> str:
    try:
        source = plain_source(function, answer)
        load_source(source, path, function)
    except Exception:
        return packed_source(function, answer)
    return source


def _load_stored(path: Path, function: str) -> Any | None:
    if not path.exists():
        return None
    if not path.read_text(encoding="utf-8").startswith(HEADER):
        raise ValueError("it is not in a format that this version knows")
    return load_file(path, function)


def load(exercise: Exercise) -> Any | None:
    """None if nothing is stored. Raises if what is stored cannot be used."""
    return _load_stored(answer_path(exercise), exercise.function)


def loader_of(exercises: Iterable[Exercise]) -> Callable[[str], Any]:
    """`load`, by ID, for the worker. It holds no exercise, because those are closed while an answer runs."""
    places = {each.id: (answer_path(each), each.function) for each in exercises}
    return lambda name: _load_stored(*places[name]) if name in places else None
