"""Does a mutant do what its right answer does? None of the checker's cases, references or tolerances is asked."""

import copy
from typing import Any

import numpy as np
import torch

from softmax_lab import catalog
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.execution.candidate import Candidate, in_this_process
from softmax_lab.execution.launching import simulate_traced
from softmax_lab.steps import step

from .other_inputs import other_inputs
from .sources import as_file

# By the result's type. The 16-bit types get one step, and any type not listed gets 5e-4.
RELATIVE = {"torch.float16": 1.1e-3, "torch.bfloat16": 8e-3, "number": 1e-7}
# Results whose terms can cancel to nearly zero.
FLOORS = {
    **dict.fromkeys(("row_sums", "log_sum_exp", "merge_lse", "row_sum_kernel", "row_lse_kernel"), 2e-4),
    **dict.fromkeys(("log_softmax", "fused_log_softmax", "cross_entropy_kernel", "merge_outputs"), 2e-4),
    **dict.fromkeys(("naive_attention", "fused_attention", "flash_attention", "scores_kernel"), 1e-3),
    **dict.fromkeys(("reordered_matmul", "blocked_matmul"), 1e-4),
    **dict.fromkeys(("cross_entropy_backward", "softmax_backward", "padding_share"), 2e-6),
    "flash_kernel": 2e-2,
}


def results(exercise_id: str, source: str) -> list[Any]:
    """For each of the other inputs, [the result, the tensors afterwards], or in words why there is none."""
    exercise, found = catalog.find(exercise_id), []
    # Loops run as plain Python, which checks every index.
    load = as_file(exercise_id, source.replace("@njit\n", "")).load
    answer = load() if exercise.kind == "kernel" else Candidate(in_this_process(load))
    for args in map(copy.deepcopy, other_inputs(exercise_id)):
        step("comparing")
        try:
            if exercise.kind == "kernel":
                result, after = _simulated(answer, args)
            elif isinstance(args[0], np.ndarray):
                result, after = answer(*args), []
            else:
                result, after = exercise.caller(answer, *args), list(filter(torch.is_tensor, args))
            # A cluster's workspace may hold anything afterwards.
            found.append(_plain([result[0] if exercise_id == "cluster_kernel" else result, after]))
        except Exception as error:
            found.append(f"{type(error).__name__}: {error}"[:200])
    return found


def _simulated(kernel: Any, args: tuple) -> tuple[Any, list[torch.Tensor]]:
    simulation = simulate_traced(bridge.trace(kernel, *args), args)
    if simulation.unwritten() or any(hazard.makes_result_arbitrary for hazard in simulation.hazards):
        raise ValueError("the result is arbitrary")
    return simulation.result, simulation.inputs_after


def _plain(value: Any) -> Any:
    """Lists of (values, their type), which can leave the process."""
    if isinstance(value, tuple | list):
        return [_plain(each) for each in value]
    if torch.is_tensor(value):
        return value.detach().double().numpy(), str(value.dtype)
    return np.asarray(value, float), "array" if isinstance(value, np.ndarray) else "number"


def difference(exercise_id: str, got: list[Any], right: list[Any]) -> str | None:
    for number, (args, mine, theirs) in enumerate(zip(other_inputs(exercise_id), got, right, strict=True)):
        if isinstance(theirs, str):
            continue
        if isinstance(mine, str) or not _same(mine, theirs, FLOORS.get(exercise_id, 1e-30)):
            shown = [tuple(arg.shape) if hasattr(arg, "shape") else arg for arg in args]
            return f"other input {number}, {shown}: {mine if isinstance(mine, str) else 'another result'}"
    return None


def _same(got: Any, right: Any, floor: float) -> bool:
    if type(got) is not type(right) or len(got) != len(right):
        return False
    if isinstance(right, list):
        return all(_same(*pair, floor) for pair in zip(got, right, strict=True))
    (mine, my_type), (theirs, their_type) = got, right
    if mine.shape != theirs.shape or my_type != their_type:
        return False
    floor = max(floor, 6e-8) if their_type == "torch.float16" else floor  # its smallest step
    return np.allclose(mine, theirs, RELATIVE.get(their_type, 5e-4), floor, equal_nan=True)
