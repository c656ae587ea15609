"""T.print. A GPU's threads print in no order; here they go by statement, then by block, then by thread."""

from typing import Any

import numpy as np

from .executor import Executor
from .program import Print

MOST_LINES = 10_000


class Printout:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._left_out = 0

    def lines(self) -> list[str]:
        return self._lines + [f"... and {self._left_out:,} more lines."] * bool(self._left_out)

    def add(self, machine: Executor, statement: Print, thread: Any) -> None:
        """`thread` is each lane's, within T.Parallel."""
        launch = machine.launch
        if thread is None:
            thread = machine.along(1, machine.own_lanes()[1])
        blocks = [machine.evaluate(var)[0] for var in launch.block_vars] + [0] * (3 - len(launch.block_vars))
        values = [machine.evaluate(each)[0] for each in statement.values]
        running = np.broadcast_to(True, machine.own_lanes()) & (
            True if machine.mask is None else machine.mask
        )
        running, thread, *columns = np.broadcast_arrays(running, thread, *blocks, *values)
        lanes = np.flatnonzero(running)
        shown = lanes[: MOST_LINES - len(self._lines)]
        self._left_out += lanes.size - shown.size
        for lane in shown:
            row = [each.flat[lane].item() for each in columns]
            own = tuple(map(int, np.unravel_index(thread.flat[lane], launch.threads, order="F")))
            words = [str(each).lower() if isinstance(each, bool) else each for each in row[3:]]
            self._lines.append(statement.template.format(tuple(row[:3]), own, *words))
