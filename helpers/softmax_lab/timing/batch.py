"""The worker's side of a sweep: compile a batch of trials in parallel, then check and time each."""

import os
import time
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

import torch

from ..steps import COMPILE_SECONDS, send, step
from ..tilelang_bridge import CompileError, Traced, is_kernel, trace
from .accuracy import check_level_1_softmax
from .cache import Cache
from .compiling import compile_all
from .gpu_timer import GpuTimer
from .harness import BOTH_CLOCKS, MethodResult, measure, ready, seeded_randn
from .progress import Began, Paused
from .provenance import Provenance
from .results import Measurement, Rivals, Shape, SweepTrial

_FINGERPRINTED = SweepTrial((17, 513), 16, 256)  # ragged both ways, so that the tails' code counts


def _trace(kernel: Any, trial: SweepTrial) -> Traced:
    scores = torch.empty(trial.shape, device="meta")
    return trace(kernel, scores, trial.block_n, trial.block_m, threads=trial.threads)


def fingerprint(kernel: Any) -> str:
    """Changes with what the kernel does, and not with its comments or names."""
    if not is_kernel(kernel):
        raise TypeError("Only a @tilelang.jit kernel tl_softmax(A, BLOCK_N, BLOCK_M) can be timed.")
    return _trace(kernel, _FINGERPRINTED).fingerprint


def prepare(kernel: Any, timer: GpuTimer, compile_afresh: bool) -> tuple[Provenance, str]:
    if compile_afresh:
        os.environ["TILELANG_DISABLE_CACHE"] = "1"
    return Provenance.now(timer.card), fingerprint(kernel)


def time_rivals(shape: Shape, timer: GpuTimer) -> Rivals:
    step("timing PyTorch", COMPILE_SECONDS)
    scores = torch.randn(shape, device=timer.device)
    methods = {"torch": ready(partial(torch.softmax, dim=-1)), "copy": ready(torch.clone)}
    theirs, copy = measure(methods, lambda: (scores,), timer, BOTH_CLOCKS).values()
    assert theirs.device_us is not None and theirs.wall_us is not None and copy.device_us is not None
    return Rivals(theirs.device_us, theirs.wall_us, copy.device_us)


def measure_batch(
    kernel: Any, trials: Sequence[SweepTrial], timer: GpuTimer, cache: Cache | None, cores: int
) -> None:
    """Sends one Measurement for each trial, and before it the news that tells which trial broke a worker."""
    traces = {}
    # Large tiles compile slowest, so they start first.
    for trial in sorted(trials, key=lambda each: -each.block_n * each.block_m / (each.threads or 128)):
        step("reading the kernel", COMPILE_SECONDS)
        send(Began(trial))
        try:
            traced = _trace(kernel, trial)
        except Exception as error:  # the learner's code, which may refuse a setting in any way
            send(_refused(trial, error))
            continue
        if cache and (known := cache.get(trial, traced.fingerprint)):
            send(known)
        else:
            traces[trial] = traced
            send(Paused(trial, compiled=False))

    built = {}

    def build(traced: Traced) -> tuple[Callable[..., Any], float]:
        started = time.perf_counter()
        return timer.compile(traced), round(time.perf_counter() - started, 2)

    def on_end(trial: SweepTrial, job: Future[Any]) -> None:
        try:
            built[trial] = job.result()
            send(Paused(trial, compiled=True))
        except CompileError as error:
            send(_refused(trial, error))

    compile_all(build, traces, cores, on_start=lambda trial: send(Began(trial)), on_end=on_end)
    for trial, (function, seconds) in built.items():
        step("timing", COMPILE_SECONDS)
        send(Began(trial))
        measurement = Measurement.of(trial, _check_then_time(trial, function, timer), seconds)
        if cache:
            cache.put(measurement, traces[trial].fingerprint)
        send(measurement)


def _refused(trial: SweepTrial, error: Exception) -> Measurement:
    reason = " ".join(str(error).split()) or type(error).__name__
    return Measurement(trial, "does not compile", detail=reason[:300])


def _check_then_time(trial: SweepTrial, function: Callable[..., Any], timer: GpuTimer) -> MethodResult:
    seed = zlib.crc32(repr(trial).removeprefix("Sweep").encode())  # the scores of the stored measurements
    scores = seeded_randn(timer, seed)(trial.shape)
    original = scores.clone()  # the kernel may write to its input
    method = ready(function, lambda result, _: check_level_1_softmax(result, original))
    return measure({trial: method}, lambda: (scores,), timer, BOTH_CLOCKS)[trial]
