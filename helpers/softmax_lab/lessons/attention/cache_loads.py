"""How many lines the toy cache loads for a learner's loops."""

from typing import Any

from ...execution.calling import in_worker
from ...numba_bridge.cache_model import loads_by_array
from ...numba_bridge.compiling import as_arrays
from ...numba_bridge.watching import Watch


def _count(function: Any, args: tuple[Any, ...]) -> dict[str, int]:
    watch = Watch(function, args)
    inputs = (memory for memory in watch.memories.values() if memory.is_input)
    for memory, name in zip(inputs, "ab", strict=False):
        memory.name = name  # the lesson's figures compare functions whose parameters may have other names
    return loads_by_array(watch)


def lines_loaded(function: Any, *args: Any) -> dict[str, int]:
    """Run `function` as plain Python, and count the lines of each array that the toy cache loads."""
    return in_worker(_count, function, as_arrays(args))
