"""A lowered kernel as plain data. It keeps where threads go and when they meet, and drops the values."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from ..simulator.program import Body, Expr, If, Op, Serial, Statement, Var, While

EXTERNAL = "external"  # in `Work`, a function whose accesses cannot be seen; its name stands as the type
UNKNOWN = Op("unknown", (), "int64")  # a floating-point value, or anything made from one


@dataclass(frozen=True, eq=False)
class Space:
    """Bytes that are addressed from 0: one global tensor, or shared memory that several buffers may reuse."""

    name: str
    scope: Literal["global", "shared"]
    size: int | None


@dataclass(frozen=True)
class Element(Op):
    """An integer that is read from a global tensor, at the flat index `args[0]`."""

    tensor: str


@dataclass(frozen=True, eq=False)
class Assign(Statement):
    """A new value for a thread's own integer variable."""

    var: Var
    value: Expr


@dataclass(frozen=True, eq=False)
class Loop(Serial):
    unrolled: bool


@dataclass(frozen=True, eq=False)
class Touch(Statement):
    space: Space
    buffer: str  # as the learner named it
    kind: Literal["load", "store", "atomic"]


@dataclass(frozen=True, eq=False)
class Access(Touch):
    """One instruction, in which each thread of a warp touches `width` bytes."""

    address: Expr
    width: int
    itemsize: int
    # "async" goes from global to shared memory without waiting; "matrix" hands the bytes to the whole warp.
    route: Literal["plain", "async", "matrix"] = "plain"


@dataclass(frozen=True)
class TensorMap:
    """What Hopper's copy engine knows of a tensor. The fastest axis is first, and strides are in bytes."""

    space: Space
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class BulkCopy(Touch):
    """One thread has the copy engine move a box between a global tensor and shared memory."""

    tensor: TensorMap
    corner: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Barrier(Statement):
    """The threads that get here, of one warp or of one block, wait for each other.

    At a "handover", an mbarrier or a named barrier of the learner's, they may also wait for threads that are elsewhere.
    """

    reach: Literal["warp", "block", "handover"]
    needs_all: bool = (
        False  # the learner's own `T.sync_threads()`, where TileLang left it one for the whole block
    )


@dataclass(frozen=True, eq=False)
class Work(Statement):
    """A thread's arithmetic, as (operation, type, how many). "multiply_add" is the tensor cores'."""

    operations: tuple[tuple[str, str, float], ...]


@dataclass(frozen=True, eq=False)
class ThreadLaunch(Statement):
    name: str
    block_vars: tuple[Var, ...]
    grid: tuple[int, ...]
    thread_vars: tuple[Var, ...]
    threads: tuple[int, ...]  # with those that TileLang adds
    cluster: tuple[int, ...]
    producers: int  # how many of the first threads TileLang added to fetch tiles for the rest
    dynamic_shared_bytes: int
    static_shared_bytes: int
    local_bytes: int
    body: Body
    blocks_meet: bool = False  # at T.sync_grid, or by atomics with a memory order

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def block_size(self) -> int:
        return math.prod(self.threads)

    @property
    def shared_bytes(self) -> int:
        return self.dynamic_shared_bytes + self.static_shared_bytes


def inner_bodies(statement: Statement) -> tuple[Body, ...]:
    if isinstance(statement, If):
        return statement.then, statement.otherwise
    return (statement.body,) if isinstance(statement, Serial | While) else ()


def statements(body: Body) -> list[Statement]:
    """All of them, in the order of the text."""
    return [
        found
        for each in body
        for found in (each, *(inner for part in inner_bodies(each) for inner in statements(part)))
    ]


def enclosing(body: Body, outer: Body = ()) -> dict[Statement, Body]:
    """For each statement, the loops and branches around it, from the outside in."""
    found = dict.fromkeys(body, outer)
    for each in body:
        for part in inner_bodies(each):
            found |= enclosing(part, (*outer, each))
    return found


def pruned(body: Body, keep: Callable[[Statement], bool]) -> Body:
    """Without the simple statements that `keep` rejects, and the branches and loops which that leaves empty."""
    kept: list[Statement] = []
    for each in body:
        if isinstance(each, If):
            each = replace(each, then=pruned(each.then, keep), otherwise=pruned(each.otherwise, keep))
        elif isinstance(each, Serial | While):
            each = replace(each, body=pruned(each.body, keep))
        if any(inner_bodies(each)) if inner_bodies(each) else keep(each):
            kept.append(each)
    return tuple(kept)
