"""The worker's side of progress: each step has a name and a time limit."""

from collections.abc import Callable
from typing import Any

STEP_SECONDS = 20.0  # for one run of an answer
COMPILE_SECONDS = 180.0

# Set by `serve`. Elsewhere, steps go nowhere.
channel: Callable[[tuple[Any, ...]], None] | None = None


def in_worker() -> bool:
    return channel is not None


class WorkerStep(str):
    """What the worker does now, in words for the learner. Code goes by the fields, never by the words.

    The defaults describe a worker that is starting.
    """

    seconds: float = COMPILE_SECONDS  # its time limit
    compiling: bool = False  # a crash is the fault of TileLang's compiler
    slow: bool = False  # worth showing at once
    preparing: bool = True  # the memory that it takes is not the answer's


def step(
    text: str,
    seconds: float = STEP_SECONDS,
    compiling: bool = False,
    slow: bool = False,
    preparing: bool = False,
) -> None:
    """Say what starts now. If it takes over `seconds`, or ends the process, the learner is told which step it was."""
    if channel:
        now = WorkerStep(text)
        now.seconds, now.compiling, now.slow, now.preparing = seconds, compiling, slow or compiling, preparing
        channel(("step", now))


def send(partial_result: Any) -> None:
    if channel:
        channel(("partial", partial_result))
