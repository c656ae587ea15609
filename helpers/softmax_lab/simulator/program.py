"""A kernel as plain data. `tilelang_bridge` builds it from TileLang's IR; nothing here imports TileLang."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, field, fields, is_dataclass, replace
from functools import cache
from typing import Any, Literal


class SimulationError(Exception):
    """The simulator cannot finish this kernel. The message says why."""

    def __init__(self, message: str, line: Line | None = None) -> None:
        super().__init__(message)
        self.line = line


class Unsupported(SimulationError):
    def __init__(self, construct: str, line: Line | None = None) -> None:
        super().__init__(f"The simulator does not support {construct}.", line)


class TooLarge(SimulationError):
    pass


class TooSlow(SimulationError):
    pass


class Line(int):
    """A line number that knows its text."""

    text: str

    def __new__(cls, number: int, text: str = "") -> Line:
        line = super().__new__(cls, number)
        line.text = text
        return line


@dataclass(frozen=True, eq=False)
class Var:
    name: str
    dtype: str = "int32"


@dataclass(frozen=True, eq=False)
class Allocation:
    name: str
    scope: Literal["global", "shared", "fragment", "thread"]
    dtype: str
    shape: tuple[Expr, ...]
    starts_at_zero: bool = False  # true of T.alloc_var alone
    line: Line | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Buffer:
    """A view of an allocation: T.reshape gives a second one."""

    allocation: Allocation
    shape: tuple[Expr, ...]


@dataclass(frozen=True)
class Const:
    value: float | int | bool
    dtype: str = "int32"


@dataclass(frozen=True)
class Load:
    buffer: Buffer
    indices: tuple[Expr, ...]
    unguarded: tuple[
        int, ...
    ] = ()  # the axes of a global tensor along which TileLang does not check the index
    # Outside the tensor it gives the safe value, or 0. A bulk copy, by the card's copy engine, gives 0.
    padding: Literal["safe", "zero", "bulk"] = "safe"

    @property
    def dtype(self) -> str:
        return self.buffer.allocation.dtype


@dataclass(frozen=True)
class Op:
    name: str
    args: tuple[Expr, ...]
    dtype: str
    _: KW_ONLY
    checked: bool = False  # some operands would leave its result undefined; see `undefined`
    wraps: bool = False  # only the low bits of its result are used, so it may overflow


Expr = Var | Const | Load | Op


@dataclass(frozen=True, eq=False)
class Statement:
    line: Line


Body = tuple[Statement, ...]


@dataclass(frozen=True, eq=False)
class Let(Statement):
    var: Var
    value: Expr


@dataclass(frozen=True, eq=False)
class Store(Statement):
    buffer: Buffer
    indices: tuple[Expr, ...]
    value: Expr
    atomic: str | None = None  # "add", "max" or "min"
    unguarded: tuple[int, ...] = ()  # as for a Load


@dataclass(frozen=True, eq=False)
class If(Statement):
    condition: Expr
    then: Body
    otherwise: Body


@dataclass(frozen=True, eq=False)
class Serial(Statement):
    var: Var
    start: Expr
    extent: Expr
    body: Body


@dataclass(frozen=True, eq=False)
class While(Statement):
    condition: Expr
    body: Body


@dataclass(frozen=True, eq=False)
class Jump(Statement):
    kind: Literal["break", "continue"]


@dataclass(frozen=True, eq=False)
class Parallel(Statement):
    """T.Parallel, and the loops that T.copy and T.fill stand for."""

    vars: tuple[Var, ...]
    extents: tuple[Expr, ...]
    body: Body
    # The thread that TileLang gives an iteration, in terms of `vars`. Costly, so asked only on a conflict.
    thread: Callable[[], Expr | None] = lambda: None


@dataclass(frozen=True)
class Region:
    buffer: Buffer
    starts: tuple[Expr, ...]
    extents: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Reduce(Statement):
    source: Region
    target: Region
    kind: str
    axis: int
    clear: bool


@dataclass(frozen=True, eq=False)
class Gemm(Statement):
    left: Region
    right: Region
    target: Region
    transpose_left: bool
    transpose_right: bool
    clear: Expr


@dataclass(frozen=True, eq=False)
class ClusterSync(Statement):
    pass


@dataclass(frozen=True, eq=False)
class Barrier(Statement):
    """T.sync_threads. Lanes run in lockstep, so it is kept only after a store to a global tensor; see `hand_overs`."""

    tensors: frozenset[Allocation]


@dataclass(frozen=True, eq=False)
class Launch(Statement):
    """One `with T.Kernel(...)`."""

    block_vars: tuple[Var, ...]
    grid: tuple[Expr, ...]
    thread_vars: tuple[Var, ...]
    threads: tuple[int, ...]
    cluster: tuple[int, ...]
    allocations: tuple[Allocation, ...]
    safe_values: tuple[tuple[Allocation, Expr], ...]
    body: Body
    fast_math: bool = False


@dataclass(frozen=True, eq=False)
class Program:
    inputs: tuple[Allocation | Var, ...]
    outputs: tuple[Allocation, ...]
    body: Body
    workspaces: tuple[Allocation, ...] = field(default=())


@cache
def members(kind: Any) -> tuple[str, ...] | None:
    """The fields of a statement's or an expression's class. None for any other class."""
    is_node = is_dataclass(kind) and kind not in (Buffer, Allocation)
    return tuple(member.name for member in fields(kind)) if is_node else None


def walk(node: Any) -> Iterator[Any]:
    """Every statement and expression below `node`, parents first."""
    waiting = [node]
    while waiting:
        node = waiting.pop()
        kind: type = type(node)
        if kind is tuple:
            waiting += node[::-1]
        elif (names := members(kind)) is not None:
            yield node
            if kind is not Var and kind is not Const:
                waiting += [getattr(node, name) for name in names[::-1]]


def rewrite(node: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of `node` in which `change` has seen every statement and expression, children first."""
    if isinstance(node, tuple):
        return tuple(rewrite(item, change) for item in node)
    if isinstance(node, Var | Buffer | Allocation):
        return change(node)
    if is_dataclass(node) and not isinstance(node, type):
        members = {member.name: rewrite(getattr(node, member.name), change) for member in fields(node)}
        return change(replace(node, **members))
    return node


def is_bulk_copy(node: Any) -> bool:
    return isinstance(node, Store) and isinstance(node.value, Load) and node.value.padding == "bulk"
