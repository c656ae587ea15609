"""What the simulator's record shows of any kernel, for a mistake that no one small repair mends."""

from typing import Any

import torch

from ...simulator import program as ir
from .. import compare
from ..report import Finding
from .evidence import Evidence
from .footprints import region, writes_in_words
from .python_names import name_uses
from .row_sources import differs, disturbed, stray_row
from .slips.listing import Listing
from .slips.loose_ends import LooseEnds

_CASES_TO_PROBE = 4


def misdeclared_output(evidence: Evidence) -> Finding | None:
    for outcome in evidence.failures:
        if not outcome.simulation:
            continue
        exercise, case = evidence.trial.exercise, outcome.case
        results: Any = outcome.result if isinstance(outcome.result, tuple) else (outcome.result,)
        expected = (
            outcome.expected
            if outcome.expected is not None
            else exercise.reference(*compare.widened(case.args))
        )
        outputs = evidence.trial.program(case.args).outputs
        for output, got, right in zip(
            outputs, results, expected if isinstance(expected, tuple) else (expected,), strict=False
        ):
            if not (isinstance(right, torch.Tensor) and output.line):
                continue
            if got.shape != right.shape:
                shapes = f"{output.name} has shape {tuple(got.shape)}, not {tuple(right.shape)}."
                observed, line = shapes * ("shape" not in outcome.sentence), output.line
                for use in name_uses(evidence, case):
                    if use.used == output.line and use.value in set(got.shape) - set(right.shape):
                        observed, line = (
                            f"{observed} Line {use.used} takes a size from `{use.name}`.",
                            use.defined,
                        )
                return evidence.finding("wrong_size", observed.strip(), line, outcome)
            if got.dtype != compare.result_dtype(exercise, case) and right.is_floating_point():
                return evidence.finding("wrong_dtype", line=output.line, shown_by=outcome)
    return None


def _allocation(evidence: Evidence, args: tuple[Any, ...], name: str) -> ir.Allocation | None:
    launches = (node for node in evidence.statements(args) if isinstance(node, ir.Launch))
    return next((each for launch in launches for each in launch.allocations if each.name == name), None)


def out_of_bounds(evidence: Evidence) -> Finding | None:
    """In a block's own memory, which nothing guards. A race or an unwritten element often follows from it."""
    for outcome in evidence.failures:
        for hazard in outcome.fatal_hazards:
            if hazard.kind.startswith("out_of_bounds"):
                observed, buffer = str(hazard), _allocation(evidence, outcome.case.args, hazard.buffer)
                if buffer and buffer.line and all(isinstance(size, ir.Const) for size in buffer.shape):
                    shape = "×".join(str(getattr(size, "value", "")) for size in buffer.shape)
                    observed += f" Line {buffer.line} gives it {shape} elements."
                return evidence.finding("out_of_bounds", observed, hazard.line, outcome)
    return None


def unwritten_output(evidence: Evidence) -> Finding | None:
    for outcome in evidence.failures:
        simulation = outcome.simulation
        for name in simulation.unwritten() if simulation else ():
            assert simulation
            statements = list(evidence.statements(outcome.case.args))
            lines = [
                node.line
                for node in statements
                if isinstance(node, ir.Store) and node.buffer.allocation.name == name
            ]
            if not simulation.blocks:
                lines = [node.line for node in statements if isinstance(node, ir.Launch)]
            outputs = evidence.trial.program(outcome.case.args).outputs
            line = lines[0] if lines else next(each.line for each in outputs if each.name == name)
            return evidence.finding("unwritten_output", writes_in_words(simulation), line, outcome)
    return None


def computed_from_another_row(evidence: Evidence) -> Finding | None:
    outcome = next(
        (each for each in evidence.failures if each.case.tensors and len(each.case.tensors[0]) > 1), None
    )
    if outcome is None or (stray := stray_row(evidence.trial, outcome)) is None:
        return None
    # Any index between the load and the store could have crossed the rows, so only a single statement is blamed.
    line = evidence.only_line(lambda node: isinstance(node, ir.Store), outcome.case.args)
    return evidence.finding("wrong_index", str(stray), line, outcome)


def unread_input(evidence: Evidence) -> Finding | None:
    """A kernel may skip what a mask hides, so the reference has to show that the unread elements matter."""
    exercise = evidence.trial.exercise
    for outcome in (each for each in evidence.failures[:_CASES_TO_PROBE] if each.simulation):
        assert outcome.simulation
        args, reads = compare.widened(outcome.case.args), outcome.simulation.reads
        positions = [position for position, arg in enumerate(args) if isinstance(arg, torch.Tensor)]
        for name, position in zip(outcome.simulation.input_names, positions, strict=False):
            if not (unread := reads[name] == 0).any():
                continue
            changed = (
                *args[:position],
                disturbed(args[position], torch.from_numpy(unread)),
                *args[position + 1 :],
            )
            if differs(exercise.reference(*args), exercise.reference(*changed)):
                listing = Listing.of(evidence.trial, outcome.case)
                loads = [
                    entry for entry, _, access in listing.accesses if access.buffer.allocation.name == name
                ]
                given = next(each for each in listing.program.inputs if each.name == name)
                line = loads[0].statement.line if loads else getattr(given, "line", None)
                return evidence.finding(
                    "unread_input", f"Nothing read {region(unread, name, 'any')}.", line, outcome
                )
    return None


def unused_value(evidence: Evidence) -> Finding | None:
    outcome = next((each for each in reversed(evidence.failures) if each.simulation), None)
    for name, line in LooseEnds(Listing.of(evidence.trial, outcome.case)).never_used() if outcome else ():
        return evidence.finding(
            "unused_value", f"Line {line} computes `{name}`, and no later step uses it.", line
        )
    return None
