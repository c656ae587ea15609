"""More cases for a kernel whose copies become bulk copies only on rows of a multiple of 16 bytes.

The usual ragged rows have odd widths, so they would not show that a bulk copy ignores `T.annotate_safe_value`.
"""

from dataclasses import replace

import torch

from ..simulator import program as ir
from .contract import Case
from .trial import AnswerTrial, Outcome

_MULTIPLE = 8  # 16 bytes of a 16-bit type


def aligned_cases(trial: AnswerTrial, outcomes: list[Outcome]) -> list[Case]:
    """None for a kernel that has failed already, or that stages no tensor with a safe value in shared memory."""
    if not trial.is_kernel or not all(each.passed for each in outcomes):
        return []
    if not _stages_a_padded_tensor(trial.program(outcomes[-1].case.args)):
        return []
    widened = filter(None, (_widened(each.case) for each in outcomes))
    return [case for case in widened if any(map(ir.is_bulk_copy, ir.walk(trial.program(case.args).body)))]


def _stages_a_padded_tensor(program: ir.Program) -> bool:
    for launch in (each for each in program.body if isinstance(each, ir.Launch) and each.safe_values):
        padded = {tensor for tensor, _ in launch.safe_values}
        for node in ir.walk(launch.body):
            is_staging = isinstance(node, ir.Store) and node.buffer.allocation.scope == "shared"
            if is_staging and isinstance(node.value, ir.Load) and node.value.buffer.allocation in padded:
                return True
    return False


def _widened(case: Case) -> Case | None:
    """With its last columns repeated, if it has only one matrix of scores and keeps its number of tiles."""
    scores, *others = case.args
    if not isinstance(scores, torch.Tensor) or any(each.is_floating_point() for each in case.tensors[1:]):
        return None
    width = scores.shape[-1]
    extra = -width % _MULTIPLE
    tiles = [size for size in others if isinstance(size, int) and size >= _MULTIPLE]
    if not extra or width < _MULTIPLE or not tiles or any(extra > -width % size for size in tiles):
        return None
    wider = torch.cat([scores, scores[..., -extra:]], dim=-1)
    return replace(case, name=f"{case.name}, widened to {width + extra} columns", args=(wider, *others))
