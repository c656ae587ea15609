"""Why a right kernel is still slow. Only counts are judged: no estimate, and nothing that a compiler chooses."""

from collections.abc import Callable, Iterable
from functools import partial

from ...checking.report import Finding
from ...profiling.analysis import Analysis, LaunchAnalysis
from ...profiling.counts import Site
from ...profiling.occupancy import MOST_REGISTERS, occupancy
from ...profiling.requests import SECTOR
from ...profiling.verdict import rounded, sectors_in_words, shared_size_in_words
from ...simulator.warps import WARP
from ...thread_program.program import EXTERNAL, ThreadLaunch

LEAST_SECTOR_USE = 0.75
LEAST_OCCUPANCY = 0.5
MOST_OPERATIONS_PER_BYTE = 5
_MARGIN = 1.05  # a large launch is counted from a sample of its blocks
_ITEMSIZE = 4
_VALUES_IN_A_VECTOR = 4

# (the kernel's counts, its matrix's elements) -> what is wrong, or None
Rule = Callable[[Analysis, int], Finding | None]


def judged_by(
    elements: int, *rules: Rule, elements_a_block: int = 256, warps: int = 2048
) -> Callable[[Analysis], Finding | None]:
    """The exercise's own rules, between those that every kernel of the lesson is held to.

    `elements_a_block` and `warps` are the least that pass. An H100 has room for 8,448 warps.
    """
    grid = (partial(large_blocks, least=elements_a_block), enough_blocks, partial(large_grid, least=warps))

    def judge(analysis: Analysis) -> Finding | None:
        every: tuple[Rule, ...] = (countable, whole_matrix, *rules, *grid)
        return next(filter(None, (rule(analysis, elements) for rule in every)), None)

    return judge


def _in_global(analysis: Analysis, loads: bool) -> list[Site]:
    return [each for each in analysis.sites if each.is_global and each.loads == loads]


def _accesses_per_element(sites: Iterable[Site], elements: int) -> float:
    return sum(each.useful_bytes for each in sites) / (elements * _ITEMSIZE)


def _verb(site: Site) -> str:
    return "read" if site.loads else "write"


def countable(analysis: Analysis, _elements: int) -> Finding | None:
    lines = [each.touch.line for each in analysis.sites if each.guessed or each.touch.kind == "atomic"]
    for launch in analysis.launches:
        lines += filter(None, [launch.counts.unfinished])
        lines += [line for line, name, _ in launch.counts.operations if name == EXTERNAL]
    if not lines:
        return None
    return Finding(
        "uncountable",
        "What this line costs cannot be counted from the code.",
        "It depends on the values in A, or it is an atomic update or a call to an outside function.",
        "Could every index and every branch depend only on the sizes, the block and the thread?",
        lines[0],
    )


def whole_matrix(analysis: Analysis, elements: int) -> Finding | None:
    for loads, verb in ((True, "reads"), (False, "writes")):
        if (share := _accesses_per_element(_in_global(analysis, loads), elements)) * _MARGIN < 1:
            return Finding(
                "differs_at_full_size",
                "At full size the kernel leaves out part of the matrix.",
                f"It {verb} only {share:.0%} of the elements.",
                "Do the grid and the loops grow with N and M?",
                analysis.launches[0].counts.launch.line,
            )
    return None


def _is_split_vector_load(site: Site) -> bool:
    """`T.Parallel` into a padded tile gives a lane four neighbours, one load at a time. The L1 cache joins them."""
    return (
        site.loads
        and site.cache_lines <= _MARGIN * _VALUES_IN_A_VECTOR * site.requests
        and site.sectors * SECTOR <= _MARGIN * _VALUES_IN_A_VECTOR * site.useful_bytes
    )


def coalesced(analysis: Analysis, _elements: int) -> Finding | None:
    def wasted(site: Site) -> float:
        return LEAST_SECTOR_USE * site.sectors * SECTOR - site.useful_bytes

    site = max(
        (each for each in analysis.sites if each.is_global and not _is_split_vector_load(each)), key=wasted
    )
    if wasted(site) <= 0:
        return None
    whole_warps = site.useful_bytes / site.requests > SECTOR
    return Finding(
        "uncoalesced",
        f"The lanes of a warp {_verb(site)} places that lie far apart."
        if whole_warps
        else f"A warp's request does not {_verb(site)} enough different values to fill a sector.",
        f"A request for {site.touch.buffer} touches {sectors_in_words(site.sectors / site.requests)}, and uses "
        f"{site.useful_bytes / (site.sectors * SECTOR):.0%} of the bytes. The goal is {LEAST_SECTOR_USE:.0%}.",
        f"Which index changes from one lane to the next? Which elements of {site.touch.buffer} are neighbours "
        "in memory?",
        site.touch.line,
    )


def no_bank_conflicts(analysis: Analysis, _elements: int) -> Finding | None:
    queued = [each for each in analysis.sites if each.passes > _MARGIN * each.least_passes]
    if not queued:
        return None
    site = max(queued, key=lambda each: each.passes - each.least_passes)
    return Finding(
        "bank_conflicts",
        "The lanes of a warp queue for the same bank of shared memory.",
        f"A request to {_verb(site)} {site.touch.buffer} takes {site.passes / site.requests:.3g} passes, and "
        f"{site.least_passes / site.requests:.3g} would do.",
        "How many words apart are the places of lane 0 and lane 1? Which distances give every lane its own bank?",
        site.touch.line,
    )


