"""Given the order in which statements ran, picks those that made a value. Demos and prints are left behind."""

import ast
import builtins
import difflib
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass

from .documents import CellStatement, CodeCell
from .names import DEFINITIONS, IMPORTS, Names

_SPARE_VISITS, _VISITS_PER_STEP = 200, 4
_MOST_MISSPELLINGS = 50  # each is compared with every import


@dataclass(frozen=True, eq=False)
class Step:
    statement: CellStatement
    names: Names

    @property
    def is_import(self) -> bool:
        return isinstance(self.statement.node, IMPORTS)


class History:
    """`ran` came before the check. The `others` serve only for names that would otherwise have no value."""

    def __init__(self, ran: list[Step], others: list[Step]) -> None:
        check = Step(CellStatement(CodeCell("", ""), None), Names())  # holds the check's place in time
        self._steps, self._end = [*ran, check, *others], len(ran)
        self._writers: dict[str, list[int]] = defaultdict(list)
        self._holds_code: set[int] = set()  # its value may be, or keep, one of the student's functions
        self._imported: set[str] = set()
        libraries: set[str] = set()
        for index, step in enumerate(self._steps):
            names = step.names
            written = names.binds | (names.changes - libraries)  # a library's settings stay as they are
            sources = (self._writers[name][-1:] for name in names.reads_now | written)
            if names.reads_when_called or any(self._holds_code.intersection(each) for each in sources):
                self._holds_code.add(index)
            for name in written:
                self._writers[name].append(index)
            if step.is_import:
                libraries |= names.binds
                self._imported |= names.binds
            elif isinstance(step.statement.node, (ast.Assign, *DEFINITIONS)):
                libraries -= names.binds
        self._looked_up: dict[str, list[int]] = {}

    def needed_for(self, function: str) -> list[Step]:
        """What gave this name its value at the check, and all that calling it needs, in running order."""
        end, budget = self._end, _SPARE_VISITS + _VISITS_PER_STEP * len(self._steps)
        # A function reads its globals when it is called, so a step is visited with the moment of each such call.
        pending = [(index, end) for index in self._sources(function, end)]
        visited: set[tuple[int, int]] = set()
        needs: dict[int, set[int]] = {}
        while pending:
            index, moment = pending.pop()
            moment = moment if len(visited) < budget else end  # keeps the work linear
            if (index, moment) in visited or (index in needs and index not in self._holds_code):
                continue
            visited.add((index, moment))
            names, inputs = self._steps[index].names, self._inputs(index)
            if index not in needs:
                needs[index] = set(inputs)
                pending += [(each, index) for each in (*inputs, index) if names.calls]
            called = [each for name in names.reads_when_called for each in self._sources(name, moment, index)]
            if moment != end and moment != index:
                needs[moment].update(called)
            pending += [(each, moment) for each in (*inputs, *called)]
        return [self._steps[index] for index in _in_order(needs)]

    def _inputs(self, index: int) -> list[int]:
        step = self._steps[index]
        inputs = [each for name in step.names.reads_now for each in self._sources(name, index)]
        for name in step.names.changes | (frozenset() if _replaces(step) else step.names.binds):
            earlier = self._last_writer(name, index)
            # An import may fail and leave the earlier value, which is worth having if it costs nothing.
            inputs += [each for each in earlier if not (step.is_import and self._steps[each].names.calls)]
        return inputs

    def _last_writer(self, name: str, moment: int) -> list[int]:
        writers = self._writers[name]
        position = bisect_left(writers, moment)
        return [writers[position - 1]] if position else []

    def _sources(self, name: str, moment: int, reader: int | None = None) -> list[int]:
        found = self._last_writer(name, moment)
        found += [star for star in self._last_writer("*", moment) if [star] > found]
        # A function that is only being decorated can do without a name that is yet to come.
        if found or hasattr(builtins, name) or moment == reader:
            return found
        if name not in self._looked_up:
            self._looked_up[name] = self._from_elsewhere(name)
        return self._looked_up[name]

    def _from_elsewhere(self, name: str) -> list[int]:
        """Cells can be run in any order, so what is only defined further down moves up."""
        writers = self._writers[name]
        binders = [index for index in writers if name in self._steps[index].names.binds]
        binders = [index for index in binders if self._steps[index].statement.node] or binders or writers
        if not binders:
            return self._writers["*"][-1:] or self._mistyped_import(name)
        first = self._steps[binders[0]]
        if first.is_import:
            return [index for index in binders if self._steps[index].is_import][-1:]
        last = binders[0]
        for index in writers[bisect_left(writers, last) + 1 :]:  # with what its own cell adds to it
            step = self._steps[index]
            if step.statement.cell is not first.statement.cell or (
                name in step.names.binds and _replaces(step)
            ):
                break
            last = index
        return [last]

    def _mistyped_import(self, name: str) -> list[int]:
        """`import troch` tells the student more than a NameError for `torch` does."""
        if len(self._looked_up) > _MOST_MISSPELLINGS:
            return []
        return [self._writers[each][0] for each in difflib.get_close_matches(name, self._imported, 1)]


def _replaces(step: Step) -> bool:
    """False where an earlier value may live on: `x += 1`, a binding under `if`, or an import that fails."""
    node = step.statement.node
    return (
        node is None
        or isinstance(node, (*DEFINITIONS, ast.Assign))
        or (isinstance(node, ast.AnnAssign) and node.value is not None)
    )


def _in_order(needs: dict[int, set[int]]) -> list[int]:
    """As they ran, except that each comes after what it needs."""
    order: dict[int, None] = {}
    opened: set[int] = set()
    pending = [(index, False) for index in sorted(needs, reverse=True)]
    while pending:
        index, is_ready = pending.pop()
        if is_ready:
            order[index] = None
        elif index not in opened:
            opened.add(index)
            pending += [(index, True), *((each, False) for each in sorted(needs[index], reverse=True))]
    return list(order)
