"""What a learner calls in a notebook: check, hint, solution and load_answer."""

import os
from collections import Counter
from dataclasses import replace
from typing import Any

from .. import catalog
from ..checking.contract import Exercise
from ..checking.examination import report_of_error
from ..checking.report import CheckFailed, Report, boxed
from ..checking.verdict import judge
from ..execution.closed_course import Delegated, course_code_in
from ..execution.interrupts import held_back, one_line_on_interrupt
from ..execution.status import in_notebook
from ..templating import render
from . import answer_store, progress_log
from .run_all import go_on_after_checks

_hints_given: Counter[str] = Counter()
_unsaved: dict[str, Any] = {}  # answers that passed, and that the disk did not take


def show(text: str, **rich: str) -> None:
    if in_notebook():
        from IPython.display import display

        display({"text/plain": text, **{f"text/{kind}": content for kind, content in rich.items()}}, raw=True)
    else:
        print(text)


def _seed() -> int:
    """An instructor sets their own when grading."""
    text = os.environ.get("SOFTMAX_LAB_SEED", "0")
    if not text.isdecimal():
        raise ValueError(f"SOFTMAX_LAB_SEED is {text!r}; it must be a whole number.")
    return int(text)


def _solutions_are_off() -> bool:
    return os.environ.get("SOFTMAX_LAB_SOLUTIONS") == "off"


def check(exercise: str, answer: Any, *, remember: bool = True) -> None:
    """Run `answer` on the exercise's cases and show a report. Raises CheckFailed unless it passes.

    With `remember=False`, as in a demonstration, it leaves your progress and your stored answer as they are.
    """
    with one_line_on_interrupt():
        with held_back():  # a library that is interrupted while it loads stays broken
            found = catalog.find(exercise)
        borrowed = course_code_in(answer)
        if borrowed and in_notebook():  # a script may try the course's own answers, to test a machine
            report = report_of_error(found, Delegated(f"It is {borrowed}"))
        else:
            # An answer cannot rest on its own earlier version, which a submission would not hold.
            others = (each for each in catalog.all_exercises().values() if each is not found)
            report = judge(found, answer, _seed(), answer_store.loader_of(others))
        if remember and not borrowed:
            with held_back():
                report = replace(report, notes=(*report.notes, *_remember(found, answer, report)))
        show(report.text(), html=report.html())
    if not report.passed:
        if in_notebook():
            go_on_after_checks()
        raise CheckFailed(report)


def _remember(exercise: Exercise, answer: Any, report: Report) -> list[str]:
    """Gives a note for whatever could not be saved."""
    notes = []
    try:
        progress_log.record(report)
    except OSError as error:
        notes.append(f"Your progress was not saved: {error.strerror}.")
    if report.passed:
        try:
            answer_store.save(exercise, answer)
            _unsaved.pop(exercise.id, None)
        except answer_store.CannotStore as error:
            _unsaved[exercise.id] = answer
            notes.append(f"This answer was not kept for later lessons: {error}.")
    return notes


def hint(exercise: str) -> None:
    """Show one more hint than the last call did."""
    hints = catalog.find(exercise).hints
    _hints_given[exercise] += 1
    lines = [
        f"Hint {number} of {len(hints)}: {text}"
        for number, text in enumerate(hints[: _hints_given[exercise]], 1)
    ]
    if len(lines) == len(hints):
        offer = "" if _solutions_are_off() else f' `solution("{exercise}")` shows an answer.'
        lines.append(f"That is every hint.{offer}")
    content = render("{% for line in lines %}<div>{{ line | prose }}</div>{% endfor %}", lines=lines)
    show("\n".join(lines), html=boxed(content, "#56B4E9"))


def solution(exercise: str) -> None:
    """Show the course's answer."""
    if _solutions_are_off():
        show(f'Your instructor has turned solutions off. hint("{catalog.find(exercise).id}") still works.')
        return
    source = catalog.solution_path(exercise).read_text(encoding="utf-8")
    source = source.partition("\n")[2]  # the first line says where the file was generated from
    show(source, markdown=f"```python\n{source}```")


def load_answer(exercise: str) -> Any:
    """Your last passing answer to an exercise, or else the course's. It says which."""
    found = catalog.find(exercise)
    try:
        if (answer := _unsaved.get(found.id) or answer_store.load(found)) is not None:
            print(f"Using your answer to {exercise}.")
            return answer
        reason = "you have not passed that exercise yet"
        if progress_log.progress().states[found.id] == "passed":
            reason = "you passed it, but that answer is not stored here. Run its check again to use yours"
    except Exception as error:
        reason = f"your stored answer, {answer_store.answer_path(found)}, could not be loaded ({error})"
    print(f"Using the course's answer to {exercise}: {reason}.")
    return catalog.course_answer(exercise)
