"""Values that nothing reads, and reads that nothing feeds. A wrong name in a kernel tends to leave one of each."""

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from ....simulator import program as ir
from .coverage import value_of
from .listing import Entry, Listing

Name = ir.Var | ir.Allocation


def names_read(node: Any) -> list[Name]:
    return [
        each if isinstance(each, ir.Var) else each.buffer.allocation
        for each in ir.walk(node)
        if isinstance(each, ir.Var | ir.Load | ir.Region)
    ]


def written_by(statement: Any) -> ir.Allocation | None:
    holder = statement if isinstance(statement, ir.Store) else getattr(statement, "target", None)
    return holder.buffer.allocation if holder else None


def _read_by(entry: Entry) -> list[Name]:
    statement = entry.statement
    clear = getattr(statement, "clear", False)
    overwrites = bool(getattr(clear, "value", clear))
    roots = [
        part for part in entry.parts if not part.parent and not (overwrites and part.path == ("target",))
    ]
    read = names_read(tuple(part.node for part in roots))
    return [*read, statement.buffer.allocation] if getattr(statement, "atomic", None) else read


def _sets_a_constant(statement: Any) -> bool:
    return isinstance(getattr(statement, "value", None), ir.Const)


class LooseEnds:
    def __init__(self, listing: Listing) -> None:
        self._entries = list(listing.entries.values())
        self._reads = {entry: _read_by(entry) for entry in self._entries}
        self.uses = Counter(name for names in self._reads.values() for name in names)
        program = listing.program
        written = {written_by(entry.statement) for entry in self._entries}
        self._outputs = set(program.outputs) or written.intersection(program.inputs)
        self.inputs = program.inputs
        self.idle_stores = {entry for entry in self._entries if self._is_idle(entry)}
        lets = [entry.statement.var for entry in self._entries if isinstance(entry.statement, ir.Let)]
        counters = [var for entry in self._entries for var, _ in entry.counters]
        counters = [var for var in counters if value_of(listing.extents[var], listing) != 1]
        self.unread: set[Any] = {name for name in (*program.inputs, *lets, *counters) if not self.uses[name]}
        self.unread |= {written_by(entry.statement) for entry in self.idle_stores}
        self.unfed: set[Any] = self._outputs - written
        self.unfed |= {
            name
            for entry, names in self._reads.items()
            for name in names
            if isinstance(name, ir.Allocation) and not self.is_ready(name, entry)
        }

    def is_ready(self, allocation: ir.Allocation, entry: Entry) -> bool:
        """Whether it holds anything when the statement first runs."""
        earlier = self._entries[: self._entries.index(entry)]
        given = allocation in self.inputs or allocation.starts_at_zero
        return given or any(written_by(each.statement) is allocation for each in earlier)

    def _is_idle(self, store: Entry) -> bool:
        """Whether what it stores is overwritten or dropped, unread."""
        allocation, position = written_by(store.statement), self._entries.index(store)
        if allocation is None or allocation in self._outputs:
            return False
        readers = (entry for entry, names in self._reads.items() if allocation in names)
        if all(written_by(entry.statement) is allocation for entry in readers):
            return True
        if any(isinstance(each, ir.Launch) and each.scheduled for each in store.around):
            return False  # a consumer may stand above its producer
        loops = [each for each in store.around if isinstance(each, ir.Serial | ir.While)]
        next_step = [each for each in self._entries[: position + 1] if loops and loops[0] in each.around]
        for following in (self._entries[position + 1 :], next_step):
            for entry in following:
                if allocation in self._reads[entry]:
                    return False
                always = not any(isinstance(each, ir.If) for each in entry.around)
                if always and written_by(entry.statement) is allocation:
                    break
        return True

    def stores_since(self, allocation: Any, entry: Entry) -> int:
        """How many other stores lie between the last one to this buffer and the statement."""
        earlier = [written_by(each.statement) for each in self._entries[: self._entries.index(entry)]]
        since = takewhile(lambda each: each is not allocation, filter(None, reversed(earlier)))
        return len(list(since))

    def never_used(self) -> Iterator[tuple[str, ir.Line]]:
        """The name and the line of each computed value that is lost for certain, the last first."""
        overwritten: set[Any] = set()
        for entry in reversed(self._entries):
            statement, allocation = entry.statement, written_by(entry.statement)
            if (
                isinstance(statement, ir.Let)
                and statement.var in self.unread
                and "float" in statement.var.dtype
            ):
                yield statement.var.name, statement.line
            is_lost = entry in self.idle_stores and allocation not in (*overwritten, *self.inputs)
            if allocation and is_lost and not _sets_a_constant(statement):
                yield allocation.name, statement.line
            overwritten.add(allocation)

    def doubt(self, old: Any, new: Any) -> float:
        """Below 0 for a change that ties up a loose end, and above 0 for one that makes another."""
        before, after = Counter(names_read(old)), Counter(names_read(new))
        gained, lost = after - before, before - after
        ties = any(name in self.unread for name in gained) + any(name in self.unfed for name in lost)
        orphans = any(count >= self.uses[name] and name not in self.unfed for name, count in lost.items())
        return 1.2 * orphans - 1.5 * ties
