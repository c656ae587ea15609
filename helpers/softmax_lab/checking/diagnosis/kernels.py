"""The order in which a kernel's mistakes are looked for, and what happens when two explanations compete."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from ..report import Finding
from . import accesses, precision, symptoms
from .evidence import Detector, Evidence, Model
from .python_names import constant_under_if
from .slips.naming import Slip
from .slips.search import BUDGET, Search

# These leave nothing for a repair of the IR to find.
_CERTAIN = (accesses.reduces_rows, accesses.scan_in_parallel, constant_under_if, symptoms.misdeclared_output)
_OF_MEMORY = (accesses.writes_nothing, symptoms.out_of_bounds, *accesses.DETECTORS, symptoms.unwritten_output)
_OF_FLOW = (symptoms.computed_from_another_row, symptoms.unused_value)
_TRUE_OF_ANY_CAUSE = (symptoms.out_of_bounds, symptoms.unwritten_output, symptoms.unread_input, *_OF_FLOW)


def _findings(evidence: Evidence, *detectors: Detector) -> Iterator[Finding]:
    return filter(None, (detector(evidence) for detector in detectors))


def diagnose(evidence: Evidence) -> Finding | None:
    if certain := next(_findings(evidence, *_CERTAIN), None):
        return certain
    return by_repair_or_record(evidence, (*evidence.trial.exercise.detectors, precision.low_precision_sum))


def by_repair_or_record(
    evidence: Evidence, own: Sequence[Detector], budget: float = BUDGET
) -> Finding | None:
    """A repair that mends the kernel outranks a probe, since a slip can have a concept's symptoms."""
    models: list[Detector] = [detector for detector in own if isinstance(detector, Model)]
    probes: list[Detector] = [detector for detector in own if detector not in models]

    @cache
    def without_a_repair() -> tuple[Finding | None, bool]:
        """And whether it shows the cause, so that a repair would add little."""
        # A probe takes for granted that the kernel reads its input and writes its result.
        detectors: list[Detector] = [*_OF_MEMORY, *models, symptoms.unread_input, *probes, *_OF_FLOW]
        for detector in detectors:
            if finding := detector(evidence):
                return finding, detector not in (*_TRUE_OF_ANY_CAUSE, precision.low_precision_sum)
        return None, False

    if (mend := Search(evidence).run(lambda: without_a_repair()[1], budget)) is None:
        return without_a_repair()[0]
    slip = Slip(evidence, mend)
    # Reading something else instead may give right values, but it is the store that is missing.
    if (unfilled := accesses.never_written(evidence)) and unfilled.line == slip.places[0]:
        return unfilled
    if finding := slip.as_concept((*accesses.DETECTORS, *own)) or slip.finding():
        return finding
    shown = next(_findings(evidence, *_TRUE_OF_ANY_CAUSE), None) or Finding(
        "unknown", evidence.failures[0].sentence
    )
    line, remark = slip.places
    return replace(shown, line=line, evidence=f"{shown.evidence} {remark}".strip())
