"""Works out which function the student's own check saw, or a few that it may have seen."""

import ast
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from .documents import CellStatement, CodeCell
from .history import History, Step
from .names import DEFINITIONS, names_in
from .outline import Check, Outline, calls_of

MOST_READINGS = 6
_MOST_CHECKS, _MOST_GUESSES = 4, 16  # each takes one pass over the document
_UNNAMED = "_handed_to_check"


@dataclass(frozen=True)
class Reading:
    function: str  # the name that holds the answer once the statements have run
    statements: list[CellStatement]

    @property
    def is_untouched(self) -> bool:
        """Whether the placeholder is still in the answer."""
        functions = {
            node.name: (node, each.cell)
            for each in self.statements
            if isinstance(node := each.node, ast.FunctionDef)
        }
        if self.function not in functions:
            return False
        own_cell = functions[self.function][1]
        return any(
            _reaches_placeholder(node.body)
            for name, (node, cell) in functions.items()
            if name == self.function or (cell is own_cell and cell.exercise)
        )


def readings_of(outline: Outline, exercise: str, function: str) -> list[Reading]:
    """The most natural first. An ordinary document has one, and a document without an answer has none."""
    return _Search(outline, exercise, function).readings()


class _Search:
    def __init__(self, outline: Outline, exercise: str, function: str) -> None:
        self._outline, self._exercise, self._function = outline, exercise, function
        binders = [step for step in outline.steps if function in step.names.binds]
        own = [step for step in binders if step.statement.cell.exercise in (None, exercise)]
        # A demo's `f = load_answer(...)` must not hide the student's own f.
        written = [step for step in own if not any(calls_of("load_answer", step.statement.node))]
        self._definitions = written or own or binders
        self._hidden = set(binders) - set(self._definitions)
        self._found: dict[Hashable, Reading] = {}

    def readings(self) -> list[Reading]:
        guesses, checks, steps = [], self._checks(), self._outline.steps
        for check in checks:
            from_the_top = self._outline.steps[: check.position]
            by_counts = self._by_counts(check)
            needed = self._read(check, self._that_ran(by_counts or from_the_top))
            if not self._counts_tell(check) or all(each.is_untouched for each in self._found.values()):
                guesses.append(self._guesses(check, from_the_top, needed))
        for check, ran in islice(filter(None, chain(*zip_longest(*guesses))), _MOST_GUESSES):
            self._read(check, ran)
        # A right answer earns its point even if the student did not run the check on it.
        if checks and self._definitions and self._definitions[-1] in steps[checks[0].position :]:
            self._read(Check(len(steps), CodeCell("", "")), self._that_ran(steps))
        readings = list(self._found.values())
        return ([each for each in readings if not each.is_untouched] or readings[:1])[:MOST_READINGS]

    def _checks(self) -> list[Check]:
        """Those that did not fail come first, then those of the exercise's own function, then the latest."""
        outline = self._outline
        loaded = {
            name
            for step in outline.steps
            if "load_answer" in step.names.reads_now and self._loads_itself(step.statement.node)
            for name in step.names.binds - {self._function}
        }
        checks = [
            check
            for check in outline.checks.get(self._exercise, ())
            if not self._loads_itself(check.subject) and getattr(check.subject, "id", None) not in loaded
            if self._definitions or self._name(check) != self._function
        ]
        checks.sort(
            key=lambda c: (not c.failed, self._name(c) == self._function, c.cell.count or 0, c.position)
        )
        return checks[::-1][:_MOST_CHECKS] or self._places_for_a_check()

    def _loads_itself(self, node: ast.AST | None) -> bool:
        return any(exercise == self._exercise for exercise, _ in calls_of("load_answer", node))

    def _places_for_a_check(self) -> list[Check]:
        """Where there is none: below the exercise's cell, at the end, or below another definition."""
        steps = self._outline.steps
        ends = {step.statement.cell: position for position, step in enumerate(steps, 1)}
        cells = list(dict.fromkeys(step.statement.cell for step in reversed(self._definitions)))
        marked = [ends[cell] for cell in cells if cell.exercise == self._exercise][:1]
        positions = dict.fromkeys([*marked, len(steps), *(ends[cell] for cell in cells)] if cells else [])
        return [Check(position, CodeCell("", "")) for position in positions][:_MOST_CHECKS]

    def _name(self, check: Check) -> str:
        if isinstance(check.subject, ast.Name) and check.subject.id in self._outline.bound:
            return check.subject.id
        return self._function if isinstance(check.subject, ast.Name | None) else _UNNAMED

    def _that_ran(self, steps: list[Step]) -> list[Step]:
        return [step for step in steps if step not in self._outline.not_run]

    def _by_counts(self, check: Check) -> list[Step]:
        """A cell above the check that was run again after it is taken to have run before it, too."""
        last, steps = check.cell.count, self._outline.steps
        if last is None:
            return []
        ran = [
            step
            for position, step in enumerate(steps)
            if (count := step.statement.cell.count) is not None
            and (position < check.position or count < last)
        ]
        return sorted(ran, key=lambda s: (s.statement.cell is check.cell, s.statement.cell.count))

    def _counts_tell(self, check: Check) -> bool:
        """Whether every run up to the check is still on record. A restart or a second run leaves traces."""
        last, cells = check.cell.count, list(self._outline.cells)
        if last is None:
            return False
        above = cells[: cells.index(check.cell)]
        if any((cell.count or 0) > last for cell in above):
            return False
        before = [cell for cell in cells if cell.count is not None and cell.count <= last]
        counts = sorted(cell.count or 0 for cell in before)
        if len(set(counts)) < len(counts):
            return False
        is_whole = counts[0] + len(counts) - 1 == last
        return check.failed or (is_whole and all(cell.error_line != 0 for cell in before))

    def _guesses(
        self, check: Check, above: list[Step], needed: list[Step]
    ) -> Iterator[tuple[Check, list[Step]]]:
        """Other ways in which the student may have come to this check, the likeliest first."""
        outline, ran = self._outline, self._that_ran(above)
        below = self._that_ran(outline.steps[check.position :])
        yield check, ran
        if len(ran) < len(above):  # the error may be newer than the check
            yield check, above
        if not outline.is_notebook:
            yield check, ran + below
            return
        used = {self._name(check)}.union(*(s.names.reads_now | s.names.reads_when_called for s in needed))
        used |= {"*"}
        fixes = [step for step in below if used & (step.names.binds | step.names.changes)]
        definitions = [step for step in fixes if isinstance(step.statement.node, DEFINITIONS)]
        fixing = dict.fromkeys(step.statement.cell for step in (*definitions, *fixes))
        name = self._name(check)
        own = [step.statement.cell for step in needed if name in step.names.binds][-1:]
        # A fix was added below, and the check was run again. Or a cell above stopped early, or never ran.
        added = (ran + self._that_ran(outline.cells[cell]) for cell in fixing)
        if len({step.statement.cell for step in definitions}) > 1:
            added = (each for each in chain([ran + definitions], added))
        dropped = (self._stopping_at(step, ran) for step in self._overriding(needed, ran, used))
        for each in filter(None, islice(chain(*zip_longest(added, dropped)), _MOST_GUESSES // 2)):
            yield check, each
        if fixes:
            yield check, ran + below
            # A default or a decorator sees the fix only once the answer's cell has run again.
            yield check, ran + below + [step for cell in own for step in self._that_ran(outline.cells[cell])]

    def _overriding(self, needed: list[Step], ran: list[Step], used: set[str]) -> list[Step]:
        """The needed steps that replace another cell's value, last first. The exercise's own cell surely ran."""
        first: dict[str, CodeCell] = {}
        for step in ran:
            for name in step.names.binds:
                first.setdefault(name, step.statement.cell)
        return [
            step
            for step in reversed(needed)
            if (cell := step.statement.cell).exercise != self._exercise
            and any(
                first.get(name, cell) is not cell for name in used & (step.names.binds | step.names.changes)
            )
        ]

    def _stopping_at(self, step: Step, ran: list[Step]) -> list[Step]:
        cell = self._outline.cells[step.statement.cell]
        rest = set(cell[cell.index(step) :])
        return [each for each in ran if each not in rest]

    def _read(self, check: Check, ran: list[Step]) -> list[Step]:
        """Notes the reading in which `ran` came before the check, and gives the steps that it needs."""
        ran = [step for step in ran if step.statement.node and step not in self._hidden]
        taken = self._hidden.union(ran)
        others = [step for step in self._outline.steps if step not in taken]
        others.sort(key=self._outline.not_run.__contains__)
        name = self._name(check)
        if check.subject and name == _UNNAMED:
            target = ast.copy_location(ast.Name(name, ast.Store()), check.subject)
            naming = CellStatement(check.cell, ast.copy_location(ast.Assign([target], check.subject), target))
            ran.append(Step(naming, names_in(naming)))
        needed = History(ran, others).needed_for(name)
        if not any(name in step.names.binds for step in needed):  # a star import is no answer
            needed = History([*ran, *self._definitions[-1:]], others).needed_for(name)
        self._found.setdefault(_effect(name, needed), Reading(name, [step.statement for step in needed]))
        return needed


def text_of(statement: CellStatement) -> str:
    """Without comments and layout."""
    try:
        return ast.dump(statement.node) if statement.node else statement.text
    except RecursionError:
        return statement.cell.source


def _effect(function: str, steps: list[Step]) -> Hashable:
    """The same for two readings that differ only in a repeated import, or in an order that cannot matter."""
    writers: dict[str, list[str]] = defaultdict(list)
    has_star = any("*" in step.names.binds for step in steps)
    for step in steps:
        text = text_of(step.statement)
        for name in ["*"] if has_star else step.names.binds | step.names.changes:
            if not (step.is_import and writers[name][-1:] == [text]):
                writers[name].append(text)
    return function, frozenset((name, tuple(texts)) for name, texts in writers.items())


def _reaches_placeholder(block: list[ast.stmt]) -> bool:
    """One that is left below a `return`, or that guards against an input under `if`, does no harm."""
    for node in block:
        if isinstance(node, ast.Return):
            return False
        if isinstance(node, ast.Raise):
            return any(getattr(each, "id", None) == "NotImplementedError" for each in ast.walk(node))
        if not isinstance(node, ast.If) and _reaches_placeholder(getattr(node, "body", [])):
            return True
    return False
