"""Lesson 11's timings: the same add and the same softmaxes in NineToothed, TileLang and PyTorch."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ... import catalog
from ... import tilelang_bridge as bridge
from ...checking.contract import TOLERANCES
from ...device import gpu
from ...ninetoothed_bridge import library
from ...timing.accuracy import check_by_rows, check_copy, check_level_1_softmax
from ...timing.compiling import compile_all
from ...timing.gpu_timer import GpuTimer
from ...timing.harness import Method, Procedure, ready, seeded_randn
from ...timing.lesson_times import LessonTimes, timed_rows
from ...timing.recording import Recorder, Recording, Row, joint_fingerprint

LENGTHS = tuple(2**power for power in range(18, 28))
ROWS, WIDTHS, LIVE_WIDTHS = 4096, (1024, 4096, 16_384, 32_768), (1024, 16_384)
BLOCK = 1024  # of both adds, and the tile of both online softmaxes
OTHER_SETTINGS = ((256, 8), (512, 8), (1024, 8), (1024, 4), (2048, 4), (4096, 8))  # block size, warps

TORCH, TILELANG, NINETOOTHED, AUTOTUNED = "PyTorch", "TileLang", "NineToothed", "NineToothed, autotuned"
_EACH_ALONE = Procedure(survives=(Exception,))  # one method's failure leaves the others their times


class TimedAnswers(NamedTuple):
    """Answers to this lesson's exercises, and to vector_add_kernel, row_in_registers and robust_kernel."""

    nt_add: Any
    nt_one_block: Any
    nt_online: Any
    tl_add: Any
    tl_one_block: Any
    tl_online: Any


def course_answers() -> TimedAnswers:
    ours = ("ninetoothed_add", "ninetoothed_softmax", "ninetoothed_online")
    earlier = ("vector_add_kernel", "row_in_registers", "robust_kernel")
    return TimedAnswers(*map(catalog.course_answer, ours + earlier))


class LanguageTimes(LessonTimes):
    path = Path(__file__).parent / "recordings" / "ninetoothed.json"
    recorded_from = "The course's kernels"

    def of(self, table: str) -> dict[str, dict[int, float]]:
        """Device time in µs, by method and then by size. `table` is "add" or "softmax"."""
        return self.pivot(table, "method", "size")

    @property
    def chosen(self) -> dict[int, int]:
        """The autotuner's block size, by length."""
        return {row["size"]: row["chosen"] for row in self.recording.tables["add"] if "chosen" in row}

    @property
    def failures(self) -> list[str]:
        rows = (row for table in self.recording.tables.values() for row in table if "failure" in row)
        return [f"{row['method']} at {row['size']:,} was not timed: {row['failure']}" for row in rows]


def _application(lhs, rhs, output):  # type: ignore[no-untyped-def]  # NineToothed garbles `-> None`
    output = lhs + rhs  # noqa: F841 - NineToothed turns this into a store


@cache
def add_kernel(block_size: int | None, warps: int = 8) -> Any:
    """The lesson's add with other settings. No block size: autotuned from 256 to 1024."""
    library.prepare_ninetoothed()
    import ninetoothed

    size = block_size or ninetoothed.block_size(lower_bound=256, upper_bound=1024)
    tensors = [ninetoothed.Tensor(1) for _ in range(3)]
    return ninetoothed.make(
        lambda *vectors: tuple(vector.tile((size,)) for vector in vectors),
        _application,
        tensors,
        num_warps=warps,
    )


def _add(block_size: int | None, warps: int, lhs: torch.Tensor, rhs: torch.Tensor) -> torch.Tensor:
    output = torch.empty_like(lhs)
    add_kernel(block_size, warps)(lhs, rhs, output)
    return output


