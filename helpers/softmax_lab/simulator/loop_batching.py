"""Runs many steps of a long serial loop at once, as one more array axis.

Stepping through a row an element at a time costs Python's overhead at every element. Instead, `forecast` guesses what
the loop carries into each step, and every step runs from its guess, on its own copy. If each step ends with just what
the next one began with, the result is that of stepping, bit for bit. Where not, the work is undone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import arithmetic, conflicts
from . import program as ir
from .access import Access, both
from .executor import Executor
from .forecast import Forecast
from .number_types import is_float
from .record import Marks, merge
from .storage import Storage

FEWEST_STEPS, MOST_STEPS = 32, 4096
_FORECASTS_PER_STATEMENT = 10  # that take as long as one simulated statement
_MOST_LANES = 2048  # with more, NumPy's work outweighs Python's, and there is nothing to save
_MOST_ELEMENTS = 2**20  # in the arrays of one batch
_SAVED_PER_STEP = 8192  # a step's overhead costs about as much as saving this many elements for an undo
_MOST_MISSES = 4


@dataclass(frozen=True)
class LoopOutline:
    used: frozenset[ir.Allocation]
    stored: frozenset[ir.Allocation]
    cells: tuple[ir.Load, ...]  # stored at addresses that are the same at every step

    @property
    def carried(self) -> frozenset[ir.Allocation]:
        return frozenset(cell.buffer.allocation for cell in self.cells)


def outline(loop: ir.Serial) -> LoopOutline | None:
    """None unless the body is only assignments and branches."""
    if isinstance(loop.extent, ir.Const) and loop.extent.value <= FEWEST_STEPS:
        return None
    nodes = list(ir.walk(loop.body))
    for node in nodes:
        if isinstance(node, ir.Statement) and not isinstance(node, ir.Let | ir.Store | ir.If):
            return None
        if getattr(node, "atomic", None) or (
            isinstance(node, ir.Op) and node.name in arithmetic.ACROSS_THREADS
        ):
            return None
    uses = [ir.Load(node.buffer, node.indices) for node in nodes if isinstance(node, ir.Load | ir.Store)]
    stored = {node.buffer.allocation for node in nodes if isinstance(node, ir.Store)}
    changing = {loop.var, *(node.var for node in nodes if isinstance(node, ir.Let))}
    moving = {
        use.buffer.allocation
        for use in uses
        for node in ir.walk(use.indices)
        if isinstance(node, ir.Load) or (isinstance(node, ir.Var) and node in changing)
    }
    carried = {each for each in stored - moving if each.scope != "global"}
    cells = dict.fromkeys(use for use in uses if use.buffer.allocation in carried)
    return LoopOutline(frozenset(use.buffer.allocation for use in uses), frozenset(stored), tuple(cells))


def turned_inside_out(loop: ir.Serial) -> ir.Parallel | None:
    """A serial loop around one T.Parallel, moved inside it to be batched. In lockstep the two are the same."""
    if len(loop.body) != 1 or not isinstance(parallel := loop.body[0], ir.Parallel):
        return None
    sizes = ir.walk((loop.start, loop.extent, parallel.extents))
    if any(node is loop.var or isinstance(node, ir.Load) for node in sizes):
        return None
    inner = replace(loop, body=parallel.body)
    turned = replace(parallel, body=(inner,))
    if not outline(inner):
        return None
    facts = conflicts.study(turned)
    return None if facts.suspects or facts.private else turned


class LoopBatcher:
    """One run of one loop. `start` and `extent` may differ between lanes."""

    def __init__(
        self,
        executor: Executor,
        loop: ir.Serial,
        shape: LoopOutline,
        start: Any,
        extent: Any,
        marks: Marks,
    ) -> None:
        self.executor, self.memory, self.loop, self.shape = executor, executor.memory, loop, shape
        self.start, self.extent, self.extent_marks = start, extent, marks
        self.axis, self.misses = executor.open_axes, 0
        sizes = {each: self.memory.storages[each].values.size for each in shape.used}
        lanes = self.memory.block.size * executor.thread.size * executor.iteration.size
        widest = max([lanes, *(sizes[each] for each in shape.carried)])
        self.most = 0 if lanes > _MOST_LANES else min(MOST_STEPS, _MOST_ELEMENTS // widest)
        self.fewest = max(FEWEST_STEPS, sum(sizes.values()) // _SAVED_PER_STEP)
        self.end = int(extent.max())

    @property
    def given_up(self) -> bool:
        return self.misses >= _MOST_MISSES

    def run_batch(self, first: int) -> int:
        """Run as many steps as can be proved, from number `first` on, and say how many."""
        steps = min(self.end - first, self.most)
        if steps < self.fewest or self.given_up:
            return 0
        trails = self._guess(first, steps)
        while (proved := self._attempt(first, steps, trails)) < steps:
            self.misses += 1
            if proved < self.fewest:
                return 0
            steps = proved
        return steps

    @contextmanager
    def _open(self, first: int, steps: int) -> Iterator[np.ndarray]:
        executor = self.executor
        outer = executor.mask, executor.control_marks
        count = first + executor.along(self.axis, steps)
        executor.variables[self.loop.var] = self.start + count.astype(self.loop.var.dtype), None
        self.memory.step = count
        running = executor.mask = both(executor.mask, count < self.extent)
        executor.control_marks = merge(executor.control_marks, self.extent_marks)
        yield running
        executor.mask, executor.control_marks = outer
        self.memory.step = np.int64(0)

    def _guess(self, first: int, steps: int) -> dict[ir.Load, np.ndarray]:
        if not self.shape.cells:
            return {}
        undo = self.memory.checkpoint(self.shape.used, self.shape.stored)
        with self._open(first, steps) as running:
            accesses = {cell: self.executor.locate(cell.buffer, cell.indices)[0] for cell in self.shape.cells}
            now = {cell: access.gather(access.storage.values) for cell, access in accesses.items()}
            trails = Forecast(self.executor, self.axis, steps, now).trails(self.loop.body, running)
        self.executor.work += steps * len(self.shape.cells) / _FORECASTS_PER_STATEMENT
        undo()
        return trails

    def _attempt(self, first: int, steps: int, trails: dict[ir.Load, np.ndarray]) -> int:
        """How many steps are proved. Unless all are, nothing has changed."""
        executor, storages = self.executor, self.memory.storages
        undo = self.memory.checkpoint(self.shape.used, self.shape.stored)
        step = executor.along(self.axis, steps)
        originals = {each: storages[each] for each in self.shape.carried}
        storages.update({each: _one_for_each(step, original) for each, original in originals.items()})
        for cell, trail in trails.items():
            access = executor.locate(cell.buffer, cell.indices)[0]
            addresses, values = access.of_live(trail.take(range(steps), self.axis))
            access.storage.values[addresses] = values
        before = {each: _state(storages[each], steps) for each in originals}
        accesses = executor.accesses = []
        with self._open(first, steps):
            executor.execute(self.loop.body)
        executor.accesses = None
        follows = np.ones(steps, bool)
        copies = {each: storages[each] for each in originals}
        storages.update(originals)
        for each, copy in copies.items():
            ended = np.concatenate([_state(originals[each], 1), _state(copy, steps)[:-1]])
            follows &= (before[each] == ended).all(axis=1)
        proved = steps if follows.all() else int(np.argmin(follows))
        if any(
            _steps_meet(accesses, storages[each], step) for each in self.shape.stored - self.shape.carried
        ):
            proved = 0
        if proved < steps:
            undo()
            return proved
        for each, copy in copies.items():
            last = slice(-originals[each].values.size, None)
            assert copy.marks is not None
            originals[each].restore((copy.values[last].copy(), copy.marks[last].copy()))
        return steps


def _one_for_each(step: np.ndarray, original: Storage) -> Storage:
    copy = Storage(original.allocation, original.shape, step * original.owner.size + original.owner)
    copy.restore((np.tile(original.values, step.size), np.tile(_marks(original), step.size)))
    copy.safe_value = original.safe_value
    return copy


def _marks(storage: Storage) -> np.ndarray:
    return np.zeros(storage.values.size, np.uint64) if storage.marks is None else storage.marks


def _state(storage: Storage, steps: int) -> np.ndarray:
    """A row of bytes for each step: its values, with every NaN alike, and their marks."""
    values = storage.values.copy()
    if is_float(storage.allocation.dtype):
        values[values != values] = np.nan
    return np.concatenate(
        [each.view(np.uint8).reshape(steps, -1) for each in (values, _marks(storage))], axis=1
    )


def _steps_meet(accesses: list[Access], storage: Storage, step: np.ndarray) -> bool:
    """Whether two steps touch one element, so that their order could matter."""
    touched = [access.of_live(step) for access in accesses if access.storage is storage]
    toucher = np.empty(storage.values.size, step.dtype)
    for addresses, steps in touched:
        toucher[addresses] = steps
    return any((toucher[addresses] != steps).any() for addresses, steps in touched)
