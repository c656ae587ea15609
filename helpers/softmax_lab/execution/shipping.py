"""Packs a call, with the learner's functions, kernels and their source lines, for another process."""

import contextlib
import functools
import io
import linecache
import marshal
import pickle
import struct
import sys
import threading
import types
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import cloudpickle

from ..errors import CannotRun
from ..ninetoothed_bridge import library as ninetoothed
from ..tilelang_bridge import KernelCall, pickling, plain_function, redecorator
from .function_source import globals_named_by


def write_frame(stream: IO[bytes], data: bytes) -> None:
    stream.write(struct.pack("<Q", len(data)))
    stream.write(data)
    stream.flush()


def read_frame(stream: IO[bytes], largest: int = sys.maxsize) -> bytes | None:
    """None when the other side has gone, or announces more than `largest` bytes."""
    header = stream.read(8)
    if len(header) < 8:
        return None
    (size,) = struct.unpack("<Q", header)
    data = stream.read(size) if size <= largest else b""
    return data if len(data) == size else None


def is_cached_function(item: Any) -> bool:
    """Whether this is a function under `@functools.cache` or `@functools.lru_cache`."""
    return isinstance(item, functools._lru_cache_wrapper)


def _is_importable(function: Any) -> bool:
    home = function.__module__
    return home != "__main__" and home in sys.modules.keys() - cloudpickle.list_registry_pickle_by_value()


def remake(decorator: Callable[[Any], Any], function: Any, names: dict[str, Any]) -> Any:
    function.__globals__.update(names)
    return decorator(function)


class Packer(cloudpickle.Pickler):
    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        self.sources: dict[str, list[str]] = {}

    def keep_source(self, filename: str) -> None:
        if lines := linecache.getlines(filename):
            self.sources[filename] = lines

    def reducer_override(self, item: Any) -> Any:
        if decorator := redecorator(item):
            function = plain_function(item)
            names = {name: value for name, value in globals_named_by(function).items() if value is not item}
            return remake, (decorator, function, names)
        if ninetoothed.is_kernel(item):
            return ninetoothed.rebuild_kernel, ninetoothed.recipe(item)
        if is_cached_function(item) and not _is_importable(item):
            return functools.cache, (item.__wrapped__,)
        if isinstance(item, types.CodeType):
            self.keep_source(item.co_filename)
            return marshal.loads, (marshal.dumps(item),)  # cloudpickle would drop the file's name
        return super().reducer_override(item)


class _CallPacker(Packer):
    """For what lasts only as long as one call, and so may name this package's inner functions."""

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        self.reduce_tilelang = pickling.Reducer()

    def reducer_override(self, item: Any) -> Any:
        for filename in pickling.source_files(item):
            self.keep_source(filename)
        return self.reduce_tilelang(item) or super().reducer_override(item)


_REGISTERING = threading.RLock()  # cloudpickle has one registry for all threads


@contextlib.contextmanager
def by_value(items: Iterable[Any]) -> Iterator[None]:
    """The reader may hold an older import of the learner's module, or none: send its functions whole."""
    items = [item.written if isinstance(item, KernelCall) else item for item in items]
    homes = {sys.modules.get(item.__module__) for item in items if isinstance(item, types.FunctionType)}
    with _REGISTERING, contextlib.ExitStack() as stack:
        for home in filter(None, homes):
            if home.__name__.partition(".")[0] not in ("softmax_lab", "torch"):
                cloudpickle.register_pickle_by_value(home)
                stack.callback(cloudpickle.unregister_pickle_by_value, home)
        yield


def pack(*items: Any, packer_class: type[Packer] = _CallPacker) -> tuple[dict[str, list[str]], bytes]:
    stream = io.BytesIO()
    packer = packer_class(stream)
    with by_value(items):
        try:
            packer.dump(items)
        except (pickle.PicklingError, TypeError, OSError, RuntimeError) as error:
            raise CannotRun(
                "Your answer runs in a separate process, and it uses a global variable that cannot be copied there "
                f"({error}). Make that value inside the function instead."
            ) from None
    return packer.sources, stream.getvalue()


def remember_source(filename: str, lines: list[str]) -> None:
    """TileLang reads a kernel's source through linecache. An entry without a time is never thrown out."""
    linecache.cache[filename] = sum(map(len, lines)), None, lines, filename


def unpack(sources: dict[str, list[str]], data: bytes) -> Any:
    for filename, lines in sources.items():
        remember_source(filename, lines)
    if b"ninetoothed" in data:
        ninetoothed.available()  # so that `make` needs no card, even while an answer's file is imported
    return pickle.loads(data)
