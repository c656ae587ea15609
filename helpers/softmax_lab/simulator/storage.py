"""Where a buffer's values are kept, for all blocks and threads."""

import math
from typing import Any

import numpy as np

from .number_types import is_float, numpy_type
from .program import Allocation, Line, TooLarge
from .record import UNWRITTEN

MAX_ELEMENTS = 2**25
NOBODY = -1


def require_size(elements: int, what: str, line: Line | None = None) -> None:
    if elements > MAX_ELEMENTS:
        raise TooLarge(
            f"{what} has {elements:,} elements, and the simulator's limit is {MAX_ELEMENTS:,}.", line
        )


class Storage:
    """Every copy of one allocation, end to end. `owner` gives each lane the number of its copy."""

    def __init__(self, allocation: Allocation, shape: tuple[int, ...], owner: Any = None) -> None:
        self.allocation, self.shape, self.size = allocation, shape, math.prod(shape)
        self.owner = np.int64(0) if owner is None else owner
        total = self.size * np.size(self.owner)
        require_size(total, allocation.name if owner is None else f"{allocation.name}, over all blocks,")
        blank = np.nan if is_float(allocation.dtype) and not allocation.starts_at_zero else 0
        self.values = np.full(total, blank, numpy_type(allocation.dtype))
        self.marks: np.ndarray | None = None if allocation.starts_at_zero else np.full(total, UNWRITTEN)
        self.safe_value: Any = 0
        if allocation.scope == "global":
            self.reads, self.writes = np.zeros(total, np.int32), np.zeros(total, np.int32)
            self.written_by = np.full(total, NOBODY, np.int32)
            self.written_in = np.full(total, -1, np.int32)  # the epoch: see Memory

    def snapshot(self) -> tuple[np.ndarray, np.ndarray | None]:
        return self.values.copy(), None if self.marks is None else self.marks.copy()

    def restore(self, snapshot: tuple[np.ndarray, np.ndarray | None]) -> None:
        self.values, self.marks = snapshot
