"""Finds the line of a plain Python answer where a torch function gave a telling result."""

import copy
import operator
from collections.abc import Callable
from typing import Any

import torch

from ... import steps
from ...execution.tasks.torch_calls import first_line
from ...simulator import program as ir
from ..contract import Case
from .evidence import Evidence


def first_torch_line(
    evidence: Evidence, case: Case, matches: Callable[[str, torch.Tensor], Any]
) -> ir.Line | None:
    """`matches` gets each function's name and result. It goes to the answer's process, so it must be a closure."""
    if evidence.trial.exercise.caller is not operator.call:
        return None
    steps.step(f"running {case.name}")
    line = evidence.trial.answer.apply(first_line, matches, *copy.deepcopy(case.args))
    return line if isinstance(line, ir.Line) else None
