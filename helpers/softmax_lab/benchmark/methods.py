"""The functions that the benchmark compares, and the plain pass over memory that sets their floor."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch

from ..kernels import dispatch
from ..timing.accuracy import check_copy, check_softmax
from ..timing.harness import Method, NotInstalled, ready
from .problems import TORCHS, check
from .results import COMPILED, COPY, EAGER, FLOOR, LIGER, OURS, QUACK, TORCH, Problem

Function = Callable[..., torch.Tensor]
_OURS: dict[str, Function] = {
    "softmax": partial(dispatch.softmax, dim=1),
    "log_softmax": partial(dispatch.log_softmax, dim=1),
    "cross_entropy": dispatch.cross_entropy,
}


def _compiled(function: str) -> Function:
    from torch._functorch import config as autograd_config
    from torch._inductor import config

    # Otherwise a pool of compilers starts up in the background while the host is being timed.
    config.compile_threads = 1
    autograd_config.donated_buffer = False  # one forward pass serves many backward ones
    # Afresh for each shape: past its limit of recompilations, torch.compile falls back to eager mode.
    torch.compiler.reset()
    # The cache is filled on a busy card, where tuning would pick badly. So the timed process tunes again.
    return torch.compile(
        lambda *inputs: TORCHS[function](*inputs),
        dynamic=False,
        fullgraph=True,
        options={"autotune_local_cache": False},
    )


def _installed(module: str, package: str) -> Any:
    if find_spec(module.partition(".")[0]) is None:
        raise NotInstalled(f"`pip install {package}` adds it.")
    return import_module(module)


def _liger(function: str) -> Function:
    operations = _installed(f"liger_kernel.ops.{function}", "liger-kernel")
    if function == "softmax":
        return lambda x: operations.LigerSoftmaxFunction.apply(x)
    return lambda x, target: operations.LigerCrossEntropyFunction.apply(x, target, None)[0]


def _quack(function: str) -> Function:
    found: Function = getattr(_installed("quack", "quack-kernels"), function)
    return found


METHODS = {
    OURS: ready(dispatch.softmax, check_softmax),
    COPY: ready(torch.clone, check_copy),
    TORCH: ready(TORCHS["softmax"], check_softmax),
    COMPILED: Method(partial(_compiled, "softmax"), check_softmax),
    LIGER: Method(partial(_liger, "softmax"), check_softmax),
    QUACK: Method(partial(_quack, "softmax"), check_softmax),
}


_FLOORS: dict[str, Function] = {
    "a copy": lambda x, *_: x.clone(),
    "y + g": torch.add,
    "x.sum()": lambda x, _: x.sum(),
}


def floor_name(problem: Problem) -> str:
    if problem.operation == "cross_entropy":
        return "x.sum()"
    return "y + g" if problem.is_backward and problem.function != "cross_entropy" else "a copy"


def floor(problem: Problem) -> Function:
    """One of torch's plainest kernels that moves as many bytes."""
    plain = _FLOORS[floor_name(problem)]
    if problem.pitch:  # torch copies a view slowly, so the floor takes the same number of scores in one piece
        return lambda x, *others: plain(x.as_strided(problem.shape, (problem.columns, 1)), *others)
    return plain


def _backward(problem: Problem, forward: Function) -> Function:
    """The forward pass runs once for each new input, and autograd's backward pass at every call."""
    last: dict[str, Any] = {}

    def call(x: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
        if last.get("x") is not x:
            last.clear()
            leaf = x.detach().requires_grad_()
            is_loss = problem.function == "cross_entropy"
            result = forward(leaf, other) if is_loss else forward(leaf)
            last.update(x=x, leaf=leaf, result=result, g=torch.ones_like(result) if is_loss else other)
        return torch.autograd.grad(last["result"], [last["leaf"]], last["g"], retain_graph=True)[0]

    return call


def training_methods(problem: Problem) -> dict[str, Method]:
    """A library takes part where it has the operation."""
    function = problem.function
    makers: dict[str, Callable[[], Function]] = {
        OURS: lambda: _OURS[function],
        EAGER: lambda: TORCHS[function],
        COMPILED: partial(_compiled, function),
    }
    if function != "log_softmax" and problem.inner == 1 and not problem.pitch:
        makers[QUACK] = partial(_quack, function)
        if problem.operation != "cross_entropy backward":  # Liger's forward pass does that work
            makers[LIGER] = partial(_liger, function)

    def make(name: str) -> Function:
        forward = makers[name]()
        return _backward(problem, forward) if problem.is_backward else forward

    methods = {
        name: Method(partial(make, name), partial(check, problem), problem.is_backward) for name in makers
    }
    if LIGER in methods and function == "cross_entropy":
        methods[LIGER] = methods[LIGER]._replace(waits=True)
    return {OURS: methods[OURS], FLOOR: ready(floor(problem)), **methods}
