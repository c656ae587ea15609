"""Lesson 09's race: softmaxes that differ in how often they read a score, beside a copy and PyTorch."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch

from ...checking.compare import mismatches
from ...checking.contract import TOLERANCES
from ...checking.softmax_cases import reference_softmax
from ...device import gpu
from ...errors import RunFailed
from ...execution.running import simulate
from ...steps import step
from ...tilelang_bridge import trace
from ...timing.batch import SECONDS_PER_STEP
from ...timing.lesson_times import measure_live
from ...timing.measuring import usable_cores
from ...timing.provenance import Provenance
from ...timing.recordings import RECORDED, Recording
from ...timing.rig import Rig
from ...tutor.answer_store import load_file
from .. import catalog

RECORDING = RECORDED / "reading_once.json"
COPY, PYTORCH, UNFUSED = "copy", "torch.softmax", "unfused"
THREE_PASS, TWO_PASS, IN_REGISTERS = "three-pass", "two-pass", "row in registers"

SCAN_TILE = (1, 1024)  # of the kernels that walk along a row
_CHECKED_AT_ONCE = 2**23  # values; the float64 reference of a whole matrix would not fit a small card


class Heat(NamedTuple):
    """One input. The scanning kernels take fp32 only, so they sit out the others."""

    rows: int
    columns: int
    dtype: str = "float32"


# At NARROW nvcc or the L2 cache can save a second read. At WIDE neither can, and at TOO_WIDE registers spill.
NARROW, WIDE, TOO_WIDE = Heat(32768, 2048), Heat(4096, 32768), Heat(2048, 65536)
ALIGNED, ODD = Heat(8192, 8192, "bfloat16"), Heat(8192, 8191, "bfloat16")
QUICK_HEATS = (NARROW, WIDE, TOO_WIDE, ALIGNED, ODD)
ALL_HEATS = (
    *(NARROW, Heat(16384, 4096), Heat(8192, 16384), WIDE, TOO_WIDE),
    *(ALIGNED, Heat(8192, 8188, "bfloat16"), Heat(8192, 8190, "bfloat16"), ODD),
)


@dataclass(frozen=True)
class Race:
    times: dict[Heat, dict[str, float]]  # device time in µs, by method
    label: str  # whose times these are

    @classmethod
    def of(cls, recording: Recording, label: str) -> "Race":
        times: dict[Heat, dict[str, float]] = {}
        for row in recording.tables["times"]:
            heat = Heat(row["rows"], row["columns"], row["dtype"])
            times.setdefault(heat, {})[row["method"]] = row["device_us"]
        return cls(times, label)

    def over_copy(self, heat: Heat) -> dict[str, float]:
        """Each softmax's time as a multiple of the copy's."""
        times = self.times[heat]
        return {method: time / times[COPY] for method, time in times.items() if method != COPY}


def row_settings(columns: int) -> tuple[int, int]:
    """BLOCK_M and THREADS: the next power of two, at 32 values a thread where a block's size allows."""
    block_m = max(128, 1 << (columns - 1).bit_length())
    return block_m, min(max(block_m // 32, 128), 1024)


def reading_twice(kernel: Any) -> Any:
    """This answer to robust_kernel if it makes two passes, which its check does not ask for. Else the course's."""
    scores = torch.zeros(4, 4096)
    try:
        record = simulate(kernel, scores, *SCAN_TILE)
    except RunFailed as error:
        reason = f"it does not run with tiles of {SCAN_TILE[0]}×{SCAN_TILE[1]} ({error.message})"
    else:
        trips = (record.bytes_read + record.bytes_written) / scores.nbytes
        if round(trips, 1) == 3:
            return kernel
        reason = f"it makes {trips:.2g} trips, where two reads and a write make 3"
    print(f"The course's kernel will stand in for it as the two-pass softmax: {reason}.")
    return load_file(catalog.solution_path("robust_kernel"), catalog.find("robust_kernel").function)


def unfused_softmax(x: torch.Tensor) -> torch.Tensor:
    m = x.amax(dim=1, keepdim=True)
    shifted = x - m
    terms = shifted.exp()
    s = terms.sum(dim=1, keepdim=True)
    return terms / s


def _traces(heat: Heat, three_pass: Any, two_pass: Any, in_registers: Any) -> dict[str, Any]:
    scores = torch.empty(heat.rows, heat.columns, dtype=getattr(torch, heat.dtype), device="meta")
    scans = {THREE_PASS: three_pass, TWO_PASS: two_pass} if heat.dtype == "float32" else {}
    return {
        **{method: trace(kernel, scores, *SCAN_TILE) for method, kernel in scans.items()},
        IN_REGISTERS: trace(in_registers, scores, *row_settings(heat.columns), heat.dtype),
    }


def fingerprint(*kernels: Any) -> str:
    """Of the three-pass, two-pass and in-register kernels together, on a shape with a ragged last tile."""
    parts = [traced.fingerprint for traced in _traces(Heat(3, 2049), *kernels).values()]
    return hashlib.sha256("".join(parts).encode()).hexdigest()


def compile_all(rig: Rig, heats: Sequence[Heat], *kernels: Any) -> dict[Heat, dict[str, Callable[..., Any]]]:
    with ThreadPoolExecutor(usable_cores()) as pool:
        step("compiling", seconds=SECONDS_PER_STEP * len(heats))
        started = {
            heat: {method: pool.submit(rig.compile, each) for method, each in _traces(heat, *kernels).items()}
            for heat in heats
        }
    return {heat: {method: job.result() for method, job in jobs.items()} for heat, jobs in started.items()}


def _require_softmax(method: str, scores: torch.Tensor, weights: torch.Tensor) -> None:
    rows = max(1, _CHECKED_AT_ONCE // scores.shape[1])
    for x, got in zip(scores.split(rows), weights.split(rows), strict=True):
        if mismatches(got, reference_softmax(x), TOLERANCES[scores.dtype]).any():
            raise ValueError(f"The {method} softmax is wrong on {tuple(scores.shape)}, so it was not timed.")


def measure(rig: Rig, heats: Sequence[Heat], *kernels: Any) -> Recording:
    """Check and time every method. `kernels` are the three-pass, two-pass and in-register ones."""
    rows = []
    for heat, compiled in compile_all(rig, heats, *kernels).items():
        step(f"timing {heat.rows}×{heat.columns}", seconds=SECONDS_PER_STEP)
        unfused = {UNFUSED: unfused_softmax} if heat.dtype == "float32" else {}
        methods: dict[str, Any] = {
            COPY: torch.clone,
            **unfused,
            **compiled,
            PYTORCH: partial(torch.softmax, dim=1),
        }
        for method, function in methods.items():
            # New scores each time: an output that is never written may still hold the last method's answer.
            scores = torch.randn(heat.rows, heat.columns, dtype=getattr(torch, heat.dtype), device=rig.device)
            if method != COPY:
                _require_softmax(method, scores, function(scores))
            device_us, _ = rig.times(partial(function, scores))
            rows.append({**heat._asdict(), "method": method, "device_us": device_us})
    return Recording(Provenance.now(rig.card), fingerprint(*kernels), {"times": rows})


def recorded_race() -> Race:
    recording = Recording.load(RECORDING)
    where = recording.provenance
    return Race.of(recording, f"Recorded: the reference kernels on {where.card}, {where.date}")


def race(three_pass: Any, two_pass: Any, in_registers: Any) -> Race:
    """With a GPU, these kernels' times. Without one, the recorded times, whose label says so."""
    card = gpu()
    if card is None:
        return recorded_race()
    recording = measure_live(measure, Rig(card), QUICK_HEATS, three_pass, two_pass, in_registers)
    return Race.of(recording, f"Measured here, on {card.name}") if recording else recorded_race()
