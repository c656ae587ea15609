"""From an answer to its report, whatever the answer does."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ..errors import RunFailed
from ..execution import shipping
from ..execution.answer_file import AnswerFile, resolve
from ..execution.calling import in_worker
from ..execution.candidate import in_this_process
from ..execution.closed_course import OwnAnswer, course_code_in, stand_in
from .contract import Exercise
from .examination import examine, report_of_error
from .report import Report


class _WithStandIns(shipping.Packer):
    """A name that `load_answer` bound to the course's answer reaches the worker as a stand-in."""

    def reducer_override(self, item: Any) -> Any:
        return (stand_in, (what,)) if (what := course_code_in(item)) else super().reducer_override(item)


def _maker_of(answer: Any) -> Callable[[], Any]:
    if isinstance(answer, AnswerFile) or course_code_in(answer):
        return partial(resolve, answer)
    packed = shipping.pack(answer, packer_class=_WithStandIns)
    return lambda: shipping.unpack(*packed)[0]


def _examine(exercise: Exercise, make: Callable[[], Any], seed: int, own_answer: OwnAnswer) -> Report:
    return examine(exercise, in_this_process(make, own_answer), seed, with_speed=True)


def judge(exercise: Exercise, answer: Any, seed: int = 0, own_answer: OwnAnswer = lambda _: None) -> Report:
    """`own_answer` serves an answer that calls `load_answer`. One of the course's answers is checked as it is."""
    reached: list[Report] = []  # before the search for a slip began
    try:
        report: Report = in_worker(
            _examine, exercise, _maker_of(answer), seed, own_answer, keep=reached.append
        )
    except RunFailed as error:
        return reached[0] if reached else report_of_error(exercise, error)
    return report
