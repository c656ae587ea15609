"""Evaluates an expression for all lanes at once."""

import math
import operator
from abc import ABC, abstractmethod
from typing import Any, Literal

import numpy as np

from . import arithmetic, fast_math, fusing, undefined
from .access import Access, Mask, both
from .arithmetic import ACROSS_THREADS, OPERATIONS
from .conflicts import Touch
from .conversions import bit_field, convert, reinterpreted
from .memory import Memory
from .number_types import numpy_type
from .program import Allocation, Buffer, Const, Expr, Let, Load, Op, Store, Unsupported, Var
from .record import Marks, mark_where, merge

Value = tuple[Any, Marks]


class Evaluator(ABC):
    """Arrays have an axis for the block, one for the thread, and one per open T.Parallel variable."""

    def __init__(self) -> None:
        self.memory = Memory()
        self.variables: dict[Var, Value] = {}
        self.mask: Mask = None
        self.thread: Any = np.int64(0)
        self.suspects: frozenset[Allocation] = frozenset()
        self.touches: list[Touch] = []
        self.accesses: list[Access] | None = None  # every load and store, while a batch wants them
        self.fast_math = False
        self.unrounded: set[Var] = set()  # see `fusing`
        self._located: dict[int, Access] = {}
        self._constants: dict[int, tuple[Const, Any]] = {}  # holding the Const keeps its id from being reused

    def number(self, expr: Expr) -> int:
        """The value of a size, which all lanes must agree on."""
        values = np.asarray(self.evaluate(expr)[0])
        if values.ndim and self.mask is not None and self.mask.any():
            values, running = np.broadcast_arrays(values, self.mask)
            values = values[running]
        if values.min() != values.max():
            raise Unsupported("a T.Parallel or T.copy size that differs between blocks", self.memory.line)
        return int(values.flat[0])

    def evaluate(self, expr: Expr) -> Value:
        if isinstance(expr, Var):
            if expr not in self.variables:
                raise Unsupported(f"the size `{expr.name}`, which no input's shape gives", self.memory.line)
            return self.variables[expr]
        if isinstance(expr, Const):
            if (known := self._constants.get(id(expr))) is None:
                known = self._constants[id(expr)] = expr, arithmetic.constant(expr.value, expr.dtype)
            return known[1], None
        if isinstance(expr, Load):
            access, index_marks = self.locate(expr.buffer, expr.indices)
            if expr.buffer.allocation in self.suspects:
                self.touches.append(Touch(access, self.memory.line))
            values, marks = self.memory.load(access)
            if access.outside is not None:
                if expr.padding != "safe":
                    values = np.where(access.outside, values.dtype.type(0), values)
                marks = merge(marks, self.strays(access, expr, "read"))
            return values, merge(marks, index_marks)
        if expr.name in ("select", "and", "or"):
            return self._choose(expr)
        if expr.name in ACROSS_THREADS:
            return self.across_threads(expr)
        return self._compute(expr)

    @abstractmethod
    def across_threads(self, expr: Op) -> Value:
        """A shuffle, a vote, or a reduction of the threads' own values."""

    def _compute(self, expr: Op) -> Value:
        dtype = numpy_type(expr.dtype)
        function, operands = fusing.fused(expr) or (OPERATIONS.get(expr.name), expr.args)
        values, marks = self._evaluate_all(operands)
        if expr.name == "bit_field":
            return bit_field(values[0], int(values[1]), dtype), marks
        if function is None:
            return reinterpreted(values, dtype), marks
        result = convert(
            fast_math.compute(expr, function, values) if self.fast_math else function(*values), dtype
        )
        if expr.checked:
            for deed, where in undefined.faults(expr, values, result):
                marks = merge(marks, self.flag_undefined(deed, where, always_fatal=expr.name == "assume"))
        return result, marks

    def flag_undefined(self, deed: str, where: Any, subject: str = "", always_fatal: bool = False) -> Marks:
        where = both(self.mask, where)
        if not where.any():
            return None
        hazard = undefined.Undefined(
            "undefined",
            subject or deed,
            (),
            self.memory.line,
            int(where.sum()),
            deed=deed,
            always_fatal=always_fatal,
        )
        return mark_where(where, self.memory.log.note(hazard))

    def strays(self, access: Access, use: Load | Store, verb: Literal["read", "wrote"]) -> Marks:
        """Marks for the lanes that leave a global tensor with nothing to stop them."""
        if not use.unguarded:
            return None
        stray = access.outside
        for axis, (index, size) in enumerate(zip(access.indices, use.buffer.shape, strict=True)):
            if axis not in use.unguarded:
                stray = stray & (index >= 0) & (index < self.number(size))
        name = use.buffer.allocation.name
        deed = (
            f"{verb} outside {name}, with no guard. TileLang adds none for a constant index, or under "
            "`tl.disable_safe_memory_legalize`"
        )
        return self.flag_undefined(deed, stray, name, always_fatal=verb == "wrote")

    def evaluate_let(self, let: Let) -> Value:
        if let.var not in self.unrounded:
            return self.evaluate(let.value)
        assert isinstance(let.value, Op)
        factors, marks = self._evaluate_all(let.value.args)
        return fusing.unrounded_product(*map(self.as_operand, factors)), marks

    def as_operand(self, values: Any) -> Any:
        return fast_math.flushed(values) if self.fast_math else values

    def evaluate_where(self, condition: Any, expr: Expr) -> Value:
        outer, self.mask = self.mask, both(self.mask, condition)
        try:
            return self.evaluate(expr)
        finally:
            self.mask = outer

    def locate(self, buffer: Buffer, indices: tuple[Expr, ...]) -> tuple[Access, Marks]:
        values, marks = self._evaluate_all(indices)
        # In a serial loop most indices do not change, and then neither do the addresses.
        known = self._located.get(id(indices))
        storage = self.memory.storages[buffer.allocation]
        if not (known and known.storage is storage and all(map(operator.is_, known.indices, values))):
            known = self._located[id(indices)] = self.locate_values(buffer, values)
        access = known.under(self.mask)
        if self.accesses is not None:
            self.accesses.append(access)
        return access, marks

    def locate_values(self, buffer: Buffer, indices: list[Any]) -> Access:
        storage = self.memory.storages[buffer.allocation]
        if buffer.shape == buffer.allocation.shape and not buffer.strides:
            return Access.of(storage, list(storage.shape), indices, [])
        shape = [self.number(size) for size in buffer.shape]
        strides = [self.number(each) for each in buffer.strides]
        last = sum((size - 1) * step for size, step in zip(shape, strides, strict=False))
        if (last + 1 if strides else math.prod(shape)) > storage.size:
            raise Unsupported(f"a view that reaches outside {buffer.allocation.name}", self.memory.line)
        return Access.of(storage, shape, indices, strides)

    def _evaluate_all(self, exprs: tuple[Expr, ...]) -> tuple[list[Any], Marks]:
        values, marks = [], None
        for expr in exprs:
            value, its_marks = self.evaluate(expr)
            values.append(value)
            marks = merge(marks, its_marks)
        return values, marks

    def _choose(self, expr: Op) -> Value:
        """A branch that is not taken reads nothing, and passes on no marks."""
        if expr.name == "select":
            _, yes, no = expr.args
        else:
            yes, no = (
                (expr.args[1], Const(False, "bool"))
                if expr.name == "and"
                else (Const(True, "bool"), expr.args[1])
            )
        condition, marks = self.evaluate(expr.args[0])
        if condition.all() or not condition.any():
            values, branch_marks = self.evaluate(yes if condition.all() else no)
            return values, merge(marks, branch_marks)
        (a, a_marks), (b, b_marks) = self.evaluate_where(condition, yes), self.evaluate_where(~condition, no)
        if a_marks is not None or b_marks is not None:
            clean = np.uint64(0)
            chosen = np.where(
                condition, clean if a_marks is None else a_marks, clean if b_marks is None else b_marks
            )
            marks = merge(marks, chosen)
        return np.where(condition, a, b), marks
