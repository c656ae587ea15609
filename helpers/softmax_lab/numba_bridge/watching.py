"""Runs loops as plain Python, and records every access.

Compiled code checks no index, and a race shows only by luck. Here the steps of a `prange` take turns, and two
that touch one element, one of them writing, are a race whatever the values and however many cores there are.
"""

import inspect
import linecache
import math
import sys
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import AnswerRaised
from ..simulator.program import Line
from .functions import rebuilt, undecorated
from .watched_array import WatchedArray, memory_of, watched

_MAKERS = ("zeros", "ones", "full", "zeros_like", "ones_like", "full_like", "arange", "array", "copy")
_PRETEND_THREADS = 2
_HERE = str(Path(__file__).parent)


class OutOfBounds(AnswerRaised):
    overshoot = 0  # 0 for the first index past the end


@dataclass(eq=False)
class ArrayMemory:
    array: np.ndarray  # held, so that no later array takes its identity
    name: str = "a temporary array"
    is_input: bool = False
    unwritten: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class DataRace:
    memory: ArrayMemory
    offset: int
    steps: tuple[int, int]
    line: Line | None


def _learners_line() -> Line | None:
    frame: Any = sys._getframe()
    while frame.f_code.co_filename.startswith(_HERE) or "numpy" in frame.f_globals.get("__name__", ""):
        frame = frame.f_back
    text = linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip()
    return Line(frame.f_lineno, text) if text else None


class _Module:
    """A module in which some functions have stand-ins."""

    def __init__(self, module: Any, substitute: Callable[[Any], Any]) -> None:
        self._module, self._substitute = module, substitute

    def __getattr__(self, name: str) -> Any:
        return self._substitute(getattr(self._module, name))


class Watch:
    """What one call did. `result` is a plain array, with NaN where `np.empty` was never written."""

    def __init__(self, function: Any, args: tuple[Any, ...]) -> None:
        self.accesses: list[tuple[ArrayMemory, int]] = []
        self.memories: dict[int, ArrayMemory] = {}
        self.race: DataRace | None = None
        self.early_read: tuple[ArrayMemory, Line | None] | None = None
        self.reads_in_parallel = 0
        self._step: int | None = None
        self._owner: Hashable = None
        # For each element, while a prange lasts: who has touched it, and at which step.
        self._writers: dict[tuple[ArrayMemory, int], dict[Hashable, int]] = {}
        self._readers: dict[tuple[ArrayMemory, int], dict[Hashable, int]] = {}
        self._stand_ins = self._make_stand_ins()
        self.result = self._run(function, args)

    def _run(self, function: Any, args: tuple[Any, ...]) -> Any:
        given = [watched(arg.copy(), self) if isinstance(arg, np.ndarray) else arg for arg in args]
        for name, arg in zip(inspect.signature(undecorated(function)).parameters, given, strict=False):
            if isinstance(arg, np.ndarray):
                self.memories[id(memory_of(arg))] = ArrayMemory(memory_of(arg), name, is_input=True)
        with np.errstate(all="ignore"):
            result = rebuilt(function, self._substitute)(*given)
        self.result_memory = self._memory(memory_of(result)) if isinstance(result, np.ndarray) else None
        if self.result_memory is None:
            return result
        self.result_memory.name = "the result"
        return result.view(np.ndarray)

    def _make_stand_ins(self) -> dict[int, Any]:
        import numba

        def making(maker: Any) -> Any:
            return lambda *args, **options: watched(maker(*args, **options), self)

        def leaving_unwritten(maker: Any) -> Any:
            def make(*args: Any, **options: Any) -> Any:
                array = np.asarray(maker(*args, **options))
                array.fill(np.nan if array.dtype.kind == "f" else 0)
                self._memory(memory_of(array)).unwritten = set(range(array.size))
                return watched(array, self)

            return make

        pairs = [
            *((module, _Module(module, self._substitute)) for module in (np, numba, math)),
            *((getattr(np, name), making(getattr(np, name))) for name in _MAKERS),
            *((maker, leaving_unwritten(maker)) for maker in (np.empty, np.empty_like)),
            (math.exp, np.exp),  # compiled, it overflows to inf and raises nothing
            (numba.prange, self._prange),
            (numba.get_num_threads, lambda: _PRETEND_THREADS),
            (numba.get_thread_id, self._thread_id),
        ]
        return {id(real): stand_in for real, stand_in in pairs}

    def _substitute(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return watched(value.copy(), self)
        return self._stand_ins.get(id(value), value)

    def _prange(self, *bounds: int) -> Iterator[int]:
        if self._step is not None:  # Numba shares out only the outermost
            yield from range(*bounds)
            return
        try:
            for step in range(*bounds):
                self._step = self._owner = step
                yield step
        finally:
            self._step = None
            self._writers.clear()
            self._readers.clear()

    def _thread_id(self) -> int:
        """Steps that ask for their thread may share what belongs to it."""
        thread = (self._step or 0) % _PRETEND_THREADS
        self._owner = ("thread", thread)
        return thread

    def _memory(self, array: np.ndarray) -> ArrayMemory:
        if id(array) not in self.memories:
            self.memories[id(array)] = ArrayMemory(array)
        return self.memories[id(array)]

    def touched(self, memory: np.ndarray, offsets: list[int], writing: bool) -> None:
        known = self._memory(memory)
        for offset in offsets:
            self.accesses.append((known, offset))
            if writing:
                known.unwritten.discard(offset)
            elif offset in known.unwritten and not self.early_read:
                self.early_read = known, _learners_line()
            if self._step is not None:
                self.reads_in_parallel += known.is_input and not writing
                self._look_for_race((known, offset), self._step, writing)

    def _look_for_race(self, element: tuple[ArrayMemory, int], step: int, writing: bool) -> None:
        if self.race:
            return
        for visitors in (self._writers, self._readers) if writing else (self._writers,):
            for owner, earlier in visitors.get(element, {}).items():
                if owner != self._owner and earlier != step:
                    self.race = DataRace(*element, (earlier, step), _learners_line())
                    return
        (self._writers if writing else self._readers).setdefault(element, {})[self._owner] = step

    def out_of_bounds(self, array: WatchedArray, key: Any) -> OutOfBounds:
        parts = key if isinstance(key, tuple) else (key,)
        shown = ", ".join(":" if isinstance(part, slice) else str(part) for part in parts)
        memory = self._memory(memory_of(array))
        name = memory.name if memory.is_input else "an array"
        whose = name if array.size == memory.array.size else f"a part of {name}"
        error = OutOfBounds(
            f"It used the index [{shown}] on {whose}, whose shape is {array.shape}. Compiled code would not "
            "stop there: it would use whatever lies at that address.",
            _learners_line(),
        )
        sizes = zip(parts, array.shape, strict=False)
        error.overshoot = max(
            (int(i) - size for i, size in sizes if isinstance(i, int | np.integer)), default=0
        )
        return error
