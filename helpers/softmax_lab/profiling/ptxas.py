"""What NVIDIA's assembler says of each kernel, when it is run with `-v`."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class CompilerFigures:
    registers: int  # of one thread, as are the next two
    spill_bytes: int  # in its spill stores, each counted once however often a loop repeats it
    stack_bytes: int  # local memory: the spills' slots, and arrays that are indexed at run time
    static_shared_bytes: int  # TileLang asks for its tiles at the launch, so they are not in this


def read_report(report: str) -> dict[str, CompilerFigures]:
    """By kernel name."""

    def number(unit: str, text: str) -> int:
        found = re.search(rf"(\d+) {unit}", text)
        return int(found[1]) if found else 0

    _, *parts = re.split(r"Compiling entry function '(\w+)'", report)
    units = ("registers", "bytes spill stores", "bytes stack frame", "bytes smem")
    # ptxas's warnings come before the first entry, and a called function's figures after its caller's.
    return {
        name: CompilerFigures(*(number(unit, text) for unit in units))
        for name, text in zip(parts[::2], parts[1::2], strict=True)
    }
