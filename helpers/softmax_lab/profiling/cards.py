"""The cards that a time can be estimated for. scripts/fit_speed_model.py writes their constants to cards.json."""

import json
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from .. import device
from ..files import write_atomically

FORMAT_VERSION = 1
USUAL_CARD = "H100"
PATH = Path(__file__).with_name("cards.json")


@dataclass(frozen=True)
class Rates:
    """What is fitted to a recording. Cycles are those of one multiprocessor."""

    launch_us: float  # an empty kernel's time
    block_ns: float  # between the starts of two blocks, anywhere on the card
    memory_bytes_per_ns: float
    l2_bytes_per_ns: float
    l2_line_read_ns: float  # for each 128-byte line that the L2 cache is asked for, however little of it
    l2_line_write_ns: float
    pass_cycles: float  # for a pass over the L1 cache or shared memory
    issue_cycles: float  # for an instruction, when other warps fill the gaps
    multiply_adds_per_cycle: float  # on the tensor cores, in a 16-bit type
    block_latency_ns: float  # from the end of one block until the next is under way in its place
    memory_latency_ns: float
    instruction_cycles: float  # from one instruction of a warp to its next
    shuffle_cycles: float
    barrier_cycles: float
    overlap: float  # the power in which the limits add up: 1 would be their sum, and infinity the largest


@dataclass(frozen=True)
class CardModel:
    name: str
    arch: str
    multiprocessors: int
    cycles_per_ns: float
    l2_bytes: int
    shared_bytes: int  # of one multiprocessor, as are the next two
    registers: int
    warps: int
    rates: Rates
    typical_error: float  # the median, as a share, on the families of kernels that it was not fitted to
    typical_error_guessing: float  # the same, where registers are guessed and not asked of the compiler
    recorded: str | None  # the date of its recording of the families; None if it is derived from another card

    def copy_us(self, moved_bytes: float) -> float:
        return self.rates.launch_us + moved_bytes / self.rates.memory_bytes_per_ns / 1000


@cache
def cards() -> dict[str, CardModel]:
    stored = json.loads(PATH.read_text(encoding="utf-8"))["cards"]
    return {each["name"]: CardModel(**each | {"rates": Rates(**each["rates"])}) for each in stored}


def save(card: CardModel) -> None:
    known = cards() | {card.name: card}
    stored = {"format_version": FORMAT_VERSION, "cards": [asdict(known[name]) for name in sorted(known)]}
    write_atomically(PATH, json.dumps(stored, indent=2) + "\n")


def _named_in(name: str) -> CardModel | None:
    words = str(name).upper().replace("-", " ").split()
    return next((card for card in cards().values() if card.name.upper() in words), None)


def model_for(name: str | None = None) -> CardModel:
    """By any name that holds a card's, such as "h100" or "NVIDIA H100 80GB HBM3". None prefers this machine's."""
    if name is None:
        here = device.gpu()
        return _named_in(here.name if here else "") or cards()[USUAL_CARD]
    if found := _named_in(name):
        return found
    raise ValueError(f"There is no model of the card {name!r}. Choose from {', '.join(cards())}.")
