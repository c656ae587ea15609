"""A bottleneck in the check's voice: what happens, at which line, and a question that leads to the fix."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from ..simulator.program import Line
from .bottleneck import Bottleneck
from .cards import CardModel
from .counts import Counts, Site
from .demand import Demand, instructions_of
from .requests import SECTOR


@dataclass(frozen=True)
class Verdict:
    bottleneck: Bottleneck
    headline: str
    evidence: str
    question: str
    line: Line
    site: Site | None  # the access that the picture shows


def rounded(number: float) -> str:
    """To three digits, and never with an exponent."""
    return f"{float(f'{number:.3g}'):,.10g}"


def size_in_words(count: float) -> str:
    for unit, step in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= step:
            return f"{rounded(count / step)} {unit}"
    return f"{count:.0f} bytes"


def shared_size_in_words(count: int) -> str:
    """In KiB, as NVIDIA gives a card's shared memory."""
    return f"{rounded(count / 1024)} KiB" if count >= 1024 else f"{count:,} bytes"


def sectors_in_words(mean: float) -> str:
    return f"{rounded(mean)} sector{'s' * (rounded(mean) != '1')}"


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@dataclass(frozen=True)
class _Facts:
    counts: Counts
    work: Demand
    card: CardModel
    registers: int
    spill_bytes: int

    def worst(self, cost: Callable[[Site], float]) -> Site | None:
        return max(self.counts.sites, key=cost, default=None)

    @property
    def busiest(self) -> Site | None:
        return self.worst(lambda each: each.sectors * (2 if each.example else 1e-9))


_Said = tuple[str, str, str, Line | None, Site | None]


def _memory_bandwidth(facts: _Facts) -> _Said:
    return (
        "It moves its bytes about as fast as global memory can.",
        f"It has to read and write {size_in_words(facts.work.useful_bytes)}, and moves little more.",
        "Only fewer bytes would make it faster. Would a smaller type do, or could it be fused with the next step?",
        facts.busiest.touch.line if facts.busiest else None,
        None,
    )


def _launch(facts: _Facts) -> _Said:
    return (
        "There is so little work that starting the kernel takes most of the time.",
        f"Even an empty kernel takes about {facts.card.rates.launch_us:.0f} µs, and this one moves "
        f"{size_in_words(facts.work.useful_bytes)}.",
        "Could one launch take more rows, or do the next step too?",
        None,
        None,
    )


def _too_few_blocks(facts: _Facts) -> _Said:
    launch, card = facts.counts.launch, facts.card
    return (
        "Most of the card has nothing to do.",
        f"The grid has {_plural(launch.blocks, 'block')} of {_plural(launch.block_size, 'thread')}. The card has "
        f"{card.multiprocessors} multiprocessors, and each could hold {facts.work.occupancy.blocks} such blocks.",
        "Which part of one block's work does not depend on the rest, and could go to other blocks?",
        None,
        None,
    )


def _tiny_blocks(facts: _Facts) -> _Said:
    launch = facts.counts.launch
    return (
        "Each block does too little to be worth starting.",
        f"There are {_plural(launch.blocks, 'block')}, and each moves only "
        f"{size_in_words(facts.work.useful_bytes / launch.blocks)}. It waits for its first load, and then is done.",
        "How could one block, and each of its threads, take more elements?",
        None,
        None,
    )


def _uncoalesced(facts: _Facts) -> _Said:
    site = facts.worst(lambda each: each.sectors - each.least_sectors + each.cache_lines / 1e3)
    assert site
    return (
        f"The lanes of a warp {'read' if site.loads else 'write'} places that lie far apart.",
        f"A warp's request for {site.touch.buffer} touches {sectors_in_words(site.sectors / site.requests)} of "
        f"{SECTOR} bytes, and {site.least_sectors / site.requests:.3g} would hold what it asks for.",
        "Which index changes from one lane to the next? Which index do neighbours in memory differ in?",
        site.touch.line,
        site,
    )


def _bank_conflicts(facts: _Facts) -> _Said:
    site = facts.worst(lambda each: each.passes - each.least_passes)
    assert site
    return (
        "The lanes of a warp queue for the same bank of shared memory.",
        f"A warp's request for {site.touch.buffer} takes {site.passes / site.requests:.3g} passes, and "
        f"{site.least_passes / site.requests:.3g} would do.",
        f"Words that lie a multiple of 32 apart share a bank. How long is a row of {site.touch.buffer}, and how "
        "long could it be?",
        site.touch.line,
        site,
    )


