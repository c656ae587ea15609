"""Follows the threads of a launch, and yields each access, barrier and piece of arithmetic that they get to.

Arrays have a column for each thread of a block, and a row for each block and each turn of the open loops. Where that
would be too many rows, a sample stands for them, with weights.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..simulator.arithmetic import OPERATIONS
from ..simulator.program import Body, Const, Expr, If, Jump, Let, Line, Op, Statement, Var, While
from ..simulator.warps import WARP
from .program import (
    Access,
    Assign,
    Barrier,
    BulkCopy,
    Element,
    Loop,
    ThreadLaunch,
    Touch,
    inner_bodies,
    statements,
)

MOST_STEPS = 2000  # of loops that have to be taken a turn at a time
_FIRST_TURNS, _LAST_TURNS = 24, 8  # of a long loop with barriers, when the order matters
_LEAST_SAMPLE = 16
_USUAL_WHILE = 16
_GOLDEN = (5**0.5 - 1) / 2
_OPERATIONS: dict[str, Any] = {**OPERATIONS, "and": np.logical_and, "or": np.logical_or, "select": np.where}


@dataclass(frozen=True)
class Lanes:
    variables: dict[Var, Any]  # None where the value is not known
    active: np.ndarray
    weights: np.ndarray  # how many rows of the whole launch each row stands for
    guessed: bool = False  # under a condition that depends on data, and so perhaps not active


@dataclass(frozen=True)
class Visit:
    statement: Statement
    lanes: Lanes
    places: tuple[Any, ...] = ()  # an access's address, or a bulk copy's corner


@dataclass
class Walk:
    launch: ThreadLaunch
    most_lanes: int
    integers: Mapping[str, np.ndarray] = field(default_factory=dict)  # the integer tensors at hand, flat
    in_order: bool = False  # whether accesses must come on the right side of each barrier
    first_turns: bool = False  # sample a long loop by its beginning, which keeps neighbouring turns together
    sampled: bool = False
    unfinished: Line | None = None  # a loop whose length depends on data, or is past `MOST_STEPS`
    _steps: int = 0
    _stopped: Any = np.False_  # lanes that met `break` or `continue` in this turn
    _broken: Any = np.False_

    def visits(self, blocks: Sequence[int] | None = None) -> Iterator[Visit]:
        launch = self.launch
        thread = np.arange(-(-launch.block_size // WARP) * WARP)[None, :]
        lanes = Lanes({}, thread < launch.block_size, np.ones(1))
        if blocks is None:
            lanes, block = self._spread(lanes, launch.blocks, launch.body)
        else:
            lanes, block = replace(lanes, weights=np.ones(len(blocks))), np.array(blocks)[:, None]
        for flat, variables, sizes in (
            (block, launch.block_vars, launch.grid),
            (thread, launch.thread_vars, launch.threads),
        ):
            for var, size in zip(variables, sizes, strict=True):
                flat, lanes.variables[var] = np.divmod(flat, size) if size > 1 else (flat, np.int64(0))
        with np.errstate(all="ignore"):
            yield from self._body(launch.body, lanes)

    def value(self, expr: Expr, variables: Mapping[Var, Any]) -> Any:
        """None for what depends on data that is not at hand."""
        if isinstance(expr, Var):
            return variables.get(expr)
        if isinstance(expr, Const):
            return np.int64(expr.value)
        assert isinstance(expr, Op)
        args = [self.value(each, variables) for each in expr.args]
        if not args or any(each is None for each in args):
            return None
        if isinstance(expr, Element):
            tensor = self.integers.get(expr.tensor)
            return None if tensor is None or not tensor.size else tensor.take(args[0], mode="clip")
        return _OPERATIONS[expr.name](*args).astype(np.int64, copy=False)

    def _may_be(self, wanted: bool, condition: Expr, variables: Mapping[Var, Any]) -> Any:
        """Where a condition that is partly unknown can come out as `wanted`."""
        if (known := self.value(condition, variables)) is not None:
            return known.astype(bool) == wanted
        if isinstance(condition, Op) and condition.name in ("and", "or"):
            a, b = (self._may_be(wanted, each, variables) for each in condition.args)
            return a & b if (condition.name == "and") == wanted else a | b
        return np.True_

    def _body(self, body: Body, lanes: Lanes) -> Iterator[Visit]:
        for each in body:
            if np.any(self._stopped):
                lanes = replace(lanes, active=lanes.active & ~self._stopped)
            if not lanes.active.any():
                return
            if isinstance(each, Let):
                lanes.variables[each.var] = self.value(each.value, lanes.variables)
            elif isinstance(each, Assign):
                self._assign(each, lanes)
            elif isinstance(each, If):
                yield from self._branch(each, lanes)
            elif isinstance(each, Loop):
                yield from self._loop(each, lanes)
            elif isinstance(each, While):
                yield from self._turn_by_turn(each, lanes, range(MOST_STEPS + 1))
            elif isinstance(each, Jump):
                self._jump(each, lanes)
            else:
                places = (each.address,) if isinstance(each, Access) else ()
                corner = each.corner if isinstance(each, BulkCopy) else places
                yield Visit(each, lanes, tuple(self.value(place, lanes.variables) for place in corner))

    def _assign(self, assign: Assign, lanes: Lanes) -> None:
        new, old = self.value(assign.value, lanes.variables), lanes.variables.get(assign.var)
        if new is not None and not lanes.guessed and old is not None:
            new = np.where(lanes.active, new, old)
        elif lanes.guessed or not lanes.active[:, : self.launch.block_size].all():
            new = None
        lanes.variables[assign.var] = new

    def _jump(self, jump: Jump, lanes: Lanes) -> None:
        if lanes.guessed:
            self.unfinished = jump.line
            return
        self._stopped = self._stopped | lanes.active
        if jump.kind == "break":
            self._broken = self._broken | lanes.active

    def _branch(self, branch: If, lanes: Lanes) -> Iterator[Visit]:
        known = self.value(branch.condition, lanes.variables)
        taken = [
            self._may_be(wanted, branch.condition, lanes.variables)
            if known is None
            else known.astype(bool) == wanted
            for wanted in (True, False)
        ]
        for where, body in zip(taken, inner_bodies(branch), strict=True):
            active = lanes.active if where.all() else lanes.active & where
            yield from self._body(body, replace(lanes, active=active, guessed=lanes.guessed or known is None))

    def _loop(self, loop: Loop, lanes: Lanes) -> Iterator[Visit]:
        extent = self.value(loop.extent, lanes.variables)
        if extent is None:
            self.unfinished, extent, lanes = loop.line, np.int64(1), replace(lanes, guessed=True)
        longest = int(np.where(lanes.active, extent, 0).max())
        if longest <= 0:
            return
        length = Var("length")
        lanes.variables[length] = extent
        kinds = {type(each) for each in statements(loop.body)}
        carries = bool(kinds & {Assign, Jump})
        if carries or (self.in_order and Barrier in kinds and any(issubclass(kind, Touch) for kind in kinds)):
            turns: Sequence[int] = range(longest)
            if not carries and longest > _FIRST_TURNS + _LAST_TURNS:
                turns = [*turns[:_FIRST_TURNS], *turns[-_LAST_TURNS:]]
            yield from self._turn_by_turn(loop, lanes, turns, extent)
        else:
            inner, turn = self._spread(lanes, longest, loop.body)
            if np.min(extent) < longest:
                inner = replace(inner, active=inner.active & (turn < inner.variables[length]))
            start = self.value(loop.start, inner.variables)
            inner.variables[loop.var] = None if start is None else start + turn
            outer, self._stopped = self._stopped, np.False_
            yield from self._body(loop.body, inner)
            self._stopped = outer
        del lanes.variables[length]

    def _turn_by_turn(
        self, loop: Loop | While, lanes: Lanes, turns: Sequence[int], extent: Any = None
    ) -> Iterator[Visit]:
        outer, previous = (self._stopped, self._broken), -1
        self._broken = np.False_
        for turn in turns:
            self._stopped, self._steps = np.False_, self._steps + 1
            if isinstance(loop, Loop):
                start = self.value(loop.start, lanes.variables)
                lanes.variables[loop.var], goes_on = None if start is None else start + turn, extent > turn
            elif (goes_on := self.value(loop.condition, lanes.variables)) is None:
                self.unfinished = loop.line
                yield from self._body(loop.body, replace(lanes, guessed=True))
                break
            lanes = replace(lanes, active=lanes.active & goes_on.astype(bool) & ~self._broken)
            if not lanes.active.any():
                break
            if self._steps > MOST_STEPS:
                self.unfinished = loop.line
                changed = (each.var for each in statements(loop.body) if isinstance(each, Assign))
                lanes.variables.update(dict.fromkeys(changed))
                yield Visit(Barrier(loop.line, "block"), lanes)
                break
            if turn != previous + 1:  # the turns that are left out have barriers
                yield Visit(Barrier(loop.line, "block"), lanes)
            yield from self._body(loop.body, lanes)
            previous = turn
        self._stopped, self._broken = outer

    def _spread(self, lanes: Lanes, extent: int, body: Body) -> tuple[Lanes, np.ndarray]:
        """Each row becomes one for every turn of a loop, or for an even sample of them. Also gives those turns."""
        rows = len(lanes.weights)
        room = self.most_lanes // (rows * lanes.active.shape[1])
        count = min(extent, max(room // _turns_inside(body), min(room, _LEAST_SAMPLE), 1))
        position = np.tile(np.arange(count), rows)
        self.sampled |= count < extent
        if count < extent and not self.first_turns:
            # An irrational step never falls in with a period of the addresses.
            offset = (0.5 + _GOLDEN * np.arange(rows * count)) % 1
            position = ((position + offset) * (extent / count)).astype(np.int64)

        def repeated(array: Any) -> Any:
            return np.repeat(array, count, axis=0) if np.ndim(array) and len(array) > 1 else array

        variables = {var: repeated(value) for var, value in lanes.variables.items()}
        weights = np.repeat(lanes.weights * (extent / count), count)
        return Lanes(variables, repeated(lanes.active), weights, lanes.guessed), position[:, None]


def _turns_inside(body: Body) -> int:
    """About how many turns the deepest nest of loops takes."""
    most = 1
    for each in body:
        turns = _USUAL_WHILE if isinstance(each, Loop | While) else 1
        if isinstance(each, Loop) and isinstance(each.extent, Const):
            turns = int(each.extent.value)
        most = max([most, *(turns * _turns_inside(part) for part in inner_bodies(each))])
    return most
