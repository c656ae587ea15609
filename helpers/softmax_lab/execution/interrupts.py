"""What the stop button does to a check."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupted(KeyboardInterrupt):
    def _render_traceback_(self) -> list[str]:
        return ["Stopped. Your variables are as they were; run the cell again when you are ready."]


@contextmanager
def one_line_on_interrupt() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise Interrupted from None


@contextmanager
def held_back() -> Iterator[None]:
    """An interrupt waits for the end of this block, which must be short."""
    if threading.current_thread() is not threading.main_thread():  # only that one is ever interrupted
        yield
        return
    arrived = []
    previous = signal.signal(signal.SIGINT, lambda number, _frame: arrived.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if arrived:
            signal.raise_signal(signal.SIGINT)
