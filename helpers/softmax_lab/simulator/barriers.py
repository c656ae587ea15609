"""The mbarriers and named barriers of each block. One counts arrivals, and at its count a phase ends."""

from collections.abc import Callable

import numpy as np

from . import program as ir
from .executor import Executor
from .ordering import Ordering

ByThread = Callable[[ir.Expr], np.ndarray]


class Deadlock(ir.SimulationError):
    """On a GPU, the kernel would never end."""


class Barriers:
    """`lanes` has a row for each block and a column for each thread."""

    def __init__(self, machine: Executor, ordering: Ordering) -> None:
        self.machine, self.ordering = machine, ordering
        blocks, threads = machine.memory.block.size, machine.thread.size
        self.counts = np.tile(machine.launch.barriers, (blocks, 1))
        self.arrived, self.phases, self.missing_bytes = (np.zeros_like(self.counts) for _ in range(3))
        self.waiting = np.zeros((blocks, threads), bool)
        self.slots = np.zeros((blocks, threads), np.int64)  # of the waiting threads
        self.waits_at = np.zeros((blocks, threads), np.int32)  # a place in `lines`
        self.lines: list[ir.Line] = []

    def arrive(self, arrival: ir.Arrive, lanes: np.ndarray, by_thread: ByThread) -> None:
        slots = by_thread(arrival.slot)
        if arrival.waits:
            self._hold(lanes, slots, arrival.line)
        if arrival.by_tensor_core:
            lanes = lanes & (np.arange(lanes.shape[1]) == lanes.argmax(axis=1)[:, None])
        if arrival.count is not None:
            self.counts[lanes.nonzero()[0], slots[lanes]] = by_thread(arrival.count)[lanes]
        for blocks in self._owners(arrival, lanes, by_thread):
            np.add.at(self.arrived, (blocks, slots[lanes]), 1)
        self.ordering.arrive(lanes, slots, arrival.by_tensor_core)
        if (self.arrived > self.counts).any():
            raise ir.Unsupported(
                f"more arrivals at a barrier than the {self.counts[self.arrived > self.counts][0]} that it counts, "
                "which leaves its phase to chance",
                arrival.line,
            )
        self._end_phases()

    def expect_bytes(self, news: ir.ExpectBytes, lanes: np.ndarray, by_thread: ByThread) -> None:
        for blocks in self._owners(news, lanes, by_thread):
            np.add.at(self.missing_bytes, (blocks, by_thread(news.slot)[lanes]), by_thread(news.size)[lanes])
        self._end_phases()

    def _owners(
        self, use: ir.Arrive | ir.ExpectBytes, lanes: np.ndarray, by_thread: ByThread
    ) -> list[np.ndarray]:
        """For each barrier that the lanes address, its block."""
        shape = np.broadcast_shapes(self.machine.memory.block.shape, self.machine.thread.shape)
        named = (self.machine.blocks_of_rank(by_thread(rank).reshape(shape)) for rank in use.ranks)
        return [each.reshape(lanes.shape)[lanes] for each in named] or [lanes.nonzero()[0]]

    def _end_phases(self) -> None:
        if (ended := (self.arrived == self.counts) & (self.counts > 0) & (self.missing_bytes == 0)).any():
            self.arrived[ended] = 0
            self.phases += ended
            self.ordering.end_phases(ended)
            released = self.waiting & np.take_along_axis(ended, self.slots, axis=1)
            self.waiting &= ~released
            self.ordering.pass_barrier(released, self.slots)

    def wait(self, wait: ir.Wait, lanes: np.ndarray, by_thread: ByThread) -> None:
        """A thread waits while the barrier is in a phase of the parity that it names."""
        slots = np.where(lanes, by_thread(wait.slot), 0)
        held = lanes & (np.take_along_axis(self.phases, slots, axis=1) % 2 == by_thread(wait.parity) % 2)
        self._hold(held, slots, wait.line)
        self.ordering.pass_barrier(lanes & ~held, slots)

    def _hold(self, lanes: np.ndarray, slots: np.ndarray, line: ir.Line) -> None:
        if line not in self.lines:
            self.lines.append(line)
        self.waiting |= lanes
        self.slots[lanes], self.waits_at[lanes] = slots[lanes], self.lines.index(line)

    def require_none_waiting(self) -> None:
        if not self.waiting.any():
            return
        block, thread = np.argwhere(self.waiting)[0]
        slot, line = self.slots[block, thread], self.lines[self.waits_at[block, thread]]
        arrived, count, missing = (
            each[block, slot] for each in (self.arrived, self.counts, self.missing_bytes)
        )
        state = (
            f"has had {arrived} of its {count} arrivals"
            if arrived < count
            else f"expects {missing} more bytes"
        )
        raise Deadlock(
            f"This kernel would never end. At line {line}, thread {thread} waits for a barrier that {state}, and "
            "every other thread has ended or waits too.",
            line,
        )
