"""Names what holds a launch back: the tightest limit of the estimate, and then the cause of that."""

from typing import Literal

from .cards import CardModel
from .counts import Counts
from .demand import Demand
from .model import Estimate
from .requests import CACHE_LINE

Bottleneck = Literal[
    "memory_bandwidth",
    "too_few_blocks",
    "tiny_blocks",
    "uncoalesced",
    "bank_conflicts",
    "register_spills",
    "low_occupancy",
    "repeated_reads",
    "compute",
    "launch",
]

_NEAR_A_COPY = 1.3
_LOW_OCCUPANCY = 0.25
_SMALL_BLOCK_BYTES = 8192


def bottleneck(
    counts: Counts, work: Demand, estimate: Estimate, time_us: float, card: CardModel
) -> Bottleneck:
    """`time_us` is the estimate's, or a measured one."""
    if time_us < 1.7 * card.rates.launch_us:
        return "launch"
    if time_us <= _NEAR_A_COPY * card.copy_us(work.useful_bytes):
        return "memory_bandwidth"
    excess = _excesses(counts, work, estimate)
    if estimate.tightest == "global memory":
        return max(excess, key=excess.__getitem__) if max(excess.values()) > 1.1 else "memory_bandwidth"
    if estimate.tightest == "starting blocks":
        return "tiny_blocks"
    fills_the_card = work.blocks >= card.multiprocessors
    if work.multiply_adds and fills_the_card and estimate.limits_us["arithmetic"] > 0.4 * estimate.time_us:
        return "compute"
    if estimate.tightest == "waiting":
        return _cause_of_waiting(counts, work, card)
    excess["too_few_blocks"] = card.multiprocessors / work.blocks
    worst = max(excess, key=excess.__getitem__)
    return worst if excess[worst] >= 2 else "compute"


def _excesses(counts: Counts, work: Demand, estimate: Estimate) -> dict[Bottleneck, float]:
    """By what factor each fault swells the work of the tightest limit."""
    useful = max(work.useful_bytes, 1)
    if estimate.tightest == "global memory":
        return {
            "uncoalesced": 1 + work.wasted_bytes / useful,
            "repeated_reads": 1 + work.reread_bytes / useful,
            "register_spills": 1 + work.spilled_bytes / useful,
        }
    if estimate.tightest == "arithmetic":
        return {}
    accesses = [each for each in counts.sites if each.is_global]
    lines = sum(each.cache_lines for each in accesses)
    least_lines = sum(max(each.requests, each.useful_bytes / CACHE_LINE) for each in accesses)
    spill_lines = max(work.cache_passes - lines, 0)
    in_l1 = estimate.tightest != "L2 cache"
    total = lines + spill_lines + work.shared_passes * in_l1
    needless: dict[Bottleneck, float] = {
        "uncoalesced": lines - least_lines,
        "register_spills": spill_lines,
        "bank_conflicts": sum(each.passes - each.least_passes for each in counts.sites) * in_l1,
        "repeated_reads": least_lines
        * (1 - useful / max(sum(each.useful_bytes for each in accesses), useful)),
    }
    return {name: total / max(total - part, 1) for name, part in needless.items()}


def _cause_of_waiting(counts: Counts, work: Demand, card: CardModel) -> Bottleneck:
    held = work.occupancy
    filled = min(1.0, work.blocks / (held.blocks * card.multiprocessors))
    if work.spilled_bytes > work.useful_bytes / 2:
        return "register_spills"
    if filled < min(held.share * 2, 0.5) or work.blocks < card.multiprocessors:
        return "too_few_blocks"
    if held.share <= _LOW_OCCUPANCY:
        return "low_occupancy"
    if sum(each.useful_bytes for each in counts.sites if each.is_global) > 3 * work.useful_bytes:
        return "repeated_reads"
    if work.useful_bytes / work.blocks <= _SMALL_BLOCK_BYTES:
        return "tiny_blocks"
    return "repeated_reads" if work.reread_bytes > work.useful_bytes / 4 else "compute"
