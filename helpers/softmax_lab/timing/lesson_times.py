"""What the lessons' own timings share: a live measurement, or else a recording that says so."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from .. import steps
from ..device import Card
from ..errors import AnswerRaised, RunFailed
from ..execution.status import status_line
from ..execution.worker import Worker
from .gpu_timer import GpuTimer
from .harness import DEVICE_TIME, Method, Procedure, measure, require_correct
from .recording import Recording, Row


def timed_rows(
    timer: GpuTimer,
    what: str,
    size: Row,
    methods: Mapping[str, Method],
    new_inputs: Callable[[], tuple[Any, ...]],
    procedure: Procedure = DEVICE_TIME,
) -> list[Row]:
    """A row for each method, which begins with `size`. A wrong one raises, unless the procedure survives that."""
    steps.step(f"timing {what}", steps.COMPILE_SECONDS)
    results = measure(methods, new_inputs, timer, procedure)
    if not issubclass(AnswerRaised, procedure.survives):
        require_correct(results, what)
    return [{**size, "method": name, **found.figures()} for name, found in results.items()]


@dataclass(frozen=True)
class LessonTimes:
    recording: Recording
    replayed: bool = False
    path: ClassVar[Path]  # of the course's recording
    recorded_from: ClassVar[str] = "The course's kernel"

    @property
    def label(self) -> str:
        where = self.recording.provenance
        origin = f"{self.recorded_from}, recorded" if self.replayed else "Measured here"
        return f"{origin} on {where.card}, {where.date}"

    def pivot(
        self, table: str, outer: str, inner: str, column: str = "device_us"
    ) -> dict[Any, dict[Any, Any]]:
        """One column of a table, by two others. Rows that failed are left out."""
        found: dict[Any, dict[Any, Any]] = {}
        for row in self.recording.tables[table]:
            if column in row:
                found.setdefault(row[outer], {})[row[inner]] = row[column]
        return found

    @classmethod
    def replay(cls) -> Self:
        return cls(Recording.load(cls.path), replayed=True)

    @classmethod
    def live_or_replay(cls, card: Card | None, run: Callable[..., Recording], *args: Any) -> Self:
        """`run(timer, *args)` on this card. Without one, or after saying why it failed, the recording.

        A kernel can pass its check and still not run at a timing's sizes, say for want of shared memory.
        """
        if card is None:
            return cls.replay()
        worker = Worker()  # of its own, since stopping that frees the card's memory
        try:
            with status_line() as show:
                return cls(worker.call(_in_worker, run, GpuTimer(card), *args, on_progress=show))
        except RunFailed as error:
            print(f"The timing could not be made here, so the course's recording is shown instead.\n{error}")
            if error.original:
                print(f"The original error: {error.original[-400:]}")
            return cls.replay()
        finally:
            worker.stop()


def _in_worker(run: Callable[..., Recording], *args: Any) -> Recording:
    steps.step("reading the kernels", steps.COMPILE_SECONDS)
    return run(*args)
