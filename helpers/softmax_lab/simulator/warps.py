"""Values that threads exchange without memory: shuffles, votes and reductions of each thread's own value."""

from typing import Any

import numpy as np

from . import arithmetic
from .executor import Executor
from .expressions import Value
from .program import Op, Unsupported
from .record import Marks, merge

WARP = 32
_SKIPS = "took a value from a thread that skips this line"


class Exchange:
    """One operation. The value of the first argument is `values`."""

    def __init__(self, machine: Executor, expr: Op) -> None:
        self.machine, self.expr = machine, expr
        self.values, self.marks = machine.evaluate(expr.args[0])
        self.shape = np.broadcast_shapes(
            np.shape(self.values), machine.memory.block.shape, machine.thread.shape
        )
        if any(size > 1 for size in self.shape[2:]):
            raise Unsupported(f"T.{expr.name} in a T.Parallel loop", machine.memory.line)
        self.lane = machine.thread % WARP

    def result(self) -> Value:
        reach, _, kind = self.expr.name.partition("_reduce_")
        if kind:
            return self._reduce_warp(kind) if reach == "warp" else self._reduce_block(kind)
        return self._ballot() if self.expr.name == "ballot" else self._shuffle()

    def _from_lane(self, array: Any, source: Any) -> Any:
        if array is None:
            return None
        sources = np.minimum(self.machine.thread - self.lane + source, self.shape[1] - 1)
        shape = np.broadcast_shapes(self.shape, np.shape(array), sources.shape)
        return np.take_along_axis(np.broadcast_to(array, shape), np.broadcast_to(sources, shape), axis=1)

    def _marks_from_lane(self, source: Any) -> Marks:
        machine = self.machine
        absent = machine.thread - self.lane + source >= self.shape[1]
        if machine.mask is not None:
            absent = absent | ~self._from_lane(machine.mask, source)
        return merge(self._from_lane(self.marks, source), machine.flag_undefined(_SKIPS, absent))

    def _reduce_warp(self, kind: str) -> Value:
        as_operand = self.machine.as_operand
        values = as_operand(self.values)
        for distance in (16, 8, 4, 2, 1):
            theirs = self._from_lane(values, self.lane ^ distance)
            values = as_operand(arithmetic.across_warp(kind, values, theirs))
            self.marks = merge(self.marks, self._marks_from_lane(self.lane ^ distance))
        return values, self.marks

    def _shuffle(self) -> Value:
        """The other arguments are the lane or the distance, the width, and the mask of the lanes that take part."""
        machine, lane = self.machine, self.lane
        offset, offset_marks = machine.evaluate(self.expr.args[1])
        offset, width = offset.astype(np.int64) % WARP, machine.number(self.expr.args[2])
        if width not in (1, 2, 4, 8, 16, 32):
            raise Unsupported(f"a shuffle of width {width}", machine.memory.line)
        first = lane - lane % width
        source = {
            "shfl": first + offset % width,
            "shfl_xor": lane ^ offset,
            "shfl_down": lane + offset,
            "shfl_up": np.where(lane - offset >= first, lane - offset, lane),
        }[self.expr.name]
        source = np.where(source < first + width, source, lane)
        members = machine.evaluate(self.expr.args[3])[0].astype(np.int64)
        left_out = machine.flag_undefined(
            "shuffled with a lane that its mask leaves out", (members >> lane) & (members >> source) & 1 == 0
        )
        marks = merge(self._marks_from_lane(source), merge(offset_marks, left_out))
        return self._from_lane(self.values, source), marks

    def _ballot(self) -> Value:
        """The other argument is the mask. A lane that the block does not have votes 0."""
        machine, starts = self.machine, np.arange(0, self.shape[1], WARP)
        members = machine.evaluate(self.expr.args[1])[0].astype(np.uint64)
        bit = np.uint64(1) << self.lane.astype(np.uint64)

        def of_warp(array: Any) -> Any:
            joined = np.bitwise_or.reduceat(np.broadcast_to(array, self.shape), starts, axis=1)
            return joined.take(machine.thread.ravel() // WARP, axis=1)

        marks = None if self.marks is None else of_warp(self.marks)
        if machine.mask is not None:
            marks = merge(marks, machine.flag_undefined(_SKIPS, of_warp(bit * ~machine.mask) & members != 0))
        return of_warp(bit * self.values.astype(bool)) & members, marks

    def _reduce_block(self, kind: str) -> Value:
        """The other arguments number the axes of the block along which it reduces."""
        machine, sizes = self.machine, self.machine.launch.threads[::-1]
        axes = [len(sizes) - machine.number(each) for each in self.expr.args[1:]]

        def reduced(array: Any, kind: str) -> Any:
            array = np.broadcast_to(array, self.shape).reshape(-1, *sizes)
            for axis in axes:
                array = np.expand_dims(arithmetic.reduce(array, kind, axis), axis)
            return np.broadcast_to(array, (len(array), *sizes)).reshape(self.shape)

        marks = None if self.marks is None else reduced(self.marks, "bitor")
        if machine.mask is not None:
            marks = merge(marks, machine.flag_undefined(_SKIPS, reduced(~machine.mask, "bitor")))
        return reduced(machine.as_operand(self.values), kind), marks