def read_once(analysis: Analysis, elements: int) -> Finding | None:
    loads = _in_global(analysis, loads=True)
    if (reads := _accesses_per_element(loads, elements)) <= _MARGIN:
        return None
    site = max(reversed(loads), key=lambda each: round(_accesses_per_element([each], elements), 1))
    on_one_line = _accesses_per_element([site], elements) > _MARGIN
    return Finding(
        "repeated_reads",
        "The same values are read from global memory more than once.",
        f"Warps make {rounded(reads)} reads for each element of A. The goal is 1.",
        "Does each warp get elements of its own here? A `T.Parallel` loop with fewer steps than the block has "
        "threads can make several warps repeat the same work."
        if on_one_line
        else "Where could a value wait, from its first use to its last?",
        site.touch.line,
    )


def _warps(launch: ThreadLaunch) -> int:
    return -(-(launch.block_size - launch.producers) // WARP)


def _working_warps(launch: LaunchAnalysis) -> float | None:
    """How many of a block's warps share its requests to global memory. None if it has only bulk copies."""
    sites = [each for each in launch.counts.sites if each.is_global and not each.is_bulk and each.turns]
    if not sites:
        return None
    return (
        sum(each.requests for each in sites) / sum(each.turns for each in sites) / launch.counts.launch.blocks
    )


def enough_warps(analysis: Analysis, _elements: int) -> Finding | None:
    for each in analysis.launches:
        launch = each.counts.launch
        held = occupancy(launch, 1, analysis.card)  # as if registers were no limit
        warps, working = _warps(launch), _working_warps(each)
        if held.share < LEAST_OCCUPANCY:
            return Finding(
                "low_occupancy",
                "Too few warps fit on a multiprocessor.",
                f"A block has {launch.block_size:,} threads and {shared_size_in_words(launch.shared_bytes)} of shared "
                f"memory. A multiprocessor holds {held.blocks} of these, which is an occupancy of "
                f"{held.share:.0%}. The goal is {LEAST_OCCUPANCY:.0%}.",
                "If no more blocks fit, how else could a multiprocessor get more warps?",
                launch.line,
            )
        if working is not None and working <= warps / 2:
            return Finding(
                "idle_warps",
                "The block has more warps, but too many of them have nothing to do.",
                f"Of its {warps} warps, about {working:.0f} use global memory. An idle warp fills no wait.",
                "How many elements does one step take, and how many threads could share them?",
                launch.line,
            )
    return None


def fits_in_registers(analysis: Analysis, _elements: int) -> Finding | None:
    launch = max((each.counts.launch for each in analysis.launches), key=lambda each: each.local_bytes)
    room = min(MOST_REGISTERS, analysis.card.registers // launch.block_size)
    if (values := launch.local_bytes // _ITEMSIZE) <= room:
        return None
    return Finding(
        "register_spills",
        "A thread's part of the fragments is larger than its registers.",
        f"Each of the {launch.block_size:,} threads gets {values:,} values, and can have {room} registers at most.",
        "Could more threads share the fragments, or could they be smaller?",
        launch.line,
    )


def little_arithmetic(analysis: Analysis, elements: int) -> Finding | None:
    per_byte = sum(each.counts.flops for each in analysis.launches) / (2 * elements * _ITEMSIZE)
    if per_byte <= MOST_OPERATIONS_PER_BYTE:
        return None
    busiest = (
        (times, line)
        for each in analysis.launches
        for (line, _, dtype), times in each.counts.operations.items()
        if "float" in dtype
    )
    return Finding(
        "compute",
        "The kernel does far more arithmetic than a softmax needs.",
        f"It does {rounded(per_byte)} operations for each byte that it must move. The goal is "
        f"{MOST_OPERATIONS_PER_BYTE} at most.",
        "How often does this line run for one row? Which result is the same for every weight of the row?",
        max(busiest)[1],
    )


def large_blocks(analysis: Analysis, elements: int, least: int) -> Finding | None:
    launch = max((each.counts.launch for each in analysis.launches), key=lambda each: each.blocks)
    if elements / launch.blocks * _MARGIN >= least:
        return None
    return Finding(
        "tiny_blocks",
        "Each block does too little to be worth starting.",
        f"There are {launch.blocks:,} blocks, so each gets {rounded(elements / launch.blocks)} elements. The goal "
        f"is {least} at least.",
        "Starting a block takes time too. How could one block take more rows, or a larger tile?",
        launch.line,
    )


def enough_blocks(analysis: Analysis, _elements: int) -> Finding | None:
    launch = min((each.counts.launch for each in analysis.launches), key=lambda each: each.blocks)
    if 2 * launch.blocks > analysis.card.multiprocessors:
        return None
    return Finding(
        "too_few_blocks",
        "Most of the card has nothing to do.",
        f"An {analysis.card.name} has {analysis.card.multiprocessors} multiprocessors, and the grid has blocks "
        f"for only {launch.blocks}.",
        "Which part of one block's work could go to other blocks?",
        launch.line,
    )


def large_grid(analysis: Analysis, _elements: int, least: int) -> Finding | None:
    for each in analysis.launches:
        launch = each.counts.launch
        warps = launch.blocks * (_working_warps(each) or _warps(launch))
        if warps * _MARGIN < least:
            card = analysis.card
            return Finding(
                "too_few_blocks",
                "The grid has too few warps to keep the card busy.",
                f"Its {launch.blocks:,} blocks have {warps:,.0f} working warps in all, and an {card.name} has room "
                f"for {card.multiprocessors * card.warps:,}. The goal is {least:,} at least.",
                "Which steps of a block's loop do not depend on each other, and could go to other blocks?",
                launch.line,
            )
    return None
