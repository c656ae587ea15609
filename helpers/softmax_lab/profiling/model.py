"""The estimate. Each part of a card needs some time for its share of the work, and the slowest decides.

time = launch + (memory^p + L2^p + L1^p + arithmetic^p + starting blocks^p + waiting^p)^(1/p)
"""

import math
from dataclasses import dataclass
from typing import Literal

from .cards import CardModel
from .demand import Demand

Limit = Literal[
    "global memory", "L2 cache", "L1 cache and shared memory", "arithmetic", "starting blocks", "waiting"
]


@dataclass(frozen=True)
class Estimate:
    time_us: float
    limits_us: dict[Limit, float]  # what each would take, were it the only one

    @property
    def tightest(self) -> Limit:
        return max(self.limits_us, key=self.limits_us.__getitem__)


def estimate(work: Demand, card: CardModel) -> Estimate:
    rates = card.rates
    blocks_each = math.ceil(work.blocks / card.multiprocessors)  # on the busiest multiprocessor
    its_share = blocks_each / max(work.blocks, 1)
    waves = max(1.0, blocks_each / work.occupancy.blocks)
    one_block_ns = (
        rates.block_latency_ns
        + work.waits_for_memory * rates.memory_latency_ns
        + (
            work.instructions_in_turn * rates.instruction_cycles
            + work.shuffles_in_turn * rates.shuffle_cycles
            + work.barriers_in_turn * rates.barrier_cycles
        )
        / card.cycles_per_ns
    )
    l2_ns = max(
        work.l2_bytes / rates.l2_bytes_per_ns,
        work.l2_lines_read * rates.l2_line_read_ns + work.l2_lines_written * rates.l2_line_write_ns,
    )
    pass_cycles = (work.cache_passes + work.shared_passes) * rates.pass_cycles
    arithmetic_cycles = (
        work.instructions * rates.issue_cycles + work.multiply_adds / rates.multiply_adds_per_cycle
    )
    limits_ns: dict[Limit, float] = {
        "global memory": work.memory_bytes / rates.memory_bytes_per_ns,
        # Each multiprocessor has its own road to L2, which is about twice as wide as its share.
        "L2 cache": l2_ns * max(1.0, its_share * card.multiprocessors / 2),
        "L1 cache and shared memory": pass_cycles * its_share / card.cycles_per_ns,
        "arithmetic": arithmetic_cycles * its_share / card.cycles_per_ns,
        "starting blocks": work.blocks * rates.block_ns,
        "waiting": waves * one_block_ns,
    }
    together_ns = sum(each**rates.overlap for each in limits_ns.values()) ** (1 / rates.overlap)
    return Estimate(rates.launch_us + together_ns / 1000, {name: ns / 1000 for name, ns in limits_ns.items()})
