"""The worker's side of progress: each step has a name and a time limit."""

from collections.abc import Callable
from typing import Any

STEP_SECONDS = 20.0  # for one run of an answer
COMPILE_SECONDS = 180.0

# Set by `serve`. Elsewhere, steps go nowhere.
channel: Callable[[tuple[Any, ...]], None] | None = None


def in_worker() -> bool:
    return channel is not None


def step(text: str, seconds: float = STEP_SECONDS, compiling: bool = False) -> None:
    """Say what starts now. If it takes over `seconds`, or ends the process, the learner is told which step it was."""
    if channel:
        channel(("step", text, seconds, compiling))


def send(partial_result: Any) -> None:
    if channel:
        channel(("partial", partial_result))
