"""Works out the estimates near the sliders in the background, while the notebook goes on."""

import atexit
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...execution.worker import Worker
from ...timing.results import SweepTrial, Timings
from .estimates import Estimates

_IDLE_SECONDS = 60.0  # after which the worker gives back its half a gigabyte


def is_shown(trial: SweepTrial, chosen: SweepTrial) -> bool:
    """As one of the bars, or on the map."""
    return trial[1:] == chosen[1:] or (trial.shape, trial.threads) == (chosen.shape, chosen.threads)


def within_reach(chosen: SweepTrial, timings: Timings) -> list[SweepTrial]:
    """What the picture shows now, and the bars after one step of any slider. The nearest come first."""
    scales: list[Sequence[int | None]] = [timings.values(name) for name in ("block_n", "block_m", "threads")]

    def steps_to(trial: SweepTrial) -> int:
        ends = zip(scales, chosen[1:], trial[1:], strict=True)
        return sum(abs(scale.index(here) - scale.index(there)) for scale, here, there in ends)

    near = (trial for trial in timings.measurements if is_shown(trial, chosen) or steps_to(trial) == 1)
    return sorted(near, key=lambda trial: (steps_to(trial), trial.shape != chosen.shape))


@dataclass(frozen=True)
class Request:
    estimates: Estimates
    trials: list[SweepTrial]
    on_change: Callable[[], None]  # called from any thread: an estimate has come, or another plot took over

    @property
    def missing(self) -> list[SweepTrial]:
        return [trial for trial in self.trials if trial not in self.estimates.found]


class Estimator:
    """One thread and one worker, which serve only the latest request, so that work never piles up.

    The worker is not the one that checks use: they would have to wait for it.
    """

    def __init__(self, idle_seconds: float = _IDLE_SECONDS) -> None:
        self.request: Request | None = None
        self._idle_seconds = idle_seconds
        self._changed = threading.Condition()
        self._worker = Worker()
        self._thread: threading.Thread | None = None
        atexit.register(self.cancel)  # runs before the worker is stopped, so that no new one starts

    def serve(self, request: Request) -> None:
        with self._changed:
            earlier, self.request = self.request, request
            if self._thread is None and request.missing:
                self._thread = threading.Thread(target=self._run, name="estimator", daemon=True)
                self._thread.start()
            self._changed.notify()
        if earlier and earlier.estimates is not request.estimates:
            earlier.on_change()

    def cancel(self) -> None:
        """The trial that is under way is still finished."""
        with self._changed:
            self.request = None

    def _run(self) -> None:
        while task := self._next_task():
            request, trial = task
            request.estimates.work_out(trial, self._worker.call)
            if self.request:
                request.on_change()

    def _next_task(self) -> tuple[Request, SweepTrial] | None:
        with self._changed:
            missing = self._changed.wait_for(
                lambda: self.request.missing if self.request else [], self._idle_seconds
            )
            if self.request and missing:
                return self.request, missing[0]
            self._worker.stop()
            self._thread = None
            return None


estimator = Estimator()
