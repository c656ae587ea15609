"""What timing a softmax kernel gives: trials, their measurements, and the rivals' times."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from .harness import MethodResult
from .provenance import Provenance
from .recording import Recording

Shape = tuple[int, int]
Outcome = Literal["correct", "wrong answer", "does not compile", "crashed"]


def shape_name(shape: Shape) -> str:
    return "{}×{}".format(*shape)


class SweepTrial(NamedTuple):
    """One input shape with one configuration of the kernel."""

    shape: Shape
    block_n: int
    block_m: int
    threads: int | None = None  # None: as the kernel has it

    def __str__(self) -> str:
        return f"{self.block_n}×{self.block_m} tiles" + (f", {self.threads} threads" if self.threads else "")


@dataclass(frozen=True)
class Measurement:
    trial: SweepTrial
    outcome: Outcome
    device_us: float | None = None  # only a correct result on a GPU has times
    wall_us: float | None = None
    compile_s: float | None = None
    largest_error: float | None = None  # relative; None where there is no finite one
    detail: str = ""

    @classmethod
    def of(cls, trial: SweepTrial, found: MethodResult, compile_s: float | None = None) -> "Measurement":
        outcome: Outcome = "correct" if found.outcome == "correct" else "wrong answer"
        return cls(
            trial, outcome, found.device_us, found.wall_us, compile_s, found.largest_error, found.detail
        )

    def to_row(self) -> dict[str, Any]:
        fields = asdict(self)
        return {**fields.pop("trial")._asdict(), **fields}

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> "Measurement":
        rest = {key: value for key, value in row.items() if key not in SweepTrial._fields}
        return cls(SweepTrial(tuple(row["shape"]), row["block_n"], row["block_m"], row["threads"]), **rest)


@dataclass(frozen=True)
class Rivals:
    """`torch.softmax`, and a plain copy of the input, at one shape."""

    torch_us: float
    torch_wall_us: float
    copy_us: float


@dataclass(frozen=True, repr=False)
class Timings:
    measurements: dict[SweepTrial, Measurement]
    rivals: dict[Shape, Rivals]
    provenance: Provenance
    fingerprint: str
    recorded: bool = False  # True: the reference kernel on another machine, never the learner's

    @property
    def label(self) -> str:
        """Whose times these are. Every table and figure shows it."""
        if self.recorded:
            return f"Recorded: the reference kernel on {self.provenance.card}, {self.provenance.date}"
        return f"Measured here, on {self.provenance.card}"

    def __repr__(self) -> str:
        correct = sum(found.outcome == "correct" for found in self.measurements.values())
        return f"{self.label}. {correct} of {len(self.measurements)} trials ran correctly and were timed."

    @property
    def shapes(self) -> list[Shape]:
        return list(dict.fromkeys(trial.shape for trial in self.measurements))

    def values(self, setting: Literal["block_n", "block_m", "threads"]) -> list[int]:
        return sorted({getattr(trial, setting) for trial in self.measurements})

    def at(self, shape: Shape, block_n: int, block_m: int, threads: int | None = 128) -> Measurement:
        trial = SweepTrial(shape, block_n, block_m, threads)
        if trial not in self.measurements:
            raise LookupError(f"{trial} at {shape_name(shape)} was not among the trials.")
        return self.measurements[trial]

    def timed(self, shape: Shape) -> dict[SweepTrial, float]:
        """Device times in µs of the correct trials at this shape."""
        return {
            trial: found.device_us
            for trial, found in self.measurements.items()
            if trial.shape == shape and found.device_us is not None
        }

    def best(self, shape: Shape) -> Measurement:
        times = self.timed(shape)
        if not times:
            raise LookupError(f"No configuration ran correctly at {shape_name(shape)}.")
        return self.measurements[min(times, key=times.__getitem__)]

    def to_recording(self) -> Recording:
        tables = {
            "rivals": [{"shape": shape, **asdict(rivals)} for shape, rivals in self.rivals.items()],
            "measurements": [found.to_row() for found in self.measurements.values()],
        }
        return Recording(self.provenance, self.fingerprint, tables)

    @classmethod
    def replay(cls, path: Path) -> "Timings":
        recording = Recording.load(path)
        measurements = map(Measurement.from_row, recording.tables["measurements"])
        rivals = {tuple(row.pop("shape")): Rivals(**row) for row in recording.tables["rivals"]}
        by_trial = {found.trial: found for found in measurements}
        return cls(by_trial, rivals, recording.provenance, recording.fingerprint, recorded=True)
