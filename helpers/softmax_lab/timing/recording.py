"""Results of real GPU runs, stored as JSON with their provenance."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..files import write_atomically
from .gpu_timer import GpuTimer
from .provenance import Provenance

FORMAT_VERSION = 1
Row = dict[str, Any]


def joint_fingerprint(parts: Iterable[str], digits: int = 16) -> str:
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:digits]


@dataclass(frozen=True)
class Recording:
    provenance: Provenance
    fingerprint: str  # of the kernel that was timed
    tables: dict[str, list[Row]]

    @classmethod
    def now(cls, timer: GpuTimer, fingerprint: str, *packages: str, **tables: list[Row]) -> "Recording":
        return cls(Provenance.now(timer.card, *packages), fingerprint, tables)

    def save(self, path: Path) -> None:
        header = {
            "format_version": FORMAT_VERSION,
            "provenance": asdict(self.provenance),
            "fingerprint": self.fingerprint,
        }
        # One row a line, so that a new recording gives a readable diff.
        parts = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in header.items()]
        tables = [
            f"{json.dumps(name)}: [\n" + ",\n".join(json.dumps(row, allow_nan=False) for row in rows) + "\n]"
            for name, rows in self.tables.items()
        ]
        parts.append('"tables": {\n' + ",\n".join(tables) + "\n}")
        write_atomically(path, "{\n" + ",\n".join(parts) + "\n}\n")

    @classmethod
    def load(cls, path: Path) -> "Recording":
        try:
            stored = json.loads(path.read_text(encoding="utf-8"))
            version = stored["format_version"]
            if version == FORMAT_VERSION:
                return cls(Provenance(**stored["provenance"]), stored["fingerprint"], stored["tables"])
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is not a recording: {error!r}.") from error
        raise ValueError(f"{path} has format version {version}, and this package reads {FORMAT_VERSION}.")


@dataclass(frozen=True)
class Recorder:
    """What scripts/record.py needs to make one recording."""

    path: Path
    run: Callable[[GpuTimer], Iterable[Recording]]  # each is saved over the one before
    features: tuple[str, ...] = ()  # that the card must have
    report: Callable[[Path], object] | None = None  # printed at the end; None: every row
