"""How many blocks a multiprocessor holds at once, and what stops it from holding more."""

from dataclasses import dataclass
from typing import Literal

from ..simulator.warps import WARP
from ..thread_program.program import ThreadLaunch
from .cards import CardModel

Resource = Literal["warps", "blocks", "registers", "shared memory"]

MOST_REGISTERS = 255
_MOST_BLOCKS = 32
_SCHEDULERS = 4  # each has its own quarter of the registers
_REGISTER_STEP, _SHARED_STEP = 8, 128
_SHARED_BYTES_OF_THE_SYSTEM = 1024
_REGISTERS_FOR_INDICES = 24
_REGISTERS_WITH_PRODUCERS = 240


@dataclass(frozen=True)
class Occupancy:
    blocks: int
    share: float  # of the warps that a multiprocessor can hold
    limited_by: Resource


def _rounded_up(amount: int, step: int) -> int:
    return -(-amount // step) * step


def occupancy(launch: ThreadLaunch, registers: int, card: CardModel) -> Occupancy:
    warps = _rounded_up(launch.block_size, WARP) // WARP
    by_registers = card.registers // _SCHEDULERS // (WARP * _rounded_up(registers, _REGISTER_STEP))
    shared = _rounded_up(launch.shared_bytes + _SHARED_BYTES_OF_THE_SYSTEM, _SHARED_STEP)
    room: dict[Resource, int] = {
        "warps": card.warps // warps,
        "blocks": _MOST_BLOCKS,
        "shared memory": card.shared_bytes // shared,
        "registers": by_registers * _SCHEDULERS // warps,
    }
    scarcest = min(room, key=room.__getitem__)
    blocks = max(room[scarcest], 1)
    return Occupancy(blocks, blocks * warps / card.warps, scarcest)


def guessed_registers(launch: ThreadLaunch, card: CardModel) -> tuple[int, int]:
    """A thread's registers and spilled bytes, from the size of its fragments, for when no compiler is asked."""
    most = min(MOST_REGISTERS, card.registers // _rounded_up(launch.block_size, WARP))
    if launch.producers:  # TileLang then takes all that there are
        return min(most // _REGISTER_STEP * _REGISTER_STEP, _REGISTERS_WITH_PRODUCERS), 0
    wanted = launch.local_bytes // 4 + _REGISTERS_FOR_INDICES
    return min(wanted, most), 4 * max(0, wanted - most)
