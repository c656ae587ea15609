"""The learner's line for a lowered statement. Passes that rebuild a statement, to guard it say, drop its line."""

import linecache
import os
from typing import Any, NamedTuple

from ..simulator.program import Line

_THREAD_BINDING = 4
_READS, _WRITES = 1, 2


class _Written(NamedTuple):
    """A statement as the learner wrote it."""

    line: Line
    stored: set[str]
    loaded: set[str]


def nodes(root: Any, *kinds: str) -> list[Any]:
    from tilelang import tvm

    found: list[Any] = []
    tvm.tirx.stmt_functor.post_order_visit(
        root, lambda node: found.append(node) if type(node).__name__ in kinds else None
    )
    return found


def own_line(statement: Any) -> Line | None:
    """None where it has none, or comes from one of TileLang's own macros."""
    import tilelang

    span = tilelang.ir.get_stmt_span(statement)
    if span is None or span.source_name.name.startswith(tilelang.__path__[0] + os.sep):
        return None
    return Line(span.line, linecache.getline(span.source_name.name, span.line).strip())


def loaded_in(node: Any) -> set[str]:
    return {str(each.buffer.data.name) for each in nodes(node, "BufferLoad")}


class SourceLines:
    """Of a kernel that has not been lowered."""

    def __init__(self, function: Any) -> None:
        loops = [each for each in nodes(function.body, "For") if int(each.kind) == _THREAD_BINDING]
        outermost = [each for each in loops if not any(other.body.same_as(each) for other in loops)]
        self.launches = [own_line(each) or Line(0) for each in outermost] or [Line(0)]
        found = [
            (line, each)
            for each in nodes(function.body, "BufferStore", "Evaluate")
            if (line := own_line(each))
        ]
        self._written = [_Written(line, *_buffers_of(each)) for line, each in found]
        self._barriers = [line for line, each in found if _calls(each, ".tvm_storage_sync")]
        calls = [(getattr(each.op, "name", ""), each.args) for each in nodes(function.body, "Call")]
        self.has_own_barriers = any(
            name.endswith(("mbarrier_wait_parity", "named_barrier_arrive"))
            or (name.endswith("tvm_storage_sync") and len(args) > 1)
            for name, args in calls
        )

    def barrier_from(self, line: Line) -> Line | None:
        """The first `T.sync_threads()` at or below `line`."""
        return min((each for each in self._barriers if each >= line), default=None)

    def guess(self, stored: set[str], loaded: set[str], after: Line) -> Line:
        """The statement whose buffers are most like these. Of equals, the first that is not above `after`."""

        def unlikeness(each: _Written) -> tuple[int, int, bool]:
            shared = 2 * len(stored & each.stored) + len(loaded & each.loaded)
            return -shared, len(each.loaded - loaded), each.line < after

        related = [each for each in self._written if stored & each.stored or loaded & each.loaded]
        return min(related, key=unlikeness).line if related else after


def _calls(root: Any, ending: str) -> list[Any]:
    return [each for each in nodes(root, "Call") if getattr(each.op, "name", "").endswith(ending)]


def _buffers_of(statement: Any) -> tuple[set[str], set[str]]:
    """Those that it stores to, and those that it loads from."""
    if type(statement).__name__ == "BufferStore":
        return {str(statement.buffer.data.name)}, loaded_in(statement)
    regions = _calls(statement, ".region")
    stored, loaded = (
        {str(each.args[0].buffer.data.name) for each in regions if int(each.args[1]) & use}
        for use in (_WRITES, _READS)
    )
    return stored, loaded if regions else loaded_in(statement)
