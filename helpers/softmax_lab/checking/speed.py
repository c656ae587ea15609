"""A right kernel at full size: whether its counts are what the exercise asks for, and a line on its speed."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace

import torch

from .. import tilelang_bridge as bridge
from ..errors import RunFailed
from ..execution.explaining import explain
from ..profiling.analysis import NO_CUDA_PASSES, analyse
from ..profiling.cards import model_for
from ..profiling.summary import speed_line
from .report import Finding, Report
from .trial import AnswerTrial
from .untried_code import untried_code


@contextmanager
def lowering_meanwhile(trial: AnswerTrial) -> Iterator[None]:
    """Lowers the kernel at full size on a second core, so that `at_full_size` finds it done."""
    with ThreadPoolExecutor(1) as pool:
        if args := trial.exercise.full_size:
            with suppress(RunFailed):  # `at_full_size` meets any error again, and reports it
                pool.submit(bridge.lowered, trial.traced(args), args, model_for().arch)
        yield


def at_full_size(trial: AnswerTrial, passed: Report) -> Report:
    """The compiler is not asked, so that a verdict is the same on every machine, and comes sooner."""
    exercise, args = trial.exercise, trial.exercise.full_size
    assert args
    size = "×".join(map(str, next(each for each in args if isinstance(each, torch.Tensor)).shape))
    settings = [
        f"{name}={value}" for name, value in zip(exercise.parameters, args, strict=True) if type(value) is int
    ]
    size += f" with {', '.join(settings)}" if settings else ""
    if not bridge.can_lower():
        if exercise.judge_counts:
            why = f"Its values are right, but this exercise is about its counts. {NO_CUDA_PASSES}"
            return Report(exercise.id, "unchecked", "could not be checked", Finding("unknown", why))
        return passed
    try:
        analysis = analyse(trial.traced(args), args, model_for(), ask_compiler=False)
        if exercise.judge_counts:
            checked = [trial.program(case.args) for case in exercise.cases(torch.Generator())]
            if untried := untried_code(trial.program(args), checked, size):
                return Report(exercise.id, "wrong", "right on small inputs only", untried)
    except Exception as error:
        failure = explain(error)
        if exercise.judge_counts:
            where = f"This happened at {size}."
            found = Finding(
                failure.mistake, failure.message, where, line=failure.line, original=failure.original
            )
            return Report(exercise.id, "wrong", "right on small inputs only", found)
        return replace(passed, notes=(*passed.notes, f"Speed at {size}: no estimate. {failure.message}"))
    if exercise.judge_counts and (found := exercise.judge_counts(analysis)):
        return Report(exercise.id, "wrong", "right, but short of the goal", found)
    return replace(passed, notes=(*passed.notes, speed_line(analysis, size)))
