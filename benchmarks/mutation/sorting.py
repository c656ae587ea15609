"""Checks an answer, and gives the record of what became of it."""

import gc
import random
import re
import time
from functools import cache
from typing import Any

from softmax_lab import catalog
from softmax_lab.checking.examination import examine, report_of_error
from softmax_lab.errors import RunFailed
from softmax_lab.execution.candidate import in_this_process

from . import comparison
from .forking import Stopped, in_child
from .right_answers import RightAnswer
from .slips import Mutant
from .sources import as_file

VERSION = 1
Record = dict[str, Any]
_warm: set[str] = set()


def warm_up(answer: RightAnswer) -> None:
    """A library's first use is slow. After one here, no child pays for it."""
    libraries = {"torch", *re.findall(r"^(?:import|from) (tilelang|numba|ninetoothed)", answer.source, re.M)}
    if libraries - _warm:
        _warm.update(libraries)
        _checked(answer.exercise, answer.source, 0)
        gc.freeze()


def _checked(exercise_id: str, source: str, seed: int) -> Record:
    exercise, start = catalog.find(exercise_id), time.process_time()
    try:
        report = examine(exercise, in_this_process(as_file(exercise_id, source).load), seed)
    except RunFailed as error:
        report = report_of_error(exercise, error)
    line = report.finding and report.finding.line
    return {
        "status": report.status,
        "mistake": report.mistake,
        "blamed_line": int(line) if line else None,
        "raised": report.summary == "did not give a result",
        "cpu_seconds": round(time.process_time() - start, 3),
        "report": report.text(),
    }


def _record(answer: RightAnswer, source: str, seed: int) -> Record:
    try:
        verdict = in_child(_checked, answer.exercise, source, seed)
    except Stopped as stop:
        verdict = {"status": "wrong", "mistake": "timeout" if stop.timed_out else "unknown", "raised": True}
        verdict |= {"blamed_line": None, "cpu_seconds": None, "report": str(stop)}
    kind = catalog.find(answer.exercise).kind
    return {"version": VERSION, "exercise": answer.exercise, "kind": kind, "style": answer.style, **verdict}


def sort_right_answer(answer: RightAnswer, seed: int) -> Record:
    record = _record(answer, answer.source, seed)
    return record | {"outcome": "right, passed" if record["status"] == "passed" else "right, failed"}


@cache
def _right_results(answer: RightAnswer) -> list[Any]:
    return in_child(comparison.results, answer.exercise, answer.source)


def _harm(mutant: Mutant) -> str | None:
    exercise_id, right = mutant.answer.exercise, _right_results(mutant.answer)
    try:
        return comparison.difference(
            exercise_id, in_child(comparison.results, exercise_id, mutant.source), right
        )
    except Stopped as stop:
        return str(stop)


def sort_mutant(mutant: Mutant, seed: int, audited_share: float) -> Record:
    """Every mutant that passes is compared with its right answer, and `audited_share` of those that fail."""
    record = _record(mutant.answer, mutant.source, seed)
    passed, (old, new) = record["status"] == "passed", mutant.change
    audited = (
        random.Random(mutant.source).random() < audited_share and record["mistake"] != "does_not_compile"
    )
    # An exercise with no arguments has many right results, so only its check can judge it.
    compared = bool((passed or audited) and catalog.find(mutant.answer.exercise).parameters)
    harm = _harm(mutant) if compared else None
    if passed:
        outcome = "wrongly passed" if harm else "harmless"
    elif compared and not harm:
        outcome = "harmless, failed"
    else:
        outcome = "named" if record["mistake"] != "unknown" and record["blamed_line"] else "unnamed"
    return record | {
        **{"outcome": outcome, "compared": compared, "harm": harm},
        **{"slip": mutant.slip, "line": mutant.line, "old": old, "new": new, "source": mutant.source},
        "blames_the_change": record["blamed_line"] in mutant.statement,
    }
