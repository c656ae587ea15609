"""Gives a wrong Python function's report a name and a line, from the edits that would mend it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...errors import TimedOut, Unfinished
from ...execution.shortcuts import Shortcut
from ...execution.tasks.variants.own_code import Edit
from ..contract import Case
from ..report import Finding, Report
from ..tile_map import tile_map
from ..trial import Outcome
from .evidence import Evidence
from .function_repairs import likeliest_repairs
from .function_wording import READINGS, UNDECIDED, Reading
from .raised import named_error

# A probe sees behaviour, and another slip can behave alike. These are the edits that undo the mistake itself.
_UNDONE_BY: dict[str, set[str]] = {
    "no_max_shift": {"missing_term", "variable", "fixed_number"},
    "wrong_axis": {"axis", "missing_axis", "transpose", "constant", "negated"},
    "dropped_tail_columns": {"rounding", "one_off", "operator", "extra_term"},
    "dropped_tail_rows": {"rounding", "one_off", "operator", "extra_term"},
    "zero_padding": {"lowest"},
    "missing_rescale": {"variable", "missing_factor", "order"},
    "per_tile_normalisation": {"indent", "order"},
    "mixed_log_bases": {"base", "missing_factor", "extra_term"},
    "stale_tile": {"variable", "index"},
    "merge_overflow": {"variable"},
    "masked_tile_nan": {"variable"},
    "finite_sentinel": {"lowest"},
    "cancellation": {"brackets"},
    "low_precision_sum": {"dtype"},
    "uninitialised_read": {"function", "operator"},
    "data_race": set(),
    "shared_scratch": set(),
    "does_not_compile": set(),
    "output_not_tiled": set(),
    "argument_order": {"swap", "swapped_difference"},
}
# Their probes show exactly what the name says, so here an edit of another kind passes only by luck.
_NEVER_MIMICKED = {
    "dropped_tail_columns",
    "dropped_tail_rows",
    "zero_padding",
    "merge_overflow",
    "cancellation",
}
# Where edits of several kinds mend an answer: the one reading that is true of them all.
_SIGNS = {"sign", "negated", "swapped_difference"}
_COVERS = {
    "sign": _SIGNS,
    "inverse": {*_SIGNS, "reciprocal", "swapped_quotient", "inverted_number"},
    "index": {"index", "one_off", "swapped_indices", "offset", "size"},
    "constant": {"constant", "one_off", "lowest", "negated", "inverted_number"},
    "base": {"base", "missing_factor", "extra_term"},
    "dtype": {"dtype", "extra_call"},
    "missing_term": {"missing_term", "offset", "one_off"},
}
_LONGEST_EXPRESSION = 60

Keep = Callable[[Report], None]


def _is_worth_a_search(evidence: Evidence, report: Report) -> bool:
    """Not after a timeout, a shortcut or an error with its own name and line."""
    if evidence.trial.is_kernel:
        return False
    error = evidence.outcomes[-1].error
    if isinstance(error, Unfinished):
        return "returned nothing" in error.message  # perhaps because a condition never held
    is_placed = error and error.mistake != "unknown" and error.line
    return report.status == "wrong" and not is_placed and not isinstance(error, TimedOut | Shortcut)


def with_slip(evidence: Evidence, cases: Sequence[Case], report: Report, keep: Keep) -> Report:
    """The verdict stands, whatever becomes of the search."""
    if not report.finding or not _is_worth_a_search(evidence, report):
        return report
    keep(report)  # in case a variant ends the process, or passes a limit on time or memory
    found, first = report.finding, evidence.failures[0]
    try:
        edits = likeliest_repairs(evidence, cases) if evidence.trial.exercise.variant_caller else []
        finding = _finding(evidence, found, edits) if edits else found
    except Exception:  # what comes back is from the answer's process, and may be anything
        finding = found
    if first.error and (named := named_error(first.error, finding)):
        finding = named
    if report.status == "unfinished" and finding is not found:
        return Report(report.exercise, "wrong", "did not give a result", finding)
    return replace(report, finding=finding)


def _finding(evidence: Evidence, found: Finding, edits: list[Edit]) -> Finding:
    first, reading = evidence.failures[0], _common_reading(edits)
    if found.mistake not in ("unknown", "unfinished"):
        if fitting := [edit for edit in edits if edit.kind in _UNDONE_BY.get(found.mistake, READINGS)]:
            line, mended = fitting[0].line, _mended_by(_common_reading(fitting), fitting)
            shows = f" It shows at line {found.line}." if found.line and found.line != line else ""
            return replace(found, line=line, evidence=f"{found.evidence}{shows} {mended}")
        # A far-fetched edit may only make up for the mistake, as a second division makes up for a wrong sum.
        # The probe for a missing rescaling uses maxima of 0, so a maximum that is left out can mimic that.
        is_far_fetched = edits[0].rank > (1 if found.mistake == "missing_rescale" else 0)
        if reading is None or is_far_fetched or found.mistake in _NEVER_MIMICKED:
            return found
    mistake, headline, question, _ = reading or UNDECIDED
    return Finding(
        mistake,
        headline,
        f"{_what_happened(first, edits[0])} {_mended_by(reading, edits)}",
        question,
        edits[0].line,
        first.error.original if first.error else "",
        tile_map(evidence.trial.exercise, first),
    )


def _common_reading(edits: list[Edit]) -> Reading | None:
    kinds = {edit.kind for edit in edits}
    if len({READINGS[kind].mistake for kind in kinds}) == 1:
        return READINGS[edits[0].kind]
    if "comparison" in kinds and len({edit.line for edit in edits}) == 1:
        return READINGS["branch"]
    if kinds <= _COVERS["base"] and "base" not in kinds:
        return None
    return next((READINGS[kind] for kind, covered in _COVERS.items() if kinds <= covered), None)


def _mended_by(reading: Reading | None, edits: list[Edit]) -> str:
    line = edits[0].line
    expressions = {edit.expression for edit in edits if edit.line == line}
    where = max(expressions, key=len)
    is_plain = (
        all(each in where for each in expressions) and "\n" not in where and len(where) <= _LONGEST_EXPRESSION
    )
    change = (reading or UNDECIDED).change.format(f"`{where}`" if is_plain else "this line")
    others = " or ".join(dict.fromkeys(str(edit.line) for edit in edits if edit.line != line))
    return f"Every case would pass with {change}." + (
        f" A change to line {others} would do as well." if others else ""
    )


def _what_happened(outcome: Outcome, edit: Edit) -> str:
    if not (error := outcome.error):
        return outcome.sentence
    if isinstance(error, Unfinished):
        return f"On {outcome.case.name}, it returned nothing."
    where = f" at line {error.line}" if error.line and error.line != edit.line else ""
    if raised := re.match(r"\w+(?=:)", error.original):
        explains = "torch.return_types" in error.original and edit.kind in ("function", "pair")
        return f"On {outcome.case.name}, it raised {raised[0]}{where}." + f" {error.message}" * explains
    return f"On {outcome.case.name}, it went wrong{where}: {error.message[0].lower()}{error.message[1:]}"
