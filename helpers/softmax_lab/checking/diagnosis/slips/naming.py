"""From the repairs that mend a kernel to a finding, which says where and of what kind, and keeps the repair back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ....simulator import program as ir
from ....tilelang_bridge import NameUse
from ...report import Finding
from ...trial import Outcome
from ..evidence import Detector, Evidence, Model, updates_itself
from ..footprints import unread_in_words, writes_in_words
from ..python_names import name_uses
from ..row_sources import stray_row
from .coverage import value_of
from .listing import Listing, at
from .positions import DROPPED_TAILS, rounded_down
from .repair import Repair
from .search import Mend

_OF_POSITIONS = ("wrong_index", "missing_offset", "off_by_one", "wrong_size")


def _listed(lines: list[ir.Line], joint: str) -> str:
    return f" {joint} ".join(filter(None, [", ".join(map(str, lines[:-1])), str(lines[-1])]))


def _extents(repair: Repair, listing: Listing) -> tuple[int | None, int | None] | None:
    """Before and after, if the repair changes one count."""
    site, repaired = repair.changes[0][0], repair.made_in(listing)
    if repaired is None or site.path not in [path for _, path in listing.entries[site.key].counters]:
        return None
    path = listing.entries[site.key].path + site.path
    return value_of(at(listing.program, path), listing), value_of(at(repaired, path), listing)


def _refined(repair: Repair, listings: list[Listing]) -> Repair:
    """Only several cases together tell a count that was rounded down from one that is always one short."""
    pairs = {each: pair for each in listings if (pair := _extents(repair, each))}
    if repair.mistake != "wrong_size" or repair.resembles or not pairs:
        return repair
    gaps = {None if old is None or new is None else new - old for old, new in pairs.values()}
    if gaps <= {0, 1} and all(rounded_down(each, repair.changes[0][0]) for each in pairs):
        return replace(repair, resembles=DROPPED_TAILS)
    return replace(repair, mistake="off_by_one") if gaps in ({1}, {-1}) else repair


@dataclass
class Slip:
    evidence: Evidence
    mend: Mend

    @cached_property
    def repairs(self) -> list[Repair]:
        repairs = [_refined(repair, self.mend.listings) for repair in self.mend.repairs]
        return [
            replace(each, resembles=("uninitialised_read",)) if self._updates_a_blank(each) else each
            for each in repairs
        ]

    def _updates_a_blank(self, repair: Repair) -> bool:
        """`s[i] += x` on a fresh buffer: a missing start is as good an explanation as the `+=`."""
        entry = self.mend.listing.entries[repair.changes[0][0].key]
        blanks = {
            (each.line, each.buffer)
            for each in self._shown_by().fatal_hazards
            if each.kind == "uninitialised_read"
        }
        is_blank = (
            updates_itself(entry.statement)
            and (entry.statement.line, entry.statement.buffer.allocation.name) in blanks
        )
        return is_blank and repair.mistake not in _OF_POSITIONS

    def as_concept(self, detectors: Sequence[Detector]) -> Finding | None:
        """The mistake of understanding that this slip is, and does not merely share its symptoms with."""
        outcomes = self.evidence.outcomes
        mostly_fails = 4 * len(self.evidence.failures) > 3 * len(outcomes)
        # A mistake in a merge, or in a second pass, spares the cases of one tile.
        repairs = [each for each in self.repairs if not (mostly_fails and "stale_tile" in each.resembles)]
        resembled = {name for each in repairs for name in each.resembles}
        is_a_position = all(each.mistake in _OF_POSITIONS for each in self.repairs)
        for detector in detectors:
            is_exact = isinstance(detector, Model) and not is_a_position
            finding = detector(self.evidence) if is_exact or resembled else None
            if finding and (is_exact or finding.mistake in resembled):
                fitting = [each for each in self.repairs if finding.mistake in each.resembles]
                line, remark = self._place(fitting or self.repairs)
                return replace(finding, line=line, evidence=f"{finding.evidence} {remark}")
        return None

    def finding(self) -> Finding | None:
        """None if repairs of different kinds, on different lines, mend it equally well."""
        if len({each.mistake for each in self.repairs}) > 1:
            return None
        line, remark = self._place(self.repairs)
        outcome = self._shown_by()
        observed = " ".join(filter(None, [self._from_the_record(outcome), remark]))
        first = self.repairs[0]
        loop = self.mend.listing.entries[first.changes[0][0].key].statement
        drops_a_tile = first.resembles == DROPPED_TAILS and isinstance(loop, ir.Serial)
        return self.evidence.finding(
            DROPPED_TAILS[0] if drops_a_tile else first.mistake, observed, line, outcome
        )

    @property
    def places(self) -> tuple[ir.Line, str]:
        return self._place(self.repairs)

    def _shown_by(self) -> Outcome:
        return next(
            each for each in self.evidence.failures if each.simulation or each is self.evidence.failures[-1]
        )

    def _from_the_record(self, outcome: Outcome) -> str:
        simulation, trial, repair = outcome.simulation, self.evidence.trial, self.repairs[0]
        if simulation is None:
            return ""
        for hazard in outcome.fatal_hazards:
            if hazard.kind.startswith("out_of_bounds") or not simulation.unwritten():
                return str(hazard)
        if written := writes_in_words(simulation):
            return written
        if repair.mistake in _OF_POSITIONS and (stray := stray_row(trial, outcome)):
            return str(stray)
        listing = next((each for each in self.mend.listings if each.case is outcome.case), None)
        repaired = repair.made_in(listing) if listing else None
        right = trial.attempt(outcome.case, repaired).simulation if repaired else None
        return unread_in_words(simulation, right) if right else ""

    def _place(self, repairs: list[Repair]) -> tuple[ir.Line, str]:
        """The line to show, and a sentence on where a change mends the kernel."""
        listing = self.mend.listing
        lines = repairs[0].lines(listing)
        if len(repairs) > 1:
            rivals = sorted({each.lines(listing)[0] for each in repairs})
            return lines[0], f"One small change on line {_listed(rivals, 'or')} makes this case pass."
        uses = name_uses(self.evidence, listing.case) if not repairs[0].line else []
        site = repairs[0].changes[0][0]
        old = at(listing.entries[site.key].statement, site.path)
        shared = [use for use in uses if use.used == lines[0] and self._could_hold(use, old, len(lines) > 1)]
        shared = [
            use for use in shared if {each.used for each in uses if each.defined == use.defined} >= set(lines)
        ]
        if len(lines) > 1:
            through = f", which all use `{shared[0].name}`" if shared else ""
            sentence = (
                f"This case passes after the same small change on lines {_listed(lines, 'and')}{through}."
            )
            return shared[0].defined if shared else lines[0], sentence
        if shared and shared[0].kind == "alias":
            sentence = f"This case passes with another value for `{shared[0].name}` on line {lines[0]}."
            return shared[0].defined, sentence
        within = f", or in `{shared[0].name}` (line {shared[0].defined})," if shared else ""
        return lines[0], f"One small change on line {lines[0]}{within} makes this case pass."

    @staticmethod
    def _could_hold(use: NameUse, old: Any, repeated: bool) -> bool:
        """Whether the node under repair may have come from the name's own line."""
        if use.kind == "helper":
            return repeated or (isinstance(old, ir.Op | ir.Const) and "float" in old.dtype)
        if use.kind == "alias":
            return isinstance(old, ir.Var) and old.name == use.name
        if use.value is None:
            return repeated
        return isinstance(old, ir.Const) and math.isclose(old.value, use.value, rel_tol=1e-6)
