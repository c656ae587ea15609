"""Lesson 14's timings: the FlashAttention kernel under several settings, against PyTorch, and by length."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from ... import catalog, steps
from ... import tilelang_bridge as bridge
from ...device import gpu_for
from ...errors import RunFailed
from ...execution.worker import Worker
from ...timing.accuracy import compare
from ...timing.compiling import compile_all
from ...timing.gpu_timer import GpuTimer
from ...timing.harness import MethodResult, Procedure, measure, ready, require_correct
from ...timing.lesson_times import LessonTimes
from ...timing.recording import Recorder, Recording, Row
from .reference import ATTENTION_TOLERANCES, reference_attention

BATCH, HEADS, TOKENS, FEATURES = 4, 16, 4096, 64
LENGTHS = (512, 1024, 2048, 4096, 8192, 16_384)
OURS, FLASH, CUDNN, NAIVE = "TileLang", "PyTorch FlashAttention", "PyTorch cuDNN", "naive"
# Queries and keys. None is a whole number of tiles, and they span one tile, two and many.
RAGGED = ((1, 1), (37, 37), (129, 129), (200, 333), (333, 200), (1001, 1001))
_BY_LENGTH = Procedure(
    memory=True, survives=(RuntimeError,)
)  # out of memory, or a back end that the card lacks

Attention = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


class FlashSetting(NamedTuple):
    block_n: int
    block_m: int
    threads: int
    stages: int
    mask_all: bool = False
    specialised: bool = True  # whether TileLang may give the loads to warps of their own


# These need under 99 kB of shared memory, the most that some cards with T.gemm give a block.
LIVE_SETTINGS = (FlashSetting(64, 64, 128, 2), FlashSetting(128, 128, 256, 2), FlashSetting(192, 128, 384, 2))
RECORDED_SETTINGS = (
    *LIVE_SETTINGS,
    FlashSetting(128, 128, 256, 1),
    FlashSetting(128, 128, 256, 2, mask_all=True),
    FlashSetting(128, 256, 256, 2),
    FlashSetting(192, 128, 384, 1),
    FlashSetting(192, 128, 384, 2, mask_all=True),
    FlashSetting(192, 64, 384, 3),
    FlashSetting(256, 64, 512, 3),
    FlashSetting(64, 64, 128, 2, specialised=False),
    FlashSetting(64, 128, 128, 2, specialised=False),
    FlashSetting(128, 64, 256, 2, specialised=False),
    FlashSetting(128, 128, 256, 2, specialised=False),
)
# The other masks and types, (setting, causal, dtype): under the setting that the checks use, and a fast one.
VARIANTS = [
    (setting, causal, dtype)
    for setting in (LIVE_SETTINGS[0], LIVE_SETTINGS[-1])
    for causal, dtype in ((False, "float16"), (True, "bfloat16"), (False, "bfloat16"))
]


class FlashTimes(LessonTimes):
    path = Path(__file__).parent / "recordings" / "flash_attention.json"

    @property
    def settings(self) -> dict[FlashSetting, float]:
        """Device time in µs at TOKENS tokens, for each setting that gave right answers."""
        timed = (row for row in self.recording.tables["settings"] if "device_us" in row)
        return {
            FlashSetting(*(row[name] for name in FlashSetting._fields)): row["device_us"] for row in timed
        }

    @property
    def best(self) -> FlashSetting:
        return min(self.settings, key=self.settings.__getitem__)

    def by_length(self, column: str) -> dict[str, dict[int, float]]:
        """A column, device_us or extra_bytes, by method and then by number of tokens."""
        return self.pivot("lengths", "method", "tokens", column)

    def at(self, tokens: int) -> dict[str, float]:
        """Device time in µs, by method."""
        return {name: times[tokens] for name, times in self.by_length("device_us").items() if tokens in times}


def trace_flash(
    kernel: Any, setting: FlashSetting, causal: bool = True, dtype: str = "float16"
) -> bridge.Traced:
    """One trace serves every batch size and length, since the kernel declares those as dynamic."""
    q = torch.empty(BATCH, HEADS, TOKENS, FEATURES, dtype=getattr(torch, dtype), device="meta")
    traced = bridge.trace(kernel, q, q, q, causal, dtype, *setting[:-1])
    configs = {
        **(traced.options["pass_configs"] or {}),
        "tl.disable_warp_specialized": not setting.specialised,
    }
    return replace(traced, options={**traced.options, "pass_configs": configs})


def fingerprint(kernel: Any) -> str:
    return trace_flash(kernel, LIVE_SETTINGS[0]).fingerprint


def _inputs(
    timer: GpuTimer, heads: tuple[int, int], queries: int, keys: int, dtype: str = "float16"
) -> tuple[torch.Tensor, ...]:
    # Not seeded: what an earlier call left in memory must not pass for an answer.
    randn = partial(torch.randn, dtype=getattr(torch, dtype), device=timer.device)
    return tuple(randn(*heads, length, FEATURES) for length in (queries, keys, keys))


def _check(
    result: torch.Tensor, *inputs: torch.Tensor, causal: bool = True, loose: bool = False
) -> MethodResult:
    """Holds the first head and the last to float64, 2048 queries at a time so that the scores fit."""

    def pieces() -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        for head in ((0, 0), (-1, -1)):
            q, k, v = (each[head] for each in inputs)
            for first in range(0, len(q), 2048):
                some = slice(first, first + 2048)
                yield result[head][some], reference_attention(q[some], k, v, causal, first)

    return compare(pieces(), ATTENTION_TOLERANCES[torch.bfloat16 if loose else result.dtype])


def _compiled(timer: GpuTimer, kernel: Any, setting: FlashSetting, causal: bool, dtype: str) -> Attention:
    steps.step(f"compiling {setting.block_n}×{setting.block_m}", steps.COMPILE_SECONDS, compiling=True)
    attention = timer.compile(trace_flash(kernel, setting, causal, dtype))
    steps.step(f"checking and timing {setting.block_n}×{setting.block_m}")
    return attention


def time_setting(
    timer: GpuTimer,
    kernel: Any,
    setting: FlashSetting,
    causal: bool = True,
    dtype: str = "float16",
    tokens: int = TOKENS,
) -> float | None:
    """Device time in µs, once the ragged lengths and the timed one have come out right."""
    attention, check = _compiled(timer, kernel, setting, causal, dtype), partial(_check, causal=causal)
    for queries, keys in RAGGED:
        inputs = _inputs(timer, (2, 3), queries, keys, dtype)
        require_correct({OURS: check(attention(*inputs), *inputs)}, f"{queries} queries and {keys} keys")
    new_inputs = partial(_inputs, timer, (BATCH, HEADS), tokens, tokens, dtype)
    results = measure({OURS: ready(attention, check)}, new_inputs, timer)
    require_correct(results, f"{tokens} queries and {tokens} keys")
    return results[OURS].device_us


def _torch_attention(backend: SDPBackend, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    with sdpa_kernel(backend):
        return scaled_dot_product_attention(q, k, v, is_causal=True)


def _naive(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    future = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool, device=q.device).triu_(1)
    scores = (q / math.sqrt(q.shape[-1])) @ k.mT
    return torch.softmax(scores.masked_fill_(future, -math.inf), dim=-1) @ v


def _time_method(timer: GpuTimer, name: str, attention: Attention, tokens: int) -> Row:
    # The naive form is slow. It also rounds its scores to 16 bits, and gets the looser tolerance.
    procedure = replace(_BY_LENGTH, samples=5) if name == NAIVE else _BY_LENGTH
    inputs = _inputs(timer, (BATCH, HEADS), tokens, tokens)
    results = measure(
        {name: ready(attention, partial(_check, loose=name == NAIVE))}, lambda: inputs, timer, procedure
    )
    if name == OURS:
        require_correct(results, f"{tokens} queries and {tokens} keys")
    row = {"method": name, "tokens": tokens, **results[name].figures()}
    return row if "failure" in row else {**row, "result_bytes": inputs[0].nbytes}


def time_lengths(timer: GpuTimer, kernel: Any, setting: FlashSetting, lengths: Sequence[int]) -> list[Row]:
    methods: dict[str, Attention] = {
        OURS: _compiled(timer, kernel, setting, True, "float16"),
        FLASH: partial(_torch_attention, SDPBackend.FLASH_ATTENTION),
        CUDNN: partial(_torch_attention, SDPBackend.CUDNN_ATTENTION),
        NAIVE: _naive,
    }
    rows = []
    for tokens in lengths:
        steps.step(f"timing {tokens} tokens", steps.COMPILE_SECONDS)
        # At the last length the naive form holds 69 GB: even where that fits, it is slow to time.
        names = [name for name in methods if name != NAIVE or tokens < LENGTHS[-1]]
        rows += [_time_method(timer, name, methods[name], tokens) for name in names]
    return rows


def measure_flash(timer: GpuTimer, lengths: Sequence[int], kernel: Any, tokens: int = TOKENS) -> Recording:
    rows = [
        {**each._asdict(), "device_us": time_setting(timer, kernel, each, tokens=tokens)}
        for each in LIVE_SETTINGS
    ]
    recording = Recording.now(timer, fingerprint(kernel), settings=rows)
    recording.tables["lengths"] = time_lengths(timer, kernel, FlashTimes(recording).best, lengths)
    return recording


def time_flash(kernel: Any) -> FlashTimes:
    """On a GPU that runs T.gemm, this kernel timed there. Otherwise the recording, whose label says so."""
    return FlashTimes.live_or_replay(gpu_for({"T.gemm"}), measure_flash, LENGTHS[:-1], kernel)


def _record(timer: GpuTimer) -> Iterator[Recording]:
    """A setting that fails is recorded as a failure, and the rest go on."""
    kernel, worker = catalog.course_answer("flash_kernel"), Worker()
    usual = [(setting, True, "float16") for setting in RECORDED_SETTINGS]
    if timer.dry_run:
        traces = {each: trace_flash(kernel, *each) for each in usual + VARIANTS}
        for variant, job in compile_all(timer.compile, traces).items():
            if error := job.exception():
                print(f"{variant} does not compile: {str(error)[-500:]}")
        return

    def attempt(setting: FlashSetting, causal: bool, dtype: str) -> Row:
        row = {**setting._asdict(), "causal": causal, "dtype": dtype}
        try:
            return {**row, "device_us": worker.call(time_setting, timer, kernel, setting, causal, dtype)}
        except RunFailed as error:
            worker.stop()  # the card's state may be spoilt
            return {**row, "failure": str(error)[:300]}

    try:
        settings, variants = [attempt(*each) for each in usual], [attempt(*each) for each in VARIANTS]
        recording = Recording.now(timer, fingerprint(kernel), settings=settings, variants=variants)
        yield recording
        if not FlashTimes(recording).settings:
            raise SystemExit("No setting gave right answers.")
        best = FlashTimes(recording).best
        recording.tables["lengths"] = worker.call(time_lengths, timer, kernel, best, LENGTHS)
        yield recording
    finally:
        worker.stop()


RECORDERS = [Recorder(FlashTimes.path, _record, features=("T.gemm",))]
