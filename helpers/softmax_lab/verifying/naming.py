"""Names the mistake of a kernel that no exercise describes. What an exercise would probe for is tried on its IR."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from ..checking.diagnosis import accesses, kernels, repairs
from ..checking.diagnosis.evidence import Evidence, uses
from ..checking.diagnosis.python_names import constant_under_if
from ..checking.examination import evidence_alone
from ..checking.report import Finding
from ..checking.trial import Outcome
from ..simulator import program as ir
from .narrow_sums import narrow_sum
from .pairing import stored_to
from .trial import ChangedInput, DerivedCase, KernelTrial, ShapeFault

# In place of the course's wording, which speaks of scores and weights.
_WORDING = {
    "no_max_shift": (
        "An exponential overflowed, or all of a sum's exponentials became 0.",
        "How large can this exponent get, and how small? Can the formula be written so that none is above 0?",
    ),
    "zero_padding": (
        "Places past the end of a tensor were counted as 0.",
        "What does a 0 there do to each later step? Which value, or which mask, would leave the result as it is?",
    ),
    "finite_sentinel": (
        "A running value starts from a finite number, and some inputs lie beyond it.",
        "What should it be before the first element? Which value does every number beat?",
    ),
    "cancellation": (
        "Digits were lost, or a value overflowed, on the way to a result that its type can hold.",
        "The same kernel is right in float64. Which step makes large values, or subtracts two that are nearly equal?",
    ),
    "dropped_tail_rows": (
        "The last, partly filled tile belongs to no block.",
        "If a length is not a multiple of the tile size, how many blocks does it need? What does `//` give?",
    ),
    "changed_in_place": (
        "The kernel changed an input, and the reference does not.",
        "The caller may still need that tensor. Where else could this value go?",
    ),
}
_EXPONENTIALS = ("exp", "exp2")


def _finding(mistake: str, outcome: Outcome, line: ir.Line | None, observed: str = "") -> Finding:
    headline, question = _WORDING[mistake]
    return Finding(mistake, headline, f"{outcome.sentence} {observed}".strip(), question, line)


def _of_the_call(evidence: Evidence) -> Finding | None:
    """A result of the wrong shape, or a changed input."""
    for outcome in evidence.failures:
        program = evidence.trial.program(outcome.case.args)
        if isinstance(fault := outcome.fault, ShapeFault):
            line = program.outputs[0].line if len(program.outputs) == 1 else None
            return evidence.finding("wrong_size", line=line, shown_by=outcome)
        if isinstance(fault, ChangedInput):
            stores = (
                node for node in ir.walk(program.body) if getattr(stored_to(node), "name", "") == fault.tensor
            )
            return _finding("changed_in_place", outcome, next(stores).line)
    return None


def _only_on_extremes(evidence: Evidence) -> bool:
    cases = [each.case for each in evidence.failures]
    return all(
        isinstance(each, DerivedCase) and each.values and each.values.recipe.is_extreme for each in cases
    )


def _is_finite(outcome: Outcome) -> bool:
    results = outcome.result if isinstance(outcome.result, tuple) else (outcome.result,)
    return all(isinstance(each, torch.Tensor) and each.double().isfinite().all() for each in results)


def _clamped(node: Any) -> Any:
    if not (isinstance(node, ir.Op) and node.name in _EXPONENTIALS):
        return node
    low, high = (ir.Const(each, node.dtype) for each in (-5.0, 5.0))
    return replace(
        node, args=(ir.Op("min", (ir.Op("max", (node.args[0], low), node.dtype), high), node.dtype),)
    )


def _unshifted_exponential(evidence: Evidence) -> Finding | None:
    """The result is finite once the exponents are held to a range, and the kernel takes no maximum to shift by."""
    outcome = next((each for each in evidence.failures if each.simulation and not _is_finite(each)), None)
    if outcome is None or not _only_on_extremes(evidence):
        return None
    statements = list(evidence.statements(outcome.case.args))
    takes_a_maximum = any(uses(each, "max") or "max" in getattr(each, "kind", "") for each in statements)
    line = next((each.line for each in statements if uses(each, *_EXPONENTIALS)), None)
    if line is None or takes_a_maximum:
        return None
    clamped = ir.rewrite(evidence.trial.program(outcome.case.args), _clamped)
    is_finite = _is_finite(evidence.trial.attempt(outcome.case, clamped))
    return _finding("no_max_shift", outcome, line) if is_finite else None


def _finite_start(evidence: Evidence) -> Finding | None:
    if (line := repairs.mended_line(evidence, repairs.minus_infinity_instead)) is None:
        return None
    fills_padding = any(each.line == line and uses(each, "select") for each in evidence.statements()) or any(
        isinstance(each, ir.If) and any(inner.line == line for inner in (*each.then, *each.otherwise))
        for each in evidence.statements()
    )
    return _finding("zero_padding" if fills_padding else "finite_sentinel", evidence.failures[0], line)


def _padding_reaches_the_result(evidence: Evidence) -> Finding | None:
    """It fails only where a read outside a tensor counts, and passes on several whole tiles."""

    def stray_read(outcome: Outcome) -> Any:
        hazards = outcome.simulation.hazards if outcome.simulation else []
        return next(
            (each for each in hazards if each.kind == "out_of_bounds_read" and each.reaches_output), None
        )

    passes_without = any(each.passed and not stray_read(each) for each in evidence.outcomes)
    if not passes_without or not all(map(stray_read, evidence.failures)) or _only_on_extremes(evidence):
        return None
    hazard = stray_read(evidence.failures[0])
    return _finding("zero_padding", evidence.failures[0], hazard.line, f"{hazard} A GPU gives 0 there.")


def _lost_in_rounding(evidence: Evidence) -> Finding | None:
    trial, outcome = evidence.trial, evidence.failures[0]
    assert isinstance(trial, KernelTrial)
    if outcome.fatal_hazards or not outcome.simulation or not trial.is_right_in_float64(outcome.case):
        return None
    found = _finding("cancellation", outcome, evidence_alone(trial, outcome).line)
    values = getattr(outcome.case, "values", None)
    return found if values and values.recipe.cancels else replace(found, mistake="unknown")


def named(trial: KernelTrial, outcomes: Sequence[Outcome]) -> Finding:
    evidence = Evidence(trial, outcomes)
    certain = (
        _of_the_call,
        accesses.scan_in_parallel,
        constant_under_if,
        lambda _: narrow_sum(trial, evidence.failures[:2]),
        _unshifted_exponential,
    )
    probes = (_finite_start, _lost_in_rounding, _padding_reaches_the_result)
    finding = next(filter(None, (detector(evidence) for detector in certain)), None)
    finding = finding or kernels.by_repair_or_record(evidence, probes)
    if finding is None:
        return evidence_alone(trial, evidence.failures[0])
    headline, question = _WORDING.get(finding.mistake, (finding.headline, finding.question))
    return replace(finding, headline=headline, question=question)
