"""Benchmarks and profilers that run their function once, and time nothing."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, Self

import torch

from .clocks import Unmeasured

_NO_PROFILE = "Nothing was profiled: the kernels were simulated on the CPU."


def untimed(do_bench: Callable[..., Any]) -> Callable[..., Any]:
    """For TileLang's `do_bench` and Triton's, which name their arguments alike."""
    signature = inspect.signature(do_bench)

    @functools.wraps(do_bench)
    def run_once(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        given = signature.bind(*args, **kwargs).arguments
        given["fn"]()
        times = [Unmeasured() for _ in given.get("quantiles") or [None]]
        return times if len(times) > 1 or given.get("return_mode") == "all" else times[0]

    return run_once


class _Row:
    """The only row of a profile. A sum over no rows would be a time of 0."""

    key = name = "simulated"
    count = 1
    device_type = torch.autograd.DeviceType.CUDA

    def __getattr__(self, name: str) -> Any:
        if "time" in name:
            return Unmeasured()
        raise AttributeError(f"A simulated profile has no {name}.")


class _Rows(list[_Row]):
    def table(self, *args: Any, **kwargs: Any) -> str:
        return _NO_PROFILE

    __str__ = table

    def total_average(self) -> _Row:
        return _Row()


class Profile(contextlib.AbstractContextManager["Profile"]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __exit__(self, *details: Any) -> None:
        pass

    def start(self) -> Self:
        return self

    stop = step = start

    def key_averages(self, *args: Any, **kwargs: Any) -> _Rows:
        return _Rows([_Row()])

    events = key_averages

    def export_chrome_trace(self, path: str, *args: Any, **kwargs: Any) -> None:
        print(f"{_NO_PROFILE} {path} was not written.", file=sys.stderr)


def install() -> None:
    for module in (torch.profiler, torch.profiler.profiler, torch.autograd.profiler):
        module.profile = Profile  # type: ignore[attr-defined]
