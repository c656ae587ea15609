"""What a simulation leaves behind, and the marks that follow a suspect value through a kernel."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from .program import Line, Unsupported

HazardKind = Literal[
    "out_of_bounds_read", "out_of_bounds_write", "uninitialised_read", "data_race", "nan", "undefined"
]

# One bit per hazard, in an array beside the values; None where no value is marked.
Marks = np.ndarray | np.uint64 | None
UNWRITTEN = np.uint64(1 << 63)
_MOST_CELLS = 100_000


def merge(a: Marks, b: Marks) -> Marks:
    return b if a is None else a if b is None else a | b


def mark_where(condition: Any, bit: np.uint64) -> np.ndarray:
    return np.where(condition, bit, np.uint64(0))


@dataclass
class Hazard:
    """Something suspect that one line did to one buffer. It is a mistake only if it reaches the output."""

    kind: HazardKind
    buffer: str
    index: tuple[int, ...]  # the first element that it happened to
    line: Line
    count: int = 0  # of accesses; one that several lanes share may count once, or once for each
    reaches_output: bool = False
    scope: str = "global"
    between_blocks: bool = False  # of a race
    cells: list[np.ndarray] = field(
        default_factory=list, repr=False
    )  # indices of reads outside a global tensor

    @property
    def element(self) -> str:
        return f"{self.buffer}[{', '.join(map(str, self.index))}]" if self.index else self.buffer

    def __str__(self) -> str:
        rivals = "blocks" if self.between_blocks else "threads"
        return {
            "out_of_bounds_read": f"Line {self.line} read {self.element}, outside {self.buffer}.",
            "out_of_bounds_write": f"Line {self.line} wrote {self.element}, outside {self.buffer}.",
            "uninitialised_read": f"Line {self.line} read {self.element} before anything had written it.",
            "data_race": f"At line {self.line}, several {rivals} use {self.element} at once, and one changes it.",
            "nan": f"A NaN first appears at line {self.line}, in {self.element}.",
        }[self.kind]

    @property
    def makes_result_arbitrary(self) -> bool:
        """Whether a GPU may give anything. Only global memory is guarded against stray indices."""
        if self.kind == "out_of_bounds_write":
            return self.scope != "global"
        if self.kind == "out_of_bounds_read":
            return self.scope != "global" and self.reaches_output
        return self.kind != "nan" and self.reaches_output


class HazardLog:
    def __init__(self) -> None:
        self._found: dict[tuple[str, str, int], tuple[Hazard, np.uint64]] = {}
        self.nan_bits = np.uint64(0)

    def note(self, hazard: Hazard) -> np.uint64:
        """Count it, and give the bit with which to mark the values that it touched."""
        key = (hazard.kind, hazard.buffer, hazard.line)
        if key in self._found:
            known = self._found[key][0]
            known.count += hazard.count
            known.cells += hazard.cells if known.count < _MOST_CELLS else []
        elif len(self._found) == 63:
            raise Unsupported(
                "more than 63 lines with out-of-bounds, uninitialised or racing accesses", hazard.line
            )
        else:
            self._found[key] = hazard, np.uint64(1 << len(self._found))
        bit = self._found[key][1]
        if hazard.kind == "nan":
            self.nan_bits |= bit
        return bit

    def copy(self) -> "HazardLog":
        copy = HazardLog()
        copy.nan_bits = self.nan_bits
        for key, (hazard, bit) in self._found.items():
            copy._found[key] = replace(hazard, cells=list(hazard.cells)), bit
        return copy

    def finish(self, marks_in_output: np.uint64) -> list[Hazard]:
        for hazard, bit in self._found.values():
            hazard.reaches_output = bool(marks_in_output & bit)
        # A count of 0 is a precaution, noted in case the value is read.
        return [hazard for hazard, _ in self._found.values() if hazard.count or hazard.reaches_output]


@dataclass
class Simulation:
    """Arrays are per element of a global tensor, under the tensor's name in the kernel."""

    result: Any  # a tensor, a tuple of them, or None
    inputs_after: list[Any]
    input_names: list[str]
    output_names: list[str]
    blocks: int
    reads: dict[str, np.ndarray] = field(repr=False)
    writes: dict[str, np.ndarray] = field(repr=False)
    written_by: dict[str, np.ndarray] = field(repr=False)  # the block's number, or -1
    bytes_read: int
    bytes_written: int
    hazards: list[Hazard]
    work: float = field(default=0.0, repr=False)  # statements run, with a wide one counted as several
    printed: list[str] = field(default_factory=list, repr=False)  # the lines of T.print

    def unwritten(self) -> dict[str, np.ndarray]:
        """For each output with elements that nothing wrote, which they are."""
        return {name: self.writes[name] == 0 for name in self.output_names if not self.writes[name].all()}
