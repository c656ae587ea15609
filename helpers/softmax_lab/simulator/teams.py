"""A tile operation is shared out among a team of threads, and happens once. So it runs without the threads' axis."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import program as ir
from .arithmetic import ACROSS_THREADS
from .executor import Executor
from .memory import differ
from .storage import Storage


@dataclass(frozen=True)
class _Needs:
    variables: set[ir.Var]
    own: set[ir.Allocation]  # the threads' own arrays and variables
    stored: set[ir.Allocation]
    shuffles: bool


def _needs_of(operation: ir.Collective) -> _Needs:
    nodes = list(ir.walk(operation))
    used = {node.buffer.allocation for node in nodes if isinstance(node, ir.Load | ir.Store | ir.Region)}
    stored = {node.buffer.allocation for node in nodes if isinstance(node, ir.Store)}
    stored |= {node.target.buffer.allocation for node in nodes if isinstance(node, ir.TileOperation)}
    return _Needs(
        ir.free_variables(nodes),
        {each for each in used if each.scope == "thread"},
        stored,
        any(isinstance(node, ir.Op) and node.name in ACROSS_THREADS for node in nodes),
    )


class Teams:
    def __init__(self, machine: Executor) -> None:
        self.machine = machine
        self._needs: dict[ir.Collective, _Needs] = {}

    def as_one(self, operation: ir.Collective) -> AbstractContextManager[None]:
        has_thread_axis = self.machine.thread.size > 1 and not self.machine.in_parallel
        return self._without_thread_axis(operation) if has_thread_axis else nullcontext()

    @contextmanager
    def _without_thread_axis(self, operation: ir.Collective) -> Iterator[None]:
        """The first running thread of each block stands for the team, unless they differ in a value that it uses."""
        machine = self.machine
        if operation not in self._needs:
            self._needs[operation] = _needs_of(operation)
        needs, storages = self._needs[operation], machine.memory.storages
        shape = (machine.memory.block.size, machine.thread.size)
        lanes = np.broadcast_shapes(machine.memory.block.shape, machine.thread.shape)

        def by_thread(array: Any) -> Any:
            return np.broadcast_to(array, lanes).reshape(shape)

        running = by_thread(True if machine.mask is None else machine.mask)
        self._require_whole_team(operation, running)
        blocks = machine.cluster_blocks[:, 0] if operation.paired else np.arange(shape[0])
        first, takes_part = running.argmax(axis=1)[blocks], running.any(axis=1)[blocks]
        variables = {var: machine.variables[var] for var in needs.variables if var in machine.variables}
        own = {each: storages[each] for each in needs.own}
        tables = [by_thread(values)[..., None] for values, _ in variables.values() if np.ndim(values)]
        tables += [each.values.reshape(*shape, -1) for each in own.values()]
        if needs.shuffles or any(
            (differ(each, each[blocks, first, None]).any(axis=2) & running).any() for each in tables
        ):
            yield
            return

        def of_first(array: Any) -> Any:
            if np.ndim(array) == 0:
                return array
            chosen = by_thread(array)[blocks, first]
            running_ones = chosen[takes_part]
            if running_ones.size and (running_ones == running_ones[0]).all():
                return running_ones[0]
            return chosen.reshape(machine.memory.block.shape)

        outer = machine.mask, machine.thread, machine.control_marks
        machine.mask = None if takes_part.all() else takes_part.reshape(machine.memory.block.shape)
        machine.thread, machine.control_marks = machine.along(1, 1), of_first(machine.control_marks)
        machine.variables.update(
            {var: (of_first(values), of_first(marks)) for var, (values, marks) in variables.items()}
        )
        storages.update(
            {each: _copy_of(storage, blocks * shape[1] + first, machine) for each, storage in own.items()}
        )
        yield
        for allocation in own.keys() & needs.stored:
            _hand_back(storages[allocation], own[allocation], running)
        storages.update(own)
        machine.variables.update(variables)
        machine.mask, machine.thread, machine.control_marks = outer

    def _require_whole_team(self, operation: ir.Collective, running: Any) -> None:
        if (team := operation.team) is None or self.machine.mask is None:
            return
        present = running.reshape(len(running), -1, self.machine.launch.threads[0]).any(axis=1)
        if (present.any(axis=1) & ~present[:, team.start : team.stop].all(axis=1)).any():
            raise ir.Unsupported(
                f"a tile operation or a T.Parallel loop that TileLang shares among {len(team)} threads, and that "
                "only some of them get to",
                operation.line,
            )


def _copy_of(storage: Storage, owners: np.ndarray, machine: Executor) -> Storage:
    copy = Storage(storage.allocation, storage.shape, machine.memory.block)
    copy.values = storage.values.reshape(-1, storage.size)[owners].ravel()
    copy.marks = None if storage.marks is None else storage.marks.reshape(-1, storage.size)[owners].ravel()
    return copy


def _hand_back(copy: Storage, storage: Storage, running: np.ndarray) -> None:
    if copy.marks is None:  # nothing was stored
        return
    if storage.marks is None:
        storage.marks = np.zeros(storage.values.size, np.uint64)
    for new, old in ((copy.values, storage.values), (copy.marks, storage.marks)):
        np.copyto(old.reshape(*running.shape, -1), new.reshape(len(running), 1, -1), where=running[..., None])
