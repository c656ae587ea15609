"""Names what went wrong with a NineToothed kernel."""

from ... import device
from ...ninetoothed_bridge import library
from ...ninetoothed_bridge.slips import WORDING, Slip
from ..report import Finding
from .inquiry import Inquiry


def ninetoothed_slips(inquiry: Inquiry) -> Finding | None:
    for outcome in inquiry.failures:
        if isinstance(error := outcome.error, Slip):
            headline, question = WORDING[error.mistake]
            return Finding(error.mistake, headline, error.observed, question, error.line, error.original)
    return None


def where_it_ran(_inquiry: Inquiry) -> str:
    compiled = "" if device.gpu() else " Triton also compiled it for a GPU."
    return f"The kernel ran {library.where_it_runs()}.{compiled}"
