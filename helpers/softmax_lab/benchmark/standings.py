"""The results of a race: several contenders, each checked and timed on the same matrices."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import Any, Literal, NamedTuple

import torch

from ..device import Card
from ..timing.provenance import Provenance
from ..timing.recordings import Recording

OURS, COPY = "softmax_lab", "copy"
TORCH, COMPILED, LIGER = "torch.softmax", "torch.compile", "Liger"
RIVALS = (TORCH, COMPILED, LIGER)
DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


class Problem(NamedTuple):
    rows: int
    columns: int
    precision: str  # a key of DTYPES

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[self.precision]

    @property
    def bytes(self) -> int:
        return self.rows * self.columns * self.dtype.itemsize

    def __str__(self) -> str:
        return f"{self.rows}×{self.columns} {self.precision}"


@dataclass(frozen=True)
class Result:
    """One contender on one problem. Only a correct one has times."""

    outcome: Literal["correct", "wrong answer", "failed", "not installed"]
    largest_error: float | None = None
    rounds_us: tuple[float, ...] = ()  # each round's device time
    wall_us: float | None = None
    extra_bytes: int | None = None
    detail: str = ""

    @property
    def device_us(self) -> float | None:
        return median(self.rounds_us) if self.rounds_us else None


@dataclass(frozen=True)
class Heat:
    """Every contender on one problem."""

    problem: Problem
    plan: str  # how softmax_lab.softmax went about it
    fingerprint: str  # of that plan's kernels
    results: dict[str, Result]

    def time(self, contender: str) -> float | None:
        return self.results[contender].device_us if contender in self.results else None

    def ratio(self, contender: str, baseline: str = COPY) -> float | None:
        time, base = self.time(contender), self.time(baseline)
        return time / base if time and base else None

    @property
    def fastest_rival(self) -> str | None:
        times = {rival: time for rival in RIVALS if (time := self.time(rival))}
        return min(times, key=times.__getitem__, default=None)

    def to_row(self) -> dict[str, Any]:
        results = {
            name: {**asdict(found), "device_us": found.device_us} for name, found in self.results.items()
        }
        return {
            **self.problem._asdict(),
            "plan": self.plan,
            "fingerprint": self.fingerprint,
            "results": results,
        }

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> "Heat":
        results = {}
        for name, stored in row["results"].items():
            fields = {key: value for key, value in stored.items() if key != "device_us"}
            results[name] = Result(**{**fields, "rounds_us": tuple(stored["rounds_us"])})
        problem = Problem(row["rows"], row["columns"], row["precision"])
        return cls(problem, row["plan"], row["fingerprint"], results)


@dataclass(frozen=True, repr=False)
class Standings:
    heats: list[Heat]
    card: Card
    provenance: Provenance
    recorded: bool = False

    @property
    def label(self) -> str:
        return f"{'Recorded' if self.recorded else 'Measured'} on {self.card.name}, {self.provenance.date}"

    @property
    def contenders(self) -> list[str]:
        """Those that were installed."""
        results = (pair for heat in self.heats for pair in heat.results.items())
        return list(dict.fromkeys(name for name, found in results if found.outcome != "not installed"))

    @property
    def correct(self) -> bool:
        """Whether softmax_lab.softmax was right on every problem."""
        return bool(self.heats) and all(heat.results[OURS].outcome == "correct" for heat in self.heats)

    def __repr__(self) -> str:
        return f"{self.label}: {', '.join(self.contenders)} on {len(self.heats)} shapes."

    def to_recording(self) -> Recording:
        fingerprint = hashlib.sha256("".join(heat.fingerprint for heat in self.heats).encode()).hexdigest()
        tables = {"cards": [asdict(self.card)], "heats": [heat.to_row() for heat in self.heats]}
        return Recording(self.provenance, fingerprint[:16], tables)

    @classmethod
    def replay(cls, path: Path) -> "Standings":
        if not path.is_file():
            raise FileNotFoundError(
                f"There is no recording {path.name} yet: scripts/record_{path.stem}.py makes it on a GPU."
            )
        recording = Recording.load(path)
        try:
            (stored,) = recording.tables["cards"]
            card = Card(stored["name"], tuple(stored["capability"]), stored["multiprocessors"])
            heats = [Heat.from_row(row) for row in recording.tables["heats"]]
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is not the recording of a race: {error!r}.") from error
        return cls(heats, card, recording.provenance, recorded=True)
