"""For each problem: its inputs, the check of a result, and the launch that softmax_lab makes for it."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F

from ..checking.contract import TOLERANCES, Tolerance
from ..device import Card
from ..kernels.launches import Launch, loss_backward_launch, loss_launch, row_launch
from ..kernels.plans import Plan
from ..kernels.running import traced
from ..timing.accuracy import CHECKED_AT_ONCE, compare
from ..timing.harness import MethodResult
from .results import Problem

Tensors = tuple[torch.Tensor, ...]
TORCHS: dict[str, Callable[..., torch.Tensor]] = {
    "softmax": partial(torch.softmax, dim=1),
    "log_softmax": partial(torch.log_softmax, dim=1),
    "cross_entropy": F.cross_entropy,
}


def new_inputs(problem: Problem, device: str, generator: torch.Generator | None = None) -> Tensors:
    """The scores; then a loss's targets, or the gradient of a softmax's result."""
    normal = partial(torch.randn, dtype=problem.dtype, device=device, generator=generator)
    x = normal(problem.rows, problem.pitch)[:, : problem.columns] if problem.pitch else normal(problem.shape)
    if problem.function == "cross_entropy":
        return x, torch.randint(problem.columns, (problem.rows,), device=device, generator=generator)
    return (x, normal(problem.shape).add_(0.5)) if problem.is_backward else (x,)


def launch_for(problem: Problem, inputs: Tensors, card: Card, plan: Plan | None = None) -> Launch:
    """What a backward launch needs of the forward pass comes from torch."""
    x, dtype = inputs[0], problem.dtype
    if problem.operation == "cross_entropy":
        return loss_launch(x, inputs[1], -100, "mean", 0.0, dtype, plan)
    if problem.function == "cross_entropy":
        m = x.amax(1).float()
        saved = torch.stack([m, (x.float().logsumexp(1) - m).exp(), m], dim=1)
        return loss_backward_launch(m.new_full((), 1 / problem.rows), x, inputs[1], saved, -100, 0.0, plan)
    given = (TORCHS[problem.function](x), inputs[1]) if problem.is_backward else (x,)
    return row_launch(problem.operation.replace(" ", "_"), given, 1, dtype, card, plan)


def planned_launch(problem: Problem, card: Card, plan: Plan | None = None) -> Launch:
    """On tensors without memory."""
    return launch_for(problem, new_inputs(problem, "meta"), card, plan)


def fingerprint(problem: Problem, card: Card) -> str:
    return traced(planned_launch(problem, card)).fingerprint


def _parts(problem: Problem, *tensors: torch.Tensor) -> Iterator[Tensors]:
    """Whole rows, few enough to check in float64."""
    axis = 2 if problem.inner > problem.rows else 0
    length = max(1, CHECKED_AT_ONCE * tensors[0].shape[axis] // tensors[0].numel())
    return zip(*(each.split(length, axis) for each in tensors), strict=True)


def _gradients(problem: Problem, got: torch.Tensor, x: torch.Tensor, other: torch.Tensor) -> Tensors:
    """In units of the row's mean size, because a gradient near 0 is a difference with no digits of its own."""
    exact = x.detach().double().requires_grad_()
    if problem.function == "cross_entropy":
        total = F.cross_entropy(exact, other, reduction="sum") / problem.rows
    else:
        total = (TORCHS[problem.function](exact) * other).sum()
    (expected,) = torch.autograd.grad(total, exact)
    unit = expected.abs().mean(1, keepdim=True).clamp(min=1e-300)
    if problem.function != "cross_entropy":  # plus the size of its two terms, where they cancel
        tiny = torch.finfo(x.dtype).tiny  # a wide row's fp16 weights lie below it, and have fewer digits
        weights = exact.detach().softmax(1).clamp(min=tiny) if problem.function == "softmax" else 1
        unit = unit.clamp(min=tiny) + other.abs() * weights
    return got / unit, expected / unit


def check(problem: Problem, result: torch.Tensor, *inputs: torch.Tensor) -> MethodResult:
    """Against torch in float64."""
    x, tolerance = inputs[0], TOLERANCES[problem.dtype]
    if result.shape != (() if problem.operation == "cross_entropy" else x.shape):
        return MethodResult("wrong answer", detail="The result has the wrong shape.")
    if problem.operation != "cross_entropy" and result.dtype != x.dtype:  # libraries differ on a loss's
        return MethodResult("wrong answer", detail="The result lacks the input's dtype.")
    if problem.is_backward:
        allowed = 6 * tolerance.relative  # the forward pass's rounded result goes into an exponential
        parts = (_gradients(problem, *part) for part in _parts(problem, result, *inputs))
        return compare(((got, exact) for got, exact in parts), Tolerance(allowed, allowed), "gradient")
    if problem.function == "cross_entropy":
        losses = [F.cross_entropy(a.double(), t, reduction="none") for a, t in _parts(problem, *inputs)]
        return compare([(result, torch.cat(losses).mean())], tolerance, "loss")
    if problem.function == "log_softmax":
        tolerance = Tolerance(tolerance.relative, 1e-6)
    pairs = ((got, TORCHS[problem.function](a.double())) for got, a in _parts(problem, result, x))
    return compare(pairs, tolerance, problem.function)
