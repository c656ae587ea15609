"""Names a wrong answer's mistake from its behaviour: probe inputs, the simulator's record and the IR.

Each detector looks for positive evidence of one mistake, in a way that a second mistake does not fake.
"""

from collections.abc import Sequence

from ..report import Finding
from ..trial import AnswerTrial, Outcome
from . import kernels, precision
from .evidence import Evidence


def diagnose(trial: AnswerTrial, outcomes: Sequence[Outcome]) -> Finding | None:
    """None when the evidence singles out nothing: a wrong name is worse than none."""
    evidence = Evidence(trial, outcomes)
    if trial.is_kernel:
        return kernels.diagnose(evidence)
    for detector in (*trial.exercise.detectors, precision.low_precision_sum):
        if finding := detector(evidence):
            return finding
    return None
