"""Finished measurements on disk, so that a sweep resumes where it stopped."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from platformdirs import user_cache_path

from .provenance import Provenance
from .results import Measurement, SweepTrial

FORMAT_VERSION = 1


def default_folder() -> Path:
    return user_cache_path("softmax-lab", appauthor=False) / "timings"


@dataclass(frozen=True)
class Cache:
    folder: Path
    provenance: Provenance

    def _path(self, fingerprint: str) -> Path:
        made = self.provenance
        key = json.dumps([FORMAT_VERSION, fingerprint, made.card, made.versions, made.method], sort_keys=True)
        return self.folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"

    def get(self, trial: SweepTrial, fingerprint: str) -> Measurement | None:
        try:
            row = json.loads(self._path(fingerprint).read_text(encoding="utf-8"))
            # Two trials share a fingerprint when the kernel ignores a setting.
            return replace(Measurement.from_row(row), trial=trial)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None  # absent or damaged: measure again

    def put(self, measurement: Measurement, fingerprint: str) -> None:
        with suppress(OSError):  # a read-only disk costs only the resuming
            self.folder.mkdir(parents=True, exist_ok=True)
            self._path(fingerprint).write_text(json.dumps(measurement.to_row()), encoding="utf-8")
