"""Counts what the warps of a launch do: their requests to memory, their arithmetic and their barriers."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..simulator.program import Line, Statement, While
from ..simulator.warps import WARP
from ..thread_program.program import (
    Access,
    Barrier,
    BulkCopy,
    Loop,
    ThreadLaunch,
    Touch,
    Work,
    enclosing,
)
from ..thread_program.walking import Visit, Walk
from . import compiler_effects
from .requests import CACHE_LINE, IDLE, SECTOR, bank_passes, distinct

MOST_LANES = 2**16  # that are followed through one statement; past this, a sample stands for all


@dataclass(eq=False)
class Site:
    """One load or store of the program, summed over the launch."""

    touch: Touch
    loop: Statement | None  # the innermost loop around it that is not unrolled
    width: int = 0  # the bytes of one thread's request
    requests: float = 0
    useful_bytes: float = 0  # that the warps asked for
    sectors: float = 0
    least_sectors: float = 0  # that would hold the useful bytes
    cache_lines: float = 0
    passes: float = 0  # over shared memory
    least_passes: float = 0
    turns: float = 0  # how often a block's busiest warp gets here
    loop_turns: float = 1  # how many turns of `loop` that takes
    share: float = 1  # of its turns, those that are left as instructions of their own
    guessed: bool = False  # its addresses, or whether it happens, depend on data
    example: tuple[int, ...] = ()  # one warp's addresses

    @property
    def is_global(self) -> bool:
        return self.touch.space.scope == "global"

    @property
    def is_bulk(self) -> bool:
        return isinstance(self.touch, BulkCopy)

    @property
    def loads(self) -> bool:
        return self.touch.kind == "load"


@dataclass
class Counts:
    launch: ThreadLaunch
    sites: list[Site] = field(default_factory=list)
    # By (line, operation, type): how often all warps do it, and how often a block's busiest warp does.
    operations: Counter[tuple[Line, str, str]] = field(default_factory=Counter)
    operations_in_turn: Counter[tuple[Line, str, str]] = field(default_factory=Counter)
    barriers_in_turn: float = 0
    flops: float = 0
    sampled: bool = False
    unfinished: Line | None = None


def count(launch: ThreadLaunch, integers: Mapping[str, np.ndarray]) -> Counts:
    launch = replace(launch, body=compiler_effects.without_repeated_loads(launch.body))
    walk, around, counts = Walk(launch, MOST_LANES, integers), enclosing(launch.body), Counts(launch)
    sites: dict[Touch, Site] = {}
    loop_turns: dict[Touch, float] = defaultdict(float)
    for visit in walk.visits() if launch.blocks > 0 else ():
        statement, lanes = visit.statement, visit.lanes
        active = np.broadcast_to(lanes.active, (len(lanes.weights), lanes.active.shape[1]))
        by_warp = lanes.weights @ active.reshape(len(active), -1, WARP).any(axis=2)
        turns = by_warp.max() / launch.blocks
        if isinstance(statement, Work):
            threads = lanes.weights @ active.sum(axis=1)
            for name, dtype, times in statement.operations:
                counts.operations[statement.line, name, dtype] += times * by_warp.sum()
                counts.operations_in_turn[statement.line, name, dtype] += times * turns
                counts.flops += times * threads * _flops_of(name, dtype)
        elif isinstance(statement, Barrier):
            counts.barriers_in_turn += turns * (statement.reach == "block")
        elif isinstance(statement, Touch):
            loops = (each for each in around[statement] if isinstance(each, Loop | While))
            rolled = [each for each in loops if not compiler_effects.is_unrolled(each)]
            site = sites.setdefault(statement, Site(statement, rolled[-1] if rolled else None))
            site.guessed |= lanes.guessed or any(place is None for place in visit.places)
            if isinstance(statement, Access):
                _count_access(site, walk, visit, active, around[statement])
            else:
                _count_bulk_copy(site, visit, active)
            site.turns += turns * site.share
            inside = around[statement][around[statement].index(site.loop) + 1 :] if site.loop else ()
            loop_turns[statement] += turns / compiler_effects.turns_of(
                [each for each in inside if isinstance(each, Loop)]
            )
            site.loop_turns = max(loop_turns[statement], 1) if site.loop else 1
    counts.sites, counts.sampled, counts.unfinished = list(sites.values()), walk.sampled, walk.unfinished
    return counts


def _flops_of(name: str, dtype: str) -> int:
    if name in ("multiply_add", "fma"):
        return 2
    return int("float" in dtype and name not in ("cast", "select", "shuffle"))


def _count_access(
    site: Site, walk: Walk, visit: Visit, active: np.ndarray, around: tuple[Statement, ...]
) -> None:
    access, share = visit.statement, 1.0
    assert isinstance(access, Access)
    site.width, address = access.width, visit.places[0]
    if address is None:  # as if the threads took neighbouring elements
        address = np.arange(active.shape[1]) * access.width
    elif site.loads and access.route == "plain":
        share = compiler_effects.surviving_share(walk, visit, around)
        if not site.is_global:
            site.width = compiler_effects.joined_width(walk, visit, around)
            share *= access.width / site.width
    site.share = share
    addresses = np.where(active, np.maximum(address, 0), IDLE).reshape(-1, WARP)
    weights = np.repeat(visit.lanes.weights * share, active.shape[1] // WARP)
    pieces, sectors, cache_lines = distinct(addresses, site.width, SECTOR, CACHE_LINE)
    site.requests += weights @ (pieces > 0)
    site.useful_bytes += weights @ pieces * site.width
    if site.is_global:
        cost = sectors
        site.sectors += weights @ sectors
        site.least_sectors += weights @ -(-pieces * site.width // SECTOR)
        site.cache_lines += weights @ cache_lines
    else:
        cost, least = bank_passes(addresses, site.width)
        site.passes += weights @ cost
        site.least_passes += weights @ least
    if not site.example:
        typical = np.flatnonzero(cost == np.bincount(cost, weights * cost).argmax())[0]
        site.example = tuple(addresses[typical].tolist())


def _count_bulk_copy(site: Site, visit: Visit, active: np.ndarray) -> None:
    copy = visit.statement
    assert isinstance(copy, BulkCopy)
    size = active * float(copy.tensor.strides[0])
    for start, box, extent in zip(visit.places, copy.tensor.box, copy.tensor.shape, strict=True):
        start = 0 if start is None else start
        size = size * np.clip(np.minimum(start + box, extent) - np.maximum(start, 0), 0, None)
    moved = visit.lanes.weights @ size.sum(axis=1)
    site.width = int(np.prod(copy.tensor.box)) * copy.tensor.strides[0]
    site.requests += visit.lanes.weights @ active.sum(axis=1)
    site.useful_bytes += moved
    site.sectors += moved / SECTOR
    site.least_sectors += moved / SECTOR
    site.cache_lines += moved / CACHE_LINE
