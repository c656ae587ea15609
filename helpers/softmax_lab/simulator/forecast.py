"""A quick guess at the values that a serial loop carries from each step to the next.

It follows values alone, and steps through only the operations that depend on what is carried. `loop_batching`
checks the guess, so a wrong one costs time and nothing else.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import arithmetic, fusing
from . import program as ir
from .executor import Executor
from .number_types import numpy_type

AtStep = Callable[[int], Any]
Action = Callable[[int, Any], None]  # (the step, the lanes that are running or None for all)

_CHOICES: dict[str, Callable[..., Any]] = {"select": np.where, "and": np.logical_and, "or": np.logical_or}


class Forecast:
    """The executor must have the loop's `steps` open along `axis`. Its memory is left spoilt."""

    def __init__(self, executor: Executor, axis: int, steps: int, cells: dict[ir.Load, Any]) -> None:
        self.executor, self.axis, self.steps = executor, axis, steps
        self.cells = list(cells)
        self.slots: dict[ir.Expr, int] = {cell: slot for slot, cell in enumerate(cells)}
        self.values = list(cells.values())

    def trails(self, body: ir.Body, running: np.ndarray) -> dict[ir.Load, np.ndarray]:
        """Each cell's value before each step, along the loop's axis."""
        actions = self._actions(body)
        masks: Any = [None] * self.steps if running.all() else self._by_step(running)
        states = []
        for step in range(self.steps):
            states.append(self.values[: len(self.cells)])
            for action in actions:
                action(step, masks[step])
        return {
            cell: self._joined(trail)
            for cell, trail in zip(self.cells, zip(*states, strict=True), strict=True)
        }

    def _joined(self, trail: tuple[Any, ...]) -> np.ndarray:
        shape = np.broadcast_shapes((1,) * self.executor.rank, *{each.shape for each in trail})
        joined = np.empty((self.steps, *shape), trail[0].dtype)
        for step, value in enumerate(trail):
            joined[step] = value
        return joined.swapaxes(0, self.axis + 1)[0]

    def _by_step(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(values[None].swapaxes(0, self.axis + 1))

    def _depends(self, node: Any) -> bool:
        return any(
            self._cell_of(each) in self.slots if isinstance(each, ir.Store) else each in self.slots
            for each in ir.walk(node)
            if isinstance(each, ir.Var | ir.Load | ir.Store)
        )

    @staticmethod
    def _cell_of(store: ir.Store) -> ir.Load:
        return ir.Load(store.buffer, store.indices)

    def _actions(self, body: ir.Body) -> list[Action]:
        actions = []
        for statement in body:
            if not self._depends(statement):
                self.executor.execute((statement,))  # for all steps at once
            elif isinstance(statement, ir.If):
                actions.append(self._branch(statement))
            elif isinstance(statement, ir.Let):
                self.slots[statement.var] = len(self.values)
                self.values.append(numpy_type(statement.var.dtype).type(0))
                actions.append(self._assignment(statement.var, statement.value))
            elif isinstance(statement, ir.Store) and self._cell_of(statement) in self.slots:
                actions.append(self._assignment(self._cell_of(statement), statement.value))
        return actions

    def _assignment(self, target: ir.Expr, expr: ir.Expr) -> Action:
        values, slot, dtype = self.values, self.slots[target], numpy_type(target.dtype)
        if isinstance(expr, ir.Op) and target in self.executor.unrounded:
            a, b = map(self._expression, expr.args)
            return lambda step, _: values.__setitem__(slot, fusing.unrounded_product(a(step), b(step)))
        value = self._expression(expr)

        def assign(step: int, lanes: Any) -> None:
            new = value(step).astype(dtype, copy=False)
            values[slot] = new if lanes is None else np.where(lanes, new, values[slot])

        return assign

    def _branch(self, branch: ir.If) -> Action:
        condition = self._expression(branch.condition)
        then, otherwise = self._actions(branch.then), self._actions(branch.otherwise)

        def choose(step: int, lanes: Any) -> None:
            chosen = condition(step).astype(bool, copy=False)
            for actions, where in ((then, chosen), (otherwise, ~chosen)):
                where = where if lanes is None else where & lanes
                if actions and np.count_nonzero(where):
                    for action in actions:
                        action(step, where)

        return choose

    def _expression(self, expr: ir.Expr) -> AtStep:
        if not self._depends(expr):
            fixed = self.executor.evaluate(expr)[0]
            varies = np.ndim(fixed) and fixed.shape[self.axis] > 1
            return self._by_step(fixed).__getitem__ if varies else lambda _: fixed
        dtype = numpy_type(expr.dtype)
        if expr in self.slots:
            values, slot = self.values, self.slots[expr]
            return lambda _: values[slot]
        if not isinstance(expr, ir.Op) or expr.name in ("reinterpret", "bit_field"):
            return lambda _: dtype.type(0)  # such as a load from a carried address: any guess will do
        function, operands = fusing.fused(expr) or (
            _CHOICES.get(expr.name) or arithmetic.OPERATIONS[expr.name],
            expr.args,
        )
        arguments = [self._expression(operand) for operand in operands]
        return lambda step: function(*[each(step) for each in arguments]).astype(dtype, copy=False)
