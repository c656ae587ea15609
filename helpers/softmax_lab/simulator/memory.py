"""Loads and stores for many lanes at once. A lane is one iteration, in one thread, of one block."""

import math
from collections.abc import Callable, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from .number_types import is_float, numpy_type
from .program import Allocation, Line, TooLarge, Unsupported
from .record import UNWRITTEN, Hazard, HazardKind, HazardLog, Marks, mark_where, merge

MAX_ELEMENTS = 2**25
NOBODY, MANY_BLOCKS = -1, -2
_CHANGED_BY_STORES = ("values", "marks", "writes", "written_by", "written_in")

Mask = np.ndarray | None  # the lanes that are running; None for all


def both(a: Mask, b: Any) -> Any:
    return b if a is None else a if b is None else a & b


def require_size(elements: int, what: str, line: Line | None = None) -> None:
    if elements > MAX_ELEMENTS:
        raise TooLarge(
            f"{what} has {elements:,} elements, and the simulator's limit is {MAX_ELEMENTS:,}.", line
        )


class Storage:
    """Every copy of one allocation, end to end. `owner` gives each lane the number of its copy."""

    def __init__(self, allocation: Allocation, shape: tuple[int, ...], owner: Any = None) -> None:
        self.allocation, self.shape, self.size = allocation, shape, math.prod(shape)
        self.owner = np.int64(0) if owner is None else owner
        total = self.size * np.size(self.owner)
        require_size(total, allocation.name if owner is None else f"{allocation.name}, over all blocks,")
        blank = np.nan if is_float(allocation.dtype) and not allocation.starts_at_zero else 0
        self.values = np.full(total, blank, numpy_type(allocation.dtype))
        self.marks: np.ndarray | None = None if allocation.starts_at_zero else np.full(total, UNWRITTEN)
        self.safe_value: Any = 0
        if allocation.scope == "global":
            self.reads, self.writes = np.zeros(total, np.int32), np.zeros(total, np.int32)
            self.written_by = np.full(total, NOBODY, np.int32)
            self.written_in = np.full(total, -1, np.int32)  # the epoch: see Memory

    def snapshot(self) -> tuple[np.ndarray, np.ndarray | None]:
        return self.values.copy(), None if self.marks is None else self.marks.copy()

    def restore(self, snapshot: tuple[np.ndarray, np.ndarray | None]) -> None:
        self.values, self.marks = snapshot


@dataclass
class Access:
    """Where each lane of one load or store lands."""

    storage: Storage
    indices: list[Any]
    addresses: Any
    live: Mask  # running and in bounds
    outside: Mask

    def under(self, mask: Mask) -> "Access":
        if mask is None:
            return self
        outside = None if self.outside is None else self.outside & mask
        outside = outside if outside is not None and outside.any() else None
        return Access(self.storage, self.indices, self.addresses, both(mask, self.live), outside)

    def of_live(self, *arrays: Any) -> list[np.ndarray]:
        """The addresses and `arrays`, flat, for the live lanes."""
        shape = np.broadcast(self.addresses, True if self.live is None else self.live, *arrays).shape
        spread = [_spread(array, shape) for array in (self.addresses, *arrays)]
        if self.live is None:
            return [array.ravel() for array in spread]
        live = _spread(self.live, shape)
        return [array[live] for array in spread]

    def distinct(self, *apart: Any) -> np.ndarray:
        """The live addresses, flat. Along an axis where neither they nor `apart` vary, the lanes share one load."""
        live = self.live
        if live is not None and live.ndim:
            shape = np.broadcast(self.addresses, *apart).shape
            if shared := tuple(axis for axis, size in enumerate(live.shape) if size > shape[axis]):
                live = np.asarray(live.any(axis=shared, keepdims=True))
        return Access(self.storage, self.indices, self.addresses, live, None).of_live(*apart)[0]


def _spread(array: Any, shape: tuple[int, ...]) -> np.ndarray:
    """np.broadcast_to, but several times faster on the small arrays of an element-by-element loop."""
    if array.shape == shape:
        return np.asarray(array)
    spread = np.empty(shape, array.dtype)
    spread[...] = array
    return spread


class Memory:
    def __init__(self) -> None:
        self.storages: dict[Allocation, Storage] = {}
        self.log = HazardLog()
        self.line = Line(0)
        # A launch or a cluster barrier starts an epoch. Blocks may share data only across epochs.
        self.epoch = self.launch_epoch = 0
        self.block: Any = np.int64(0)
        self.step: Any = np.int64(0)  # in a batch, each lane's step of the serial loop
        self.cluster_of = np.zeros(1, np.int64)
        self.counting = True
        self.blocks_signal = False  # they order their accesses by atomics, which is not followed
        self.on_shared_access: Callable[[Access, bool], Marks] | None = (
            None  # (the access, whether it stores)
        )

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

    def locate(self, storage: Storage, shape: list[int], indices: list[Any], strides: list[int]) -> Access:
        """For every lane; `Access.under` then leaves out those that are not running."""
        if (
            strides
            and sum((size - 1) * step for size, step in zip(shape, strides, strict=True)) >= storage.size
        ):
            raise Unsupported(f"a view whose strides lead outside {storage.allocation.name}", self.line)
        addresses, inside, stride = storage.owner * storage.size, None, math.prod(shape)
        for axis, (index, extent) in enumerate(zip(indices, shape, strict=True)):
            stride = strides[axis] if strides else stride // max(extent, 1)
            low, high = (index.min(), index.max()) if index.ndim else (index, index)
            if low < 0 or high >= extent:
                inside = both(inside, (index >= 0) & (index < extent))
                index = np.minimum(np.maximum(index, 0), extent - 1)
            addresses = addresses + index * np.int64(stride)
        return Access(storage, indices, addresses, inside, None if inside is None else ~inside)

    def load(self, access: Access) -> tuple[Any, Marks]:
        storage = access.storage
        values = storage.values.take(access.addresses)
        marks: Marks = None
        if storage.marks is not None and (found := storage.marks.take(access.addresses)).any():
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
            changed = differ(storage.values.take(access.addresses), values)
            marks = merge(marks, self._race_between_blocks(access, changed))
        elif self.on_shared_access and storage.allocation.scope == "shared":
            marks = merge(marks, self.on_shared_access(access, True))
        if storage.marks is None:
            storage.marks = np.zeros(storage.values.size, np.uint64)
        addresses, flat, blocks, flat_marks = access.of_live(
            values, self.block, np.uint64(0) if marks is None else marks
        )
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
        old = access.storage.marks.take(access.addresses)
        unwritten = both(access.live, old >= UNWRITTEN)
        assert unwritten is not None
        fresh = self.hazard("uninitialised_read", access, unwritten) if unwritten.any() else None
        return merge(old & ~UNWRITTEN, fresh)

    def _race_between_blocks(self, access: Access, matters: Any) -> Marks:
        storage = access.storage
        written_in = storage.written_in.take(access.addresses)
        if self.blocks_signal or written_in.max() < self.launch_epoch:
            return None
        writer = storage.written_by.take(access.addresses)
        same_cluster = (
            self.cluster_of[np.clip(writer, 0, self.cluster_of.size - 1)] == self.cluster_of[self.block]
        )
        ordered = (written_in < self.launch_epoch) | ((written_in < self.epoch) & same_cluster)
        racing = both(access.live, (writer != self.block) & ~ordered & matters)
        if racing is None or not racing.any():
            return None
        return self.hazard("data_race", access, racing, between_blocks=True)


def differ(a: Any, b: Any) -> Any:
    return (a != b) & ((a == a) | (b == b))
