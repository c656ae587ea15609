"""Lesson 12's timings: the fused cross-entropy beside PyTorch's, on a training batch."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F

from ... import catalog, steps
from ... import tilelang_bridge as bridge
from ...benchmark import problems
from ...benchmark.results import Problem
from ...checking.contract import TOLERANCES, Tolerance
from ...device import gpu
from ...errors import AnswerRaised
from ...kernels.dispatch import cross_entropy
from ...kernels.launches import SIMULATED_CARD
from ...timing.accuracy import check_by_rows
from ...timing.compiling import compile_all
from ...timing.gpu_timer import GpuTimer
from ...timing.harness import Procedure, measure, ready, require_correct
from ...timing.lesson_times import LessonTimes
from ...timing.recording import Recorder, Recording, joint_fingerprint
from ...timing.results import Shape

BATCH = (4096, 50_257)
TORCH, FINISHED, READ = "F.cross_entropy", "softmax_lab.cross_entropy", "one read (torch.sum)"
_TOLERANCE = Tolerance(1e-5, 1e-5)


class LossSetting(NamedTuple):
    block_m: int
    threads: int

    def __str__(self) -> str:
        return f"tile {self.block_m}, {self.threads} threads"


LIVE_SETTINGS = (LossSetting(256, 256), LossSetting(1024, 128), LossSetting(2048, 256))
RECORDED_SETTINGS = (
    *LIVE_SETTINGS,
    *(LossSetting(1024, 256), LossSetting(2048, 128), LossSetting(4096, 256), LossSetting(4096, 512)),
)


class LossTimes(LessonTimes):
    path = Path(__file__).parent / "recordings" / "cross_entropy.json"

    @property
    def times(self) -> dict[str, float]:
        """Device time in µs, by method."""
        return {row["method"]: row["device_us"] for row in self.recording.tables["times"]}

    def summary(self) -> str:
        rows = {row["method"]: row for row in self.recording.tables["times"]}
        theirs, finished, read = rows.pop(TORCH), rows.pop(FINISHED), rows.pop(READ)
        best = min(rows.values(), key=lambda row: row["device_us"])
        lines = [
            f"best: {best['method']}, at {theirs['device_us'] / best['device_us']:.2f} times PyTorch's speed",
            f"it takes {best['device_us'] / read['device_us']:.2f} times as long as one read; "
            f"the finished kernel, {finished['device_us'] / read['device_us']:.2f}",
            f"memory beyond the scores and the losses: {best['extra_bytes'] / 1e6:,.2f} MB, "
            f"against PyTorch's {theirs['extra_bytes'] / 1e6:,.2f} MB",
            *(f"not timed: {row['method']}: {row['why']}" for row in self.recording.tables["failures"]),
        ]
        return "\n".join(lines)


def trace(kernel: Any, setting: LossSetting, shape: Shape = BATCH) -> bridge.Traced:
    scores = torch.empty(shape, dtype=torch.bfloat16, device="meta")
    targets = torch.empty(shape[0], dtype=torch.int64, device="meta")
    return bridge.trace(kernel, scores, targets, *setting, "bfloat16")


def fingerprint(kernel: Any) -> str:
    """Of this kernel, and of the finished one that is timed beside it."""
    finished = problems.fingerprint(Problem(*BATCH, "bf16", "cross_entropy"), SIMULATED_CARD)
    return joint_fingerprint([trace(kernel, LIVE_SETTINGS[-1]).fingerprint, finished])


def _loss_by(kernel: Callable[..., Any], scores: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    loss: torch.Tensor = kernel(scores, targets)[0]
    return loss


def _exact_losses(scores: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return F.cross_entropy(scores.double(), targets, reduction="none")


def measure_losses(
    timer: GpuTimer, settings: Sequence[LossSetting], kernel: Any, shape: Shape = BATCH
) -> Recording:
    """Check and time each setting. One that fails is noted, and the others go on."""
    jobs = compile_all(timer.compile, {str(each): trace(kernel, each, shape) for each in sorted(settings)})
    steps.step("timing", steps.COMPILE_SECONDS)
    why = {
        name: f"it does not compile: {str(job.exception())[-200:]}"
        for name, job in jobs.items()
        if job.exception()
    }
    check = partial(check_by_rows, _exact_losses, _TOLERANCE)
    methods = {
        TORCH: ready(partial(F.cross_entropy, reduction="none")),
        **{
            name: ready(partial(_loss_by, job.result()), check)
            for name, job in jobs.items()
            if name not in why
        },
        FINISHED: ready(
            partial(cross_entropy, reduction="none"),
            partial(check_by_rows, _exact_losses, TOLERANCES[torch.bfloat16]),
        ),
        READ: ready(lambda scores, _: scores.sum()),
    }
    generator = torch.Generator(timer.device).manual_seed(0)
    scores = torch.randn(shape, generator=generator, device=timer.device, dtype=torch.bfloat16).mul_(3)
    new_targets = partial(torch.randint, shape[1], shape[:1], generator=generator, device=timer.device)
    results = measure(methods, lambda: (scores, new_targets()), timer, Procedure(wall_time=True, memory=True))
    require_correct({FINISHED: results[FINISHED]}, "this batch")
    why |= {name: "its losses are wrong" for name, found in results.items() if found.outcome != "correct"}
    failures = [{"method": name, "why": why[name]} for name in jobs if name in why]
    if len(failures) == len(jobs):
        raise AnswerRaised(f"No setting could be timed. With {failures[0]['method']}, {failures[0]['why']}.")
    times = [{"method": name, **found.figures()} for name, found in results.items() if name not in why]
    batch = [{"rows": shape[0], "columns": shape[1], "dtype": "bfloat16"}]
    return Recording.now(timer, fingerprint(kernel), batch=batch, times=times, failures=failures)


def time_cross_entropy(kernel: Any) -> LossTimes:
    """With a GPU, this kernel timed on it. Without one, the recording, whose label says so."""
    return LossTimes.live_or_replay(gpu(), measure_losses, LIVE_SETTINGS, kernel)


def _record(timer: GpuTimer) -> list[Recording]:
    return [measure_losses(timer, RECORDED_SETTINGS, catalog.course_answer("cross_entropy_kernel"))]


RECORDERS = [Recorder(LossTimes.path, _record)]
