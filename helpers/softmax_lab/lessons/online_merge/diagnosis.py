"""Remarks on a right torch softmax that was meant to go tile by tile, from the order of its torch calls."""

from dataclasses import dataclass

import torch

from ... import steps
from ...checking.diagnosis.evidence import Evidence
from ...errors import RunFailed
from ...execution.tasks.torch_calls import reach_of_first_pass

_ROWS, _TILE, _TILES = 2, 4, 5
_WHOLE_ROWS = (
    "The values are right, but it took exp of whole rows at once. A block can hold only BLOCK_M columns."
)
_THREE_PASSES = (
    "The values are right, but it read the whole row before it began the sum. That makes three passes. "
    "Can you update s in the loop that finds m?"
)


@dataclass
class _FirstPass:
    furthest_column: int = -1  # that anything was computed from, up to the first exponential
    widest_exponential: int = 0  # in elements

    @property
    def takes_whole_rows(self) -> bool:
        return self.widest_exponential >= _ROWS * _TILE * _TILES

    @property
    def finds_maximum_first(self) -> bool:
        return self.widest_exponential > 0 and self.furthest_column >= _TILE * (_TILES - 1)


def _watch(evidence: Evidence) -> _FirstPass:
    x = torch.linspace(-1, 1, _ROWS * _TILE * _TILES).reshape(_ROWS, -1)
    steps.step("watching the passes")
    try:
        return _FirstPass(*evidence.trial.answer.apply(reach_of_first_pass, x, _TILE))
    except RunFailed:  # it passed its cases, and a remark must not change that verdict
        return _FirstPass()


def ignores_tiles(evidence: Evidence) -> str | None:
    return _WHOLE_ROWS if _watch(evidence).takes_whole_rows else None


def misses_two_passes(evidence: Evidence) -> str | None:
    first_pass = _watch(evidence)
    if first_pass.takes_whole_rows:
        return _WHOLE_ROWS
    return _THREE_PASSES if first_pass.finds_maximum_first else None
