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
    _: KW_ONLY
    line: Line | None = None
    declared_dtype: str | None = None  # where `dtype` is that of a narrower view; see `views`
    strides: tuple[Expr, ...] = ()  # of a T.StridedTensor. The simulator keeps its elements close together


@dataclass(frozen=True)
class Buffer:
    """A view of an allocation: T.reshape and T.view give a second one."""

    allocation: Allocation
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...] = ()  # none where it is dense
    viewed_as: str | None = None  # another type than the allocation's. `views` leaves none in a program

    @property
    def dtype(self) -> str:
        return self.viewed_as or self.allocation.dtype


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
        return self.buffer.dtype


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
    atomic: str | None = None  # one of `arithmetic.REDUCTIONS`. A reducer's updates are atomic too
    unguarded: tuple[int, ...] = ()  # as for a Load
    previous: Var | None = None  # gets what an atomic found there
    rank: Expr | None = None  # the block of the cluster whose shared memory it is, if not the thread's own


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
    spins: bool = False  # it waits for another thread's atomic


@dataclass(frozen=True, eq=False)
class Jump(Statement):
    kind: Literal["break", "continue"]


@dataclass(frozen=True, eq=False)
class Collective(Statement):
    """Threads do it together. `team` has the values of threadIdx.x that TileLang counts on; None asks for none."""

    _: KW_ONLY
    team: range | None = None
    paired: bool = False  # Blackwell's: one block starts it for two. In a product, each has half of `right`


@dataclass(frozen=True, eq=False)
class Parallel(Collective):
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
class TileOperation(Collective):
    target: Region = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class Reduce(TileOperation):
    source: Region
    kind: str
    axis: int
    clear: bool


@dataclass(frozen=True, eq=False)
class Scan(TileOperation):
    """T.cumsum and T.cummax."""

    source: Region
    kind: str
    axis: int
    reverse: bool


@dataclass(frozen=True)
class Scales:
    """Powers of two in tensor memory. A row's word has four, each for `span` columns; the tile's first is `start`."""

    words: Region
    start: Expr
    span: int


@dataclass(frozen=True, eq=False)
class Gemm(TileOperation):
    left: Region
    right: Region
    transpose_left: bool
    transpose_right: bool
    clear: Expr
    # Of a sparse `left`, which holds two of every four columns: two bits for each, that say which it is.
    places: Region | None = None
    transpose_places: bool = False
    scales: tuple[Scales, ...] = ()  # none, or those of `left` and of `right`


@dataclass(frozen=True, eq=False)
class WarpGemm(TileOperation):
    """T.ptx_mma. Each thread of a warp has its share of the three matrices in its own arrays."""

    left: Region
    right: Region


@dataclass(frozen=True, eq=False)
class Print(Statement):
    """One line for each lane. `template` has a field for the block, one for the thread, and one for each value."""

    template: str
    values: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Require(Statement):
    """Where the condition is false, a GPU stops the kernel."""

    condition: Expr
    deed: str  # follows "Line 12 "


@dataclass(frozen=True, eq=False)
class ClusterArrive(Statement):
    """The first half of a cluster's barrier. What was stored before it is what the second half hands on."""


@dataclass(frozen=True, eq=False)
class ClusterSync(Statement):
    whole_grid: bool = False
    arrives: bool = True  # false of the second half alone


@dataclass(frozen=True, eq=False)
class Meet(Collective):
    """T.sync_threads, in a launch whose threads go their own ways; see `scheduling`."""


@dataclass(frozen=True, eq=False)
class Arrive(Statement):
    """At an mbarrier, or at a named barrier. `slot` is its place in `Launch.barriers`."""

    slot: Expr
    count: Expr | None = None  # of a named barrier
    ranks: tuple[Expr, ...] = ()  # the blocks of the cluster whose barrier it is, if not the thread's own
    by_tensor_core: bool = False  # once for the block, when its products are done
    waits: bool = False


@dataclass(frozen=True, eq=False)
class ExpectBytes(Statement):
    """An mbarrier's phase lasts until they have come, which a negative size reports. Bulk copies count their own."""

    slot: Expr
    size: Expr
    ranks: tuple[Expr, ...] = ()  # as for an `Arrive`


@dataclass(frozen=True, eq=False)
class Wait(Statement):
    slot: Expr
    parity: Expr


Engine = Literal["async_copy", "wgmma", "bulk_copy", "tensor_core"]


@dataclass(frozen=True, eq=False)
class Asynchronous(Statement):
    """Work that a thread only starts. `slot` is the mbarrier that a bulk copy reports to."""

    engine: Engine
    body: Body
    slot: Expr | None = None


@dataclass(frozen=True, eq=False)
class Commit(Statement):
    """What the engine has been given since the last one becomes a group."""

    engine: Engine


@dataclass(frozen=True, eq=False)
class Await(Statement):
    """Waits for all of an engine's groups but the last `pending`."""

    engine: Engine
    pending: int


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
    barriers: tuple[int, ...] = ()  # how many arrivals each counts; 0 for a named one
    scheduled: bool = False  # its threads wait for each other in ways that lockstep cannot follow
    blocks_signal: bool = False  # by atomics with a memory order, so that they may hand data on
    cautions: tuple[tuple[Line, str], ...] = ()  # what is not followed. Each sentence goes on from "Line 12 "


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


def stored_to(node: Any) -> set[Allocation]:
    return {each.buffer.allocation for each in walk(node) if isinstance(each, Store)}


def free_variables(nodes: list[Any]) -> set[Var]:
    """Of those that `walk` gave, the variables that none of the statements defines."""
    inner = {node.var for node in nodes if isinstance(node, Let | Serial)}
    inner |= {node.previous for node in nodes if isinstance(node, Store) and node.previous}
    inner |= {var for node in nodes if isinstance(node, Parallel) for var in node.vars}
    return {node for node in nodes if isinstance(node, Var)} - inner


def without(body: Body, kind: type[Statement]) -> Body:
    def strip(statement: Statement) -> Statement:
        parts = (part for part in ("body", "then", "otherwise") if hasattr(statement, part))
        bodies: dict[str, Any] = {part: without(getattr(statement, part), kind) for part in parts}
        return replace(statement, **bodies)

    return tuple(strip(each) for each in body if not isinstance(each, kind))


def is_bulk_copy(node: Any) -> bool:
    return isinstance(node, Store) and isinstance(node.value, Load) and node.value.padding == "bulk"
