"""Calls a variant that may never end, or may ask for all the memory there is."""

import contextlib
import copy
import os
import sys
import time
import types
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil

from .own_code import FILENAME

_MOST_BYTES = 2**29 + (os.cpu_count() or 1) * 2**24  # the second part is for the stacks of torch's threads
# Lines are what is counted. This is for a few lines that each take ever longer, as in `n *= n`.
_MOST_SECONDS = 3.0


class _Stopped(BaseException):
    pass


@contextlib.contextmanager
def contained() -> Iterator[None]:
    """No warnings, and where it can be arranged, an error for a huge allocation."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(np.errstate(all="ignore"))
        with contextlib.suppress(psutil.Error, OSError):  # a confined process cannot read its own size
            _limit_memory(stack)
        yield


def _limit_memory(until: contextlib.ExitStack) -> None:
    if sys.platform != "linux":
        return
    import resource

    before = resource.getrlimit(resource.RLIMIT_DATA)
    limits = [psutil.Process().memory_info().data + _MOST_BYTES, *before]
    lowest = min(each for each in limits if each != resource.RLIM_INFINITY)
    resource.setrlimit(resource.RLIMIT_DATA, (lowest, before[1]))
    until.callback(resource.setrlimit, resource.RLIMIT_DATA, before)


@dataclass
class Call:
    lines: int = 0  # of the learner's, as they ran
    result: Any = None
    args: tuple[Any, ...] = ()  # as the call left them
    error: BaseException | None = None


def bounded_call(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    most_lines: int,
    on_line: Callable[[types.FrameType], None] | None = None,
) -> Call:
    call = Call(args=tuple(each.clone() if hasattr(each, "clone") else copy.copy(each) for each in args))
    deadline = time.monotonic() + _MOST_SECONDS

    def count(frame: types.FrameType, _event: str, _value: Any) -> Any:
        call.lines += 1
        if call.lines > most_lines or time.monotonic() > deadline:
            raise _Stopped
        if on_line:
            on_line(frame)
        return count

    tracer = sys.gettrace()
    sys.settrace(lambda frame, *_: count if frame.f_code.co_filename.startswith(FILENAME) else None)
    try:
        call.result = function(*call.args)
    except (Exception, SystemExit, _Stopped) as error:
        call.error = error
    finally:
        sys.settrace(tracer)
    return call
