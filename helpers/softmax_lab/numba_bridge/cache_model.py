"""A toy cache, small enough that matrices which Python can loop over overflow it."""

from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from .watching import Watch

LINE_NUMBERS, CACHE_LINES = 4, 24
_SMALL_TEMPORARY = 32


def misses(lines: Iterable[Hashable], capacity: int = CACHE_LINES) -> Iterator[Any]:
    """The lines that have to be loaded, when a full cache drops the one that has gone unused longest."""
    held: OrderedDict[Hashable, None] = OrderedDict()
    for line in lines:
        if line in held:
            held.move_to_end(line)
            continue
        yield line
        held[line] = None
        if len(held) > capacity:
            held.popitem(last=False)


def loads_by_array(watch: Watch) -> dict[str, int]:
    # `c[i] += x * b[d]` makes a small new array at each step. In a real run they all reuse one place.
    counted = {
        memory
        for memory in watch.memories.values()
        if memory.is_input or memory is watch.result_memory or memory.array.size > _SMALL_TEMPORARY
    }
    lines = ((memory, offset // LINE_NUMBERS) for memory, offset in watch.accesses if memory in counted)
    return dict(Counter(memory.name for memory, _ in misses(lines)))
