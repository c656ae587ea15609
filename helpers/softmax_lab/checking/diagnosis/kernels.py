"""The order in which a kernel's mistakes are looked for, and what happens when two explanations compete."""

from collections.abc import Iterator
from dataclasses import replace

from ..report import Finding
from . import accesses, precision, symptoms
from .evidence import Detector, Evidence
from .python_names import constant_under_if
from .slips.naming import Slip
from .slips.search import Search

# These leave nothing for a repair of the IR to find.
_CERTAIN = (accesses.reduces_rows, accesses.scan_in_parallel, constant_under_if, symptoms.misdeclared_output)


def _findings(evidence: Evidence, *detectors: Detector) -> Iterator[Finding]:
    return filter(None, (detector(evidence) for detector in detectors))


def diagnose(evidence: Evidence) -> Finding | None:
    """A repair that mends the kernel outranks a probe, since a slip can have a concept's symptoms."""
    if certain := next(_findings(evidence, *_CERTAIN), None):
        return certain
    concepts = (*accesses.DETECTORS, *evidence.trial.exercise.detectors, precision.low_precision_sum)
    last = symptoms.unwritten_output, symptoms.computed_from_another_row, symptoms.unused_value
    if (mend := Search(evidence).run()) is None:
        return next(
            _findings(evidence, accesses.writes_nothing, symptoms.out_of_bounds, *concepts, *last), None
        )
    slip = Slip(evidence, mend)
    if finding := slip.as_concept(concepts) or slip.finding():
        return finding
    line, remark = slip.places
    shown = next(_findings(evidence, symptoms.out_of_bounds, accesses.uninitialised_read, *last), None)
    shown = shown or Finding("unknown", evidence.failures[0].sentence)
    return replace(shown, line=line, evidence=f"{shown.evidence} {remark}".strip())
