"""Tries a learner's inputs on the faulty kernels, in the simulator."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch

from ... import steps
from ... import tilelang_bridge as bridge
from ...checking.compare import mismatches
from ...checking.contract import Tolerance
from ...checking.softmax_cases import BLOCK_M, BLOCK_N, reference_softmax
from ...execution.calling import in_worker
from ...execution.launching import simulate_traced

MAX_INPUTS, MAX_ROWS, MAX_COLUMNS = 12, 32, 16384
TAUGHT_UPDATE = "taught_update"
PLAINLY_WRONG = Tolerance(1e-3, 1e-30)  # far more than any rounding error


@dataclass(frozen=True)
class FaultyKernel:
    fault: str
    hint: str


FAULTY_KERNELS = {
    "A": FaultyKernel("tile_shift", "relies on the newest tile"),
    "B": FaultyKernel("no_guard", "expects a row to start with a real score"),
    "C": FaultyKernel("scales_first", "multiplies too soon"),
    "D": FaultyKernel("finite_start", "assumes that a maximum is never very low"),
    "E": FaultyKernel("finite_padding", "assumes that its padding is low enough"),
    "F": FaultyKernel("hides_nan", "hides invalid scores"),
    "G": FaultyKernel("short_pass", "stops early on a long row"),
}


def problem_with_input(x: Any) -> str | None:
    """Why the kernels cannot be tried on `x`, as the words that follow the input's name."""
    if not isinstance(x, torch.Tensor):
        return f"should be a torch tensor, and it is of type {type(x).__name__}."
    if x.dtype != torch.float32:
        return f"has dtype {x.dtype}. Even a correct kernel accepts only torch.float32."
    if x.ndim != 2 or not (0 < len(x) <= MAX_ROWS and 0 < x.shape[1] <= MAX_COLUMNS):
        return f"has shape {tuple(x.shape)}. It must be a matrix, 1×1 to {MAX_ROWS}×{MAX_COLUMNS}."
    return None


def problem_with_inputs(inputs: Any) -> str | None:
    if not isinstance(inputs, dict) or not 0 < len(inputs) <= MAX_INPUTS:
        return f"the inputs should be a dict of 1 to {MAX_INPUTS} names, each with its matrix."
    return next(
        (f"the input {name!r} {why}" for name, x in inputs.items() if (why := problem_with_input(x))), None
    )


@lru_cache(maxsize=128)
def _traced(fault: str | None, shape: torch.Size, block_n: int, block_m: int) -> bridge.Traced:
    from .faulty_kernels import kernel_with, tl_taught  # importing TileLang takes seconds

    kernel = tl_taught if fault == TAUGHT_UPDATE else kernel_with(fault)
    return bridge.trace(kernel, torch.empty(shape, device="meta"), block_n, block_m)


def simulated(
    fault: str | None, x: torch.Tensor, block_n: int = BLOCK_N, block_m: int = BLOCK_M
) -> torch.Tensor:
    """What the kernel with that fault gives. None is the correct kernel."""
    args = (x.detach().cpu().contiguous(), block_n, block_m)
    result: torch.Tensor = simulate_traced(_traced(fault, x.shape, block_n, block_m), args).result
    return result


def exposed_by(inputs: dict[str, torch.Tensor]) -> dict[str, list[str]]:
    """Inside the worker. An input on which the correct kernel fails too exposes no kernel."""

    def fails(fault: str | None, x: torch.Tensor) -> bool:
        expected = reference_softmax(x.detach().cpu())
        return bool(mismatches(simulated(fault, x), expected, PLAINLY_WRONG).any())

    exposed = {}
    for name, x in inputs.items():
        steps.step(f"trying {name!r} on every kernel")
        valid = not fails(None, x)
        exposed[name] = [
            letter for letter, kernel in FAULTY_KERNELS.items() if valid and fails(kernel.fault, x)
        ]
    return exposed


def find_failures(inputs: dict[str, torch.Tensor]) -> dict[str, list[str]]:
    """For each named input, the letters of the faulty kernels that get it wrong."""
    if why := problem_with_inputs(inputs):
        raise ValueError(why[0].upper() + why[1:])
    exposed: dict[str, list[str]] = in_worker(
        exposed_by, {name: x.detach().cpu() for name, x in inputs.items()}
    )
    return exposed
