"""One line that says what a slow call is doing, and goes away afterwards."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..steps import WorkerStep

_QUIET_SECONDS = 0.5


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextmanager
def status_line() -> Iterator[Callable[[Any], None]]:
    started, handle, shown = time.monotonic(), None, False

    def write(text: str) -> None:
        nonlocal handle, shown
        shown = True
        if in_notebook():
            from IPython.display import display

            content = {"text/plain": text} if text else {}
            if handle is None:
                handle = display(content, raw=True, display_id=True)
            else:
                handle.update(content, raw=True)
        elif sys.stderr.isatty():
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)

    def show(step: Any) -> None:
        if isinstance(step, WorkerStep) and (step.slow or time.monotonic() - started > _QUIET_SECONDS):
            write(f"{step} …")

    try:
        yield show
    finally:
        if shown:
            write("")
