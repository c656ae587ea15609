"""A kernel as it would be with another thread count, or with wider tiles."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from unittest import mock

from .tracing import _TRACING, Traced, _with_threads, trace


def with_threads(traced: Traced, threads: int) -> Traced:
    return replace(traced, function=_with_threads(traced.function, threads))


def trace_resized(kernel: Any, old: int, new: int, *args: Any) -> Traced:
    with tiles_resized(old, new):
        return trace(kernel, *args)


@contextmanager
def tiles_resized(old: int, new: int) -> Iterator[None]:
    """What is traced here has the size `new` for `old`, in every buffer of a block and in every T.Parallel loop."""
    import tilelang.language as T

    def resized(size: Any) -> Any:
        if isinstance(size, tuple | list):
            return tuple(map(resized, size))
        return new if getattr(size, "value", size) == old else size

    def allocating(allocate: Any) -> Any:
        return lambda shape, *rest, **options: allocate(resized(shape), *rest, **options)

    parallel = T.Parallel
    stand_ins = {
        "alloc_fragment": allocating(T.alloc_fragment),
        "alloc_shared": allocating(T.alloc_shared),
        "Parallel": lambda *extents, **options: parallel(*resized(extents), **options),
    }
    with _TRACING, mock.patch.multiple(T, **stand_ins):
        yield
