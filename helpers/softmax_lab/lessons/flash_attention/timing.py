"""Lesson 14's timings: the FlashAttention kernel under several settings, against PyTorch, and by length."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from ... import steps
from ... import tilelang_bridge as bridge
from ...checking.compare import mismatches
from ...device import gpu_for
from ...errors import AnswerRaised
from ...timing.lesson_times import LessonTimes, measure_live
from ...timing.provenance import Provenance
from ...timing.recordings import RECORDED, Recording
from ...timing.rig import Rig
from .reference import ATTENTION_TOLERANCES, reference_attention

FLASH_RECORDING = RECORDED / "flash_attention.json"
BATCH, HEADS, TOKENS, FEATURES = 4, 16, 4096, 64
LENGTHS = (512, 1024, 2048, 4096, 8192, 16_384)
OURS, FLASH, CUDNN, NAIVE = "TileLang", "PyTorch FlashAttention", "PyTorch cuDNN", "naive"
# Queries and keys. None is a whole number of tiles, and they span one tile, two and many.
RAGGED = ((1, 1), (37, 37), (129, 129), (200, 333), (333, 200), (1001, 1001))
_SAMPLES, _NAIVE_SAMPLES = 50, 5

Attention = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]
Row = dict[str, Any]


class Setting(NamedTuple):
    block_n: int
    block_m: int
    threads: int
    stages: int
    mask_all: bool = False
    specialised: bool = True  # whether TileLang may give the loads to warps of their own


# These need under 99 kB of shared memory, the most that some cards with T.gemm give a block.
LIVE_SETTINGS = (Setting(64, 64, 128, 2), Setting(128, 128, 256, 2), Setting(192, 128, 384, 2))
RECORDED_SETTINGS = (
    *LIVE_SETTINGS,
    Setting(128, 128, 256, 1),
    Setting(128, 128, 256, 2, mask_all=True),
    Setting(128, 256, 256, 2),
    Setting(192, 128, 384, 1),
    Setting(192, 128, 384, 2, mask_all=True),
    Setting(192, 64, 384, 3),
    Setting(256, 64, 512, 3),
    Setting(64, 64, 128, 2, specialised=False),
    Setting(64, 128, 128, 2, specialised=False),
    Setting(128, 64, 256, 2, specialised=False),
    Setting(128, 128, 256, 2, specialised=False),
)


class FlashTimes(LessonTimes):
    @property
    def settings(self) -> dict[Setting, float]:
        """Device time in µs at TOKENS tokens, for each setting that gave right answers."""
        return timed_settings(self.recording.tables["settings"])

    @property
    def best(self) -> Setting:
        return min(self.settings, key=self.settings.__getitem__)

    def by_length(self, column: str) -> dict[str, dict[int, float]]:
        """A column, device_us or extra_bytes, by method and then by number of tokens."""
        found: dict[str, dict[int, float]] = {}
        for row in self.recording.tables["lengths"]:
            if column in row:
                found.setdefault(row["method"], {})[row["tokens"]] = row[column]
        return found

    def at(self, tokens: int) -> dict[str, float]:
        """Device time in µs, by method."""
        return {name: times[tokens] for name, times in self.by_length("device_us").items() if tokens in times}


def timed_settings(rows: Sequence[Row]) -> dict[Setting, float]:
    return {
        Setting(*(row[name] for name in Setting._fields)): row["device_us"]
        for row in rows
        if "device_us" in row
    }


def trace_flash(kernel: Any, setting: Setting, causal: bool = True, dtype: str = "float16") -> bridge.Traced:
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
    rig: Rig, heads: tuple[int, int], queries: int, keys: int, dtype: str = "float16"
) -> list[torch.Tensor]:
    # Not seeded: what an earlier call left in memory must not pass for an answer.
    return [
        torch.randn(*heads, length, FEATURES, dtype=getattr(torch, dtype), device=rig.device)
        for length in (queries, keys, keys)
    ]


def _require_right(name: str, result: torch.Tensor, inputs: Sequence[torch.Tensor], causal: bool) -> None:
    """Holds the first head and the last to float64, a strip of queries at a time so that the scores fit."""
    # The naive form rounds its scores to 16 bits as well, and gets the looser tolerance.
    tolerance = ATTENTION_TOLERANCES[torch.bfloat16 if name == NAIVE else result.dtype]
    for head in ((0, 0), (-1, -1)):
        q, k, v = (each[head] for each in inputs)
        for first in range(0, len(q), 2048):
            strip = slice(first, first + 2048)
            expected = reference_attention(q[strip], k, v, causal, first)
            if mismatches(result[head][strip], expected, tolerance).any():
                raise AnswerRaised(
                    f"{name} is wrong on {len(q)} queries and {len(k)} keys, so it was not timed."
                )


def _compiled(kernel: Any, setting: Setting, rig: Rig, causal: bool, dtype: str) -> Attention:
    steps.step(f"compiling {setting.block_n}×{setting.block_m}", steps.COMPILE_SECONDS, compiling=True)
    attention = rig.compile(trace_flash(kernel, setting, causal, dtype))
    steps.step(f"checking and timing {setting.block_n}×{setting.block_m}")
    return attention


def time_setting(
    kernel: Any, setting: Setting, rig: Rig, causal: bool = True, dtype: str = "float16", tokens: int = TOKENS
) -> float:
    """Device time in µs, once the ragged lengths and the timed one have come out right."""
    attention = _compiled(kernel, setting, rig, causal, dtype)
    for heads, lengths in (*(((2, 3), each) for each in RAGGED), ((BATCH, HEADS), (tokens, tokens))):
        inputs = _inputs(rig, heads, *lengths, dtype)
        _require_right("The kernel", attention(*inputs), inputs, causal)
    return round(rig.device_time(partial(attention, *inputs), _SAMPLES), 2)


def _torch_attention(backend: SDPBackend, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    with sdpa_kernel(backend):
        return scaled_dot_product_attention(q, k, v, is_causal=True)


def _naive(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    future = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool, device=q.device).triu_(1)
    scores = (q / math.sqrt(q.shape[-1])) @ k.mT
    return torch.softmax(scores.masked_fill_(future, -math.inf), dim=-1) @ v


def _time_method(name: str, attention: Attention, tokens: int, rig: Rig) -> Row:
    row = {"method": name, "tokens": tokens}
    inputs = _inputs(rig, (BATCH, HEADS), tokens, tokens)
    call = partial(attention, *inputs)
    try:
        result, extra_bytes = rig.extra_memory(call)
        _require_right(name, result, inputs, causal=True)
        device_us = rig.device_time(call, _NAIVE_SAMPLES if name == NAIVE else _SAMPLES)
    except (RuntimeError, AnswerRaised) as error:  # out of memory, or a back end that this card lacks
        if name == OURS and isinstance(error, AnswerRaised):
            raise
        return {**row, "failure": str(error)[:200]}
    return {
        **row,
        "device_us": round(device_us, 2),
        "extra_bytes": extra_bytes,
        "result_bytes": result.nbytes,
    }


def time_lengths(kernel: Any, setting: Setting, rig: Rig, lengths: Sequence[int] = LENGTHS) -> list[Row]:
    methods: dict[str, Attention] = {
        OURS: _compiled(kernel, setting, rig, True, "float16"),
        FLASH: partial(_torch_attention, SDPBackend.FLASH_ATTENTION),
        CUDNN: partial(_torch_attention, SDPBackend.CUDNN_ATTENTION),
        NAIVE: _naive,
    }
    rows = []
    for tokens in lengths:
        steps.step(f"timing {tokens} tokens", steps.COMPILE_SECONDS)
        # At the last length the naive form holds 69 GB: even where that fits, it is slow to time.
        names = [name for name in methods if name != NAIVE or tokens < LENGTHS[-1]]
        rows += [_time_method(name, methods[name], tokens, rig) for name in names]
    return rows


def measure_flash(kernel: Any, rig: Rig, lengths: Sequence[int], tokens: int = TOKENS) -> Recording:
    times = {each: time_setting(kernel, each, rig, tokens=tokens) for each in LIVE_SETTINGS}
    tables = {
        "settings": [{**each._asdict(), "device_us": time} for each, time in times.items()],
        "lengths": time_lengths(kernel, min(times, key=times.__getitem__), rig, lengths),
    }
    return Recording(Provenance.now(rig.card), fingerprint(kernel), tables)


def recorded_flash() -> FlashTimes:
    """The course's own kernel, as scripts/record_flash_attention.py measured it on a real card."""
    return FlashTimes(Recording.load(FLASH_RECORDING), replayed=True)


def time_flash(kernel: Any) -> FlashTimes:
    """On a GPU that runs T.gemm, this kernel timed there. Otherwise the recording, whose label says so."""
    card = gpu_for({"T.gemm"})
    if card is None:
        return recorded_flash()
    live = measure_live(measure_flash, kernel, Rig(card), LENGTHS[:-1])
    return FlashTimes(live, replayed=False) if live else recorded_flash()
