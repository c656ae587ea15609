"""Lesson 12's timings: the fused cross-entropy beside PyTorch's, on a training batch."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F

from ... import steps
from ... import tilelang_bridge as bridge
from ...checking.compare import mismatches
from ...checking.contract import Tolerance
from ...device import gpu
from ...errors import AnswerRaised
from ...timing.lesson_times import LessonTimes, measure_live
from ...timing.measuring import usable_cores
from ...timing.provenance import Provenance
from ...timing.recordings import RECORDED, Recording
from ...timing.rig import Rig

CROSS_ENTROPY_RECORDING = RECORDED / "cross_entropy.json"
BATCH = (4096, 50_257)
TORCH, READ = "F.cross_entropy", "one read (torch.sum)"
_TOLERANCE = Tolerance(1e-5, 1e-5)
Shape = tuple[int, int]


class Setting(NamedTuple):
    block_m: int
    threads: int

    def __str__(self) -> str:
        return f"tile {self.block_m}, {self.threads} threads"


LIVE_SETTINGS = (Setting(256, 256), Setting(1024, 128), Setting(2048, 256))
RECORDED_SETTINGS = (
    *LIVE_SETTINGS,
    *(Setting(1024, 256), Setting(2048, 128), Setting(4096, 256), Setting(4096, 512)),
)


class LossTimes(LessonTimes):
    @property
    def times(self) -> dict[str, float]:
        """Device time in µs, by method."""
        return {row["method"]: row["device_us"] for row in self.recording.tables["times"]}

    def summary(self) -> str:
        rows = {row["method"]: row for row in self.recording.tables["times"]}
        theirs, read = rows.pop(TORCH), rows.pop(READ)
        best = min(rows.values(), key=lambda row: row["device_us"])
        lines = [
            f"best: {best['method']}, at {theirs['device_us'] / best['device_us']:.2f} times PyTorch's speed",
            f"it takes {best['device_us'] / read['device_us']:.2f} times as long as one read",
            f"memory beyond the scores and the losses: {best['extra_bytes'] / 1e6:,.2f} MB, "
            f"against PyTorch's {theirs['extra_bytes'] / 1e6:,.2f} MB",
            *(f"not timed: {row['method']}: {row['why']}" for row in self.recording.tables["failures"]),
        ]
        return "\n".join(lines)


def trace(kernel: Any, setting: Setting, shape: Shape = BATCH) -> bridge.Traced:
    scores = torch.empty(shape, dtype=torch.bfloat16, device="meta")
    targets = torch.empty(shape[0], dtype=torch.int64, device="meta")
    return bridge.trace(kernel, scores, targets, *setting, "bfloat16")


def fingerprint(kernel: Any) -> str:
    return trace(kernel, LIVE_SETTINGS[-1]).fingerprint


def compile_settings(
    kernel: Any, settings: Sequence[Setting], rig: Rig, shape: Shape = BATCH
) -> dict[Setting, Future[Callable[..., Any]]]:
    """Each future is finished, and holds a kernel or its CompileError."""
    traced = {setting: trace(kernel, setting, shape) for setting in sorted(settings)}
    with ThreadPoolExecutor(usable_cores()) as pool:
        return {setting: pool.submit(rig.compile, each) for setting, each in traced.items()}


def _loss_by(kernel: Callable[..., Any], scores: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    loss: torch.Tensor = kernel(scores, targets)[0]
    return loss


def _is_right(kernel: Callable[..., Any], scores: torch.Tensor, targets: torch.Tensor) -> bool:
    # A few rows at a time: the float64 reference of them all would not fit on a small card.
    parts = zip(scores.split(256), targets.split(256), strict=True)
    expected = torch.cat([F.cross_entropy(x.double(), t, reduction="none") for x, t in parts])
    return not mismatches(_loss_by(kernel, scores, targets), expected, _TOLERANCE).any()


def measure(kernel: Any, settings: Sequence[Setting], rig: Rig, shape: Shape = BATCH) -> Recording:
    """Check and time each setting. One that fails is noted, and the others go on."""
    steps.step("compiling for the GPU", steps.COMPILE_SECONDS * len(settings), compiling=True)
    compiled = compile_settings(kernel, settings, rig, shape)
    steps.step("timing", steps.COMPILE_SECONDS)
    generator = torch.Generator(rig.device).manual_seed(0)
    scores = torch.randn(shape, generator=generator, device=rig.device, dtype=torch.bfloat16).mul_(3)
    ours: dict[str, Callable[[], torch.Tensor]] = {}
    failures = []
    for setting, job in compiled.items():
        # New targets for each, so that what the last one left in memory cannot pass for an answer.
        targets = torch.randint(shape[1], shape[:1], generator=generator, device=rig.device)
        if error := job.exception():
            failures.append({"method": str(setting), "why": f"it does not compile: {str(error)[-200:]}"})
        elif not _is_right(job.result(), scores, targets):
            failures.append({"method": str(setting), "why": "its losses are wrong"})
        else:
            ours[str(setting)] = partial(_loss_by, job.result(), scores, targets)
    if not ours:
        raise AnswerRaised(f"No setting could be timed. With {failures[0]['method']}, {failures[0]['why']}.")
    theirs = partial(F.cross_entropy, scores, targets, reduction="none")
    methods: dict[str, Callable[[], torch.Tensor]] = {TORCH: theirs, **ours, READ: scores.sum}
    table = []
    for method, call in methods.items():
        device_us, wall_us = rig.times(call)
        extra = rig.extra_memory(call)[1]
        table.append({"method": method, "device_us": device_us, "wall_us": wall_us, "extra_bytes": extra})
    batch = [{"rows": shape[0], "columns": shape[1], "dtype": "bfloat16"}]
    tables: dict[str, list[dict[str, Any]]] = {"batch": batch, "times": table, "failures": failures}
    return Recording(Provenance.now(rig.card), fingerprint(kernel), tables)


def recorded_cross_entropy() -> LossTimes:
    """The course's own kernel, as scripts/record_cross_entropy.py measured it on a real card."""
    return LossTimes(Recording.load(CROSS_ENTROPY_RECORDING), replayed=True)


def time_cross_entropy(kernel: Any) -> LossTimes:
    """With a GPU, this kernel timed on it. Without one, the recording, whose label says so."""
    card = gpu()
    if card is None:
        return recorded_cross_entropy()
    live = measure_live(measure, kernel, LIVE_SETTINGS, Rig(card))
    return LossTimes(live, replayed=False) if live else recorded_cross_entropy()
