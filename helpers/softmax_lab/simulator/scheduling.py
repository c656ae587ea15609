"""Runs a launch whose threads go their own ways and wait for each other, as producers and consumers do.

Its branches and loops become a list of steps with jumps, and each thread has its own place in that list. Of the threads
that are not waiting, those at the earliest place go next, in all blocks at once.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import program as ir
from .barriers import Barriers
from .executor import Executor
from .ordering import Ordering
from .record import Marks, merge

_SYNCHRONISING = ir.Collective | ir.Arrive | ir.ExpectBytes | ir.Wait | ir.ClusterSync
_THROUGH_BARRIERS = ("bulk_copy", "tensor_core")


@dataclass(frozen=True, eq=False)
class _Branch(ir.Statement):
    """To `target` unless the condition holds. A loop that spins lets the other threads run first."""

    condition: ir.Expr
    target: list[int]  # filled in once the place is known
    spins: bool = False


@dataclass(frozen=True)
class _Step:
    statement: ir.Statement
    loops: tuple[ir.Var, ...]


def _holds(statement: ir.Statement, kinds: Any) -> bool:
    return any(isinstance(node, kinds) or getattr(node, "spins", False) for node in ir.walk(statement))


class _Flattener:
    def __init__(self) -> None:
        self.steps: list[_Step] = []
        self.loops: tuple[ir.Var, ...] = ()
        self.exits: dict[str, list[int]] = {}  # where `break` and `continue` lead

    def emit(self, statement: ir.Statement) -> None:
        self.steps.append(_Step(statement, self.loops))

    def jump(self, line: ir.Line, target: list[int], spins: bool = False) -> None:
        self.emit(_Branch(line, ir.Const(False, "bool"), target, spins))

    def add(self, body: ir.Body) -> None:
        for statement in body:
            if isinstance(statement, ir.If) and _holds(statement, _SYNCHRONISING | ir.Jump):
                self._branch(statement)
            elif isinstance(statement, ir.Jump):
                self.jump(statement.line, self.exits[statement.kind])
            elif isinstance(statement, ir.Serial | ir.While) and _holds(statement, _SYNCHRONISING):
                self._loop(statement)
            else:
                self.emit(statement)

    def _branch(self, branch: ir.If) -> None:
        otherwise: list[int] = []
        end: list[int] = []
        self.emit(_Branch(branch.line, branch.condition, otherwise))
        self.add(branch.then)
        if branch.otherwise:
            self.jump(branch.line, end)
        otherwise.append(len(self.steps))
        self.add(branch.otherwise)
        end.append(len(self.steps))

    def _loop(self, loop: ir.Serial | ir.While) -> None:
        outer, line = (self.exits, self.loops), loop.line
        if isinstance(loop, ir.Serial):
            var, end = loop.var, ir.Var("end", loop.var.dtype)
            self.emit(ir.Let(line, var, ir.Op("cast", (loop.start,), var.dtype)))
            self.emit(ir.Let(line, end, ir.Op("add", (var, loop.extent), var.dtype)))
            self.loops = (*self.loops, var)
        condition = loop.condition if isinstance(loop, ir.While) else ir.Op("lt", (var, end), "bool")
        top, self.exits = [len(self.steps)], {"break": [], "continue": []}
        self.emit(_Branch(line, condition, self.exits["break"]))
        self.add(loop.body)
        self.exits["continue"].append(len(self.steps))
        if isinstance(loop, ir.Serial):
            self.emit(ir.Let(line, var, ir.Op("add", (var, ir.Const(1, var.dtype)), var.dtype)))
        self.jump(line, top, isinstance(loop, ir.While) and loop.spins)
        self.exits["break"].append(len(self.steps))
        self.exits, self.loops = outer


class Scheduler:
    """Its arrays have a row for each block and a column for each thread."""

    def __init__(self, machine: Executor) -> None:
        flattener = _Flattener()
        flattener.add(machine.launch.body)
        self.machine, self.steps = machine, flattener.steps
        self.shape = (machine.memory.block.size, machine.thread.size)
        self.lanes_shape = np.broadcast_shapes(machine.memory.block.shape, machine.thread.shape)
        self.place = np.zeros(self.shape, np.int32)
        self.early = np.zeros(self.shape, bool)  # at a step that needs threads which have yet to come
        self.spinning = np.zeros(self.shape, bool)
        self.ordering = Ordering(machine)
        self.barriers = Barriers(machine, self.ordering)

    def run(self) -> None:
        machine, end = self.machine, len(self.steps)
        machine.memory.on_shared_access = self.ordering.check
        while (self.place < end).any():
            places = np.where(self.early | self.spinning | self.barriers.waiting, end, self.place)
            if (place := int(places.min())) < end:
                self._step(place, self._gathered(place, places == place))
            elif self.spinning.any():
                self.spinning[:] = False
            else:
                self._break_standstill()
        self.barriers.require_none_waiting()
        machine.memory.on_shared_access = machine.mask = machine.control_marks = None
        machine.counters = {}

    def _gathered(self, place: int, lanes: np.ndarray) -> np.ndarray:
        """Those that can take the step: for a team's, the blocks where all of the team have come."""
        statement = self.steps[place].statement
        if isinstance(statement, ir.Asynchronous):
            statement = statement.body[0]
        team = statement.team if isinstance(statement, ir.Collective) else None
        if team is None and not isinstance(statement, ir.ClusterSync):
            return lanes
        here = lanes | (self.early & (self.place == place))
        if team is not None:
            complete = here.sum(axis=1) >= len(team) * math.prod(self.machine.launch.threads[1:])
        else:
            complete = np.full(len(here), (here | (self.place == len(self.steps))).all())
        ready: np.ndarray = here & complete[:, None]
        self.early = (self.early | here) & ~ready
        return ready

    def _break_standstill(self) -> None:
        """A barrier that some threads never come to is passed, and the thread program reports it."""
        places = np.unique(self.place[self.early]).tolist()
        meetings = [
            each for each in places if isinstance(self.steps[each].statement, ir.Meet | ir.ClusterSync)
        ]
        if not meetings:
            self.barriers.require_none_waiting()
        place = (meetings or places)[0]
        lanes = self.early & (self.place == place)
        self.early &= ~lanes
        self._step(place, lanes)

    def _by_thread(self, expr: ir.Expr) -> np.ndarray:
        values, marks = self.machine.evaluate(expr)
        if marks is not None:  # what these threads do from here on depends on a suspect value
            self.machine.control_marks = merge(self.machine.control_marks, self._merged(marks, None))
        return np.broadcast_to(values, self.lanes_shape).reshape(self.shape)

    def _merged(self, new: Any, old: Any) -> Any:
        """`new` in the running lanes, and `old` in the others. None stands for marks that are all clear."""
        if self.machine.mask is None or (new is None and old is None):
            return new
        return np.where(self.machine.mask, *(np.uint64(0) if each is None else each for each in (new, old)))

    def _step(self, place: int, lanes: np.ndarray) -> None:
        if not lanes.any():
            return
        machine, statement = self.machine, self.steps[place].statement
        machine.mask = None if lanes.all() else lanes.reshape(self.lanes_shape)
        machine.memory.line = statement.line
        self.place += lanes
        if isinstance(statement, _Branch):
            self._branch(statement, lanes)
            return
        self.ordering.start(lanes)
        if machine.options.watcher:
            counts = {var.name: self._by_thread(var)[lanes][0] for var in self.steps[place].loops}
            machine.counters = {name: int(count) for name, count in counts.items()}
        match statement:
            case ir.Arrive():
                self.barriers.arrive(statement, lanes, self._by_thread)
            case ir.ExpectBytes():
                self.barriers.expect_bytes(statement, lanes, self._by_thread)
            case ir.Wait():
                self.barriers.wait(statement, lanes, self._by_thread)
            case ir.Meet():
                self.ordering.meet(lanes)
            case ir.Asynchronous() if statement.engine in _THROUGH_BARRIERS:
                slot = None if statement.slot is None else self._by_thread(statement.slot)
                self.ordering.hand_to_engine(lanes, slot)
                machine.execute(statement.body)
            case _:
                self._execute(statement)
                if isinstance(statement, ir.ClusterSync):
                    self.ordering.meet(lanes)

    def _branch(self, branch: _Branch, lanes: np.ndarray) -> None:
        self.machine.require_time(branch.line)
        self.ordering.meet(lanes)  # TileLang may put a barrier of its own where threads pass together
        self.place[lanes & ~self._by_thread(branch.condition).astype(bool)] = branch.target[0]
        if branch.spins:
            self.spinning |= lanes

    def _execute(self, statement: ir.Statement) -> None:
        """Threads that are elsewhere keep their own value of the variable that it defines."""
        variables = self.machine.variables
        var = statement.var if isinstance(statement, ir.Let) else getattr(statement, "previous", None)
        old: tuple[Any, Marks] | None = variables.get(var) if var else None
        self.machine.execute((statement,))
        if var and old:
            values, marks = variables[var]
            variables[var] = self._merged(values, old[0]), self._merged(marks, old[1])
