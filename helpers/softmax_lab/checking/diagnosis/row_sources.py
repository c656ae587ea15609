"""Which row of an input was a wrong row of the result computed from? Found by changing rows, and watching."""

from dataclasses import replace
from typing import Any, NamedTuple

import torch

from .. import compare
from ..contract import Case
from ..trial import AnswerTrial, Outcome


class StrayRow(NamedTuple):
    row: int
    source: int
    tensor: str
    unit: str

    def __str__(self) -> str:
        return f"The result for {self.unit} {self.row} was computed from {self.unit} {self.source} of {self.tensor}."


def _tensors(result: Any) -> list[torch.Tensor]:
    parts = result if isinstance(result, tuple | list) else [result]
    return [part for part in parts if isinstance(part, torch.Tensor) and part.ndim]


def disturbed(x: torch.Tensor, where: Any) -> torch.Tensor:
    """With other values in those places. A whole number may be an index, so it stays in range."""
    x = x.clone()
    if x.is_floating_point():
        x[where] += 1 + 4 * torch.rand(x[where].shape, generator=torch.Generator().manual_seed(0)).to(x.dtype)
    else:
        x[where] = (x[where] == 0).to(x.dtype)
    return x


def _disturbed(case: Case, position: int, rows: list[int]) -> Case:
    x = disturbed(case.args[position], rows)
    return replace(case, args=(*case.args[:position], x, *case.args[position + 1 :]))


def differs(a: Any, b: Any, row: Any = ...) -> bool:
    pairs = zip(_tensors(a), _tensors(b), strict=False)
    return any(
        not torch.allclose(x[row].double(), y[row].double(), 1e-6, 0, equal_nan=True) for x, y in pairs
    )


def stray_row(trial: AnswerTrial, outcome: Outcome) -> StrayRow | None:
    """A row that follows another row of an input, and not its own, where the reference does the opposite."""
    case, simulation, exercise = outcome.case, outcome.simulation, trial.exercise
    if not simulation or simulation.unwritten() or outcome.fatal_hazards:
        return None

    def right(case: Case) -> Any:
        return exercise.reference(*compare.widened(case.args))

    expected = right(case)
    pairs = list(zip(_tensors(outcome.result), _tensors(expected), strict=False))
    if not pairs or any(a.shape != b.shape or len(a) != len(pairs[0][0]) for a, b in pairs):
        return None
    tolerance = compare.tolerance_for(exercise, case)
    wrong = [int(row[0]) for pair in pairs for row in compare.mismatches(*pair, tolerance).nonzero()[:1]]
    if not wrong:
        return None
    row, count = wrong[0], len(pairs[0][0])
    positions = [position for position, arg in enumerate(case.args) if isinstance(arg, torch.Tensor)]
    for name, position in zip(simulation.input_names, positions, strict=False):
        x, others = case.args[position], [each for each in range(count) if each != row]
        if not (x.is_floating_point() and x.ndim in (1, 2) and len(x) == count > 1):
            continue

        def follows(rows: list[int], position: int = position) -> bool:
            return differs(trial.attempt(_disturbed(case, position, rows)).result, outcome.result, row)

        if differs(right(_disturbed(case, position, others)), expected, row):
            continue
        if not follows(others) or follows([row]):
            continue
        while len(others) > 1:
            half = others[: len(others) // 2]
            others = half if follows(half) else others[len(half) :]
        return StrayRow(row, others[0], name, "row" if case.tensors[0].ndim > 1 else "element")
    return None
