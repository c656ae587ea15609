"""Searches for the small edits that make a wrong Python function pass every case.

The answer's process makes and calls the variants. Only here is it known which of their results are right.
"""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from ... import steps
from ...execution.candidate import Candidate
from ...execution.tasks.variants import trials
from ...execution.tasks.variants.own_code import Edit
from .. import compare
from ..contract import Case, Exercise
from ..trial import Outcome
from .evidence import Evidence

# In lines run, not in seconds, so that a busy machine gives the same report.
SCREENING_BUDGETS = (250_000, 150_000, 90_000)  # by rank. A later rank is tried only if nothing was found.
CONFIRMING_BUDGET = 1_000_000
_SMALL = 2_000  # elements in a case
_MOST_READINGS = 6  # more kinds and lines than this single out nothing


class _OutOfBudget(Exception):
    pass


def _judge_of(exercise: Exercise, case: Case) -> Callable[[Any], str | None]:
    if judge := exercise.judge:
        return lambda result: judge(case, result)
    expected = exercise.reference(*compare.widened(case.args))
    dtype, tolerance = compare.result_dtype(exercise, case), compare.tolerance_for(exercise, case)
    return lambda result: compare.fault(result, expected, dtype, tolerance)


class _Search:
    def __init__(self, evidence: Evidence, cases: Sequence[Case]) -> None:
        self.exercise = evidence.trial.exercise
        # The edits leave out what is forbidden, and one variant's shortcut must not end the others' trials.
        self.answer = Candidate(evidence.trial.answer.send)
        self.cases = sorted(cases, key=lambda case: trials.elements(case.args))
        self.small = [case for case in self.cases if trials.elements(case.args) <= _SMALL] or self.cases[:1]
        self.large = self.cases[len(self.small) :]
        self.failing = [each.case for each in evidence.failures]
        self.confirming = CONFIRMING_BUDGET
        self._judges: dict[int, Callable[[Any], str | None]] = {}

    def _ask(self, task: Callable[..., Any], *args: Any) -> Any:
        steps.step("looking for the line")
        return self.answer.apply(task, self.exercise.variant_caller, *args)

    def _judge_for(self, case: Case) -> Callable[[Any], str | None]:
        if id(case) not in self._judges:
            self._judges[id(case)] = _judge_of(self.exercise, case)
        return self._judges[id(case)]

    def _passing(self, case: Case, tried: trials.Tried) -> list[Any]:
        judge = self._judge_for(case)
        return [edit for result, edits in tried.results if not judge(result) for edit in edits]

    def copy_fails_alike(self, failure: Outcome) -> bool:
        """Otherwise the fault is not in the function's text, as with a race or a cell that failed earlier."""
        reply = self._ask(trials.unedited, failure.case.args)
        if reply is None:
            return False
        result, raised = reply
        original = failure.error.original if failure.error else ""
        # Any other caller runs the answer in its own way, and has its own errors.
        if self.exercise.caller is operator.call and raised != original.partition(":")[0]:
            return False
        return result is None or bool(self._judge_for(failure.case)(result))

    def _surviving(self, edits: list[Edit], cases: list[Case]) -> list[Edit]:
        if not edits or not cases:
            return edits
        replies = self._ask(trials.retry, edits, [case.args for case in cases], self.confirming)
        for case, tried in zip(cases, (trials.Tried(*reply) for reply in replies), strict=True):
            self.confirming -= tried.cost
            if not tried.complete:
                raise _OutOfBudget
            passing = self._passing(case, tried) if edits else []
            edits = [edit for edit in edits if tuple(edit) in passing]
        return edits

    def repairs(self, rank: int) -> list[Edit]:
        # A tiny case, such as one score, lets too many variants through.
        failing = [case for case in self.failing if any(case is each for each in self.small)]
        telling = sorted([*failing, *self.small], key=lambda case: trials.elements(case.args) < 3)
        first, *rest = {id(case): case for case in telling}.values()
        shown_by = first if any(first is each for each in failing) else self.failing[0]
        arguments = shown_by.args, first.args, rank, self.exercise.forbidden, SCREENING_BUDGETS[rank]
        tried = trials.Tried(*self._ask(trials.screen, *arguments))
        edits = [Edit(*edit) for edit in self._passing(first, tried)]
        for some in (rest[:1], rest[1:3], rest[3:]):
            edits = self._surviving(edits, some)
        for _, alike in itertools.groupby(sorted(edits, key=lambda edit: edit.rank), lambda edit: edit.rank):
            if confirmed := self._confirmed([*alike]):
                return confirmed
        return []

    def _confirmed(self, edits: list[Edit]) -> list[Edit]:
        """The large cases are slow, and edits that would be reported alike need only one to pass them."""
        confirmed: dict[tuple[Any, ...], Edit] = {}
        for edit in edits:
            reading = edit.kind, edit.line.text, edit.expression
            if reading not in confirmed and all(self._surviving([edit], [case]) for case in self.large):
                confirmed[reading] = edit
            if len(confirmed) > _MOST_READINGS:
                break
        return sorted(confirmed.values(), key=lambda edit: (edit.rank == 2) * len(edit.expression))


def likeliest_repairs(evidence: Evidence, cases: Sequence[Case]) -> list[Edit]:
    """The edits of the lowest rank that mend every case. Empty if there is none within the budget."""
    search = _Search(evidence, cases)
    if not search.copy_fails_alike(evidence.failures[0]):
        return []
    try:
        for rank in range(len(SCREENING_BUDGETS)):
            if found := search.repairs(rank):
                return found
    except _OutOfBudget:
        pass
    return []
