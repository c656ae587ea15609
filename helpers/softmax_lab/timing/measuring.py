"""Measures trials in a worker, and carries on past those that break it."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..errors import RunFailed
from ..execution.worker import Worker
from . import batch
from .cache import Cache
from .progress import Began, Paused, ProgressBar
from .results import Measurement, Shape, Timings, Trial
from .rig import Rig

_BATCH_PER_CORE = 5  # enough to keep the cores busy, few enough that an interrupted sweep loses little


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 16)  # each nvcc takes several hundred MB


def require_sizes(trials: Sequence[Trial]) -> None:
    if not trials:
        raise ValueError(
            "There is nothing to measure: give at least one shape and one value of each setting."
        )
    for trial in trials:
        if not isinstance(trial.shape, tuple) or len(trial.shape) != 2:
            raise ValueError(f"A shape is (rows, columns), not {trial.shape!r}.")
        for size in (
            *trial.shape,
            trial.block_n,
            trial.block_m,
            *([] if trial.threads is None else [trial.threads]),
        ):
            if not isinstance(size, int) or size < 1:
                raise ValueError(
                    f"Shapes, block sizes and threads are whole numbers from 1 up, not {size!r}."
                )


def measure(
    kernel: Any,
    trials: Sequence[Trial],
    rig: Rig,
    cache_folder: Path | None,
    on_batch: Callable[[Timings], None] = lambda so_far: None,
) -> Timings:
    """Check and time every trial. Without a cache folder nothing is reused, not even TileLang's binaries."""
    trials = list(dict.fromkeys(trials))
    require_sizes(trials)
    cores, bar = usable_cores(), ProgressBar(len(trials))
    found: dict[Trial, Measurement] = {}
    suspects: set[Trial] = set()

    def on_news(news: object) -> None:
        bar.note(news)
        if isinstance(news, Began):
            suspects.add(news.trial)
        elif isinstance(news, Paused | Measurement):
            suspects.discard(news.trial)
        if isinstance(news, Measurement):
            found[news.trial] = news

    # A worker of its own: a sweep may break several, and stopping it frees the card's memory.
    worker = Worker()
    try:
        provenance, fingerprint = worker.call(batch.prepare, kernel, rig, cache_folder is None)
        cache = Cache(cache_folder, provenance) if cache_folder else None
        shapes: dict[Shape, None] = dict.fromkeys(trial.shape for trial in trials)
        rivals = {shape: worker.call(batch.time_rivals, shape, rig) for shape in shapes}
        size = _BATCH_PER_CORE * cores
        queue = deque(trials[start : start + size] for start in range(0, len(trials), size))
        while queue:
            todo = queue.popleft()
            try:
                worker.call(batch.measure_batch, kernel, todo, rig, cache, cores, on_progress=on_news)
            except RunFailed as failure:
                if not suspects:
                    raise
                if len(suspects) == 1:
                    on_news(Measurement(suspects.pop(), "crashed", detail=str(failure)[:300]))
                # Of several suspects each goes again alone, so that only the guilty one is blamed.
                rest = [trial for trial in todo if trial not in found and trial not in suspects]
                queue.extendleft(filter(None, [rest, *([trial] for trial in suspects)]))
                suspects.clear()
                # Even a worker that survived is spoilt: CUDA never recovers from an illegal access.
                worker.stop()
                if queue:
                    worker.call(batch.prepare, kernel, rig, cache_folder is None)
            ordered = {trial: found[trial] for trial in trials if trial in found}
            timings = Timings(ordered, rivals, provenance, fingerprint)
            on_batch(timings)
    finally:
        worker.stop()
    return timings
