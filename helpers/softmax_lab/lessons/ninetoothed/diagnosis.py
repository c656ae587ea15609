"""Names what went wrong with a NineToothed kernel."""

from ... import device
from ...checking.diagnosis.evidence import Evidence
from ...checking.report import Finding
from ...ninetoothed_bridge import library
from ...ninetoothed_bridge.slips import WORDING, Slip


def ninetoothed_slips(evidence: Evidence) -> Finding | None:
    for outcome in evidence.failures:
        if isinstance(error := outcome.error, Slip):
            headline, question = WORDING[error.mistake]
            return Finding(error.mistake, headline, error.observed, question, error.line, error.original)
    return None


def where_it_ran(_evidence: Evidence) -> str:
    compiled = "" if device.gpu() else " Triton also compiled it for a GPU."
    return f"The kernel ran {library.where_it_runs()}.{compiled}"
