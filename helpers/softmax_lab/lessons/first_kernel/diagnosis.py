"""The mistakes of a kernel that finds each row's maximum."""

import torch

from ...checking.compare import number
from ...checking.contract import Case
from ...checking.diagnosis.evidence import Evidence
from ...checking.diagnosis.repairs import mended_line, minus_infinity_instead
from ...checking.report import Finding


def row_maximum_mistakes(evidence: Evidence) -> Finding | None:
    def maximum_of(value: float, columns: int) -> float | None:
        outcome = evidence.trial.attempt(Case("a probe", (torch.full((2, columns), value), 2, 4)))
        return float(outcome.result.flatten()[0]) if isinstance(outcome.result, torch.Tensor) else None

    low = -(2.0**126)
    whole, ragged = maximum_of(low, 4), maximum_of(low, 3)
    if whole is None or ragged is None or maximum_of(-low, 4) != -low:
        return None
    if whole == low and ragged == 0:
        return evidence.finding(
            "zero_padding", "A whole tile of negative scores is fine, but a partial one gives 0."
        )
    if (highest := max(whole, ragged)) > low:
        observed = f"A row of {number(low)} gives {number(highest)}, which is not one of its scores."
        return evidence.finding("finite_sentinel", observed, mended_line(evidence, minus_infinity_instead))
    return None
