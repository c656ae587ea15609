"""The part of the interpreter that `loop_batching` and `forecast` use, to run a loop's body in its place."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .expressions import Evaluator
from .program import Body
from .record import Marks


class Executor(Evaluator, ABC):
    def __init__(self) -> None:
        super().__init__()
        self.rank = self.open_axes = 2
        self.work = 0.0  # in simulated statements
        self.control_marks: Marks = None
        self.iteration: Any = np.int64(0)  # each lane's number within the open T.Parallel loops

    def along(self, axis: int, size: int) -> np.ndarray:
        return np.arange(size).reshape([size if each == axis else 1 for each in range(self.rank)])

    @abstractmethod
    def execute(self, body: Body) -> None:
        """Run these statements in the lanes of `mask`."""
