"""Finds the line of a plain Python answer where a torch function gave a telling result."""

import copy
import operator
from collections.abc import Callable
from typing import Any

import torch

from ...execution import steps
from ...execution.torch_watching import first_line
from ...simulator import program as ir
from ..contract import Case
from .inquiry import Inquiry


def first_torch_line(
    inquiry: Inquiry, case: Case, matches: Callable[[str, torch.Tensor], Any]
) -> ir.Line | None:
    """`matches` gets each function's name and result. It goes to the answer's process, so it must be a closure."""
    if inquiry.trial.exercise.caller is not operator.call:
        return None
    steps.step(f"running {case.name}")
    line = inquiry.trial.answer.apply(first_line, matches, *copy.deepcopy(case.args))
    return line if isinstance(line, ir.Line) else None
