"""Finds two threads that use one place in memory, one of them writing, with no barrier between them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..simulator.program import Statement
from ..simulator.warps import WARP
from .program import Access, Barrier, BulkCopy, Space, ThreadLaunch, Touch, Work, pruned, statements
from .walking import Visit, Walk

_MOST_LANES = 2**20
_MOST_BLOCKS = 6
_MOST_PLACES = 64  # of those that several threads use between two barriers, how many are looked at closely


@dataclass(frozen=True)
class Race:
    first: Touch
    second: Touch
    address: int  # in bytes
    actors: tuple[int, int]  # the threads' numbers, or the blocks'
    in_a_later_turn: bool  # of a loop around both
    between_blocks: bool = False


class _Uses(NamedTuple):
    """The uses of memory by one visit. Each array has an entry for each."""

    touch: Touch
    starts: np.ndarray
    width: int
    actors: np.ndarray
    meetings: int  # how many barriers of part of the block came before


class _Use(NamedTuple):
    touch: Touch
    actor: int
    meetings: int
    position: int  # among the visits


class _Meeting(NamedTuple):
    groups: (
        np.ndarray
    )  # two threads have one number if they wait for each other; one that is elsewhere, a negative one
    is_handover: bool


def find_races(launch: ThreadLaunch, integers: Mapping[str, np.ndarray]) -> list[Race]:
    """At most one for each pair of lines. `integers` are the integer tensors that the kernel only reads."""
    watched = _spaces_used_again(launch)
    body = pruned(
        launch.body,
        lambda each: each.space in watched if isinstance(each, Touch) else not isinstance(each, Work),
    )
    order = {each: position for position, each in enumerate(statements(body))}
    races: list[Race] = []
    by_block: dict[Space, list[_Uses]] = defaultdict(list)
    for block in _some_blocks(launch.grid) if watched else ():
        walk = Walk(replace(launch, body=body), _MOST_LANES, integers, in_order=True)
        for uses, meetings in _between_barriers(walk.visits([block]), launch.block_size):
            for space, its_uses in uses.items():
                races += _Judge(order, meetings, launch.producers).races(its_uses)
                if space.scope == "global":
                    by_block[space] += [
                        each._replace(actors=np.full_like(each.actors, block), meetings=0)
                        for each in its_uses
                    ]
    if math.prod(launch.cluster) == 1 and not launch.blocks_meet:  # the simulator follows their barriers
        for its_uses in by_block.values():
            races += [replace(each, between_blocks=True) for each in _Judge(order, [], 0).races(its_uses)]
    # Threads of two warps make the plainest example.
    races.sort(key=lambda each: each.actors[0] // WARP == each.actors[1] // WARP)
    by_lines: dict[tuple[int, int], Race] = {}
    for each in races:
        by_lines.setdefault(
            (min(each.first.line, each.second.line), max(each.first.line, each.second.line)), each
        )
    return list(by_lines.values())


def divergent_barrier(launch: ThreadLaunch, integers: Mapping[str, np.ndarray]) -> tuple[Barrier, int] | None:
    """A barrier of the whole block that only some threads get to, and how many do."""
    body = pruned(
        launch.body,
        lambda each: each.needs_all if isinstance(each, Barrier) else not isinstance(each, Touch | Work),
    )
    for visit in Walk(replace(launch, body=body), _MOST_LANES, integers).visits(_some_blocks(launch.grid)):
        if isinstance(barrier := visit.statement, Barrier) and barrier.needs_all and not visit.lanes.guessed:
            present = visit.lanes.active.sum(axis=1)
            if (partial := present[(present > 0) & (present < launch.block_size)]).size:
                return barrier, int(partial[0])
    return None


def _spaces_used_again(launch: ThreadLaunch) -> set[Space]:
    touches: dict[Space, set[tuple[str, int]]] = defaultdict(set)
    for each in statements(launch.body):
        if isinstance(each, Touch):
            touches[each.space].add((each.kind, each.line))
    return {
        space
        for space, kinds in touches.items()
        if len(kinds) > 1 and any(kind != "load" for kind, _ in kinds)
    }


def _some_blocks(grid: tuple[int, ...]) -> list[int]:
    """All of a small grid. Of a large one, the first block, its neighbours and the last."""
    blocks = math.prod(grid)
    if blocks <= _MOST_BLOCKS:
        return list(range(blocks))
    return sorted({0, blocks - 1, *(math.prod(grid[:axis]) % blocks for axis in range(len(grid)))})


def _between_barriers(
    visits: Iterator[Visit], threads: int
) -> Iterator[tuple[dict[Space, list[_Uses]], list[_Meeting]]]:
    """For each stretch between barriers of the whole block: its uses, and the barriers of parts of the block."""
    uses: dict[Space, list[_Uses]] = defaultdict(list)
    meetings: list[_Meeting] = []
    thread = np.arange(threads)
    for visit in visits:
        statement = visit.statement
        if isinstance(statement, Barrier):
            present = np.asarray(visit.lanes.active[:, :threads].any(axis=0))
            if statement.reach == "block" and present.all():
                yield uses, meetings
                uses, meetings = defaultdict(list), []
            else:
                groups = np.where(present, thread // WARP * (statement.reach == "warp"), -1 - thread)
                meetings.append(_Meeting(groups, statement.reach == "handover"))
        elif isinstance(statement, Touch) and all(place is not None for place in visit.places):
            uses[statement.space].append(_Uses(statement, *_footprint(visit), len(meetings)))
    yield uses, meetings


def _footprint(visit: Visit) -> tuple[np.ndarray, int, np.ndarray]:
    """Where each piece starts, the pieces' width, and each piece's thread."""
    rows = np.empty((len(visit.lanes.weights), 1))
    active, _, *places = np.broadcast_arrays(visit.lanes.active, rows, *visit.places)
    threads, places = active.nonzero()[1], [place[active] for place in places]
    if isinstance(visit.statement, Access):
        return places[0], visit.statement.width, threads
    assert isinstance(visit.statement, BulkCopy)
    tensor = visit.statement.tensor
    offsets = np.indices(tensor.box).reshape(len(tensor.box), 1, -1)
    indices = np.array(places)[:, :, None] + offsets
    inside = ((indices >= 0) & (indices < np.array(tensor.shape)[:, None, None])).all(axis=0)
    starts = np.tensordot(tensor.strides, indices, axes=1)
    return starts[inside], tensor.strides[0], np.broadcast_to(threads[:, None], inside.shape)[inside]


@dataclass
class _Judge:
    order: dict[Statement, int]
    meetings: list[_Meeting]
    producers: int

    def races(self, uses: list[_Uses]) -> Iterator[Race]:
        if all(each.touch.kind == "load" for each in uses) or not any(each.starts.size for each in uses):
            return
        unit = math.gcd(*(each.width for each in uses))
        parts = [(each.starts[:, None] + np.arange(0, each.width, unit)).ravel() for each in uses]
        places, group = np.unique(np.concatenate(parts), return_inverse=True)
        actors = np.concatenate([np.repeat(each.actors, each.width // unit) for each in uses])
        source = np.repeat(np.arange(len(uses)), [part.size for part in parts])
        writes = np.array([each.touch.kind != "load" for each in uses])[source]
        lines = np.array([2 * each.touch.line + (each.touch.kind == "load") for each in uses])[source]

        def varies(values: np.ndarray) -> np.ndarray:
            some = np.empty(len(places), values.dtype)
            some[group] = values
            return np.bincount(group, values != some[group]) > 0

        contested = np.flatnonzero((np.bincount(group, writes) > 0) & varies(actors) & varies(lines))
        for chosen in contested[:: -(-len(contested) // _MOST_PLACES) or 1]:
            here = [
                _Use(uses[source[each]].touch, int(actors[each]), uses[source[each]].meetings, source[each])
                for each in np.flatnonzero(group == chosen)
            ]
            if pair := self._unordered_pair(here):
                first, second = sorted(pair, key=lambda each: each.position)
                later = self.order[second.touch] < self.order[first.touch]
                yield Race(first.touch, second.touch, int(places[chosen]), (first.actor, second.actor), later)

    def _unordered_pair(self, uses: list[_Use]) -> tuple[_Use, _Use] | None:
        writes = [each for each in uses if each.touch.kind != "load"]
        writers: dict[int, set[int]] = defaultdict(set)
        for each in writes:
            writers[each.touch.line].add(each.actor)
        # Threads that all store one value, once, may each read it back. The simulator sees if the values differ.
        one_store = len(writers) == 1 and len(writes) == len(writers[writes[0].touch.line])
        for write in dict.fromkeys(writes):
            for other in dict.fromkeys(uses):
                if other.touch.kind == "load":
                    reads_own = other.actor in writers[write.touch.line] and write.touch.kind == "store"
                    harmless = one_store and reads_own and self.order[write.touch] < self.order[other.touch]
                else:
                    harmless = write.touch.kind == other.touch.kind and (
                        write.touch.kind == "atomic" or writers[write.touch.line] == writers[other.touch.line]
                    )
                if not harmless and write.actor != other.actor and not self._ordered(write, other):
                    return write, other
        return None

    def _ordered(self, write: _Use, other: _Use) -> bool:
        a, b = write.actor, other.actor
        if (a < self.producers) != (b < self.producers):
            # TileLang hands each tile from the threads that fetch it to the rest, but they fetch ahead of time.
            fetches_a_result = b < self.producers and write.touch.line < other.touch.line
            return write.touch.space.scope == "shared" or not fetches_a_result
        if a // WARP == b // WARP and any(
            getattr(each.touch, "route", "") == "matrix" for each in (write, other)
        ):
            return True
        if any(each.is_handover and (each.groups[a] < 0) != (each.groups[b] < 0) for each in self.meetings):
            return True  # a producer and a consumer, whom the simulator follows
        first, last = sorted((write.meetings, other.meetings))
        return any(each.groups[a] == each.groups[b] for each in self.meetings[first:last])
