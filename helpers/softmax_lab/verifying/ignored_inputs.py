"""Inputs that only the kernel uses, such as a saved mean. How they follow from the others cannot be told."""

import torch

from ..checking.contract import Case
from ..checking.diagnosis.row_sources import disturbed
from ..execution.launching import same_bits
from .pairing import tensor_inputs
from .trial import KernelTrial


def _changes_nothing(trial: KernelTrial, case: Case, position: int, other: torch.Tensor) -> bool:
    tensors = case.tensors
    tensors[position] = other.to(tensors[position].dtype)
    try:
        run = trial.reference.in_float64(tensors, trial.example.settings_of(case.args))
    except Exception:
        return False
    both = enumerate(zip(run.values, trial.expectation(case).run.values, strict=True))
    return all(same_bits(a.double(), b.double()) for n, (a, b) in both if n != len(run.returned) + position)


def ignored_by_reference(trial: KernelTrial, case: Case) -> list[str]:
    def is_ignored(position: int) -> bool:
        x = case.tensors[position].double()
        others = (disturbed(x, ...), -1 - x, torch.zeros_like(x), x.flatten().flip(0).reshape(x.shape))
        return all(_changes_nothing(trial, case, position, other) for other in others)

    inputs, read = tensor_inputs(trial.program(case.args)), sorted(trial.roles.only_read)
    return [inputs[position].name for position in read if len(read) > 1 and is_ignored(position)]
