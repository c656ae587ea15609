"""The results of a benchmark: several methods, each checked and timed on the same matrices."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ..device import Card
from ..timing.harness import MethodResult
from ..timing.provenance import Provenance
from ..timing.recording import Recording, joint_fingerprint

OURS, COPY = "softmax_lab", "copy"
TORCH, COMPILED, LIGER, QUACK = "torch.softmax", "torch.compile", "Liger", "QuACK"
FLOOR, EAGER = "floor", "torch"  # in place of COPY and TORCH, where the operations differ
RIVALS = (TORCH, EAGER, COMPILED, LIGER, QUACK)
DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


class Problem(NamedTuple):
    rows: int
    columns: int
    precision: str  # a key of DTYPES
    operation: str = "softmax"  # or log_softmax or cross_entropy, each with or without " backward"
    inner: int = 1  # above 1, the tensor is rows × columns × inner, and dim is 1
    pitch: int = 0  # above 0, the matrix is the first columns of one that is so wide

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.rows, self.columns, self.inner) if self.inner > 1 else (self.rows, self.columns)

    @property
    def function(self) -> str:
        return self.operation.removesuffix(" backward")

    @property
    def is_backward(self) -> bool:
        return self.operation != self.function

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[self.precision]

    @property
    def bytes(self) -> int:
        return self.rows * self.columns * self.inner * self.dtype.itemsize

    def __str__(self) -> str:
        operation = "" if self.operation == "softmax" else f"{self.operation} "
        layout = ", dim 1" if self.inner > 1 else f", rows {self.pitch} apart" if self.pitch else ""
        return f"{operation}{'×'.join(map(str, self.shape))} {self.precision}{layout}"


@dataclass(frozen=True)
class ShapeResults:
    """Every method on one problem."""

    problem: Problem
    plan: str  # how softmax_lab went about it
    fingerprint: str  # of that plan's kernels
    results: dict[str, MethodResult]

    def time(self, method: str) -> float | None:
        return self.results[method].device_us if method in self.results else None

    def ratio(self, method: str, baseline: str | None = None) -> float | None:
        """By default, to the floor."""
        time, base = self.time(method), self.time(baseline or (FLOOR if FLOOR in self.results else COPY))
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
    def from_row(cls, row: dict[str, Any]) -> "ShapeResults":
        results = {}
        for name, stored in row["results"].items():
            fields = {key: value for key, value in stored.items() if key != "device_us"}
            results[name] = MethodResult(**{**fields, "rounds_us": tuple(stored["rounds_us"])})
        problem = Problem(**{field: row[field] for field in Problem._fields if field in row})
        return cls(problem, row["plan"], row["fingerprint"], results)


@dataclass(frozen=True, repr=False)
class BenchmarkResults:
    per_shape: list[ShapeResults]
    card: Card
    provenance: Provenance
    recorded: bool = False

    @property
    def label(self) -> str:
        return f"{'Recorded' if self.recorded else 'Measured'} on {self.card.name}, {self.provenance.date}"

    @property
    def methods(self) -> list[str]:
        """Those that were installed."""
        results = (pair for entry in self.per_shape for pair in entry.results.items())
        return list(dict.fromkeys(name for name, found in results if found.outcome != "not installed"))

    @property
    def correct(self) -> bool:
        """Whether softmax_lab was right on every problem."""
        return bool(self.per_shape) and all(
            entry.results[OURS].outcome == "correct" for entry in self.per_shape
        )

    def __repr__(self) -> str:
        return f"{self.label}: {', '.join(self.methods)} on {len(self.per_shape)} shapes."

    def to_recording(self) -> Recording:
        fingerprint = joint_fingerprint(entry.fingerprint for entry in self.per_shape)
        tables = {"cards": [asdict(self.card)], "heats": [entry.to_row() for entry in self.per_shape]}
        return Recording(self.provenance, fingerprint, tables)

    @classmethod
    def replay(cls, path: Path) -> "BenchmarkResults":
        if not path.is_file():
            raise FileNotFoundError(
                f"There is no recording {path.name} yet: `scripts/record.py {path.stem}` makes it on a GPU."
            )
        recording = Recording.load(path)
        try:
            (stored,) = recording.tables["cards"]
            card = Card(stored["name"], tuple(stored["capability"]), stored["multiprocessors"])
            per_shape = [ShapeResults.from_row(row) for row in recording.tables["heats"]]
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is not the recording of a benchmark: {error!r}.") from error
        return cls(per_shape, card, recording.provenance, recorded=True)
