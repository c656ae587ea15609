"""What a check asks of an answer on NumPy arrays, in the answer's process."""

from typing import Any, NamedTuple

import numpy as np
import torch

from ...errors import AnswerRaised, Unfinished
from ...numba_bridge.cache_model import loads_by_array
from ...numba_bridge.compiling import Compiled, as_arrays, compile_for
from ...numba_bridge.functions import undecorated
from ...numba_bridge.watching import Watch
from ...simulator.program import Line


class SeenRace(NamedTuple):
    array: str
    element: tuple[int, ...]
    steps: tuple[int, int]
    in_scratch: bool
    line: Line | None


class Seen(NamedTuple):
    """What a Watch saw, as plain data."""

    result: Any
    race: tuple[Any, ...] | None  # a SeenRace
    reads_unwritten: bool
    unwritten_line: Line | None
    cache_loads: int
    largest_array: int
    reads_in_parallel: int


def _as_tensor(result: Any) -> Any:
    if result is None or result is Ellipsis or isinstance(result, torch.Tensor):
        return result
    if not isinstance(result, np.ndarray):
        raise AnswerRaised(f"The result should be a NumPy array, and it is of type {type(result).__name__}.")
    # Dividing by np.sqrt(D) turns a whole result into float64, which is no mistake worth failing for.
    return torch.from_numpy(np.array(result, np.float32 if result.dtype.kind == "f" else None))


def as_written(answer: Any, *args: Any) -> Any:
    arrays = as_arrays(args)
    if undecorated(answer) is not answer:
        compile_for(answer, arrays)  # with the options that the learner chose
    with np.errstate(all="ignore"):
        return _as_tensor(answer(*arrays))


def as_the_lessons_compile_it(answer: Any, threaded: bool, *args: Any) -> Any:
    return _as_tensor(Compiled(answer, threaded, threaded)(*args))


def numba_options(answer: Any) -> dict[str, bool] | None:
    """None for a function without a decorator."""
    options = getattr(answer, "targetoptions", None)
    return None if options is None else {name: bool(value) for name, value in options.items()}


def watched(answer: Any, *args: Any) -> Seen:
    try:
        watch = Watch(answer, as_arrays(args))
    except NotImplementedError:
        raise Unfinished("The placeholder `raise NotImplementedError` is still there.") from None
    race = None
    if found := watch.race:
        memory = found.memory
        in_scratch = memory is not watch.result_memory and not memory.is_input
        index = tuple(map(int, np.unravel_index(found.offset, memory.array.shape)))
        race = SeenRace(memory.name, index, found.steps, in_scratch, found.line)
    return Seen(
        None if race else _as_tensor(watch.result),
        race,
        bool(watch.early_read),
        watch.early_read[1] if watch.early_read else None,
        sum(loads_by_array(watch).values()),
        max(memory.array.size for memory in watch.memories.values()),
        watch.reads_in_parallel,
    )
