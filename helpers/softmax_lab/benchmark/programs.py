"""Two whole programs that use the operators: a training step, and a decoder that meets ever new widths."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

from ..device import Card
from ..kernels.dispatch import cross_entropy, softmax
from ..timing.gpu_timer import GpuTimer
from ..timing.lesson_times import LessonTimes
from ..timing.provenance import Provenance
from ..timing.recording import Recording, Row, joint_fingerprint
from .language_model import LanguageModel, ModelSize
from .problems import fingerprint
from .results import EAGER, OURS, Problem
from .table import Table
from .targets import Target

FUNCTIONS = {OURS: (softmax, cross_entropy), EAGER: (torch.softmax, F.cross_entropy)}
WIDEST_DECODED, DECODING_SECONDS = 300, 30
_STEPS = 20
_METHOD = (
    f"A step is forward and backward under bf16 autocast, without the optimiser. Its time is the median of {_STEPS} "
    "on the host, each until the card is done. Errors are norms, relative to those of torch's step in fp32. "
    "Decoding runs in a new process with an empty kernel cache, and its time begins before softmax_lab is imported."
)
_DECODER = f"""
import time, torch
x = torch.randn(32, {WIDEST_DECODED}, device="cuda")
started = time.perf_counter()
from softmax_lab import softmax
for width in range(1, {WIDEST_DECODED} + 1):
    scores = x[:, :width].contiguous()
    torch.testing.assert_close(softmax(scores, -1), scores.softmax(-1), rtol=1e-5, atol=0)
print(time.perf_counter() - started)
"""


def _step(model: LanguageModel, batch: Any, name: str, autocast: bool) -> tuple[torch.Tensor, ...]:
    """The loss, and then each parameter's gradient."""
    with torch.autocast(batch[0].device.type, torch.bfloat16, enabled=autocast):
        loss = model(*batch, *FUNCTIONS[name])
    return loss.detach(), *torch.autograd.grad(loss, list(model.parameters()))


def _errors(got: tuple[torch.Tensor, ...], exact: tuple[torch.Tensor, ...]) -> tuple[float, float]:
    """Of the loss, and of the worst parameter's gradient."""
    errors = [float((a - b).norm() / b.norm()) for a, b in zip(got, exact, strict=True)]
    return errors[0], float(torch.tensor(errors[1:]).max())


def _peak_bytes(call: Callable[[], object]) -> int:
    if not torch.cuda.is_initialized():
        return 0
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return torch.cuda.max_memory_allocated() - before


def measure_step(timer: GpuTimer, size: ModelSize) -> list[Row]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = LanguageModel(size).to(timer.device)
        text = torch.randint(size.vocabulary, (size.batch, size.tokens + 1)).to(timer.device)
    batch = text[:, :-1], text[:, 1:].clone()
    batch[1][0, size.tokens // 2 :] = -100  # one text is shorter than the others
    exact, rows = _step(model, batch, EAGER, autocast=False), []
    for name in FUNCTIONS:
        step = partial(_step, model, batch, name, True)
        in_fp32, in_bf16 = _errors(_step(model, batch, name, autocast=False), exact), _errors(step(), exact)
        rows.append(
            {
                "method": name,
                **dict(zip(("fp32_loss_error", "fp32_gradient_error"), in_fp32, strict=True)),
                **dict(zip(("bf16_loss_error", "bf16_gradient_error"), in_bf16, strict=True)),
                "wall_us": timer.wall_time(step, _STEPS),
                "peak_bytes": _peak_bytes(step),
            }
        )
    return rows


def decoding_seconds() -> float:
    with tempfile.TemporaryDirectory() as empty:
        environment = {**os.environ, "TILELANG_CACHE_DIR": empty}
        done = subprocess.run(
            [sys.executable, "-c", _DECODER], env=environment, capture_output=True, text=True
        )
    if done.returncode:
        raise RuntimeError(f"Decoding failed: {done.stderr[-500:]}")
    return round(float(done.stdout.split()[-1]), 1)


def programs_fingerprint(size: ModelSize, card: Card) -> str:
    rows = size.batch * size.tokens
    problems = [
        Problem(32, WIDEST_DECODED, "fp32"),
        *(Problem(rows * size.heads, size.tokens, "fp32", each) for each in ("softmax", "softmax backward")),
        *(
            Problem(rows, size.vocabulary, "bf16", each)
            for each in ("cross_entropy", "cross_entropy backward")
        ),
    ]
    return joint_fingerprint(fingerprint(problem, card) for problem in problems)


def measure_programs(timer: GpuTimer) -> Recording:
    size = ModelSize()
    tables = {
        "model": [size._asdict()],
        "step": measure_step(timer, size),
        "decoding": [{"widths": WIDEST_DECODED, "seconds": decoding_seconds()}],
    }
    return Recording(
        Provenance.now(timer.card, method=_METHOD), programs_fingerprint(size, timer.card), tables
    )


class ProgramResults(LessonTimes):
    path = Path(__file__).parent / "recordings" / "programs.json"
    recorded_from = "softmax_lab"

    @property
    def correct(self) -> bool:
        """In fp32 it must match torch's step. In bf16 it may be as far from that as torch's own, and half more."""
        ours, theirs = self.recording.tables["step"]
        return bool(
            ours["fp32_loss_error"] < 1e-5
            and ours["fp32_gradient_error"] < 1e-4
            and ours["bf16_gradient_error"] < 1.5 * theirs["bf16_gradient_error"]
        )

    def step_table(self) -> Table:
        errors = ("fp32_loss_error", "fp32_gradient_error", "bf16_loss_error", "bf16_gradient_error")
        rows = [["with", "ms", "peak MB", *(name.replace("_", " ") for name in errors)]]
        for row in self.recording.tables["step"]:
            figures = [f"{row['wall_us'] / 1e3:.1f}", f"{row['peak_bytes'] / 1e6:,.0f}"]
            rows.append([row["method"], *figures, *(f"{row[name]:.1e}" for name in errors)])
        size = ModelSize(**self.recording.tables["model"][0])
        title = (
            f"{self.label}. One training step: {size.layers} layers of width {size.width}, "
            f"{size.batch}×{size.tokens} tokens, a vocabulary of {size.vocabulary:,}"
        )
        return Table(title, rows)

    def decoding_target(self) -> Target:
        seconds = self.recording.tables["decoding"][0]["seconds"]
        measure = f"Widths 1 to {WIDEST_DECODED}, cold cache"
        verdict = "met" if seconds <= DECODING_SECONDS else "missed"
        return Target(measure, f"at most {DECODING_SECONDS} s", verdict, seconds, f"{seconds:.1f} s")
