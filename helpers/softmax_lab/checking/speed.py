"""A right kernel at full size: whether its counts are what the exercise asks for, and a line on its speed."""

from dataclasses import replace

import torch

from .. import tilelang_bridge as bridge
from ..execution.explaining import explain
from ..profiling.analysis import NO_CUDA_PASSES, analyse
from ..profiling.cards import model_for
from ..profiling.summary import speed_line
from .report import Finding, Report
from .trial import AnswerTrial


def at_full_size(trial: AnswerTrial, passed: Report) -> Report:
    """The compiler is not asked, so that a verdict is the same on every machine, and comes sooner."""
    exercise, args = trial.exercise, trial.exercise.full_size
    assert args
    size = "×".join(map(str, next(each for each in args if isinstance(each, torch.Tensor)).shape))
    if not bridge.can_lower():
        if exercise.judge_counts:
            why = f"Its values are right, but this exercise is about its counts. {NO_CUDA_PASSES}"
            return Report(exercise.id, "unchecked", "could not be checked", Finding("unknown", why))
        return passed
    try:
        analysis = analyse(trial.traced(args), args, model_for(), ask_compiler=False)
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
        return Report(exercise.id, "wrong", "right, but still slow", found)
    return replace(passed, notes=(*passed.notes, speed_line(analysis, size)))
