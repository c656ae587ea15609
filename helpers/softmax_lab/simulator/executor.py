"""The part of the interpreter that the modules for its several kinds of statement use."""

import math
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from .access import Access, Mask, both
from .arithmetic import REDUCTIONS
from .conversions import convert
from .expressions import Evaluator
from .program import Body, Launch, Line, SimulationError, Statement, TooSlow
from .record import Hazard, Marks, mark_where, merge
from .storage import Storage

# Called after each statement outside T.Parallel that stores something: (statement, loop counters, storages).
Watcher = Callable[[Statement, dict[str, int], list[Storage]], None]


@dataclass(frozen=True)
class Options:
    seconds: float = math.inf
    follow_nans: bool = False
    watcher: Watcher | None = None
    outside_value: float | None = None  # what if out-of-bounds loads gave this instead?
    batch_loops: bool = True  # take long serial loops many steps at a time; see `loop_batching`
    most_work: float = math.inf  # a limit that, unlike `seconds`, is the same on every machine


class Executor(Evaluator):
    launch: Launch

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = options
        self.deadline = time.monotonic() + options.seconds
        self.rank = self.open_axes = 2
        self.work = 0.0  # in simulated statements
        self.control_marks: Marks = None
        self.iteration: Any = np.int64(0)  # each lane's number within the open T.Parallel loops
        self.in_parallel = False
        self.counters: dict[str, int] = {}
        self.cluster_ranks = np.zeros(1, np.int64)  # each block's place in its cluster
        self.cluster_blocks = np.zeros((1, 1), np.int64)  # for each block, those of its cluster

    def along(self, axis: int, size: int) -> np.ndarray:
        return np.arange(size).reshape([size if each == axis else 1 for each in range(self.rank)])

    @abstractmethod
    def execute(self, body: Body) -> None:
        """Run these statements in the lanes of `mask`."""

    @contextmanager
    def only(self, condition: Any, marks: Marks = None) -> Iterator[bool]:
        outer = self.mask, self.control_marks
        self.mask = self.mask if condition.all() else both(self.mask, condition)
        self.control_marks = merge(self.control_marks, marks)
        yield self.mask is None or bool(self.mask.any())
        self.mask, self.control_marks = outer

    def require_time(self, loop: Line) -> None:
        if time.monotonic() > self.deadline:
            raise TooSlow(f"This loop was still running after {self.options.seconds:g} s.", loop)

    def own_lanes(self) -> tuple[int, ...]:
        """The shape of the lanes that each run a statement for themselves, even where they all hold one value."""
        each = self.iteration if self.in_parallel else self.along(1, math.prod(self.launch.threads))
        return np.broadcast_shapes(np.shape(each), self.memory.block.shape)

    def blocks_of_rank(self, rank: Any) -> np.ndarray:
        """For each lane, that block of its cluster."""
        size = self.cluster_blocks.shape[1]
        if both(self.mask, (rank < 0) | (rank >= size)).any():
            raise SimulationError(f"This line names a block outside its cluster of {size}.", self.memory.line)
        blocks: np.ndarray = self.cluster_blocks[self.memory.block, np.clip(rank, 0, size - 1)]
        return blocks

    def write(self, access: Access, values: Any, marks: Marks, atomic: str | None = None) -> Any:
        allocation = access.storage.allocation
        values = convert(values, access.storage.values.dtype)
        marks = self.follow_nans(
            values, merge(marks, self.control_marks), allocation.name, access.indices, access.live
        )
        self.memory.store(access, values, marks, REDUCTIONS[atomic] if atomic else None)
        return values

    def follow_nans(self, values: Any, marks: Marks, name: str, indices: list[Any], live: Mask) -> Marks:
        """Keep a NaN's mark only while the value is NaN, and mark those that begin here."""
        if not self.options.follow_nans:
            return marks
        log, is_nan = self.memory.log, values != values
        marks = np.uint64(0) if marks is None else marks & ~mark_where(~is_nan, log.nan_bits)
        fresh, *indices = np.broadcast_arrays(both(live, is_nan & (marks & log.nan_bits == 0)), *indices)
        if not fresh.any():
            return marks
        index = tuple(int(each.flat[np.argmax(fresh)]) for each in indices)
        return marks | mark_where(
            fresh, log.note(Hazard("nan", name, index, self.memory.line, int(fresh.sum())))
        )
