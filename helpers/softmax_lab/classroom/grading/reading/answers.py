"""Decides which exercises a submission is about, and which of its files answers each."""

import ast
import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import PurePosixPath

from .... import catalog
from ...upgrading.submissions import for_this_release
from ..marks import GradingError, Mark
from ..students.submissions import Submission, Unreadable
from .documents import CellStatement, read_document
from .excerpts import broken_excerpt
from .loading import Answer
from .outline import Outline
from .selection import MOST_READINGS, Reading, readings_of, text_of


class Work:
    """One student's files, read."""

    def __init__(self, submission: Submission) -> None:
        self.outlines: list[Outline] = []
        self.unreadable: list[str] = []
        digest = hashlib.sha256()
        for file in submission.files:
            try:
                if file.is_archive:
                    raise Unreadable("is a zip that is damaged, empty or nested too deeply")
                if file.is_code:
                    content = file.read()
                    digest.update(repr((file.name, len(content))).encode() + content)
                    self.outlines.append(Outline(read_document(file.name, content)))
            except Unreadable as error:
                self.unreadable.append(f"{file.name} {error}.")
        if not self.outlines and not self.unreadable:
            names = ", ".join(file.name for file in submission.files[:5]) or "nothing"
            self.unreadable.append(f"No .ipynb or .py file was handed in. Found: {names}.")
        self.digest = digest.hexdigest()

    @property
    def notes(self) -> list[str]:
        errors = [s.error for outline in self.outlines for s in outline.document.statements if s.error]
        return self.unreadable + errors[:5]

    def answer(self, exercise: str, graded: Collection[str]) -> Answer | Mark:
        """The code to run, or the mark if there is none."""
        found = self._own_answer(exercise, graded)
        if isinstance(found, Mark):
            return found
        readings = (found, *found.other_readings)
        earlier: dict[str, Answer] = {}
        pending = list(readings)
        while pending:
            for name in sorted(_may_load(pending.pop()) - earlier.keys() - {exercise}):
                other = self._own_answer(name, graded)
                if isinstance(other, Answer) and not Reading(other.function, other.statements).is_untouched:
                    earlier[name] = other
                    pending += [other, *other.other_readings]
        likeliest = {name: replace(each, other_readings=()) for name, each in earlier.items()}
        first, *others = [replace(each, earlier=likeliest, other_readings=()) for each in readings]
        others += [
            replace(first, earlier=likeliest | {name: reading})
            for name, each in earlier.items()
            for reading in each.other_readings
        ]
        return replace(first, other_readings=tuple(others[: MOST_READINGS - 1]))

    def _own_answer(self, exercise: str, graded: Collection[str]) -> Answer | Mark:
        function = catalog.find(exercise).function
        defining = [each for each in self.outlines if function in each.bound or exercise in each.checks]
        rivals = _sharing(function) - {exercise}
        # A later lesson may spell out an earlier answer, so another lesson's notebook does not count.
        candidates = (
            [each for each in defining if exercise in _named(each)]
            or [each for each in defining if exercise in _guessed(each)]
            or [each for each in defining if _named(each) & (rivals - set(graded))]
        )
        found = [(each, read) for each in candidates if (read := readings_of(each, exercise, function))]
        found = [pair for pair in found if not pair[1][0].is_untouched] or found[:1]
        found = [pair for pair in found if not self._only_imports_a_neighbour(pair[1][0].statements)] or found
        if not found:
            if self.unreadable:
                return Mark("unreadable", " ".join(self.unreadable))
            names = ", ".join(outline.document.name for outline in self.outlines)
            return Mark("missing", f"No answer to {exercise}, a function named `{function}`, is in {names}.")
        if len(found) > 1 and not _agree(found):
            names = " and ".join(outline.document.name for outline, _ in found)
            return Mark("ambiguous", f"{names} hold different answers to {exercise}. Keep one of the files.")
        outline, readings = max(found, key=lambda pair: len(pair[1]))
        modules = self._modules_beside(outline)
        answers = [
            Answer(exercise, each.function, *for_this_release(each.statements, modules))
            for each in readings
            if all(statement.node for statement in each.statements)
        ]
        if not answers:
            broken = next(each for each in readings[0].statements if each.error)
            return Mark("syntax_error", broken.error, code=[broken_excerpt(broken)])
        return replace(answers[0], other_readings=tuple(answers[1:]))

    def _only_imports_a_neighbour(self, statements: list[CellStatement]) -> bool:
        stems = {PurePosixPath(outline.document.name).stem for outline in self.outlines}
        return all(isinstance(s.node, ast.ImportFrom) and s.node.module in stems for s in statements)

    def _modules_beside(self, outline: Outline) -> dict[str, str]:
        folder = PurePosixPath(outline.document.name).parent
        return {
            str(path.relative_to(folder)): each.document.module_source
            for each in self.outlines
            if each.document.module_source
            and (path := PurePosixPath(each.document.name)).is_relative_to(folder)
        }


def infer_exercises(works: Iterable[Work]) -> tuple[list[str], list[str]]:
    """The exercises that the class handed in, in the course's order, and remarks for the instructor."""
    named, guessed, students = Counter[str](), Counter[str](), 0
    for work in works:
        named.update({name for outline in work.outlines for name in _named(outline)})
        guessed.update({name for outline in work.outlines for name in _guessed(outline)})
        students += 1
    known = catalog.all_exercises()
    # A bare `tl_softmax` could be either of two exercises, unless the rest of the class says which.
    chosen = [
        name
        for name, exercise in known.items()
        if name in named or (name in guessed and not _sharing(exercise.function) & set(named))
    ]
    if not chosen:
        raise GradingError("No readable file answers an exercise. Name some with --lesson or --exercise.")
    rare = [name for name in chosen if 4 * (named[name] + guessed[name]) < students]
    remark = f"Few students handed in {', '.join(rare)}. --lesson or --exercise chooses the columns."
    return chosen, [remark] if rare else []


def _may_load(answer: Answer) -> set[str]:
    """The exercises whose ID stands in quotes in the answer's cells."""
    sources = {*(statement.cell.source for statement in answer.statements), *answer.modules.values()}
    quoted = {name for source in sources for name in re.findall(r"""["'](\w+)(?=["'])""", source)}
    return quoted & catalog.all_exercises().keys()


def _sharing(function: str) -> set[str]:
    return {name for name, exercise in catalog.all_exercises().items() if exercise.function == function}


def _named(outline: Outline) -> set[str]:
    """The exercises that a document says it is about."""
    document, lessons = outline.document, catalog.by_lesson().values()
    if of_lessons := {e.id for each in lessons if document.marked & {e.id for e in each} for e in each}:
        return of_lessons
    stem = PurePosixPath(document.name).stem
    return {name for name in catalog.all_exercises() if name in outline.checks or stem.endswith(name)}


def _guessed(outline: Outline) -> set[str]:
    """Those that only its function names suggest."""
    known, named = catalog.all_exercises(), _named(outline)
    if outline.document.marked & set(known):
        return set()
    return {
        name
        for name, exercise in known.items()
        if exercise.function in outline.bound and not _sharing(exercise.function) & named
    }


def _agree(found: list[tuple[Outline, list[Reading]]]) -> bool:
    """Two copies of one notebook may differ in what was run, and so in which reading comes first."""
    answers = {tuple(sorted(map(text_of, readings[0].statements))) for _, readings in found}
    return len(answers) == 1 or len({tuple(map(text_of, each.document.statements)) for each, _ in found}) == 1
