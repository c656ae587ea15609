"""Tries repairs on the cheapest failing case, and confirms one that mends it on the other cases."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch

from ....errors import RunFailed
from ....simulator import program as ir
from ...contract import Case
from ...trial import AnswerTrial, Outcome
from ..evidence import Evidence
from .candidates import likeliest_first
from .coverage import value_of
from .listing import Key, Listing
from .repair import Repair

# In the simulator's units of work, so that a report is the same on every machine. This is about a second.
BUDGET = 10_000
_FIRST_BUDGET = 800  # nine slips in ten are found within this
_BUDGET_FOR_RIVALS = 1_500
_WORK_TO_START = 10  # a simulation, before its first statement
_LARGEST_CASE = 400  # unless it is among the three cheapest that fail
_RIVALRY = 0.7  # a repair with so much more doubt than the first is still as good an explanation


@dataclass(eq=False)
class Example:
    """A case, and how the kernel as written fared on it. `outcome` is None if the check stopped before it."""

    trial: AnswerTrial
    case: Case
    outcome: Outcome | None

    @property
    def fails(self) -> bool:
        return self.outcome is not None and not self.outcome.passed

    @property
    def work(self) -> float:
        simulation = self.outcome.simulation if self.outcome else None
        return simulation.work if simulation else 50 + self.case.size / 50

    @cached_property
    def listing(self) -> Listing | None:
        try:
            return Listing.of(self.trial, self.case)
        except (RunFailed, ir.SimulationError):
            return None

    @property
    def richness(self) -> tuple[float, ...]:
        """A slip stands out where every loop has several steps, and where no two sizes are the same."""
        assert self.listing
        extents = [value_of(extent, self.listing) for extent in self.listing.extents.values()]
        return (
            sum(extent != 1 for extent in extents),
            len(self.listing.entries),
            len(set(extents)),
            -self.work,
        )


@dataclass(frozen=True)
class Mend:
    """The repairs that make the kernel pass, the likeliest first and one to a line."""

    repairs: list[Repair]
    listing: Listing  # that the repairs were written for
    listings: list[Listing]  # of all the cases that confirmed them


class Search:
    def __init__(self, evidence: Evidence) -> None:
        self.trial, self.spent, self.tried = evidence.trial, 0.0, 0
        examples = [Example(self.trial, outcome.case, outcome) for outcome in evidence.outcomes]
        last = evidence.outcomes[-1]
        if last.error or last.fatal_hazards:
            cases = self.trial.exercise.cases(torch.Generator().manual_seed(0))
            known = {example.case.name for example in examples}
            examples += [Example(self.trial, case, None) for case in cases if case.name not in known]
        examples.sort(key=lambda example: (not example.fails, example.work))
        self.examples = [each for each in examples if each.work <= _LARGEST_CASE or each in examples[:3]]

    def run(self, is_explained: Callable[[], bool], budget: float = BUDGET) -> Mend | None:
        """Once the likely repairs have failed, it goes on unless the failure `is_explained` otherwise."""
        if not self.examples[0].listing:
            return None
        suspects = [each for each in self.examples if (each.fails or not each.outcome) and each.listing]
        listing = max(suspects, key=lambda example: example.richness).listing
        assert listing
        found: dict[Repair, float] = {}  # each with the work that the mended kernel does
        for repair in likeliest_first(listing, self._only_where_it_fails(listing)):
            first = next(iter(found), None)
            if self.spent > budget or (first and repair.doubt > first.doubt + _RIVALRY):
                break
            if not first and self.spent > _FIRST_BUDGET and is_explained():
                break
            lines, spent = set(repair.lines(listing)), self.spent
            is_outdone = first and len(repair.changes) > len(first.changes)
            if is_outdone or any(lines & set(each.lines(listing)) for each in found):
                continue
            if self._mends(repair, lines):
                found[repair] = self.spent - spent
                budget = self.spent + _BUDGET_FOR_RIVALS
        # More steps or more blocks can paper over a wrong stride, but that is not what the kernel meant.
        leanest = min(found.values(), default=0)
        repairs = [
            each for each, work in found.items() if each.mistake != "wrong_size" or work < 1.3 * leanest
        ]
        return (
            Mend(repairs, listing, [each.listing for each in self.examples if each.listing])
            if found
            else None
        )

    def _only_where_it_fails(self, listing: Listing) -> set[Key]:
        """The statements that Python built for every failing case, and for few of the others."""
        ran = [(each.fails, each.listing) for each in self.examples if each.outcome and each.listing]
        passing = [each.entries for fails, each in ran if not fails]
        return {
            key
            for key, entry in listing.entries.items()
            if not entry.in_tile_operation and not entry.counters
            if all(key in each.entries for fails, each in ran if fails)
            if 2 * sum(key in entries for entries in passing) < len(passing)
        }

    def _mends(self, repair: Repair, lines: set[ir.Line]) -> bool:
        confirmed = 0
        for example in self.examples:
            program = repair.made_in(example.listing) if example.listing else None
            if example.listing is None:
                continue
            if program is None:
                if example.fails and not repair.line and not lines & example.listing.lines:
                    return False  # it fails without these lines, so the slip is elsewhere
                continue  # Python took another branch for this case, or folded the place away
            unchanged = program is example.listing.program and example.outcome
            if not (not example.fails if unchanged else self._passes(example, program)):
                # A case that tells one repair from the right one is likely to tell the next.
                if example.fails and example.work < 2 * self.examples[0].work:
                    self.examples.insert(0, self.examples.pop(self.examples.index(example)))
                return False
            confirmed += example.fails
        return 3 * confirmed >= sum(example.fails for example in self.examples)

    def _passes(self, example: Example, program: ir.Program) -> bool:
        allowed = 4 * example.work + _LARGEST_CASE
        outcome = self.trial.attempt(example.case, program, most_work=allowed)
        work = outcome.simulation.work if outcome.simulation else example.work
        self.spent += _WORK_TO_START + (
            allowed if outcome.error and outcome.error.mistake == "timeout" else work
        )
        self.tried += 1
        return outcome.passed
