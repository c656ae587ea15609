"""Where the lanes of one load or store land. A lane is one iteration, in one thread, of one block."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .storage import Storage

Mask = np.ndarray | None  # the lanes that are running; None for all
_FEWEST_FOR_A_WINDOW = 8192  # elements of a storage. With fewer, finding one costs more than it saves


def both(a: Mask, b: Any) -> Any:
    return b if a is None else a if b is None else a & b


class Window(NamedTuple):
    """In elements."""

    start: int
    shape: list[int]
    strides: list[int]

    def on(self, array: np.ndarray) -> np.ndarray:
        size = array.itemsize
        strides = [each * size for each in self.strides]
        return np.ndarray(self.shape, array.dtype, array.view(np.uint8), self.start * size, strides)


class Places:
    """Each lane's address is the sum of the terms, which are indices with their strides."""

    def __init__(self, terms: list[tuple[Any, int]], storage: Storage) -> None:
        self.terms = terms
        self.window = _window_of(terms) if storage.values.size >= _FEWEST_FOR_A_WINDOW else None
        self._addresses = None

    @property
    def addresses(self) -> Any:
        if self._addresses is None:
            total = None
            for index, stride in self.terms:
                term = index * np.int64(stride) if stride != 1 or total is None else index
                total = term if total is None else total + term
            self._addresses = total
        return self._addresses


def _window_of(terms: list[tuple[Any, int]]) -> Window | None:
    """There is one where each index counts up along an axis of its own, as in a tile."""
    rank = max(index.ndim for index, _ in terms)
    start, shape, strides = 0, [1] * rank, [0] * rank
    for index, stride in terms:
        start += int(index.flat[0]) * stride
        if index.size == 1:
            continue
        if index.size not in index.shape or not stride:
            return None
        axis, flat = index.shape.index(index.size), index.ravel()
        if shape[axis] > 1 or (flat[1:] - flat[:-1] != 1).any():
            return None
        shape[axis], strides[axis] = index.size, stride
    return Window(start, shape, strides)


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
            terms.append((index.astype(np.int64) if index.dtype.kind == "u" else index, stride))
        return cls(storage, indices, Places(terms, storage), inside, None if inside is None else ~inside)

    @property
    def addresses(self) -> Any:
        return self.places.addresses

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast(*(index for index, _ in self.places.terms)).shape

    def under(self, mask: Mask) -> "Access":
        if mask is None:
            return self
        outside = None if self.outside is None else self.outside & mask
        outside = outside if outside is not None and outside.any() else None
        return Access(self.storage, self.indices, self.places, both(mask, self.live), outside)

    def in_blocks(self, blocks: np.ndarray) -> "Access":
        """The same places, in the shared memory of other blocks."""
        return replace(
            self, places=Places([(blocks, self.storage.size), *self.places.terms[1:]], self.storage)
        )

    def gather(self, array: np.ndarray) -> Any:
        """Each lane's element of the storage's values, or of an array like them."""
        window = self.places.window
        return array.take(self.places.addresses) if window is None else window.on(array).copy()

    def gather_if_any(self, array: np.ndarray) -> Any:
        """None if they are all 0."""
        window = self.places.window
        found = array.take(self.places.addresses) if window is None else window.on(array)
        return found.copy() if found.any() else None

    def scatter(self, *pairs: tuple[np.ndarray, Any]) -> None:
        """Put the live lanes' values into such arrays. Each pair is an array and the values."""
        window, lanes = self.places.window, [values for _, values in pairs]
        live: Any = True if self.live is None else self.live
        if window and np.broadcast(window.on(pairs[0][0]), live, *lanes).shape == tuple(window.shape):
            for array, values in pairs:
                np.copyto(window.on(array), values, where=live)
        else:
            addresses, *flat = self.of_live(*lanes)
            for (array, _), values in zip(pairs, flat, strict=True):
                array[addresses] = values

    def of_live(self, *arrays: Any) -> list[np.ndarray]:
        """The addresses and `arrays`, flat, for the live lanes."""
        arrays = (self.places.addresses, *arrays)
        shape = np.broadcast(True if self.live is None else self.live, *arrays).shape
        spread = [_spread(array, shape) for array in arrays]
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
        return Access(self.storage, self.indices, self.places, live, None).of_live(*apart)[0]


def _spread(array: Any, shape: tuple[int, ...]) -> np.ndarray:
    """np.broadcast_to, but several times faster on the small arrays of an element-by-element loop."""
    if array.shape == shape:
        return np.asarray(array)
    spread = np.empty(shape, array.dtype)
    spread[...] = array
    return spread