def trace_tilelang(
    answers: TimedAnswers, lengths: Sequence[int], widths: Sequence[int], rows: int = ROWS
) -> dict[tuple[str, int], bridge.Traced]:
    traced = {}
    for length in lengths:
        vector = torch.empty(length, dtype=torch.float16, device="meta")
        traced["add", length] = bridge.trace(answers.tl_add, vector, vector, BLOCK)
    for width in widths:
        scores, threads = torch.empty(rows, width, device="meta"), max(128, width // 32)
        traced["one block", width] = bridge.trace(answers.tl_one_block, scores, width, threads, "float32")
        traced["online", width] = bridge.trace(answers.tl_online, scores, 1, BLOCK)
    return traced


def fingerprint(answers: TimedAnswers) -> str:
    """Of the TileLang kernels' IR, and of the Triton kernels that NineToothed writes."""
    parts = [traced.fingerprint for traced in trace_tilelang(answers, LENGTHS[:1], WIDTHS[:1]).values()]
    vector, scores = torch.empty(BLOCK, dtype=torch.float16), torch.empty(1, BLOCK)
    library.prepare_ninetoothed()
    with library.launching_through(lambda kernel, *_: parts.append(library.kernel_body(kernel))):
        answers.nt_add(vector, vector)
        answers.nt_one_block(scores)
        answers.nt_online(scores, BLOCK)
    return joint_fingerprint(parts)


def _time_adds(timer: GpuTimer, answers: TimedAnswers, tilelang: Future[Any], length: int) -> list[Row]:
    check = partial(check_by_rows, lambda lhs, rhs: (lhs + rhs).double(), TOLERANCES[torch.float16])
    methods = {
        TORCH: ready(torch.add, check),
        TILELANG: Method(tilelang.result, check),
        NINETOOTHED: ready(answers.nt_add, check),
        AUTOTUNED: ready(partial(_add, None, 8), check),
    }
    for size, warps in OTHER_SETTINGS:
        methods[f"block {size}, {warps} warps"] = ready(partial(_add, size, warps), check)
    randn, what = seeded_randn(timer, length), f"the adds of {length:,} elements"
    rows = timed_rows(
        timer,
        what,
        {"size": length},
        methods,
        lambda: (randn(length).half(), randn(length).half()),
        _EACH_ALONE,
    )
    for row in rows:
        if row["method"] == AUTOTUNED and "device_us" in row and timer.device == "cuda":
            (row["chosen"],) = library.chosen_block_sizes(add_kernel(None, 8))
    return rows


def _time_softmaxes(
    timer: GpuTimer, answers: TimedAnswers, tilelang: Mapping[Any, Future[Any]], rows: int, width: int
) -> list[Row]:
    check = check_level_1_softmax
    methods = {
        "copy": ready(torch.clone, check_copy),
        TORCH: ready(partial(torch.softmax, dim=1), check),
        f"{TILELANG}, one block": Method(tilelang["one block", width].result, check),
        f"{NINETOOTHED}, one block": ready(answers.nt_one_block, check),
        f"{TILELANG}, online": Method(tilelang["online", width].result, check),
        f"{NINETOOTHED}, online": ready(lambda scores: answers.nt_online(scores, BLOCK), check),
    }
    randn, size = seeded_randn(timer, width), {"rows": rows, "size": width}
    what = f"the softmaxes of {rows}×{width}"
    return timed_rows(timer, what, size, methods, lambda: (randn(rows, width) * 3,), _EACH_ALONE)


def measure_languages(
    timer: GpuTimer, lengths: Sequence[int], widths: Sequence[int], rows: int, *given: Any
) -> Recording:
    """Check every method at every size, and time those that are right. `given` are the TimedAnswers."""
    library.prepare_ninetoothed()
    answers = TimedAnswers(*given)
    jobs = compile_all(timer.compile, trace_tilelang(answers, lengths, widths, rows))
    add = [row for length in lengths for row in _time_adds(timer, answers, jobs["add", length], length)]
    softmax = [row for width in widths for row in _time_softmaxes(timer, answers, jobs, rows, width)]
    return Recording.now(timer, fingerprint(answers), "ninetoothed", "triton", add=add, softmax=softmax)


def time_both_languages(*answers: Any) -> LanguageTimes:
    """With a GPU, these TimedAnswers timed on it. Without one, the recording, whose label says so."""
    card = gpu()
    usable = card if card and library.available() else None
    return LanguageTimes.live_or_replay(usable, measure_languages, LENGTHS, LIVE_WIDTHS, ROWS, *answers)


def _record(timer: GpuTimer) -> list[Recording]:
    return [measure_languages(timer, LENGTHS, WIDTHS, ROWS, *course_answers())]


RECORDERS = [Recorder(LanguageTimes.path, _record)]
