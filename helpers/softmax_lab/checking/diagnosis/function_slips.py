"""Gives a wrong Python function's report a name and a line, from the edits that would mend it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...errors import RunFailed, Unfinished
from ...execution.tasks.variants.own_code import Edit
from ..contract import Case
from ..report import Finding, Report
from ..tile_map import tile_map
from ..trial import Outcome
from .evidence import Evidence
from .function_repairs import likeliest_repairs
from .function_wording import READINGS, Reading
from .raised import named_error

# A probe sees behaviour, and another slip can behave alike. These are the edits that undo the mistake itself.
_UNDONE_BY = {
    "no_max_shift": {"missing_term", "variable"},
    "wrong_axis": {"axis", "missing_axis", "transpose"},
    "dropped_tail_columns": {"rounding", "one_off", "operator"},
    "dropped_tail_rows": {"rounding", "one_off", "operator"},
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
}
# Where edits of several kinds mend an answer: the one reading that is true of them all.
_COVERS = {
    "sign": {"sign", "swapped_difference"},
    "index": {"index", "one_off", "swapped_indices", "offset", "size"},
}
_LONGEST_EXPRESSION = 60

Keep = Callable[[Report], None]


def _is_worth_a_search(evidence: Evidence, report: Report) -> bool:
    """Not after a timeout, a shortcut or another error with a name of its own."""
    if evidence.trial.is_kernel:
        return False
    error = evidence.outcomes[-1].error
    if isinstance(error, Unfinished):
        return "returned nothing" in error.message and evidence.outcomes[0].passed
    return report.status == "wrong" and (error is None or error.mistake == "unknown")


def with_slip(evidence: Evidence, cases: Sequence[Case], report: Report, keep: Keep) -> Report:
    """The verdict stands, whatever becomes of the search."""
    if not report.finding or not _is_worth_a_search(evidence, report):
        return report
    keep(report)  # in case a variant ends the process, or passes a limit on time or memory
    found, first = report.finding, evidence.failures[0]
    try:
        edits = likeliest_repairs(evidence, cases) if evidence.trial.exercise.variant_caller else []
        finding = _finding(evidence, found, edits) if edits else found
    except (RunFailed, TypeError, ValueError, LookupError, AttributeError):  # the answer's process may send anything
        finding = found
    if first.error and (named := named_error(first.error, finding)):
        finding = named
    if report.status == "unfinished" and finding is not found:
        return Report(report.exercise, "wrong", "did not give a result", finding)
    return replace(report, finding=finding)


def _finding(evidence: Evidence, found: Finding, edits: list[Edit]) -> Finding:
    if found.mistake not in ("unknown", "unfinished"):
        fitting = [edit for edit in edits if edit.kind in _UNDONE_BY.get(found.mistake, READINGS)]
        if fitting:
            others = _other_lines(fitting)
            return replace(found, line=fitting[0].line, evidence=f"{found.evidence} {others}".strip())
    reading = _common_reading(edits)
    if reading is None:
        return found
    first = evidence.failures[0]
    expressions = {edit.expression for edit in edits if edit.line == edits[0].line}
    where = expressions.pop() if len(expressions) == 1 else "\n"
    is_short = "\n" not in where and len(where) <= _LONGEST_EXPRESSION
    change = reading.change.format(f"`{where}`" if is_short else "this line")
    return Finding(
        reading.mistake,
        reading.headline,
        f"{_what_happened(first, edits[0])} Every case would pass with {change}. {_other_lines(edits)}".strip(),
        reading.question,
        edits[0].line,
        first.error.original if first.error else "",
        tile_map(evidence.trial.exercise, first),
    )


def _common_reading(edits: list[Edit]) -> Reading | None:
    kinds = {edit.kind for edit in edits}
    if len({READINGS[kind].mistake for kind in kinds}) == 1:
        return READINGS[edits[0].kind]
    return next((READINGS[kind] for kind, covered in _COVERS.items() if kinds <= covered), None)


def _other_lines(edits: list[Edit]) -> str:
    first = edits[0].line
    others = dict.fromkeys(int(edit.line) for edit in edits if edit.line.text != first.text or edit.line != first)
    return f"A change to line {' or '.join(map(str, others))} would do as well." if others else ""


def _what_happened(outcome: Outcome, edit: Edit) -> str:
    if not (error := outcome.error):
        return outcome.sentence
    if isinstance(error, Unfinished):
        return f"On {outcome.case.name}, it returned nothing."
    where = f" at line {error.line}" if error.line and error.line != edit.line else ""
    if raised := re.match(r"\w+(?=:)", error.original):
        return f"On {outcome.case.name}, it raised {raised[0]}{where}."
    return f"On {outcome.case.name}, it went wrong{where}: {error.message[0].lower()}{error.message[1:]}"
