"""Detectors that need no knowledge of what a kernel computes. Most try a change on its IR."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ..checking.diagnosis import repairs
from ..checking.diagnosis.evidence import Evidence, uses
from ..checking.diagnosis.slips.coverage import value_of
from ..checking.diagnosis.slips.listing import Listing
from ..checking.diagnosis.slips.loose_ends import written_by
from ..checking.examination import evidence_alone
from ..checking.report import Finding
from ..checking.softmax_cases import HALVES
from ..checking.trial import Outcome
from ..simulator import program as ir
from ..simulator.record import Hazard
from .trial import ChangedInput, KernelTrial, ShapeFault, case_of
from .widening import half_sums
from .wording import WORDING

_EXPONENTIALS = ("exp", "exp2")


def _finding(mistake: str, outcome: Outcome, line: ir.Line | None, observed: str = "") -> Finding:
    headline, question = WORDING[mistake]
    return Finding(mistake, headline, f"{outcome.sentence} {observed}".strip(), question, line)


def of_the_call(evidence: Evidence) -> Finding | None:
    """A result of the wrong shape, or a changed input."""
    for outcome in evidence.failures:
        program = evidence.trial.program(outcome.case.args)
        if isinstance(fault := outcome.fault, ShapeFault):
            line = program.outputs[0].line if len(program.outputs) == 1 else None
            return evidence.finding("wrong_size", line=line, shown_by=outcome)
        if isinstance(fault, ChangedInput):
            stores = (
                node
                for node in ir.walk(program.body)
                if getattr(written_by(node), "name", "") == fault.tensor
            )
            return _finding("changed_in_place", outcome, next(stores).line)
    return None


def _only_on_extremes(evidence: Evidence) -> bool:
    return all(case_of(each).is_extreme for each in evidence.failures)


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


def unshifted_exponential(evidence: Evidence) -> Finding | None:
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


def _minus_infinity_instead(statement: Any) -> Iterator[Callable[[Any], Any]]:
    """Also in a choice within a formula, as in `max(m, x if inside else 0)`."""

    def in_a_choice(node: Any) -> Any:
        if not (isinstance(node, ir.Op) and node.name == "select" and "float" in node.dtype):
            return node
        sides = (ir.Const(-math.inf, node.dtype) if isinstance(x, ir.Const) else x for x in node.args[1:])
        return replace(node, args=(node.args[0], *sides))

    yield from repairs.minus_infinity_instead(statement)
    if uses(statement, "select"):
        yield in_a_choice


def finite_start(evidence: Evidence) -> Finding | None:
    if (line := repairs.mended_line(evidence, _minus_infinity_instead)) is None:
        return None
    fills_padding = any(each.line == line and uses(each, "select") for each in evidence.statements()) or any(
        isinstance(each, ir.If) and any(inner.line == line for inner in (*each.then, *each.otherwise))
        for each in evidence.statements()
    )
    return _finding("zero_padding" if fills_padding else "finite_sentinel", evidence.failures[0], line)


def padding_reaches_the_result(evidence: Evidence) -> Finding | None:
    """It fails only where a read outside a tensor counts, and passes on several whole tiles."""

    def stray_read(outcome: Outcome) -> Any:
        hazards = outcome.simulation.hazards if outcome.simulation else []
        return next(
            (each for each in hazards if each.kind == "out_of_bounds_read" and each.reaches_output), None
        )

    passes_without = any(each.passed and not stray_read(each) for each in evidence.outcomes)
    if not passes_without or not all(map(stray_read, evidence.failures)) or _only_on_extremes(evidence):
        return None
    outcome = evidence.failures[0]
    hazard = stray_read(outcome)
    return _divides_by_padded_length(evidence, outcome, hazard) or _finding(
        "zero_padding", outcome, hazard.line, f"{hazard} A GPU gives 0 there."
    )


def _divides_by_padded_length(evidence: Evidence, outcome: Outcome, stray: Hazard) -> Finding | None:
    listing = Listing.of(evidence.trial, outcome.case)
    reached = {int(n) + 1 for n in np.concatenate(stray.cells).max(axis=0)} if stray.cells else set()
    padded = reached - {length for x in outcome.case.tensors for length in x.shape}

    def divides(node: Any) -> bool:
        if not (isinstance(node, ir.Op) and "float" in node.dtype and node.name in ("div", "mul")):
            return False
        last = node.args[-1]
        number = last.value if isinstance(last, ir.Const) else value_of(last, listing)
        return number is not None and any(
            math.isclose(number, n if node.name == "div" else 1 / n, rel_tol=1e-6) for n in padded
        )

    line = evidence.only_line(
        lambda each: any(map(divides, ir.walk(getattr(each, "value", None)))), outcome.case.args
    )
    if line is None:
        return None
    return Finding(
        "zero_padding",
        "Places past the end of a tensor were counted in a mean.",
        f"{outcome.sentence} Line {line} divides by the length of whole tiles.",
        "How many of those places hold an element?",
        line,
    )


def uncovered_tail(evidence: Evidence) -> Finding | None:
    """Asked once a count that was rounded down has turned out to be the slip."""
    for outcome in evidence.failures:
        run = outcome.simulation
        for unwritten in run.unwritten().values() if run and run.blocks else ():
            in_every_row = unwritten.ndim > 1 and len(unwritten) > 1 and unwritten.any(axis=-1).all()
            mistake = "dropped_tail_columns" if in_every_row else "dropped_tail_rows"
            return evidence.finding(mistake, shown_by=outcome)
    return None


def _narrow_step(statement: Any) -> bool:
    """Whether it computes in 16 bits, or keeps a value of its own in them."""
    target, value = written_by(statement), getattr(statement, "value", None)
    operations = [each for each in ir.walk(value) if isinstance(each, ir.Op)]
    is_kept = target is not None and target.dtype in HALVES and target.scope != "global" and bool(operations)
    return is_kept or any(each.dtype in HALVES and each.name not in ("cast", "select") for each in operations)


def lost_in_rounding(evidence: Evidence) -> Finding | None:
    trial, outcome = evidence.trial, evidence.failures[0]
    assert isinstance(trial, KernelTrial)
    if outcome.fatal_hazards or not outcome.simulation or not trial.is_right_in("float64", outcome.case):
        return None
    if trial.is_right_in("float32", outcome.case):
        sums = half_sums(trial.program(outcome.case.args))
        line = next((each.line for each in sums), None) or evidence.only_line(_narrow_step, outcome.case.args)
        observed = "With fp32 in place of its 16-bit types, the kernel passes this case."
        return evidence.finding("low_precision_sum" if sums else "wrong_dtype", observed, line, outcome)
    found = _finding("cancellation", outcome, evidence_alone(trial, outcome).line)
    values = case_of(outcome).values
    return found if values and values.recipe.cancels else replace(found, mistake="unknown")


def only_near_zero(evidence: Evidence) -> Finding | None:
    """No name, since an epsilon can be missing, misplaced or of another size."""
    if not all((values := case_of(each).values) and values.recipe.is_small for each in evidence.failures):
        return None
    program = evidence.trial.program(evidence.failures[0].case.args)
    scalars = [each for each in program.inputs if isinstance(each, ir.Var) and "float" in each.dtype]

    def has_an_epsilon(statement: Any) -> bool:
        nodes = ir.walk(getattr(statement, "value", None))
        return any(
            each in scalars or (isinstance(each, ir.Const) and 0 < each.value <= 1e-3) for each in nodes
        )

    return Finding(
        "unknown",
        "The kernel is wrong only where its input is near 0.",
        evidence.failures[0].sentence,
        "A small constant, such as an epsilon, matters only there. Where does the reference add one, and of what size?",
        evidence.only_line(has_an_epsilon),
    )
