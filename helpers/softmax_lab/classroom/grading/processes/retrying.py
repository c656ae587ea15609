"""Runs an answer's other readings while it has not passed, and settles on one mark."""

from collections import deque
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Generic, Self

from ....execution.closed_course import Delegated
from ....execution.shortcuts import TorchShortcut
from ..marks import Mark, Settings
from ..reading.loading import Answer
from .supervision import Key, run_answers

_SHORTCUTS = (Delegated.mistake, TorchShortcut.mistake)


@dataclass
class _Attempt(Generic[Key]):
    key: Key
    untried: deque[Answer]
    marks: list[Mark] = field(default_factory=list)

    def final_mark(self) -> Mark | None:
        """A pass, or else the most natural reading's mark. No guess undoes a shortcut in that one."""
        first, last = self.marks[0], self.marks[-1]
        if self.untried and not last.points and first.outcome not in _SHORTCUTS:
            return None
        return replace(
            last if last.points else first,
            cpu_seconds=round(sum(mark.cpu_seconds for mark in self.marks), 3),
            peak_bytes=max(mark.peak_bytes for mark in self.marks),
        )


class _Queue(Generic[Key]):
    """Unlike a generator, it can have more to give after it has run dry."""

    def __init__(self, answers: Iterable[tuple[Key, Answer]]) -> None:
        self._answers = iter(answers)
        self.again: deque[_Attempt[Key]] = deque()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[_Attempt[Key], Answer]:
        if self.again:
            attempt = self.again.popleft()
        else:
            key, answer = next(self._answers)
            attempt = _Attempt(key, deque([replace(answer, other_readings=()), *answer.other_readings]))
        return attempt, attempt.untried.popleft()


def run_readings(
    answers: Iterable[tuple[Key, Answer]], settings: Settings, jobs: int
) -> Generator[tuple[Key, Mark], None, None]:
    """As `run_answers`, which asks for more work after each mark that it gives."""
    queue = _Queue(answers)
    with closing(run_answers(queue, settings, jobs)) as marks:
        for attempt, mark in marks:
            attempt.marks.append(mark)
            if final := attempt.final_mark():
                yield attempt.key, final
            else:
                queue.again.append(attempt)
