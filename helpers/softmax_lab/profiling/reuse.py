"""How often a tensor's bytes are read again, and how far apart. That decides which cache still has them."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..simulator.program import Statement, Var
from ..thread_program.program import Access, BulkCopy, Loop, Space, Touch, enclosing, pruned
from ..thread_program.simplifying import variables_in
from ..thread_program.walking import Visit, Walk
from .counts import MOST_LANES, Counts, Site
from .requests import CACHE_LINE, SECTOR

_FETCH = 64  # main memory is read in pieces of this many bytes
_MIXER = 1_000_003


@dataclass(frozen=True)
class Reuse:
    """Of one tensor that a launch reads. A sweep is one run through an innermost loop that is not unrolled."""

    space: Space
    sites: tuple[Site, ...]
    streamed_bytes: float  # over all blocks, counting a sector once in each sweep
    streamed_lines: float
    fetched_per_byte: float  # what main memory moves for each of those bytes
    sweeps: float  # how many of a block's sweeps go over the same bytes
    rounds: int  # how many groups of blocks, one after the other, read the same bytes
    blocks_in_round: int
    written: Literal[
        "never before", "just before", "long before"
    ]  # by this launch; "just" is in the same loop

    @property
    def footprint(self) -> float:
        """The bytes that each block reads, summed over the blocks."""
        return self.streamed_bytes / self.sweeps


def reuse(counts: Counts, integers: Mapping[str, np.ndarray]) -> list[Reuse]:
    """From the first turns of one block's loops."""
    launch, sites = (
        counts.launch,
        {each.touch: each for each in counts.sites if each.is_global and each.loads},
    )
    body = pruned(launch.body, lambda each: each in sites or not hasattr(each, "space"))
    around = enclosing(launch.body)
    middle = int(np.ravel_multi_index([(size - 1) // 2 for size in launch.grid], launch.grid, order="F"))
    seen: dict[Space, dict[Statement | None, list[tuple[np.ndarray, np.ndarray, float]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    requested: dict[Space, float] = defaultdict(float)
    for visit in Walk(replace(launch, body=body), MOST_LANES, integers, first_turns=True).visits([middle]):
        if (site := sites.get(visit.statement)) and all(place is not None for place in visit.places):  # type: ignore[call-overload]
            sweeps, addresses, sectors = _sweeps_and_addresses(visit, site, around[site.touch])
            weight = float(visit.lanes.weights[0])
            seen[site.touch.space][site.loop].append((sweeps, addresses, weight))
            requested[site.touch.space] += sectors * weight * site.share
    by_space = defaultdict(list)
    for site in sites.values():
        by_space[site.touch.space].append(site)
    return [
        _of_tensor(counts, tuple(its_sites), list(seen[space].values()), requested[space], around)
        for space, its_sites in by_space.items()
    ]


def _sweeps_and_addresses(
    visit: Visit, site: Site, around: tuple[Statement, ...]
) -> tuple[np.ndarray, np.ndarray, int]:
    """For each active lane; and how many sectors the warps' requests have."""
    lanes, sweep, address = visit.lanes, np.zeros((len(visit.lanes.weights), 1), np.int64), visit.places[0]
    for outer in around[: around.index(site.loop)] if site.loop else ():
        if isinstance(outer, Loop) and lanes.variables.get(outer.var) is not None:
            sweep = sweep * _MIXER + lanes.variables[outer.var]
    if isinstance(site.touch, BulkCopy):  # a box counts as one cache line
        address = sum(place * _MIXER**axis for axis, place in enumerate(visit.places)) * CACHE_LINE
    active, sweep, address = np.broadcast_arrays(lanes.active, sweep, address)
    row, thread = active.nonzero()
    request = row * active.shape[1] + thread - thread % 32
    return sweep[active], address[active], _distinct(request, address[active] // SECTOR)


def _distinct(groups: np.ndarray, values: np.ndarray) -> int:
    return np.unique(groups * (_MIXER**2 + 1) + values).size


def _of_tensor(
    counts: Counts,
    sites: tuple[Site, ...],
    loops: list[list[tuple[np.ndarray, np.ndarray, float]]],
    requested: float,
    around: Mapping[Statement, tuple[Statement, ...]],
) -> Reuse:
    sectors = sum(each.sectors for each in sites)
    streamed, lines, fetched, sweeps = (
        1.0,
        sum(each.cache_lines for each in sites) / max(sectors, 1),
        1.0,
        1.0,
    )
    if loops:
        parts = [[np.concatenate([each[at] for each in loop]) for at in (0, 1)] for loop in loops]
        weights = np.array([max(each[2] for each in loop) for loop in loops])
        in_sweeps = {
            unit: np.array([_distinct(sweep, address // unit) for sweep, address in parts])
            for unit in (SECTOR, _FETCH, CACHE_LINE)
        }
        streamed = min(1.0, weights @ in_sweeps[SECTOR] / requested)
        sweeps = (
            in_sweeps[SECTOR].sum() / np.unique(np.concatenate([each for _, each in parts]) // SECTOR).size
        )
        if not any(each.is_bulk for each in sites):
            lines = streamed * in_sweeps[CACHE_LINE].sum() / in_sweeps[SECTOR].sum()
            fetched = _FETCH * in_sweeps[_FETCH].sum() / (SECTOR * in_sweeps[SECTOR].sum())
    grid, used = (
        counts.launch.grid,
        set().union(*(_deciding(each.touch, around[each.touch]) for each in sites)),
    )
    ignored = [
        axis for axis, var in enumerate(counts.launch.block_vars) if var not in used and grid[axis] > 1
    ]
    axis = ignored[-1] if ignored else None
    return Reuse(
        sites[0].touch.space,
        sites,
        sectors * streamed * SECTOR,
        sectors * lines,
        fetched,
        sweeps,
        1 if axis is None else grid[axis],
        math.prod(grid[:axis]),
        _when_written(counts, sites[0], around),
    )


def _when_written(
    counts: Counts, first_read: Site, around: Mapping[Statement, tuple[Statement, ...]]
) -> Literal["never before", "just before", "long before"]:
    stores = [
        each.touch
        for each in counts.sites[: counts.sites.index(first_read)]
        if each.touch.space is first_read.touch.space
    ]
    if not stores:
        return "never before"
    loops = {each for each in around[first_read.touch] if isinstance(each, Loop)}
    return "just before" if loops & set(around[stores[-1]]) else "long before"


def _deciding(touch: Touch, around: tuple[Statement, ...]) -> set[Var]:
    """The variables on which its place depends."""
    place = touch.address if isinstance(touch, Access) else getattr(touch, "corner", ())
    return variables_in((place, tuple(each.start for each in around if isinstance(each, Loop))))
