"""The worker's side of a measurement: compile a batch of trials in parallel, then check and time each."""

import os
import time
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Any

import torch

from ..steps import send, step
from ..tilelang_bridge import CompileError, is_kernel, trace
from .accuracy import assess
from .cache import Cache
from .progress import Began, Paused
from .provenance import Provenance
from .results import Measurement, Rivals, Shape, Trial
from .rig import Rig

SECONDS_PER_STEP = 180
_FINGERPRINTED = Trial((17, 513), 16, 256)  # ragged both ways, so that the tails' code counts


@dataclass(frozen=True)
class _Built:
    function: Callable[..., torch.Tensor]
    seconds: float


def _trace(kernel: Any, trial: Trial) -> Any:
    scores = torch.empty(trial.shape, device="meta")
    return trace(kernel, scores, trial.block_n, trial.block_m, threads=trial.threads)


def fingerprint(kernel: Any) -> str:
    """Changes with what the kernel does, and not with its comments or names."""
    if not is_kernel(kernel):
        raise TypeError("Only a @tilelang.jit kernel tl_softmax(A, BLOCK_N, BLOCK_M) can be timed.")
    return _trace(kernel, _FINGERPRINTED).fingerprint


def prepare(kernel: Any, rig: Rig, compile_afresh: bool) -> tuple[Provenance, str]:
    if compile_afresh:
        os.environ["TILELANG_DISABLE_CACHE"] = "1"
    return Provenance.now(rig.card), fingerprint(kernel)


def time_rivals(shape: Shape, rig: Rig) -> Rivals:
    step("timing PyTorch", seconds=SECONDS_PER_STEP)
    scores = torch.randn(shape, device=rig.device)
    torch_us, torch_wall_us = rig.times(lambda: torch.softmax(scores, dim=-1))
    return Rivals(torch_us, torch_wall_us, copy_us=rig.times(scores.clone)[0])


def measure_batch(kernel: Any, trials: Sequence[Trial], rig: Rig, cache: Cache | None, cores: int) -> None:
    """Sends one Measurement for each trial, and before it the news that tells which trial broke a worker."""
    traces = {}
    for trial in trials:
        step("reading the kernel", seconds=SECONDS_PER_STEP)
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

    # Every compiler has exited before the first timing starts: a starved host would inflate wall times.
    for trial, built in _compile_all(traces, rig, cores).items():
        step("timing", seconds=SECONDS_PER_STEP)
        send(Began(trial))
        measurement = _check_then_time(trial, built, rig, seed=zlib.crc32(repr(trial).encode()))
        if cache:
            cache.put(measurement, traces[trial].fingerprint)
        send(measurement)


def _compile_all(traces: dict[Trial, Any], rig: Rig, cores: int) -> dict[Trial, _Built]:
    def build(trial: Trial) -> _Built:
        started = time.perf_counter()
        function = rig.compile(traces[trial])
        return _Built(function, round(time.perf_counter() - started, 2))

    # Large tiles compile slowest, so they start first. Only this thread talks to the notebook.
    waiting = sorted(traces, key=lambda trial: trial.block_n * trial.block_m / (trial.threads or 128))
    running: dict[Future[_Built], Trial] = {}
    built = {}
    with ThreadPoolExecutor(cores) as pool:
        while waiting or running:
            step("compiling", seconds=SECONDS_PER_STEP)
            while waiting and len(running) < cores:
                trial = waiting.pop()
                send(Began(trial))
                running[pool.submit(build, trial)] = trial
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                trial = running.pop(future)
                try:
                    built[trial] = future.result()
                    send(Paused(trial, compiled=True))
                except CompileError as error:
                    send(_refused(trial, error))
    return built


def _refused(trial: Trial, error: Exception) -> Measurement:
    reason = " ".join(str(error).split()) or type(error).__name__
    return Measurement(trial, "does not compile", detail=reason[:300])


def _check_then_time(trial: Trial, built: _Built, rig: Rig, seed: int) -> Measurement:
    # New scores for each trial: an output that is never written may still hold the last trial's answer.
    generator = torch.Generator(rig.device).manual_seed(seed)
    scores = torch.randn(trial.shape, device=rig.device, generator=generator)
    measurement = replace(assess(trial, scores.clone(), built.function(scores)), compile_s=built.seconds)
    if measurement.outcome != "correct":
        return measurement
    device_us, wall_us = rig.times(lambda: built.function(scores))
    return replace(measurement, device_us=device_us, wall_us=wall_us)
