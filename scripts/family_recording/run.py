"""What the commands share: their folders, their points and their deadline."""

import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_SCRIPT = Path(__file__).parents[1] / "record_kernel_families.py"


@dataclass(frozen=True)
class Run:
    out: Path
    build: Path
    every: int
    deadline: float  # on time.monotonic()

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def timings(self) -> Path:
        return self.out / "timings.json"

    @property
    def counters(self) -> Path:
        return self.out / "counters.json"

    def built(self, symbol: str) -> Path:
        """A compiled point's figures, and the IR under which TileLang's cache holds it."""
        return self.build / f"{symbol}.json"

    def child(self, command: str, seconds_to_spare: float) -> list[str]:
        options = {
            "out": self.out,
            "build": self.build,
            "every": self.every,
            "seconds": f"{max(0, self.seconds_left - seconds_to_spare):.1f}",
        }
        return [
            sys.executable,
            str(_SCRIPT),
            command,
            *(f"--{name}={value}" for name, value in options.items()),
        ]


def descendants(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return psutil.Process(pid).children(recursive=True)
    return []


def kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
