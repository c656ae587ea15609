"""Names a wrong answer's mistake from its behaviour: probe inputs, the simulator's record and the IR.

Each detector looks for positive evidence of one mistake, in a way that a second mistake does not fake.
"""

from collections.abc import Sequence

from ..report import Finding
from ..trial import AnswerTrial, Outcome
from . import accesses, precision
from .evidence import Evidence


def diagnose(trial: AnswerTrial, outcomes: Sequence[Outcome]) -> Finding | None:
    """None when the evidence singles out nothing: a wrong name is worse than none."""
    evidence = Evidence(trial, outcomes)
    first = accesses.DETECTORS if trial.is_kernel else ()
    for detector in (*first, *trial.exercise.detectors, precision.low_precision_sum):
        if finding := detector(evidence):
            return finding
    return None
