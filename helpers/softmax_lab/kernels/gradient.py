"""Joins the softmax's gradient to autograd, and hands it to a kernel of `backward`."""

from functools import cache, lru_cache
from typing import Any

import torch

from .. import tilelang_bridge as bridge
from ..simulator.record import Simulation
from ..simulator.simulate import simulate_program
from .plans import Plan, ceildiv, vector_length
from .preparing import aligned, compiled, program

# A thread holds this many vectors of each of two inputs.
_DEPTH = 4
_MOST_LANES, _FEWEST_THREADS, _WIDE_ROW_THREADS = 512, 128, 256


class SoftmaxGradient(torch.autograd.Function):
    """y * (g - sum(y * g)), as a Function of its own, so that gradients of gradients work too."""

    @staticmethod
    def forward(ctx: Any, y: torch.Tensor, g: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(y, g)
        return gradient_of_rows(y.detach(), g.detach())

    @staticmethod
    def backward(ctx: Any, h: torch.Tensor) -> Any:
        y, g = ctx.saved_tensors
        for_y = for_g = None
        if ctx.needs_input_grad[0]:
            y32, g32, h32 = y.float(), g.float(), h.float()
            for_y = h32 * (g32 - (y32 * g32).sum(1, keepdim=True)) - g32 * (y32 * h32).sum(1, keepdim=True)
            for_y = for_y.to(y.dtype)
        if ctx.needs_input_grad[1]:
            for_g = SoftmaxGradient.apply(y, h)  # the softmax's Jacobian is symmetric
        return for_y, for_g


def gradient_of_rows(y: torch.Tensor, g: torch.Tensor) -> torch.Tensor:
    """The scores' gradient, from their softmax y and its gradient g, which has y's shape, dtype and device."""
    if y.numel() == 0:
        return y.new_empty(y.shape)
    y, g = aligned(y), aligned(g)
    plan = choose(y.shape[1], y.dtype)
    if not y.is_cuda:
        result: torch.Tensor = simulated(y, g, plan).result
        return result
    result = compiled(traced(plan), y.get_device())(*_arguments(y, g, plan))
    return result


def simulated(y: torch.Tensor, g: torch.Tensor, plan: Plan) -> Simulation:
    return simulate_program(program(traced(plan)), _arguments(y, g, plan))


@lru_cache(maxsize=4096)
def choose(columns: int, dtype: torch.dtype) -> Plan:
    vector = vector_length(columns, dtype)
    vectors = columns // vector
    lanes = 1 << ((vectors - 1) // _DEPTH).bit_length()
    if lanes <= _MOST_LANES:
        kernel, threads, depth = "gradient_in_registers", max(lanes, _FEWEST_THREADS), ceildiv(vectors, lanes)
    else:
        kernel, threads, lanes, depth = (
            "gradient_in_two_launches",
            _WIDE_ROW_THREADS,
            _WIDE_ROW_THREADS,
            _DEPTH,
        )
    name, ragged = str(dtype).removeprefix("torch."), columns % vector != 0
    return Plan(kernel, name, vector=vector, ragged=ragged, threads=threads, lanes=lanes, depth=depth)


def _arguments(y: torch.Tensor, g: torch.Tensor, plan: Plan) -> tuple[torch.Tensor, ...]:
    if plan.kernel == "gradient_in_registers":
        return y, g
    rows, columns = y.shape
    parts = ceildiv(columns // plan.vector, plan.reach)
    return y, g, y.new_empty(rows * parts, dtype=torch.float32)


@cache
def traced(plan: Plan) -> bridge.Traced:
    from . import backward

    example = torch.empty(1, plan.vector, dtype=getattr(torch, plan.dtype), device="meta")
    return bridge.trace(getattr(backward, plan.kernel), *_arguments(example, example, plan), plan)
