"""A NumPy array that tells a listener which of its elements are read and written."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np


class Listener(Protocol):
    def touched(self, memory: np.ndarray, offsets: list[int], writing: bool) -> None: ...

    def out_of_bounds(self, array: "WatchedArray", key: Any) -> Exception: ...


def memory_of(array: np.ndarray) -> np.ndarray:
    """The array that owns what a view shows."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def watched(value: Any, listener: Listener) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    view = value.view(WatchedArray)
    view.listener = listener
    return view


def _bare(value: Any) -> Any:
    return value.view(np.ndarray) if isinstance(value, WatchedArray) else value


def _touch(value: Any, writing: bool = False) -> None:
    if isinstance(value, WatchedArray):
        value.report(value.offsets, writing)


class WatchedArray(np.ndarray):
    listener: Listener

    def __array_finalize__(self, source: Any) -> None:
        self.listener = getattr(source, "listener", None)  # type: ignore[assignment]
        self._offsets: np.ndarray | None = None

    @property
    def offsets(self) -> np.ndarray:
        """Each element's place in its memory, so that two views of one element agree."""
        if self._offsets is None:
            start = self.ctypes.data - memory_of(self).ctypes.data
            steps: Any = zip(np.indices(self.shape, sparse=True), self.strides, strict=True)
            in_bytes = sum((index * stride for index, stride in steps), np.full(self.shape, start))
            self._offsets = np.asarray(in_bytes // self.itemsize)
        return self._offsets

    def report(self, offsets: Any, writing: bool) -> None:
        self.listener.touched(memory_of(self), offsets.ravel().tolist(), writing)

    def _offsets_at(self, key: Any) -> Any:
        try:
            return self.offsets[key]
        except IndexError as error:
            if "out of bounds" in str(error):
                raise self.listener.out_of_bounds(self, key) from None
            raise

    def __getitem__(self, key: Any) -> Any:
        offsets, value = self._offsets_at(key), super().__getitem__(key)
        if not (isinstance(value, np.ndarray) and memory_of(value) is memory_of(self)):
            self.report(offsets, writing=False)  # taking a view reads nothing
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        _touch(value)
        self.report(self._offsets_at(key), writing=True)
        _bare(self)[key] = _bare(value)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return repr(_bare(self))

    def __str__(self) -> str:
        return str(_bare(self))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        outputs = options.pop("out", ())
        for value in inputs:
            _touch(value)
        for value in outputs:
            _touch(value, writing=True)
        if outputs:
            options["out"] = tuple(map(_bare, outputs))
        result = getattr(ufunc, method)(*map(_bare, inputs), **options)
        return outputs[0] if outputs else watched(result, self.listener)

    def fill(self, value: Any) -> None:
        self[...] = value

    def copy(self, order: Any = "C") -> Any:
        _touch(self)
        return super().copy(order)
