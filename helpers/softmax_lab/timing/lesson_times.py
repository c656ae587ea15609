"""What the lessons' own timings share: a live measurement, or else a recording that says so."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from ..errors import RunFailed
from ..execution.status import status_line
from ..execution.worker import Worker
from .recordings import Recording


@dataclass(frozen=True)
class LessonTimes:
    recording: Recording
    replayed: bool
    recorded_from: ClassVar[str] = "The course's kernel"

    @property
    def label(self) -> str:
        where = self.recording.provenance
        origin = f"{self.recorded_from}, recorded" if self.replayed else "Measured here"
        return f"{origin} on {where.card}, {where.date}"


def measure_live(measure: Callable[..., Recording], *args: Any) -> Recording | None:
    """In a worker of its own, since stopping that frees the card's memory.

    None if it fails, after saying why. A kernel can pass its check and still not run at a timing's sizes, say for
    want of shared memory, and the lesson then goes on with its recording.
    """
    worker = Worker()
    try:
        with status_line() as show:
            recording: Recording = worker.call(measure, *args, on_progress=show)
            return recording
    except RunFailed as error:
        print(f"The timing could not be made here, so the course's recording is shown instead.\n{error}")
        if error.original:
            print(f"The original error: {error.original[-400:]}")
        return None
    finally:
        worker.stop()
