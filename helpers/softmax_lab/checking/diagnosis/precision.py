"""Sums that are kept in 16 bits, and values that are rounded to them too early."""

from typing import Any

import torch

from ...simulator import program as ir
from ..report import Finding
from ..softmax_cases import HALVES
from .evidence import Evidence, updates_itself, uses
from .torch_calls import first_torch_line

_SUMS = {"sum", "cumsum", "add", "add_", "__add__", "__iadd__", "__radd__"}


def _is_half_sum(statement: Any) -> bool:
    if isinstance(statement, ir.Reduce):
        return statement.kind == "sum" and statement.target.buffer.allocation.dtype in ("float16", "bfloat16")
    half = isinstance(statement, ir.Store) and statement.buffer.allocation.dtype in ("float16", "bfloat16")
    return half and ((updates_itself(statement) and uses(statement, "add")) or statement.atomic == "sum")


def low_precision_sum(evidence: Evidence) -> Finding | None:
    outcome = next((outcome for outcome in evidence.failures if outcome.fault), None)
    if outcome is None:
        return None
    if evidence.trial.is_kernel:
        line = next((node.line for node in evidence.statements() if _is_half_sum(node)), None)
    else:
        line = first_torch_line(
            evidence,
            outcome.case,
            lambda name, result: name in _SUMS and result.dtype in (torch.half, torch.bfloat16),
        )
    return evidence.finding("low_precision_sum", line=line, shown_by=outcome) if line else None


ROUNDED_EARLY = (
    "A value was rounded to 16 bits too early.",
    "Converting to fp32 cannot restore lost digits. Which steps happen before your values are fp32?",
)


def _rounds_early(statement: Any) -> bool:
    operations = [node for node in ir.walk(getattr(statement, "value", None)) if isinstance(node, ir.Op)]
    arithmetic = [each for each in operations if each.name in ("exp", "exp2", "sub", "mul", "div")]
    if any(each.dtype in HALVES for each in arithmetic):
        return True
    if not isinstance(statement, ir.Store) or statement.buffer.allocation.scope == "global":
        return False
    return statement.buffer.allocation.dtype in HALVES and any(
        each.name.startswith("exp") for each in arithmetic
    )


def rounded_early(evidence: Evidence) -> Finding | None:
    """For a kernel: arithmetic in 16 bits, or an exponential kept in a 16-bit fragment."""
    for outcome in evidence.failures:
        if outcome.fault and outcome.simulation:
            statements = evidence.statements(outcome.case.args)
            if line := next((node.line for node in statements if _rounds_early(node)), None):
                return Finding("rounded_early", ROUNDED_EARLY[0], outcome.sentence, ROUNDED_EARLY[1], line)
    return None
