"""An analysis in words. Wherever a time shows, these say whether it was measured or estimated."""

from .analysis import Analysis
from .verdict import rounded, sectors_in_words, shared_size_in_words, size_in_words

_IN_BRIEF = {
    "memory_bandwidth": "at the limit of global memory",
    "too_few_blocks": "held back by too few blocks",
    "tiny_blocks": "held back by blocks that do too little",
    "uncoalesced": "held back by accesses that lie far apart",
    "bank_conflicts": "held back by bank conflicts",
    "register_spills": "held back by spilled registers",
    "low_occupancy": "held back by low occupancy",
    "repeated_reads": "held back by reading values more than once",
    "compute": "held back by its arithmetic and reductions",
    "launch": "mostly the time to start a kernel",
}


def time_in_words(microseconds: float) -> str:
    for unit, step in (("s", 1e6), ("ms", 1e3)):
        if microseconds >= step:
            return f"{rounded(microseconds / step)} {unit}"
    return f"{rounded(microseconds)} µs"


def origin(analysis: Analysis) -> str:
    if analysis.measured:
        return f"measured on {analysis.measured_on}"
    error = analysis.card.typical_error_guessing if analysis.missing else analysis.card.typical_error
    return f"estimated for an {analysis.card.name}; typical error {error:.0%}"


def times_a_copy(analysis: Analysis) -> str:
    assert analysis.time_us is not None
    ratio = analysis.time_us / analysis.copy_us
    return f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.1f}"


def title(analysis: Analysis) -> str:
    if analysis.time_us is None:
        return f"{analysis.name}: counts only, with no estimate of its time"
    return (
        f"{analysis.name}: {time_in_words(analysis.time_us)}, {times_a_copy(analysis)} times a copy's time "
        f"({origin(analysis)})"
    )


def speed_line(analysis: Analysis, size: str) -> str:
    """For the end of a check's report."""
    if analysis.time_us is None or analysis.bottleneck is None:
        return f"Speed at {size}: no estimate. {analysis.outside_the_model}"
    return (
        f"Speed at {size}: {time_in_words(analysis.time_us)} ({origin(analysis)}). That is "
        f"{times_a_copy(analysis)} times a copy's time, {_IN_BRIEF[analysis.bottleneck]}. `profile` tells more."
    )


def figures(analysis: Analysis) -> dict[str, str]:
    def traffic(requests: int, sectors: int) -> str:
        if not requests:
            return "none by warps"
        return f"{requests:,} request{'s' * (requests > 1)} of {sectors_in_words(sectors / requests)}"

    def known(value: int | None, unit: str = "") -> str:
        return "missing" if value is None else f"{value:,}{unit}"

    label = "measured" if analysis.measured else "estimated"
    held, bulk = (
        analysis.slowest.demand.occupancy,
        sum(each.useful_bytes for each in analysis.sites if each.is_bulk),
    )
    return {
        "time": "no estimate" if analysis.time_us is None else f"{time_in_words(analysis.time_us)}, {label}",
        "a copy": f"{time_in_words(analysis.copy_us)} for {size_in_words(analysis.useful_bytes)}, {label}",
        "bottleneck": analysis.bottleneck or "not named",
        "blocks × threads": f"{analysis.blocks:,} × {analysis.threads:,}",
        "registers a thread": known(analysis.registers),
        "spills a thread": known(analysis.spill_bytes, " bytes"),
        "shared memory a block": shared_size_in_words(analysis.shared_bytes),
        "occupancy": f"{held.share:.0%}" + (f", limited by {held.limited_by}" if held.share < 1 else ""),
        "global loads": traffic(analysis.load_requests, analysis.load_sectors),
        "global stores": traffic(analysis.store_requests, analysis.store_sectors),
        "bank conflicts": f"{analysis.bank_conflicts:,}",
        **({"bulk copies": f"{size_in_words(bulk)}, as whole tiles"} if bulk else {}),
    }


def remarks(analysis: Analysis) -> list[str]:
    said = []
    if analysis.outside_the_model:
        said.append(analysis.outside_the_model)
    if analysis.missing:
        said.append(
            f"Registers and spills are missing. {analysis.missing} The occupancy and the estimate rest on a guess, "
            "from the size of the fragments."
        )
    if analysis.measured and analysis.card.name not in analysis.measured_on:
        said.append(f"The occupancy and the bottleneck are those of an {analysis.card.name}.")
    slowest = analysis.slowest
    if added := slowest.counts.launch.producers:
        said.append(f"TileLang added {added} threads to each block, to fetch the tiles of `T.Pipelined`.")
    if (filled := analysis.blocks / (slowest.demand.occupancy.blocks * analysis.card.multiprocessors)) < 0.5:
        said.append(
            f"The occupancy is what would fit. This grid fills only {filled:.{0 if filled > 0.01 else 2}%} of that."
        )
    if len(analysis.launches) > 1:
        said.append(
            f"Times and requests are sums over {len(analysis.launches)} launches. The rest is of the slowest, at "
            f"line {analysis.slowest.counts.launch.line}."
        )
    return said
