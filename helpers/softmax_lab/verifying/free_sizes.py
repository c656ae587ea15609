"""Which sizes of the example a kernel leaves free. Found by doubling each, and seeing what the kernel then declares."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import torch

from ..checking.diagnosis.slips.listing import Listing
from ..simulator import program as ir
from . import axis_walks as walks
from .axis_walks import Axis
from .example import Args, tensors_of, with_tensors
from .pairing import tensor_inputs
from .trial import KernelTrial

Place = Axis | str  # where a kernel reads a size from: an axis, or a setting of this name
Places = dict[Place, int]  # each holds the size, or its number of groups of so many
_FAR = 4096  # times the example's size: more than any one tile holds


@dataclass(frozen=True)
class FreeSize:
    name: str
    example: int
    places: Places
    axes: frozenset[Axis]  # all that change with it
    counters: frozenset[str]  # the loops and grids that do
    tile: int
    sizes_a_buffer: bool  # of a block, so that TileLang can lay out only some values
    may_grow: bool = True  # or else nothing in the kernel follows it, as when one tile holds a whole row
    roomiest: int = 0  # then: a value that nearly fills that tile, if the example leaves it half empty


def filled(places: Places, value: int) -> dict[Place, int]:
    return {place: -(-value // group) for place, group in places.items()}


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


class _Prober:
    def __init__(self, trial: KernelTrial) -> None:
        self.trial, self.listing = trial, trial.listing(trial.example.args)
        self.lengths, self.inputs = walks.lengths(self.listing), tensor_inputs(self.listing.program)
        settings = [(name, n) for name, n in trial.example.settings.items() if type(n) is int and n > 0]
        self.values: dict[Place, int] = dict([*self.lengths.items(), *settings])
        self.found: list[FreeSize] = []

    def _is_open(self, place: Place) -> bool:
        unexplained = self.lengths.keys() - {axis for size in self.found for axis in size.axes}
        if isinstance(place, str):
            is_taken = any(place in size.places for size in self.found)
            return not is_taken and any(self.lengths[each] % self.values[place] == 0 for each in unexplained)
        # A factory's kernel reads only its `T.dynamic` sizes from a tensor.
        is_dynamic = isinstance(self.inputs[place[0]].shape[place[1]], ir.Var)
        return place in unexplained and (is_dynamic or not self.trial.example.call.factory)

    def candidates(self) -> Iterator[Places]:
        yield from ({place: 1} for place in self.values if self._is_open(place))
        # An assertion may tie two sizes, so that neither can change alone.
        for a, b in itertools.permutations(self.values, 2):
            group, rest = divmod(self.values[a], self.values[b])
            if not rest and type(a) is type(b) and self._is_open(a) and self._is_open(b):
                yield {a: 1, b: group}

    def _listing_at(self, places: Places, size: int) -> Listing | None:
        try:
            return self.trial.listing(resized(self.trial, filled(places, size)))
        except Exception:
            return None

    def probe(self, places: Places) -> None:
        first = next(iter(places))
        old = self.values[first]
        for new in filter(None, (2 * old, old // 2)):
            if listing := self._listing_at(places, new):
                break
        else:
            return
        lengths = walks.lengths(listing)
        axes = frozenset(axis for axis, length in lengths.items() if length != self.lengths[axis])
        # A stride, a halo or a group's size changes shapes too, but the reference could not follow it.
        in_proportion = any(lengths[axis] * old == self.lengths[axis] * new for axis in axes)
        if in_proportion and all(place in axes for place in places if not isinstance(place, str)):
            size = FreeSize(
                first if isinstance(first, str) else f"axis {first[1]} of {self.inputs[first[0]].name}",
                old,
                places,
                axes,
                frozenset(walks.changed_counters(self.listing, listing)),
                min(walks.tile(self.listing, axes), walks.tile(listing, axes)),
                walks.buffer_sizes(listing) != walks.buffer_sizes(self.listing),
            )
            self.found.append(size)

    def may_grow(self, size: FreeSize) -> bool:
        listing = self.listing
        # An axis that is walked by another size's loop is a slip, and no limit.
        moving = {name for each in self.found for name in each.counters}
        if size.counters or size.sizes_a_buffer or walks.counters(listing, size.axes) & moving:
            return True
        if walks.is_gathered(listing, size.axes) or walks.has_open_ended_loop(listing):
            return True
        far = self._listing_at(size.places, _FAR * size.example)
        return far is not None and bool(walks.changed_counters(listing, far))

    def with_growth(self, size: FreeSize) -> FreeSize:
        if self.may_grow(size):
            return size
        room = min(walks.reach(self.listing, [axis]) for axis in size.axes)
        is_roomy = room >= 2 * size.example and {self.lengths[axis] for axis in size.axes} == {size.example}
        # An eighth is left over, since the kernel may reach past its tile for neighbours.
        return replace(size, may_grow=False, roomiest=(room * 7 // 8 | 1) if is_roomy else 0)

    def group_size(self, whole: FreeSize, count: FreeSize) -> int | None:
        """If `count` is the number of groups in `whole`, as for a scale or a maximum that each tile has."""
        own = walks.counters(self.listing, count.axes) | count.counters
        if count.tile > 1 or not own & walks.counters(self.listing, whole.axes):
            return None
        groups = (each for each in (whole.tile, *walks.divisors(self.listing, count.axes)) if each > 1)
        return next((each for each in groups if -(-whole.example // each) == count.example), None)


def free_sizes(trial: KernelTrial) -> list[FreeSize]:
    prober = _Prober(trial)
    for places in prober.candidates():
        prober.probe(places)
    sizes = {size.name: prober.with_growth(size) for size in prober.found}
    for whole, count in itertools.permutations(prober.found, 2):
        if {whole.name, count.name} <= sizes.keys() and (group := prober.group_size(whole, count)):
            whole = sizes[whole.name]
            places = whole.places | {place: n * group for place, n in sizes.pop(count.name).places.items()}
            sizes[whole.name] = replace(whole, places=places, axes=whole.axes | count.axes)
    return list(sizes.values())


def fixed_axes(trial: KernelTrial, sizes: Collection[FreeSize]) -> list[str]:
    listing = trial.listing(trial.example.args)
    inputs, free = tensor_inputs(listing.program), {axis for size in sizes for axis in size.axes}
    fixed = (axis for axis, length in walks.lengths(listing).items() if axis not in free and length > 1)
    return [f"axis {axis} of {inputs[n].name}" for n, axis in fixed]
