"""A time that would be the GPU's is nan, never the simulator's own."""

import functools
import math
import operator
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, Self

from ..execution.explaining import is_learners
from .activity import activity

_CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "thread_time")
_TIMING_LIBRARIES = (f"{os.sep}timeit.py", os.path.join("benchmark", "utils", "timer.py"))


class Unmeasured(float):
    """nan, but longer than any number: `assert ms > 0` holds, and a loop that waits for time to pass ends."""

    def __new__(cls, _: Any = None) -> Self:
        activity.asked_for_a_time = True
        return super().__new__(cls, "nan")

    def __gt__(self, other: float) -> bool:
        return other == other

    def __add__(self, other: float) -> float:
        return self if isinstance(other, int | float) else NotImplemented

    def __mul__(self, other: float) -> float:
        """In another unit it is still a time. The ratio of two is a plain nan, and so no speed-up."""
        if not isinstance(other, int | float):
            return NotImplemented
        return self if other == other else math.nan

    __ge__, __radd__, __rmul__, __truediv__ = __gt__, __add__, __mul__, __mul__


class _Reading:
    """A clock's value, which knows how much the GPU had done by then. Scaling or shifting it keeps that."""

    operations: int

    def _combined(self, operation: Callable[[Any, Any], Any], swapped: bool, other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        if isinstance(other, _Reading) and other.operations != self.operations:
            return Unmeasured()
        result = operation(other.real, self.real) if swapped else operation(self.real, other.real)  # type: ignore[attr-defined]
        return result if isinstance(other, _Reading) else _reading(result, self.operations)

    def __neg__(self) -> Any:
        return self._combined(operator.mul, False, -1)


for _name in ("add", "sub", "mul", "truediv", "floordiv"):
    for _prefix in ("", "r"):
        _method = functools.partialmethod(_Reading._combined, getattr(operator, _name), bool(_prefix))
        setattr(_Reading, f"__{_prefix}{_name}__", _method)


class _Seconds(_Reading, float):
    pass


class _Nanoseconds(_Reading, int):
    pass


def _reading(value: float, operations: int) -> Any:
    reading = _Nanoseconds(value) if isinstance(value, int) else _Seconds(value)
    reading.operations = operations
    return reading


@functools.cache
def _may_time_a_kernel(filename: str) -> bool:
    """pytest, progress bars and timeouts keep the true clock."""
    return filename.endswith(_TIMING_LIBRARIES) or filename == "<timeit-src>" or is_learners(filename)


class _Clock:
    """An object, since a function would become a method where a class keeps it, as `time`'s own do not."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        functools.update_wrapper(self, clock)

    def __call__(self) -> float:
        caller = sys._getframe().f_back
        if caller and _may_time_a_kernel(caller.f_code.co_filename):
            return _reading(self._clock(), activity.operations)
        return self._clock()


def _taking_nan(deviation: Callable[..., float]) -> Callable[..., float]:
    @functools.wraps(deviation)
    def tolerant(data: Any, *args: Any, **kwargs: Any) -> float:
        values = list(data)
        return math.nan if any(each != each for each in values) else deviation(values, *args, **kwargs)

    return tolerant


def install() -> None:
    vars(statistics).update(stdev=_taking_nan(statistics.stdev), pstdev=_taking_nan(statistics.pstdev))
    sys.modules.pop("timeit", None)  # it holds the true clock in its defaults
    for name in (*_CLOCKS, *(f"{name}_ns" for name in _CLOCKS)):
        setattr(time, name, _Clock(getattr(time, name)))
