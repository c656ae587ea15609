"""Mistakes in the Python that builds a kernel, which runs once and leaves only its results in the IR."""

from dataclasses import replace

from ... import tilelang_bridge as bridge
from ...errors import RunFailed
from ..compare import number
from ..contract import Case
from ..report import Finding
from .evidence import Evidence


def name_uses(evidence: Evidence, case: Case) -> list[bridge.NameUse]:
    try:
        return evidence.trial.name_uses(case.args)
    except (RunFailed, TypeError):
        return []


def constant_under_if(evidence: Evidence) -> Finding | None:
    outcome = next((each for each in evidence.failures if each.simulation), None)
    for use in name_uses(evidence, outcome.case) if outcome else ():
        if use.kind == "under_if":
            observed = f"On line {use.used}, `{use.name}` is always {number(use.value)}."
            return evidence.finding("constant_under_if", observed, use.defined, outcome)
        if use.kind == "in_loop":
            observed = f"On line {use.used}, `{use.name}` is {number(use.value)} in every step."
            return replace(
                evidence.finding("constant_under_if", observed, use.defined, outcome),
                headline="A plain number was changed inside a loop, and the next step never saw the change.",
                question="Your Python runs once, before the kernel does, and it goes through a loop's body once. "
                "What can hold a value that changes while the kernel runs?",
            )
    return None
