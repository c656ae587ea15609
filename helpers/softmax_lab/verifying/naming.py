"""Names the mistake of a kernel that no exercise describes."""

from collections.abc import Sequence
from dataclasses import replace

from ..checking.diagnosis import accesses, kernels
from ..checking.diagnosis.evidence import Evidence
from ..checking.diagnosis.python_names import constant_under_if
from ..checking.diagnosis.slips.positions import DROPPED_TAILS
from ..checking.examination import evidence_alone
from ..checking.report import Finding
from ..checking.tile_map import OUTSIDE, RIGHT
from ..checking.trial import Outcome
from ..simulator import program as ir
from . import probes
from .floor_divisions import only_floor_division
from .narrow_sums import narrow_sum
from .trial import KernelTrial
from .wording import SWAPPED_GRID, WORDING, for_any_kernel

_SEARCH_BUDGET = 4_000  # less than an exercise's, since deriving the cases takes time too


def _with_a_telling_picture(finding: Finding) -> Finding:
    """One in which nothing is right shows nothing, and reads outside a tensor mislead unless they are the cause."""
    shown = {spot for row in finding.picture.spots for spot in row} if finding.picture else set()
    tells = RIGHT in shown and (OUTSIDE not in shown or finding.mistake == "zero_padding")
    return finding if tells else replace(finding, picture=None)


def unnamed(trial: KernelTrial, outcome: Outcome) -> Finding:
    question = "Work that input out by hand: at which step does the kernel first differ from the reference?"
    return _with_a_telling_picture(replace(evidence_alone(trial, outcome), question=question))


def _sharpened(finding: Finding, trial: KernelTrial, evidence: Evidence) -> Finding:
    # Another variable can happen to be 0 in the padding, and so stand in for a mask.
    if finding.mistake == "wrong_variable" and probes.padding_reaches_the_result(evidence):
        headline, question = WORDING["zero_padding"]
        return replace(finding, mistake="zero_padding", headline=headline, question=question)
    grids = {each.line for each in evidence.statements() if isinstance(each, ir.Launch)}
    if finding.mistake == "swapped_operands" and finding.line in grids:
        return replace(finding, headline=SWAPPED_GRID[0], question=SWAPPED_GRID[1])
    if finding.mistake in DROPPED_TAILS and finding.line is None:
        return replace(finding, line=only_floor_division(trial.example.call.written))
    return finding


def named(trial: KernelTrial, outcomes: Sequence[Outcome]) -> Finding:
    """`outcomes` begin with the failure to show."""
    evidence = Evidence(trial, outcomes)
    certain = (
        probes.of_the_call,
        accesses.scan_in_parallel,
        constant_under_if,
        lambda _: narrow_sum(trial, evidence.failures[:2]),
        probes.unshifted_exponential,
    )
    others = (
        probes.uncovered_tail,
        probes.finite_start,
        probes.lost_in_rounding,
        probes.padding_reaches_the_result,
        probes.only_near_zero,
    )
    finding = next(filter(None, (detector(evidence) for detector in certain)), None)
    finding = finding or kernels.by_repair_or_record(evidence, others, _SEARCH_BUDGET)
    if finding is None:
        return unnamed(trial, evidence.failures[0])
    return _with_a_telling_picture(for_any_kernel(_sharpened(finding, trial, evidence)))
