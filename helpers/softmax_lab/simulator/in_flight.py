"""Asynchronous copies and Hopper's products. They are done at once, but their results are marked until a wait."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from .access import Access
from .executor import Executor
from .program import Engine
from .record import merge
from .undefined import Undefined

_WARP_GROUP = 128
_DEEDS = {
    "async_copy": "started a copy whose result is used before `T.ptx_wait_group` has waited for it",
    "wgmma": "started a product whose result is used before `T.wait_wgmma` has waited for it",
}

_Group = list[tuple[Access, np.uint64]]


class InFlight:
    def __init__(self, machine: Executor) -> None:
        self.machine = machine
        self._groups: dict[tuple[Engine, int], list[_Group]] = defaultdict(lambda: [[]])  # the last is open
        self._stores: list[Access] | None = None

    def _queues(self, engine: Engine) -> list[list[_Group]]:
        """Those of the running warp groups."""
        mask, threads = self.machine.mask, self.machine.thread
        if mask is not None and mask.ndim and mask.shape[1] > 1:
            threads = np.flatnonzero(mask.swapaxes(0, 1).reshape(mask.shape[1], -1).any(axis=1))
        return [self._groups[engine, group] for group in np.unique(threads // _WARP_GROUP)]

    @contextmanager
    def starting(self, engine: Engine) -> Iterator[None]:
        machine = self.machine
        bit = machine.memory.log.note(
            Undefined("undefined", engine, (), machine.memory.line, deed=_DEEDS[engine])
        )
        outer, machine.control_marks, self._stores = (
            machine.control_marks,
            merge(machine.control_marks, bit),
            [],
        )
        yield
        for queue in self._queues(engine):
            queue[-1] += [(access, bit) for access in self._stores]
        machine.control_marks, self._stores = outer, None

    def note(self, store: Access) -> None:
        if self._stores is not None:
            self._stores.append(store)

    def commit(self, engine: Engine) -> None:
        for queue in self._queues(engine):
            queue.append([])

    def finish(self, engine: Engine, pending: int) -> None:
        for queue in self._queues(engine):
            while len(queue) > pending + 1:
                for access, bit in queue.pop(0):
                    assert access.storage.marks is not None
                    access.scatter((access.storage.marks, access.gather(access.storage.marks) & ~bit))
