"""From counts to what a launch asks of each part of a card. Nothing here is fitted."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from ..simulator.program import Line, Statement, While
from ..simulator.warps import WARP
from ..thread_program.program import Barrier, statements
from .cards import CardModel
from .counts import Counts, Site
from .occupancy import Occupancy, occupancy
from .requests import CACHE_LINE, SECTOR
from .reuse import Reuse

# About how many instructions nvcc makes of an operation, where that is not 1.
_INSTRUCTIONS = {
    **{"exp": 8, "exp2": 4, "exp10": 12, "log": 24, "log2": 26, "log10": 26, "log1p": 32, "pow": 60},
    **{"div": 9, "sqrt": 9, "rsqrt": 4, "tanh": 16, "sigmoid": 17, "erf": 24, "sin": 28, "cos": 28},
    **{"floordiv": 3, "floormod": 3, "mod": 3, "shuffle": 2, "multiply_add": 0},
}
_INSTRUCTIONS_OF_AN_ACCESS, _INSTRUCTIONS_TO_START = 2, 10
_TENSOR_CORE_WEIGHTS = {"tf32": 2, "fp64": 16, "int8": 0.5, "e4m3": 0.5, "e5m2": 0.5}
_L1_AND_SHARED_BYTES = 256 * 1024
_SPILL_TRIPS = 1.5  # a spilled byte is written once, and about half of them have left the caches when read
_REGISTERS_IN_USE = 12  # that cannot hold a load in flight
_TURNS_AHEAD, _TURNS_AHEAD_OF_A_BARRIER = 32, 2  # whose loads nvcc starts together


@dataclass(frozen=True)
class Demand:
    blocks: int
    occupancy: Occupancy
    useful_bytes: float  # each byte of a tensor that the kernel uses, once for reading and once for writing
    wasted_bytes: float  # these three are main memory's traffic beyond that
    reread_bytes: float
    spilled_bytes: float
    l2_bytes: float
    l2_lines_read: float
    l2_lines_written: float
    cache_passes: float  # over the L1 cache
    shared_passes: float
    instructions: float
    multiply_adds: float
    # What a block's busiest warp does one after the other:
    waits_for_memory: float
    instructions_in_turn: float
    shuffles_in_turn: float
    barriers_in_turn: float

    @property
    def memory_bytes(self) -> float:
        return self.useful_bytes + self.wasted_bytes + self.reread_bytes + self.spilled_bytes


class _Traffic(NamedTuple):
    useful_bytes: float
    wasted_bytes: float
    reread_bytes: float
    l2_bytes: float
    l2_lines: float


def demand(counts: Counts, reuses: list[Reuse], registers: int, spill_bytes: int, card: CardModel) -> Demand:
    launch, held = counts.launch, occupancy(counts.launch, registers, card)
    resident = min(launch.blocks, held.blocks * card.multiprocessors)
    reads, writes = _reads(counts, reuses, held, card), _writes(counts)
    loops = list(_loads_by_loop(counts).values())
    spill_turns = _turns(max(loops, key=_bytes_in_a_turn)) if loops else 1
    spilled = spill_bytes * launch.block_size * launch.blocks * spill_turns
    spills_leaving_l2 = _missed(2 * spill_bytes * launch.block_size * resident, card.l2_bytes)
    plain = [each for each in counts.sites if not each.is_bulk]
    warps = launch.blocks * -(-launch.block_size // WARP)
    products = (
        times * WARP * _TENSOR_CORE_WEIGHTS.get(dtype, 1)
        for (_, name, dtype), times in counts.operations.items()
        if name == "multiply_add"
    )
    return Demand(
        blocks=launch.blocks,
        occupancy=held,
        useful_bytes=reads.useful_bytes + writes.useful_bytes,
        wasted_bytes=reads.wasted_bytes + writes.wasted_bytes,
        reread_bytes=reads.reread_bytes,
        spilled_bytes=spilled * _SPILL_TRIPS * spills_leaving_l2,
        l2_bytes=reads.l2_bytes + writes.l2_bytes + 2 * spilled,
        l2_lines_read=reads.l2_lines,
        l2_lines_written=writes.l2_lines,
        cache_passes=sum(each.cache_lines for each in plain) + 2 * spilled / CACHE_LINE,
        shared_passes=sum(each.passes for each in plain) + _total(counts.operations, "shuffle"),
        instructions=_instructions(counts.operations)
        + _INSTRUCTIONS_OF_AN_ACCESS * sum(each.requests for each in plain)
        + (_INSTRUCTIONS_TO_START + counts.barriers_in_turn) * warps,
        multiply_adds=sum(products),
        waits_for_memory=sum(_waits(counts, sites, registers) for sites in loops),
        instructions_in_turn=_instructions(counts.operations_in_turn)
        + _INSTRUCTIONS_OF_AN_ACCESS * sum(each.turns for each in plain),
        shuffles_in_turn=_total(counts.operations_in_turn, "shuffle"),
        barriers_in_turn=counts.barriers_in_turn,
    )


def _reads(counts: Counts, reuses: list[Reuse], held: Occupancy, card: CardModel) -> _Traffic:
    launch = counts.launch
    resident = min(launch.blocks, held.blocks * card.multiprocessors)
    # What all resident blocks read before one of them comes back to the same bytes.
    between = sum(each.footprint for each in reuses) / launch.blocks * resident
    l1_bytes = max(_L1_AND_SHARED_BYTES - held.blocks * launch.shared_bytes, SECTOR)
    past_l1 = _missed(between / min(resident, card.multiprocessors), l1_bytes)
    useful = wasted = reread = l2_bytes = l2_lines = 0.0
    for each in reuses:
        size = each.space.size or each.footprint
        used = min(size, sum(site.useful_bytes for site in each.sites), each.footprint)
        once = min(size, each.footprint * each.fetched_per_byte)
        missed = 0 if each.written == "just before" else _missed(between, card.l2_bytes)
        if each.written == "never before":
            useful, wasted = useful + used, wasted + once - used
        else:
            reread += once * missed
        reread += each.footprint * (each.sweeps - 1) * missed
        if each.blocks_in_round > resident:
            reread += once * (each.rounds - 1) * _missed(once, card.l2_bytes)
        reaches_l2 = (1 + (each.sweeps - 1) * past_l1) / each.sweeps
        l2_bytes += each.streamed_bytes * reaches_l2
        l2_lines += each.streamed_lines * reaches_l2
    return _Traffic(useful, wasted, reread, l2_bytes, l2_lines)


def _writes(counts: Counts) -> _Traffic:
    """Every store goes on to L2, which gathers the parts of a sector."""
    stores = [each for each in counts.sites if each.is_global and not each.loads]
    useful = wasted = 0.0
    for space in {each.touch.space for each in stores}:
        its = [each for each in stores if each.touch.space is space]
        touched = min(space.size or math.inf, SECTOR * sum(each.sectors for each in its))
        used = min(touched, sum(each.useful_bytes for each in its))
        useful, wasted = useful + used, wasted + touched - used
    sectors, lines = sum(each.sectors for each in stores), sum(each.cache_lines for each in stores)
    return _Traffic(useful, wasted, 0, SECTOR * sectors, lines)


def _missed(between: float, cache_bytes: float) -> float:
    """The share of bytes that have left a cache, when `between` others have passed through it since."""
    return min(1.0, max(0.0, (between / cache_bytes - 0.45) / 0.35))


def instructions_of(name: str, dtype: str) -> float:
    return _INSTRUCTIONS.get(name, 1) * (2 if dtype == "float64" else 1)


def _instructions(operations: Counter[tuple[Line, str, str]]) -> float:
    return sum(times * instructions_of(name, dtype) for (_, name, dtype), times in operations.items())


def _total(operations: Counter[tuple[Line, str, str]], wanted: str) -> float:
    return sum(times for (_, name, _), times in operations.items() if name == wanted)


def _loads_by_loop(counts: Counts) -> dict[Statement | None, list[Site]]:
    loops = defaultdict(list)
    for each in counts.sites:
        if each.is_global and each.loads:
            loops[each.loop].append(each)
    return loops


def _turns(sites: list[Site]) -> float:
    return max(each.loop_turns for each in sites)


def _bytes_in_a_turn(sites: list[Site]) -> float:
    """That one thread loads. A register holds 4 of them, or one smaller value."""
    return sum(each.turns * max(each.width, 4) for each in sites) / max(_turns(sites), 1e-9)


def _waits(counts: Counts, sites: list[Site], registers: int) -> float:
    """How often a warp waits for the loads of one loop. It starts as many at once as it has room for."""
    loop, turns, launch = sites[0].loop, _turns(sites), counts.launch
    if all(each.is_bulk or getattr(each.touch, "route", "") == "async" for each in sites):
        in_a_turn = sum(each.useful_bytes for each in sites) / launch.blocks / turns
        return turns / max(1, min(turns, launch.shared_bytes // max(in_a_turn, 1)))
    has_barrier = loop and any(isinstance(each, Barrier) for each in statements((loop,)))
    ahead = 1 if isinstance(loop, While) else _TURNS_AHEAD_OF_A_BARRIER if has_barrier else _TURNS_AHEAD
    room = 4 * max(registers - _REGISTERS_IN_USE, 4) / _bytes_in_a_turn(sites)
    return max(turns / min(room, ahead), min(turns, 1))
