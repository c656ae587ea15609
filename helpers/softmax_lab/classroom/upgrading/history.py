"""The cells of every release of a lesson, as fingerprints. The builder extends the files in released/."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .fingerprints import Fingerprint, Notebook, digest_of, fingerprint

FORMAT_VERSION = 1
FOLDER = Path(__file__).with_name("released")


@dataclass(frozen=True)
class Release:
    edition: str  # learner, handout, solution or slides
    digests: tuple[str, ...]

    @classmethod
    def of(cls, edition: str, notebook: Notebook) -> "Release":
        return cls(edition, tuple(map(digest_of, notebook["cells"])))

    @property
    def name(self) -> str:
        return hashlib.sha256(" ".join((self.edition, *self.digests)).encode()).hexdigest()[:12]


@dataclass
class LessonHistory:
    lesson: str
    releases: list[Release] = field(default_factory=list)  # the oldest first
    cells: dict[str, Fingerprint] = field(default_factory=dict)

    @classmethod
    def read(cls, lesson: str, folder: Path | None = None) -> "LessonHistory":
        path = (folder or FOLDER) / f"{lesson}.json"
        if not path.exists():
            return cls(lesson)
        data = json.loads(path.read_text(encoding="utf-8"))
        if data["format"] != FORMAT_VERSION:
            raise ValueError(f"{path} has format {data['format']}, and this version reads {FORMAT_VERSION}")
        cells = [Fingerprint(*line.split("|")) for line in data["cells"]]
        releases = [
            Release(edition, tuple(cells[int(number)].digest for number in numbers))
            for edition, *numbers in map(str.split, data["releases"])
        ]
        return cls(lesson, releases, {cell.digest: cell for cell in cells})

    def as_text(self) -> str:
        number = {digest: str(index) for index, digest in enumerate(self.cells)}
        data = {
            "format": FORMAT_VERSION,
            "releases": [
                " ".join([each.edition, *map(number.__getitem__, each.digests)]) for each in self.releases
            ],
            "cells": ["|".join(cell) for cell in self.cells.values()],
        }
        return json.dumps(data, indent=1) + "\n"

    def add(self, editions: Mapping[str, Notebook]) -> None:
        for edition, notebook in editions.items():
            release = Release.of(edition, notebook)
            if release != self.latest(edition):
                self.releases = [*(each for each in self.releases if each != release), release]
            for cell in map(fingerprint, notebook["cells"]):
                self.cells.setdefault(cell.digest, cell)

    def latest(self, edition: str) -> Release | None:
        return next((each for each in reversed(self.releases) if each.edition == edition), None)

    def closest(self, notebook: Notebook, edition: str) -> Release | None:
        """The one with the most of this notebook's cells, then with the fewest others, then the latest."""
        held = set(map(digest_of, notebook["cells"]))
        return max(
            (each for each in reversed(self.releases) if each.edition == edition),
            key=lambda each: (len(held.intersection(each.digests)), -len(each.digests)),
            default=None,
        )


def known_lessons() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.json"))


def is_untouched(name: str, content: bytes) -> bool:
    """Whether this file is a lesson as some release wrote it, and has never been run."""
    try:
        notebook = json.loads(content)
        is_released = Release.of("learner", notebook) in LessonHistory.read(Path(name).stem).releases
        return is_released and not any(cell.get("execution_count") for cell in notebook["cells"])
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False
