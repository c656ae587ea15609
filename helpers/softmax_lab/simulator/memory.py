"""Loads and stores for many lanes at once, with the hazards that they meet."""

from collections.abc import Callable, Set
from typing import Any

import numpy as np

from .access import Access, both
from .program import Allocation, Line
from .record import UNWRITTEN, Hazard, HazardKind, HazardLog, Marks, mark_where, merge
from .storage import Storage

_CHANGED_BY_STORES = ("values", "marks", "writes", "written_by", "written_in")
MANY_BLOCKS = -2


class Memory:
    def __init__(self) -> None:
        self.storages: dict[Allocation, Storage] = {}
        self.log = HazardLog()
        self.line = Line(0)
        # A launch or a cluster barrier starts an epoch. Blocks may share data only across epochs.
        self.epoch = self.launch_epoch = 0
        self.cluster_epoch = 0  # the epoch that began with the last cluster barrier that has been waited for
        self.block: Any = np.int64(0)
        self.step: Any = np.int64(0)  # in a batch, each lane's step of the serial loop
        self.cluster_of = np.zeros(1, np.int64)
        self.counting = True
        self.blocks_signal = False  # they order their accesses by atomics, which is not followed
        # Gets each access to shared memory, and whether it stores.
        self.on_shared_access: Callable[[Access, bool], Marks] | None = None

    def checkpoint(self, used: Set[Allocation], stored: Set[Allocation]) -> Callable[[], None]:
        """A function to call once, which undoes the loads from `used` and the stores to `stored` that follow."""
        log, saved = self.log.copy(), []
        for allocation in used:
            storage = self.storages[allocation]
            names = _CHANGED_BY_STORES if allocation in stored else ()
            for name in (*names, "reads"):
                if hasattr(storage, name):
                    array = getattr(storage, name)
                    saved.append((storage, name, None if array is None else array.copy()))

        def undo() -> None:
            self.log = log
            for storage, name, array in saved:
                setattr(storage, name, array)

        return undo

    def hazard(
        self, kind: HazardKind, access: Access, where: Any, between_blocks: bool = False
    ) -> np.ndarray:
        """Note a hazard in the lanes `where`, and give marks for them."""
        where, *indices = np.broadcast_arrays(where, *access.indices)
        first = int(np.argmax(where))
        allocation = access.storage.allocation
        index = () if allocation.starts_at_zero else tuple(int(index.flat[first]) for index in indices)
        found = Hazard(kind, allocation.name, index, self.line, int(where.sum()), scope=allocation.scope)
        found.between_blocks = between_blocks
        if kind == "out_of_bounds_read" and allocation.scope == "global":
            found.cells.append(np.stack([each[where] for each in indices], axis=1))
        return mark_where(where, self.log.note(found))

    def load(self, access: Access) -> tuple[Any, Marks]:
        storage = access.storage
        values = access.gather(storage.values)
        marks: Marks = None
        if storage.marks is not None and (found := access.gather_if_any(storage.marks)) is not None:
            marks = found if access.live is None else np.where(access.live, found, np.uint64(0))
            if (unwritten := marks >= UNWRITTEN).any():
                marks = (marks & ~UNWRITTEN) | self.hazard("uninitialised_read", access, unwritten)
        if storage.allocation.scope == "global":
            if self.counting:
                np.add.at(storage.reads, access.distinct(self.block, self.step), np.int32(1))
            if storage.marks is not None:
                marks = merge(marks, self._race_between_blocks(access, True))
        elif self.on_shared_access and storage.allocation.scope == "shared":
            marks = merge(marks, self.on_shared_access(access, False))
        if access.outside is not None:
            values = np.where(access.outside, values.dtype.type(storage.safe_value), values)
            marks = merge(marks, self.hazard("out_of_bounds_read", access, access.outside))
        return values, marks

    def store(self, access: Access, values: Any, marks: Marks, combine: np.ufunc | None = None) -> None:
        storage = access.storage
        is_global = storage.allocation.scope == "global"
        if access.outside is not None:
            self.hazard("out_of_bounds_write", access, access.outside)
        if combine:
            marks = merge(marks, self.marks_of_old_value(access))
        elif is_global:
            changed = differ(access.gather(storage.values), values)
            marks = merge(marks, self._race_between_blocks(access, changed))
        elif self.on_shared_access and storage.allocation.scope == "shared":
            marks = merge(marks, self.on_shared_access(access, True))
        if storage.marks is None:
            storage.marks = np.zeros(storage.values.size, np.uint64)
        marks = np.uint64(0) if marks is None else marks
        if not (combine or is_global):
            access.scatter((storage.values, values), (storage.marks, marks))
            return
        addresses, flat, blocks, flat_marks = access.of_live(values, self.block, marks)
        if combine:
            combine.at(storage.values, addresses, flat)
            storage.marks[addresses] = 0
            if flat_marks.any():
                np.bitwise_or.at(storage.marks, addresses, flat_marks)
        else:
            storage.values[addresses] = flat
            storage.marks[addresses] = flat_marks
        if is_global:
            np.add.at(storage.writes, addresses, np.int32(self.counting))
            storage.written_by[addresses], storage.written_in[addresses] = blocks, self.epoch
            if combine:
                storage.written_by[addresses[storage.written_by[addresses] != blocks]] = MANY_BLOCKS

    def flag_race(self, access: Access, where: Any) -> None:
        """Mark elements that are already stored as the outcome of a race."""
        where = both(access.live, where)
        if where is not None and where.any():
            addresses, marks = access.of_live(self.hazard("data_race", access, where))
            assert access.storage.marks is not None
            np.bitwise_or.at(access.storage.marks, addresses, marks)

    def marks_of_old_value(self, access: Access) -> Marks:
        if access.storage.marks is None:
            return None
        old = access.gather(access.storage.marks)
        unwritten = both(access.live, old >= UNWRITTEN)
        assert unwritten is not None
        fresh = self.hazard("uninitialised_read", access, unwritten) if unwritten.any() else None
        return merge(old & ~UNWRITTEN, fresh)

    def _race_between_blocks(self, access: Access, matters: Any) -> Marks:
        storage = access.storage
        written_in = access.gather(storage.written_in)
        if self.blocks_signal or written_in.max() < self.launch_epoch:
            return None
        writer = access.gather(storage.written_by)
        same_cluster = (
            self.cluster_of[np.clip(writer, 0, self.cluster_of.size - 1)] == self.cluster_of[self.block]
        )
        ordered = (written_in < self.launch_epoch) | ((written_in < self.cluster_epoch) & same_cluster)
        racing = both(access.live, (writer != self.block) & ~ordered & matters)
        if racing is None or not racing.any():
            return None
        return self.hazard("data_race", access, racing, between_blocks=True)


def differ(a: Any, b: Any) -> Any:
    return (a != b) & ((a == a) | (b == b))