def _register_spills(facts: _Facts) -> _Said:
    return (
        "A thread has more values than registers, and keeps the rest in memory.",
        f"It has {facts.registers} registers, and about {facts.spill_bytes:,} more bytes are written out and read "
        "back.",
        "How many elements of your fragments does each thread get? Could the tile be smaller, or have more threads?",
        None,
        None,
    )


def _low_occupancy(facts: _Facts) -> _Said:
    launch, held = facts.counts.launch, facts.work.occupancy
    needs, question = {
        "shared memory": (
            f"{shared_size_in_words(launch.shared_bytes)} of shared memory",
            "Does a block need all of that at once? Could more threads share it?",
        ),
    }.get(
        held.limited_by,
        (
            f"{facts.registers} registers for each of its {launch.block_size} threads",
            "Could each thread hold fewer values, with a smaller tile or more threads?",
        ),
    )
    return (
        "Too few warps fit on a multiprocessor to fill the waits for memory.",
        f"A block needs {needs}. So a multiprocessor holds {_plural(held.blocks, 'block')}, which is "
        f"{held.share:.0%} of the warps that it could.",
        question,
        None,
        None,
    )


def _repeated_reads(facts: _Facts) -> _Said:
    asked: dict[object, float] = defaultdict(float)
    for each in facts.counts.sites:
        asked[each.touch.space] += each.useful_bytes * (each.is_global and each.loads)
    site = max(
        reversed([each for each in facts.counts.sites if each.is_global and each.loads]),
        key=lambda each: (asked[each.touch.space] - (each.touch.space.size or 0), round(each.useful_bytes)),
    )
    space = site.touch.space
    times = asked[space] / (space.size or asked[space])
    where = (
        "By then the caches have dropped it, so it has to be fetched again."
        if facts.work.reread_bytes > facts.work.useful_bytes / 10
        else "The caches still have it, but they too have their limit."
    )
    return (
        "The same values are read from global memory more than once.",
        f"Warps ask for each element of {space.name} {rounded(times)} times. {where}",
        "Could a value stay in a fragment or in shared memory, from its first use to its last?",
        site.touch.line,
        site,
    )


def _compute(facts: _Facts) -> _Said:
    by_line: dict[Line, float] = defaultdict(float)
    products = False
    for (line, name, dtype), times in facts.counts.operations.items():
        products |= name == "multiply_add"
        # A shuffle or a product costs far more than its count of instructions.
        by_line[line] += times * {"shuffle": 8, "multiply_add": 1 / 30}.get(
            name, instructions_of(name, dtype)
        )
    for site in facts.counts.sites:
        by_line[site.touch.line] += 4 * site.passes
    per_byte = facts.counts.flops / max(facts.work.useful_bytes, 1)
    if facts.work.shuffles_in_turn * 12 > facts.work.instructions_in_turn:
        evidence = (
            f"Each warp takes {facts.work.shuffles_in_turn:,.0f} steps of reductions, one after the other."
        )
        question = "A reduction across threads costs much the same for any tile. Could there be fewer, of wider tiles?"
    else:
        evidence = f"It does {rounded(per_byte)} operations on numbers for each byte that it has to move."
        question = (
            "That is where a matrix product should be. Would larger tiles keep the tensor cores busier?"
            if products
            else "Which of them could be done once instead of for every element, or by a cheaper function?"
        )
    busiest = max(by_line, key=by_line.__getitem__, default=None)
    return "The work on the values takes longer than moving them.", evidence, question, busiest, None


_WORDING: dict[Bottleneck, Callable[[_Facts], _Said]] = {
    "memory_bandwidth": _memory_bandwidth,
    "launch": _launch,
    "too_few_blocks": _too_few_blocks,
    "tiny_blocks": _tiny_blocks,
    "uncoalesced": _uncoalesced,
    "bank_conflicts": _bank_conflicts,
    "register_spills": _register_spills,
    "low_occupancy": _low_occupancy,
    "repeated_reads": _repeated_reads,
    "compute": _compute,
}


def verdict(
    bottleneck: Bottleneck, counts: Counts, work: Demand, card: CardModel, registers: int, spill_bytes: int
) -> Verdict:
    facts = _Facts(counts, work, card, registers, spill_bytes)
    headline, evidence, question, line, site = _WORDING[bottleneck](facts)
    return Verdict(
        bottleneck, headline, evidence, question, line or counts.launch.line, site or facts.busiest
    )
