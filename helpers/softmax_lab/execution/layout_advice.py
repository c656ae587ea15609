"""When TileLang cannot divide a fragment among the threads: a change that it does accept, found by trying."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from .. import steps
from .. import tilelang_bridge as bridge
from ..errors import DoesNotCompile, RunFailed
from ..simulator import program as ir
from .advice import LAYOUT_ERROR
from .explaining import explain

_THREAD_COUNTS = (128, 256, 64, 32)
_MOST_TRIES = 5  # a lowering takes up to a second

# (old size, new size) -> the kernel traced with its tiles resized, and the argument that gave the size, if one did.
Resize = Callable[[int, int], tuple[bridge.Traced, str | None]]


class _Change(NamedTuple):
    threads: int
    tile: ir.Allocation | None = None  # a fragment, one of whose sizes is rounded up
    size: int = 0


def resized(call: bridge.KernelCall, old: int, new: int) -> tuple[bridge.Traced, str | None]:
    for name, value in call.settings.items():
        if type(value) is int and value == old and "thread" not in name.lower():
            return call.with_settings({name: new}).trace().traced, name
    with bridge.tiles_resized(old, new):
        return call.trace().traced, None


def _power_of_two_from(size: int) -> int:
    return 1 << (size - 1).bit_length()


def _changes(launch: ir.Launch) -> Iterator[_Change]:
    """The likeliest first."""
    threads = math.prod(launch.threads)
    tiles = {
        each: [int(size.value) for size in each.shape if isinstance(size, ir.Const)]
        for each in launch.allocations
        if each.scope == "fragment"
    }
    if not tiles:
        return
    tile = max(tiles, key=lambda each: math.prod(tiles[each]))
    counts_threads = any(
        node in launch.thread_vars for node in ir.walk(launch.body) if isinstance(node, ir.Var)
    )
    counts = [] if counts_threads else [count for count in _THREAD_COUNTS if count != threads]
    dividing = [count for count in counts if math.prod(tiles[tile]) % count == 0]
    yield from map(_Change, dividing[:2])
    for size in (size for size in tiles[tile][::-1] if size != _power_of_two_from(size)):
        yield _Change(threads, tile, size)
        yield from (_Change(count, tile, size) for count in counts[:1])
    yield from (_Change(count) for count in counts if count not in dividing[:2])


def _advice(change: _Change, launch: ir.Launch, argument: str | None) -> str:
    parts = [f"`threads={change.threads}`"] if change.threads != math.prod(launch.threads) else []
    wider = _power_of_two_from(change.size)
    if argument:
        parts.append(f"`{argument}={wider}`")
    elif change.tile:
        parts.append(
            f"{wider} in place of {change.size} in `{change.tile.name}`, and in the buffers and loops like it"
        )
    padding = (
        " What is added is padding, which must not count in the result."
        if change.tile and not argument
        else ""
    )
    return f"It can with {' and '.join(parts)}.{padding}"


def with_working_change(error: RunFailed, traced: bridge.Traced, resize: Resize, arch: str) -> RunFailed:
    """The same error if it is of another kind, or if no change that was tried lowers."""
    if not re.search(LAYOUT_ERROR, error.original) or not bridge.can_lower():
        return error
    try:
        launch = next(
            node for node in ir.walk(bridge.to_program(traced, arch).body) if isinstance(node, ir.Launch)
        )
    except (ir.SimulationError, StopIteration):
        return error
    threads = math.prod(launch.threads)
    for change in list(_changes(launch))[:_MOST_TRIES]:
        steps.step("looking for sizes that TileLang accepts", steps.COMPILE_SECONDS, compiling=True)
        try:
            changed, argument = (
                resize(change.size, _power_of_two_from(change.size)) if change.tile else (traced, None)
            )
            if change.tile and changed.fingerprint == traced.fingerprint:
                continue  # a kernel that is already built keeps its sizes
            bridge.lower_to_cuda(
                bridge.with_threads(changed, change.threads) if change.threads != threads else changed, arch
            )
        except Exception:  # tracing runs the learner's code, which may raise anything
            continue
        message = f"TileLang cannot divide your fragments among {threads} threads. {_advice(change, launch, argument)}"
        return DoesNotCompile(message, change.tile.line if change.tile else launch.line, error.original)
    return error


@contextmanager
def advising(call: bridge.KernelCall, traced: bridge.Traced, arch: str) -> Iterator[None]:
    """Around a learner's own call that compiles the kernel."""
    try:
        yield
    except bridge.CompileError as error:
        raise with_working_change(explain(error), traced, partial(resized, call), arch) from None
