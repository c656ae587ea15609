"""Runs a function in a forked child, which has the imports already, and may hang or crash."""

import multiprocessing
import os
import resource
import signal
from collections.abc import Callable
from typing import Any

import psutil

from softmax_lab import steps

SHARE_OF_LIMIT = 0.2  # of a check's own time limits, so that an endless loop costs 4 s
MEMORY = 3 * 2**30


class Stopped(Exception):
    def __init__(self, timed_out: bool) -> None:
        super().__init__("It took too long." if timed_out else "Its process crashed.")
        self.timed_out = timed_out


def in_child(function: Callable[..., Any], *args: Any) -> Any:
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(_limited(function, args)))
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        child.join()
        raise Stopped(child.exitcode == -signal.SIGPROF) from None
    finally:
        child.kill()
        child.join()


def _limited(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + MEMORY,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    steps.channel = _limit_step
    steps.step("starting")
    return function(*args)


def _limit_step(message: tuple[Any, ...]) -> None:
    """In CPU time, so that a busy machine changes no verdict. The signal ends the process."""
    if message[0] == "step":
        signal.setitimer(signal.ITIMER_PROF, message[1].seconds * SHARE_OF_LIMIT)
