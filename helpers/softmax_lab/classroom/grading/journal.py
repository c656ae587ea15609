"""The seed and the marks so far, one JSON line each, so that an interrupted run resumes."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from .marks import GradingError, Mark, Settings

JOURNAL_NAME = "grading-journal.jsonl"
HEADER = {"softmax_lab_grading_journal": 1}
_PACKAGE = Path(__file__).parents[2]
_LIBRARIES = ("torch", "numpy", "numba", "tilelang", "triton", "ninetoothed")


@cache
def _checks_digest() -> str:
    """Of the whole package, because a list of the parts that decide a mark would fall behind."""
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*")):
        if path.is_file() and path.suffix not in (".pyc", ".ipynb"):
            digest.update(path.relative_to(_PACKAGE).as_posix().encode() + path.read_bytes())
    versions = [found.version for name in _LIBRARIES for found in metadata.distributions(name=name)]
    return f"{digest.hexdigest()} {versions}"


def mark_key(student: str, content: str, exercise: str, settings: Settings) -> str:
    """Changes with anything that could change the mark."""
    return hashlib.sha256(repr((student, content, exercise, settings, _checks_digest())).encode()).hexdigest()


class Journal:
    """Nothing is written before `begin`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / JOURNAL_NAME
        self.marks: dict[str, Mark] = {}
        self.seed: int | None = None  # the last run's
        self._sheets: set[str] = set()
        if self._path.is_file():
            self._read()
        elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise GradingError(f"{folder} is in the way of the report. Move it, or choose another --out.")

    def _read(self) -> None:
        header, *lines = self._path.read_bytes().split(b"\n")
        if header.strip() not in (json.dumps(HEADER).encode(), b""):
            raise GradingError(
                f"{self._path} is not in a format that this version knows. Delete {self.folder}."
            )
        for line in lines:
            with suppress(ValueError, TypeError, KeyError):  # cut short by a crash: that mark is made again
                entry = json.loads(line)
                if "sheet" in entry:
                    self._sheets.add(entry["sheet"])
                elif "seed" in entry:
                    self.seed = int(entry["seed"])
                else:
                    self.marks[entry["key"]] = Mark(**entry["mark"])

    def begin(self, seed: int) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._path.open("a", encoding="utf-8") as stream:
            if not stream.tell():
                stream.write(json.dumps(HEADER))
        if seed != self.seed:
            self._append({"seed": seed})

    def _append(self, entry: dict[str, Any]) -> None:
        with self._path.open("a", encoding="utf-8") as stream:
            stream.write(
                "\n" + json.dumps(entry)
            )  # the newline leads, to close a line that a crash left open

    def add_mark(self, key: str, mark: Mark) -> None:
        self._append({"key": key, "mark": asdict(mark)})

    def add_sheet(self, content: bytes) -> None:
        self._append({"sheet": hashlib.sha256(content).hexdigest()})

    def wrote_sheet(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() in self._sheets
