"""Which lines an unedited answer ran on a failing case, and what sort of value each variable held."""

import traceback
import types
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import numpy as np
import torch

from .own_code import FILENAME

Place = tuple[int, int]  # a piece's number, and a line's
_VISITS = 3  # later visits to a line show no new variables


class Sort(Enum):
    """A variable is most often mistaken for another of its own sort."""

    POSITION = auto()
    VALUE = auto()
    COLLECTION = auto()


def sort_of(value: Any) -> Sort | None:
    if isinstance(value, int | np.integer | slice):
        return Sort.POSITION
    if isinstance(value, float | np.generic | np.ndarray | torch.Tensor):
        return Sort.VALUE
    return None if callable(value) or isinstance(value, types.ModuleType) else Sort.COLLECTION


def _place(filename: str, line: int | None) -> Place:
    return int(filename.removeprefix(FILENAME)), line or 0


@dataclass
class Observation:
    variables: dict[Place, dict[str, set[Sort]]] = field(default_factory=dict)
    raised_at: set[Place] = field(default_factory=set)
    _visits: Counter[Any] = field(default_factory=Counter)

    def on_line(self, frame: types.FrameType) -> None:
        code = frame.f_code
        self._visits[code, frame.f_lineno] += 1
        if self._visits[code, frame.f_lineno] > _VISITS:
            return
        seen = self.variables.setdefault(_place(code.co_filename, frame.f_lineno), defaultdict(set))
        enclosing: types.FrameType | None = frame
        while enclosing and enclosing.f_code.co_filename == code.co_filename:
            for name, value in enclosing.f_locals.items():
                if name.isidentifier() and (sort := sort_of(value)):
                    seen[name].add(sort)
            enclosing = enclosing.f_back

    def on_error(self, error: BaseException) -> None:
        frames = traceback.walk_tb(error.__traceback__)
        places = ((frame.f_code.co_filename, line) for frame, line in frames)
        self.raised_at = {_place(*each) for each in places if each[0].startswith(FILENAME)}
