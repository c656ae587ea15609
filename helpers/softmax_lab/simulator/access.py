"""Where the lanes of one load or store land. A lane is one iteration, in one thread, of one block."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .storage import Storage

Mask = np.ndarray | None  # the lanes that are running; None for all
_FEWEST_FOR_A_WINDOW = 8192  # elements of a storage. With fewer, finding one costs more than it saves


def both(a: Mask, b: Any) -> Any:
    return b if a is None else a if b is None else a & b


class Places:
    """Each lane's address is the sum of the terms, which are indices with their strides."""

    def __init__(self, terms: list[tuple[Any, int]]) -> None:
        self.terms = terms

    @cached_property
    def addresses(self) -> Any:
        first, *others = (index * np.int64(stride) for index, stride in self.terms)
        return sum(others, first)

    @cached_property
    def window(self) -> tuple[int, list[int], list[int]] | None:
        """The start, the shape and the strides, where each index counts up along an axis of its own, as in a tile."""
        rank = max(index.ndim for index, _ in self.terms)
        start, shape, strides = 0, [1] * rank, [0] * rank
        for index, stride in self.terms:
            start += int(index.flat[0]) * stride
            if index.size == 1:
                continue
            if index.size not in index.shape or not stride:
                return None
            axis, flat = index.shape.index(index.size), index.ravel()
            if shape[axis] > 1 or (flat[1:] - flat[:-1] != 1).any():
                return None
            shape[axis], strides[axis] = index.size, stride
        return start, shape, strides


@dataclass
class Access:
    storage: Storage
    indices: list[Any]
    places: Places
    live: Mask  # running and in bounds
    outside: Mask

    @classmethod
    def of(cls, storage: Storage, shape: list[int], indices: list[Any], strides: list[int]) -> "Access":
        """For every lane; `under` then leaves out those that are not running."""
        terms, inside, stride = [(storage.owner, storage.size)], None, math.prod(shape)
        for axis, (index, extent) in enumerate(zip(indices, shape, strict=True)):
            stride = strides[axis] if strides else stride // max(extent, 1)
            low, high = (index.min(), index.max()) if index.ndim else (index, index)
            if low < 0 or high >= extent:
                inside = both(inside, (index >= 0) & (index < extent))
                index = np.minimum(np.maximum(index.astype(np.int64), 0), extent - 1)
            terms.append((index.astype(np.int64) if index.dtype == np.uint64 else index, stride))
        return cls(storage, indices, Places(terms), inside, None if inside is None else ~inside)

    @property
    def addresses(self) -> Any:
        return self.places.addresses

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(index.shape for index, _ in self.places.terms))

    def under(self, mask: Mask) -> "Access":
        if mask is None:
            return self
        outside = None if self.outside is None else self.outside & mask
        outside = outside if outside is not None and outside.any() else None
        return Access(self.storage, self.indices, self.places, both(mask, self.live), outside)

    def in_blocks(self, blocks: np.ndarray) -> "Access":
        """The same places, in the shared memory of other blocks."""
        return replace(self, places=Places([(blocks, self.storage.size), *self.places.terms[1:]]))

    def _window_on(self, array: np.ndarray) -> np.ndarray | None:
        if array.size < _FEWEST_FOR_A_WINDOW or self.places.window is None:
            return None
        start, shape, strides = self.places.window
        return np.ndarray(
            shape,
            array.dtype,
            array.view(np.uint8),
            start * array.itemsize,
            [each * array.itemsize for each in strides],
        )

    def gather(self, array: np.ndarray) -> Any:
        """Each lane's element of the storage's values, or of an array like them."""
        window = self._window_on(array)
        return array.take(self.addresses) if window is None else window.copy()

    def finds_any(self, array: np.ndarray) -> bool:
        window = self._window_on(array)
        return bool((array.take(self.addresses) if window is None else window).any())

    def scatter(self, *pairs: tuple[np.ndarray, Any]) -> None:
        """Put the live lanes' values into such arrays. Each pair is an array and the values."""
        windows = [self._window_on(array) for array, _ in pairs]
        live: Any = True if self.live is None else self.live
        lanes = (live, *(values for _, values in pairs))
        if windows[0] is None or np.broadcast(windows[0], *lanes).shape != windows[0].shape:
            addresses, *flat = self.of_live(*lanes[1:])
            for (array, _), values in zip(pairs, flat, strict=True):
                array[addresses] = values
        else:
            for window, (_, values) in zip(windows, pairs, strict=True):
                assert window is not None
                np.copyto(window, values, where=live)

    def of_live(self, *arrays: Any) -> list[np.ndarray]:
        """The addresses and `arrays`, flat, for the live lanes."""
        shape = np.broadcast(self.addresses, True if self.live is None else self.live, *arrays).shape
        spread = [_spread(array, shape) for array in (self.addresses, *arrays)]
        if self.live is None:
            return [array.ravel() for array in spread]
        live = _spread(self.live, shape)
        return [array[live] for array in spread]

    def distinct(self, *apart: Any) -> np.ndarray:
        """The live addresses, flat. Along an axis where neither they nor `apart` vary, the lanes share one load."""
        live = self.live
        if live is not None and live.ndim:
            shape = np.broadcast(self.addresses, *apart).shape
            if shared := tuple(axis for axis, size in enumerate(live.shape) if size > shape[axis]):
                live = np.asarray(live.any(axis=shared, keepdims=True))
        return replace(self, live=live).of_live(*apart)[0]


def _spread(array: Any, shape: tuple[int, ...]) -> np.ndarray:
    """np.broadcast_to, but several times faster on the small arrays of an element-by-element loop."""
    if array.shape == shape:
        return np.asarray(array)
    spread = np.empty(shape, array.dtype)
    spread[...] = array
    return spread
