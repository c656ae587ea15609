"""Measures trials in a worker, and carries on past those that break it."""

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..errors import RunFailed
from ..execution.worker import Worker
from . import batch
from .cache import Cache
from .compiling import usable_cores
from .gpu_timer import GpuTimer
from .progress import Began, Paused, ProgressBar
from .results import Measurement, Shape, SweepTrial, Timings

_BATCH_PER_CORE = 5  # enough to keep the cores busy, few enough that an interrupted sweep loses little


def require_sizes(trials: Sequence[SweepTrial]) -> None:
    if not trials:
        raise ValueError(
            "There is nothing to measure: give at least one shape and one value of each setting."
        )
    for trial in trials:
        if not isinstance(trial.shape, tuple) or len(trial.shape) != 2:
            raise ValueError(f"A shape is (rows, columns), not {trial.shape!r}.")
        threads = 1 if trial.threads is None else trial.threads
        for size in (*trial.shape, trial.block_n, trial.block_m, threads):
            if not isinstance(size, int) or size < 1:
                raise ValueError(
                    f"Shapes, block sizes and threads are whole numbers from 1 up, not {size!r}."
                )


def measure_trials(
    kernel: Any, trials: Sequence[SweepTrial], timer: GpuTimer, cache_folder: Path | None
) -> Timings:
    """Check and time every trial. Without a cache folder nothing is reused, not even TileLang's binaries."""
    return list(measure_in_batches(kernel, trials, timer, cache_folder))[-1]


def measure_in_batches(
    kernel: Any, trials: Sequence[SweepTrial], timer: GpuTimer, cache_folder: Path | None
) -> Iterator[Timings]:
    """The timings so far, after each batch."""
    trials = list(dict.fromkeys(trials))
    require_sizes(trials)
    cores, bar = usable_cores(), ProgressBar(len(trials))
    found: dict[SweepTrial, Measurement] = {}
    suspects: set[SweepTrial] = set()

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
        provenance, fingerprint = worker.call(batch.prepare, kernel, timer, cache_folder is None)
        cache = Cache(cache_folder, provenance) if cache_folder and not timer.dry_run else None
        shapes: dict[Shape, None] = dict.fromkeys(trial.shape for trial in trials)
        rivals = {shape: worker.call(batch.time_rivals, shape, timer) for shape in shapes}
        size = _BATCH_PER_CORE * cores
        queue = deque(trials[start : start + size] for start in range(0, len(trials), size))
        while queue:
            todo = queue.popleft()
            try:
                worker.call(batch.measure_batch, kernel, todo, timer, cache, cores, on_progress=on_news)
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
                    worker.call(batch.prepare, kernel, timer, cache_folder is None)
            ordered = {trial: found[trial] for trial in trials if trial in found}
            yield Timings(ordered, rivals, provenance, fingerprint)
    finally:
        worker.stop()
        bar.close()
