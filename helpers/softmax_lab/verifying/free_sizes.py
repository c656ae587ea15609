"""Which sizes of the example a kernel leaves free. Found by doubling each, and seeing what the kernel then declares."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from ..checking.diagnosis.slips.coverage import Terms, terms_of, value_of
from ..checking.diagnosis.slips.listing import Listing
from ..simulator import program as ir
from .example import Args, tensors_of, with_tensors
from .pairing import tensor_inputs
from .trial import KernelTrial

Axis = tuple[int, int]  # which tensor, and which of its axes
Place = Axis | str  # where a kernel reads a size from: an axis, or a setting of this name


@dataclass(frozen=True)
class FreeSize:
    name: str
    example: int
    places: tuple[Place, ...]
    axes: frozenset[Axis]  # all that change with it
    tile: int  # the longest stride along those axes
    sizes_a_buffer: bool  # of a block, so that TileLang can lay out only some values
    may_grow: bool  # or else no loop, grid or buffer follows it, as when one tile holds a whole row


def resized(trial: KernelTrial, changes: Mapping[Place, int]) -> Args:
    """With meta tensors. Raises what the kernel raises."""
    example = trial.example
    tensors = [
        torch.empty(
            [changes.get((n, axis), size) for axis, size in enumerate(x.shape)], dtype=x.dtype, device="meta"
        )
        for n, x in enumerate(tensors_of(example.args))
    ]
    run_time = with_tensors(example.args[: example.run_time_count], tensors)
    return example.fitted((*run_time, *(changes.get(name, old) for name, old in example.settings.items())))


def _lengths(args: Args) -> dict[Axis, int]:
    return {(n, axis): size for n, x in enumerate(tensors_of(args)) for axis, size in enumerate(x.shape)}


def _extents(listing: Listing) -> list[int | None]:
    return [value_of(each, listing) for each in listing.extents.values()]


def _buffer_sizes(listing: Listing) -> list[Any]:
    launches = (each for each in ir.walk(listing.program.body) if isinstance(each, ir.Launch))
    return [(launch.threads, [each.shape for each in launch.allocations]) for launch in launches]


def _indices(listing: Listing, axes: Collection[Axis]) -> list[Terms | None]:
    """Each index along these axes. None for one that is no sum of counters, as in a gather."""
    inputs = tensor_inputs(listing.program)
    wanted = {(inputs[n], axis) for n, axis in axes}
    return [
        terms_of(index, listing.definitions)
        for _, _, access in listing.accesses
        for axis, index in enumerate(access.indices)
        if (access.buffer.allocation, axis) in wanted
    ]


def _tile(listing: Listing, axes: Collection[Axis]) -> int:
    strides = (abs(n) for terms in _indices(listing, axes) for var, n in (terms or {}).items() if var)
    return max(strides, default=1)


def _walks_one_tile(listing: Listing, axes: Collection[Axis]) -> bool:
    """Whether no block takes a tile of its own along these axes, and no index comes from data."""
    launches = (each for each in ir.walk(listing.program.body) if isinstance(each, ir.Launch))
    blocks = {var for launch in launches for var in launch.block_vars}
    indices = _indices(listing, axes)
    return any(indices) and not any(blocks & terms.keys() for terms in indices if terms)


class _Prober:
    def __init__(self, trial: KernelTrial) -> None:
        self.trial, self.lengths = trial, _lengths(trial.example.args)
        self.listing = trial.listing(trial.example.args)

    def listing_at(self, places: tuple[Place, ...], size: int) -> Listing | None:
        try:
            return self.trial.listing(resized(self.trial, dict.fromkeys(places, size)))
        except Exception:
            return None

    def probe(self, places: tuple[Place, ...], old: int) -> FreeSize | None:
        for new in filter(None, (2 * old, old // 2)):
            if listing := self.listing_at(places, new):
                break
        else:
            return None
        lengths = _lengths(listing.case.args)
        axes = frozenset(axis for axis, length in lengths.items() if length != self.lengths[axis])
        # A stride, a halo or a group's size changes shapes too, but the reference could not follow it.
        if not any(lengths[axis] * old == self.lengths[axis] * new for axis in axes):
            return None
        if not all(place in axes for place in places if not isinstance(place, str)):
            return None
        sizes_a_buffer = _buffer_sizes(listing) != _buffer_sizes(self.listing)
        tiles = _tile(self.listing, axes), _tile(listing, axes)
        grows = (
            sizes_a_buffer
            or not _walks_one_tile(listing, axes)
            or self._loops_differ(listing)
            or self._loops_differ(self.listing_at(places, 4096 * old))
        )
        return FreeSize(self._name(places[0]), old, places, axes, min(tiles), sizes_a_buffer, grows)

    def _loops_differ(self, other: Listing | None) -> bool:
        if other is None:
            return False
        has_while = any(isinstance(each, ir.While) for each in ir.walk(other.program.body))
        return has_while or None in _extents(other) or _extents(other) != _extents(self.listing)

    def _name(self, place: Place) -> str:
        if isinstance(place, str):
            return place
        return f"axis {place[1]} of {tensor_inputs(self.listing.program)[place[0]].name}"


def free_sizes(trial: KernelTrial) -> list[FreeSize]:
    prober, found = _Prober(trial), list[FreeSize]()
    settings = {
        name: value for name, value in trial.example.settings.items() if type(value) is int and value > 0
    }
    values: dict[Place, int] = dict([*prober.lengths.items(), *settings.items()])

    def unexplained() -> set[Axis]:
        return prober.lengths.keys() - {axis for size in found for axis in size.axes}

    def is_open(place: Place) -> bool:
        if isinstance(place, str):
            is_taken = any(place in size.places for size in found)
            return not is_taken and any(prober.lengths[each] % values[place] == 0 for each in unexplained())
        # A factory's kernel reads only its `T.dynamic` sizes from a tensor.
        return place in unexplained() and (place in dynamic or not trial.example.call.factory)

    dynamic = {
        (n, axis)
        for n, tensor in enumerate(tensor_inputs(prober.listing.program))
        for axis, size in enumerate(tensor.shape)
        if isinstance(size, ir.Var)
    }

    def groups() -> Iterator[tuple[Place, ...]]:
        yield from ((place,) for place in values if is_open(place))
        # An assertion may hold two sizes equal, so that neither can change alone.
        for a, b in itertools.combinations(values, 2):
            if values[a] == values[b] and type(a) is type(b) and is_open(a) and is_open(b):
                yield a, b

    for places in groups():
        if size := prober.probe(places, values[places[0]]):
            found.append(size)
    return found


def fixed_axes(trial: KernelTrial, sizes: Collection[FreeSize]) -> list[str]:
    names, free = [each.name for each in tensor_inputs(trial.program(trial.example.args))], set[Axis]()
    free.update(*(size.axes for size in sizes))
    lengths = _lengths(trial.example.args).items()
    return [
        f"axis {axis} of {names[n]}" for (n, axis), length in lengths if (n, axis) not in free and length > 1
    ]
