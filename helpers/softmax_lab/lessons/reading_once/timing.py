"""Lesson 09's timings: softmaxes that differ in how often they read a score, beside a copy and PyTorch."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ... import catalog
from ...device import gpu
from ...errors import RunFailed
from ...execution.running import simulate
from ...tilelang_bridge import Traced, trace
from ...timing.accuracy import check_softmax
from ...timing.compiling import Compiled, compile_groups
from ...timing.gpu_timer import GpuTimer
from ...timing.harness import Method, ready
from ...timing.lesson_times import LessonTimes, timed_rows
from ...timing.recording import Recorder, Recording, Row, joint_fingerprint

COPY, PYTORCH, UNFUSED = "copy", "torch.softmax", "unfused"
THREE_PASS, TWO_PASS, IN_REGISTERS = "three-pass", "two-pass", "row in registers"

SCAN_TILE = (1, 1024)  # of the kernels that walk along a row


class Matrix(NamedTuple):
    """One input. The scanning kernels take fp32 only, so they are not timed on other dtypes."""

    rows: int
    columns: int
    dtype: str = "float32"


# At NARROW nvcc or the L2 cache can save a second read. At WIDE neither can, and at TOO_WIDE registers spill.
NARROW, WIDE, TOO_WIDE = Matrix(32768, 2048), Matrix(4096, 32768), Matrix(2048, 65536)
ALIGNED, ODD = Matrix(8192, 8192, "bfloat16"), Matrix(8192, 8191, "bfloat16")
QUICK_SHAPES = (NARROW, WIDE, TOO_WIDE, ALIGNED, ODD)
ALL_SHAPES = (
    *(NARROW, Matrix(16384, 4096), Matrix(8192, 16384), WIDE, TOO_WIDE),
    *(ALIGNED, Matrix(8192, 8188, "bfloat16"), Matrix(8192, 8190, "bfloat16"), ODD),
)


class ReadingTimes(LessonTimes):
    path = Path(__file__).parent / "recordings" / "reading_once.json"

    @property
    def label(self) -> str:
        where = self.recording.provenance
        if self.replayed:
            return f"Recorded: the reference kernels on {where.card}, {where.date}"
        return f"Measured here, on {where.card}"

    @property
    def times(self) -> dict[Matrix, dict[str, float]]:
        """Device time in µs, by input and then by method."""
        times: dict[Matrix, dict[str, float]] = {}
        for row in self.recording.tables["times"]:
            shape = Matrix(row["rows"], row["columns"], row["dtype"])
            times.setdefault(shape, {})[row["method"]] = row["device_us"]
        return times

    def over_copy(self, shape: Matrix) -> dict[str, float]:
        """Each softmax's time as a multiple of the copy's."""
        times = self.times[shape]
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
        transfers = (record.bytes_read + record.bytes_written) / scores.nbytes
        if round(transfers, 1) == 3:
            return kernel
        reason = f"it makes {transfers:.2g} transfers, where two reads and a write make 3"
    print(f"The course's kernel will stand in for it as the two-pass softmax: {reason}.")
    return catalog.course_answer("robust_kernel")


def unfused_softmax(x: torch.Tensor) -> torch.Tensor:
    m = x.amax(dim=1, keepdim=True)
    shifted = x - m
    terms = shifted.exp()
    s = terms.sum(dim=1, keepdim=True)
    return terms / s


def _traces(shape: Matrix, three_pass: Any, two_pass: Any, in_registers: Any) -> dict[str, Traced]:
    scores = torch.empty(shape.rows, shape.columns, dtype=getattr(torch, shape.dtype), device="meta")
    in_passes = {THREE_PASS: three_pass, TWO_PASS: two_pass} if shape.dtype == "float32" else {}
    return {
        **{method: trace(kernel, scores, *SCAN_TILE) for method, kernel in in_passes.items()},
        IN_REGISTERS: trace(in_registers, scores, *row_settings(shape.columns), shape.dtype),
    }


def fingerprint(*kernels: Any) -> str:
    """Of the three-pass, two-pass and in-register kernels together, on a shape with a ragged last tile."""
    return joint_fingerprint((each.fingerprint for each in _traces(Matrix(3, 2049), *kernels).values()), 64)


def _time(timer: GpuTimer, shape: Matrix, compiled: Compiled) -> list[Row]:
    methods = {
        COPY: ready(torch.clone),
        **({UNFUSED: ready(unfused_softmax, check_softmax)} if shape.dtype == "float32" else {}),
        **{name: Method(job.result, check_softmax) for name, job in compiled.items()},
        PYTORCH: ready(partial(torch.softmax, dim=1), check_softmax),
    }
    scores = partial(torch.randn, shape[:2], dtype=getattr(torch, shape.dtype), device=timer.device)
    return timed_rows(
        timer, f"{shape.rows}×{shape.columns} scores", shape._asdict(), methods, lambda: (scores(),)
    )


def measure_reading(timer: GpuTimer, shapes: Sequence[Matrix], *kernels: Any) -> Recording:
    """`kernels` are the three-pass, two-pass and in-register ones."""
    compiled = compile_groups(timer, {shape: _traces(shape, *kernels) for shape in shapes})
    times = [row for shape in shapes for row in _time(timer, shape, compiled[shape])]
    return Recording.now(timer, fingerprint(*kernels), times=times)


def race(three_pass: Any, two_pass: Any, in_registers: Any) -> ReadingTimes:
    """With a GPU, these kernels' times. Without one, the recorded times, whose label says so."""
    return ReadingTimes.live_or_replay(
        gpu(), measure_reading, QUICK_SHAPES, three_pass, two_pass, in_registers
    )


def _record(timer: GpuTimer) -> list[Recording]:
    from .three_pass import tl_three_pass  # which loads TileLang

    torch.manual_seed(0)
    answers = map(catalog.course_answer, ("robust_kernel", "row_in_registers"))
    return [measure_reading(timer, ALL_SHAPES, tl_three_pass, *answers)]


RECORDERS = [Recorder(ReadingTimes.path, _record)]
