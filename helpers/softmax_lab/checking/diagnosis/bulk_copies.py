"""A kernel that counts on `T.annotate_safe_value` in a copy that ignores it."""

from dataclasses import replace
from typing import Any

from ...simulator import program as ir
from ..report import Finding
from .evidence import Evidence


def _padded_safely(node: Any) -> Any:
    return replace(node, value=replace(node.value, padding="safe")) if ir.is_bulk_copy(node) else node


def safe_value_ignored(evidence: Evidence) -> Finding | None:
    """Would the kernel be right if its bulk copies padded with the safe value?"""
    for outcome in (each for each in evidence.failures[:4] if each.simulation):
        args = outcome.case.args
        copies = list(filter(ir.is_bulk_copy, evidence.statements(args)))
        if not copies:
            continue
        program = evidence.trial.program(args)
        body = ir.rewrite(program.body, _padded_safely)
        if evidence.trial.attempt(outcome.case, replace(program, body=body)).passed:
            observed = (
                "On an H100 or H200, TileLang turns this `T.copy` into a bulk copy, which fills what lies outside "
                "the tensor with 0, whatever `T.annotate_safe_value` says."
            )
            return replace(
                evidence.finding("zero_padding", observed, copies[0].line, outcome),
                question="How could you mask those columns after the copy, or keep the copy plain (`disable_tma`)?",
            )
    return None
