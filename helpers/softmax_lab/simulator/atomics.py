"""Atomic updates, and those of a reducer. Lanes that meet at one element take turns in the order of their numbers."""

from dataclasses import replace
from typing import Any

import numpy as np

from . import arithmetic
from .access import Access
from .conversions import convert
from .executor import Executor
from .fast_math import flushed
from .program import Store
from .record import Marks, merge


def update(machine: Executor, store: Store, access: Access, values: Any, marks: Marks) -> Any:
    """Gives each lane's value, as it was combined with what is stored."""
    assert store.atomic
    scope = store.buffer.allocation.scope
    values = convert(values, access.storage.values.dtype)
    values = np.broadcast_to(values, np.broadcast_shapes(np.shape(values), machine.own_lanes()))
    if scope == "fragment":
        machine.write(*_by_element(access, machine.as_operand(values), marks, store.atomic), store.atomic)
        return values
    if store.atomic == "sum" and scope == "global":
        values = flushed(values)  # by the memory's own adder, with or without fast math
    if store.atomic in ("max", "min"):  # it stores what compares as better, and against NaN nothing does
        old = access.gather(access.storage.values)
        values = np.where(old != old, old, values)
    if store.previous:
        found = _found(access, values, arithmetic.REDUCTIONS[store.atomic])
    machine.write(access, values, marks, store.atomic)
    if store.previous:
        # Any of the lanes could have come first, so each has the marks of them all.
        found_marks = merge(marks, machine.memory.marks_of_old_value(access))
        if access.outside is not None:
            deed = f"took the previous value of an atomic outside {store.buffer.allocation.name}"
            found_marks = merge(found_marks, machine.flag_undefined(deed, access.outside))
        machine.variables[store.previous] = found, found_marks
    return values


def _by_element(access: Access, values: Any, marks: Marks, kind: str) -> tuple[Access, Any, Marks]:
    """A reducer's threads each gather their own share, so a long sum is not rounded as one chain would be."""
    live: Any = np.True_ if access.live is None else access.live
    values, live = np.broadcast_arrays(values, live)
    if marks is not None:
        marks = np.where(live, marks, np.uint64(0))
    values = np.where(live, values, arithmetic.identity(kind, values.dtype))
    for axis in np.flatnonzero(np.array(values.shape) > access.shape):
        values = np.expand_dims(arithmetic.reduce(values, kind, int(axis)), axis)
        live = live.any(axis=axis, keepdims=True)
        marks = None if marks is None else np.bitwise_or.reduce(marks, axis=axis, keepdims=True)
    return replace(access, live=live), values, marks


def _found(access: Access, values: Any, combine: np.ufunc) -> np.ndarray:
    """What each lane finds at its element, once the lanes before it have had their turn."""
    shape = np.broadcast_shapes(values.shape, access.shape, () if access.live is None else access.live.shape)
    found = np.zeros(shape, values.dtype)
    addresses, flat, lanes = access.of_live(values, np.arange(found.size).reshape(shape))
    order = np.argsort(addresses, kind="stable")
    addresses, flat = addresses[order], flat[order]
    running = access.storage.values.take(addresses)
    follows = addresses[1:] == addresses[:-1]
    running[1:][follows] = flat[:-1][follows]
    distance = 1
    while (same := addresses[distance:] == addresses[:-distance]).any():
        running[distance:][same] = combine(running[:-distance], running[distance:])[same]
        distance *= 2
    found.flat[lanes[order]] = running
    return found
