"""A kernel for one case, as a flat list of statements that each know what is in scope."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ....simulator import program as ir
from ...contract import Case
from ...trial import AnswerTrial

Path = tuple[str | int, ...]  # fields and positions, from a node down to one of its parts
Key = tuple[
    int, str, int
]  # the same for a statement in every case: line, class, and how many such precede it
_BODIES = ("body", "then", "otherwise")


def at(node: Any, path: Path) -> Any:
    for step in path:
        node = node[step] if isinstance(step, int) else getattr(node, step)
    return node


@dataclass(frozen=True, eq=False)
class Part:
    """An expression, or a region, within a statement."""

    node: Any
    path: Path
    parent: Part | None

    @property
    def above(self) -> Any:
        return self.parent.node if self.parent else None

    @property
    def repeats_its_sibling(self) -> bool:
        return isinstance(self.above, ir.Op) and self.above.args.count(self.node) > 1


@dataclass(frozen=True, eq=False)
class Entry:
    statement: Any
    key: Key
    path: Path  # from the program
    variables: dict[str, ir.Var]  # in scope, outermost first
    buffers: dict[str, ir.Buffer]
    around: tuple[Any, ...]  # the statements that hold it, outermost first
    listing: Listing

    @cached_property
    def parts(self) -> list[Part]:
        """Those of the statement itself, and not of the statements in its body."""

        def below(node: Any, path: Path, parent: Part | None) -> Iterator[Part]:
            if isinstance(node, tuple):
                for position, item in enumerate(node):
                    yield from below(item, (*path, position), parent)
            elif (names := ir.members(node.__class__)) is not None:
                yield (part := Part(node, path, parent))
                for name in names:
                    yield from below(getattr(node, name), (*path, name), part)

        own = set(_BODIES) | {"var", "vars", "block_vars", "thread_vars"}
        names = [name for name in ir.members(self.statement.__class__) or () if name not in own]
        return [part for name in names for part in below(getattr(self.statement, name), (name,), None)]

    @property
    def counters(self) -> list[tuple[ir.Var, Path]]:
        """The variables of this loop or grid, each with the path to its extent."""
        match self.statement:
            case ir.Serial(var=var):
                return [(var, ("extent",))]
            case ir.Parallel(vars=variables):
                return [(var, ("extents", axis)) for axis, var in enumerate(variables)]
            case ir.Launch(block_vars=variables):
                return [(var, ("grid", axis)) for axis, var in enumerate(variables)]
        return []

    @property
    def in_tile_operation(self) -> bool:
        """Whether it is the store that a T.copy or a T.fill stands for."""
        return bool(self.around) and is_tile_operation(self.around[-1])


class Listing:
    def __init__(self, program: ir.Program, case: Case, inputs: list[Any]) -> None:
        self.program, self.case = program, case
        self.entries: dict[Key, Entry] = {}
        self.definitions: dict[ir.Var, ir.Expr] = {}  # of each plain name, and of each `T.dynamic` size
        self.extents: dict[ir.Var, ir.Expr] = {}  # of each counter of a loop, of blocks or of threads
        self._seen: Counter[tuple[int, str]] = Counter()
        for parameter, value in zip(program.inputs, inputs, strict=True):
            if isinstance(parameter, ir.Allocation):
                sizes = zip(parameter.shape, value.shape, strict=False)
                self.definitions |= {size: ir.Const(n) for size, n in sizes if isinstance(size, ir.Var)}
        scalars = {each.name: each for each in program.inputs if isinstance(each, ir.Var)}
        tensors = (*program.inputs, *program.outputs, *program.workspaces)
        self._add(program.body, ("body",), scalars, _whole(tensors), ())

    @classmethod
    def of(cls, trial: AnswerTrial, case: Case) -> Listing:
        return cls(trial.program(case.args), case, trial.traced(case.args).inputs(case.args))

    def _add(
        self,
        body: ir.Body,
        path: Path,
        variables: dict[str, ir.Var],
        buffers: dict[str, ir.Buffer],
        around: tuple[Any, ...],
    ) -> None:
        for position, statement in enumerate(body):
            kind = int(statement.line), _kind_of(statement, around)
            key = (*kind, self._seen[kind])
            self._seen[kind] += 1
            entry = Entry(statement, key, (*path, position), variables, buffers, around, self)
            self.entries[key] = entry
            counters = {var: at(statement, extent) for var, extent in entry.counters}
            inner_buffers = buffers
            if isinstance(statement, ir.Launch):
                counters |= zip(statement.thread_vars, map(ir.Const, statement.threads), strict=False)
                inner_buffers = buffers | _whole(statement.allocations)
            if is_tile_operation(statement) and len(tile := tile_shape(statement)) == len(counters):
                # A slip in a slice's start also gives the slice a length that changes.
                pairs = zip(counters.items(), tile, strict=True)
                counters = {
                    var: extent if isinstance(extent, ir.Const) else size for (var, extent), size in pairs
                }
            self.extents |= counters
            inner = variables | {var.name: var for var in counters}
            for name in _BODIES:
                self._add(
                    getattr(statement, name, ()),
                    (*entry.path, name),
                    inner,
                    inner_buffers,
                    (*around, statement),
                )
            if isinstance(statement, ir.Let):
                self.definitions[statement.var] = statement.value
                variables = variables | {statement.var.name: statement.var}

    @property
    def lines(self) -> set[int]:
        return {line for line, _, _ in self.entries}

    @cached_property
    def accesses(self) -> list[tuple[Entry, Path, Any]]:
        """Every load and store of an element, with its path in its statement."""
        found: list[tuple[Entry, Path, Any]] = []
        for entry in self.entries.values():
            found += [(entry, part.path, part.node) for part in entry.parts if isinstance(part.node, ir.Load)]
            if isinstance(entry.statement, ir.Store):
                found.append((entry, (), entry.statement))
        return found


def is_tile_operation(statement: Any) -> bool:
    """Whether it is the loop that a T.copy or a T.fill stands for."""
    return isinstance(statement, ir.Parallel) and statement.vars[0].name == "axis0"


def tile_shape(operation: Any) -> tuple[ir.Expr, ...]:
    """Of the block's own buffer in a T.copy or a T.fill, less its axes of length 1."""
    buffers = [node.buffer for node in ir.walk(operation.body) if isinstance(node, ir.Store | ir.Load)]
    shape = next((each.shape for each in buffers if each.allocation.scope != "global"), ())
    return tuple(size for size in shape if size != ir.Const(1))


def _kind_of(statement: Any, around: tuple[Any, ...]) -> str:
    """A copy has no variable for an axis of length 1, so its variables mean other things in such a case."""
    loops = [each for each in (statement, *around[-1:]) if is_tile_operation(each)]
    return type(statement).__name__ + "".join(str(len(loop.vars)) for loop in loops)


def _whole(allocations: Any) -> dict[str, ir.Buffer]:
    return {each.name: ir.Buffer(each, each.shape) for each in allocations if isinstance(each, ir.Allocation)}
