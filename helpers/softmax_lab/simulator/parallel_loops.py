"""Runs the iterations of a T.Parallel loop as array axes, and settles what happens where they depend on each other."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from . import conflicts, own_values
from . import program as ir
from .executor import Executor
from .record import Hazard
from .storage import Storage, require_size


class ParallelLoops:
    outermost: ir.Parallel  # of those that are open

    def __init__(self, machine: Executor) -> None:
        self.machine = machine
        self.facts: dict[ir.Parallel, conflicts.LoopFacts] = {}
        self.counters: dict[ir.Var, np.ndarray] = {}

    def thread(self) -> Any:
        """The thread that takes each open iteration."""
        if (thread := self.outermost.thread()) is None:
            raise ir.Unsupported(
                "T.print in a T.Parallel loop whose threads are not known", self.machine.memory.line
            )
        return self.machine.evaluate(thread)[0] + (self.outermost.team or range(1)).start

    def run(self, loop: ir.Parallel) -> None:
        machine = self.machine
        if loop not in self.facts:
            self.facts[loop] = conflicts.study(loop)
        facts = self.facts[loop]
        outer = machine.open_axes, machine.in_parallel, machine.suspects, machine.touches, machine.iteration
        limits = [machine.evaluate(extent)[0] for extent in loop.extents]
        if machine.mask is not None and any(each.ndim for each in limits):
            limits = [np.where(machine.mask, each, 0) if np.ndim(each) else each for each in limits]
        sizes = [int(limit.max()) for limit in limits]
        if min(sizes) <= 0:
            return
        require_size(
            math.prod(sizes) * machine.iteration.size * machine.memory.block.size, "This loop", loop.line
        )
        inside: Any = np.True_
        for var, size, limit in zip(loop.vars, sizes, limits, strict=True):
            position = machine.along(machine.open_axes, size)
            machine.variables[var] = self._counter(var, position), None
            machine.iteration = machine.iteration * size + position
            machine.open_axes += 1
            if np.ndim(limit):
                inside = inside & (position < limit)
        if not machine.in_parallel:
            self.outermost = loop
            inside = inside & own_values.taken_by(loop, facts, machine)
        machine.in_parallel, machine.suspects, machine.touches = True, facts.suspects, []
        with machine.only(inside), self._privatised(facts.private, loop):
            before = [
                (machine.memory.storages[each], machine.memory.storages[each].snapshot())
                for each in facts.stored
                if facts.suspects
            ]
            machine.execute(loop.body)
            if conflicts.clash(machine.touches, machine.iteration, machine.memory.block):
                self._settle_conflict(loop, sizes, before)
        machine.open_axes, machine.in_parallel, machine.suspects, machine.touches, machine.iteration = outer

    def _counter(self, var: ir.Var, position: np.ndarray) -> np.ndarray:
        """The same array each time that the loop runs, so that the addresses made from it are kept too."""
        if var not in self.counters or self.counters[var].shape != position.shape:
            self.counters[var] = position.astype(var.dtype)
        return self.counters[var]

    def _settle_conflict(
        self, loop: ir.Parallel, sizes: list[int], before: list[tuple[Storage, Any]]
    ) -> None:
        """Iterations that depend on each other are sound only if TileLang gives them to one thread."""
        machine, thread = self.machine, loop.thread()
        actor = machine.iteration if thread is None else machine.evaluate(thread)[0]
        if found := conflicts.clash(machine.touches, actor, machine.memory.block):
            machine.memory.line = found[0].line
            machine.memory.flag_race(found[0].access, found[1])
            return
        # That thread takes them in order. Keep in lockstep the leading axes that are free of conflict.
        free = max(
            count
            for count in range(len(sizes))
            if not conflicts.clash(
                machine.touches, machine.iteration // math.prod(sizes[count:]), machine.memory.block
            )
        )
        for storage, snapshot in before:
            storage.restore(snapshot)
        body = loop.body
        for var, extent in zip(loop.vars[free:][::-1], loop.extents[free:][::-1], strict=True):
            body = (ir.Serial(loop.line, var, ir.Const(0, var.dtype), extent, body),)
        machine.suspects, machine.memory.counting = frozenset(), False
        machine.execute(body)
        machine.memory.counting = True

    @contextmanager
    def _privatised(self, allocations: frozenset[ir.Allocation], loop: ir.Parallel) -> Iterator[None]:
        """A thread's variable is good scratch within one iteration, but carries nothing to the next."""
        machine = self.machine
        storages = machine.memory.storages
        originals = {each: storages[each] for each in allocations if np.size(machine.iteration) > 1}
        bits = {}
        for allocation, original in originals.items():
            if machine.thread.size > 1:
                raise ir.Unsupported(
                    "a thread's variable that changes in T.Parallel, beside thread indices", loop.line
                )
            lanes = machine.iteration.size
            private = storages[allocation] = Storage(
                allocation, original.shape, original.owner * lanes + machine.iteration
            )
            private.values = np.repeat(original.values.reshape(-1, original.size), lanes, axis=0).ravel()
            bits[allocation] = machine.memory.log.note(
                Hazard("data_race", allocation.name, (), loop.line, scope="thread")
            )
            private.marks = np.full(private.values.size, bits[allocation])
        yield
        for allocation, original in originals.items():
            original.marks = np.full(original.values.size, bits[allocation])
            storages[allocation] = original
