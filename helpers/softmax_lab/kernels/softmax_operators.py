"""The operators `softmax` and `log_softmax`, their backward passes, and the derivatives of all four.

With y the result, and p the weights (y, or exp(y)), each Jacobian is made of one sum along the row. So a first
derivative is one kernel. Second derivatives are rare, and are put together from torch's operators in fp32.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from .arguments import require_dim, require_float, require_same
from .launches import lies_in_vectors, row_launch
from .registering import batch_first, forward_rule, register, save
from .running import run, runner

# Checking and planning take as long as a small kernel does, so a shape that was met before skips them.
_MET: dict[Any, Callable[..., None]] = {}
_MOST_MET = 4096


def _require(x: torch.Tensor, dim: int, dtype: torch.dtype | None) -> None:
    require_float(x.dtype, dtype or x.dtype)
    require_dim(x, dim)


def _fake(x: torch.Tensor, dim: int, dtype: torch.dtype | None) -> torch.Tensor:
    _require(x, dim, dtype)
    return x.new_empty(x.shape, dtype=dtype)


def _run_forward(formula: str, x: torch.Tensor, dim: int, dtype: torch.dtype | None) -> torch.Tensor:
    return _run(formula, (x,), dim, dtype or x.dtype)


def _fake_backward(g: torch.Tensor, y: torch.Tensor, dim: int, dtype: torch.dtype) -> torch.Tensor:
    require_same(g, y)
    return _fake(y, dim, dtype)


def _run_backward(
    formula: str, g: torch.Tensor, y: torch.Tensor, dim: int, dtype: torch.dtype
) -> torch.Tensor:
    require_same(g, y)
    return _run(formula, (y, g), dim, dtype)


def _run(formula: str, inputs: tuple[torch.Tensor, ...], dim: int, dtype: torch.dtype) -> torch.Tensor:
    x, last = inputs[0], inputs[-1]
    is_plain = lies_in_vectors(x) and (last is x or lies_in_vectors(last))
    key = (formula, x.shape, dim, x.dtype, dtype, x.get_device())
    if is_plain and (known := _MET.get(key)):
        result, first = torch.empty_like(x, dtype=dtype, memory_format=torch.contiguous_format), x.ravel()
        known(first, first if last is x else last.ravel(), result.ravel())
        return result
    if not x.numel():
        return _fake(x, dim, dtype)
    _require(x, dim, dtype)
    launch = row_launch(formula, inputs, dim, dtype)
    if is_plain and launch.plan.kernel != "row_in_two_launches":  # whose calls each need their own workspace
        if len(_MET) >= _MOST_MET:
            _MET.clear()
        _MET[key] = _with_arguments(runner(launch), launch.arguments[3:])
    return run(launch)[0]


def _with_arguments(kernel: Callable[..., None], rest: tuple[Any, ...]) -> Callable[..., None]:
    return lambda *tensors: kernel(*tensors, *rest)


def _batched(operator: Any, info: Any, in_dims: Any, *args: Any) -> tuple[torch.Tensor, int]:
    *tensors, dim, dtype = args
    tensors = [batch_first(each, at, info.batch_size) for each, at in zip(tensors, in_dims, strict=False)]
    if tensors[0].ndim == 1:  # a batch of scalars
        return operator(*(each[:, None] for each in tensors), 1, dtype)[:, 0], 0
    return operator(*tensors, dim + (dim >= 0), dtype), 0


def _total(x: torch.Tensor, dim: int) -> torch.Tensor:
    return x.sum(dim, keepdim=True)


class _Forward:
    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: torch.Tensor) -> None:
        ctx.dim, ctx.dtype = inputs[1], inputs[0].dtype
        ctx.set_materialize_grads(False)  # no gradient is not a gradient of 0, to an optimiser
        save(ctx, output)


class Softmax(_Forward):
    @staticmethod
    def backward(ctx: Any, g: torch.Tensor | None) -> Any:
        dx = None if g is None else softmax_backward(g, *ctx.saved_tensors, ctx.dim, ctx.dtype)
        return dx, None, None

    @forward_rule
    def jvp(ctx: Any, saved: Any, tangent: torch.Tensor, *_: None) -> Any:
        (y,) = saved
        return softmax_backward(tangent.to(y.dtype), y, ctx.dim, y.dtype)  # the Jacobian is symmetric

    vmap = staticmethod(lambda *args: _batched(softmax, *args))


class LogSoftmax(_Forward):
    @staticmethod
    def backward(ctx: Any, g: torch.Tensor | None) -> Any:
        dx = None if g is None else log_softmax_backward(g, *ctx.saved_tensors, ctx.dim, ctx.dtype)
        return dx, None, None

    @forward_rule
    def jvp(ctx: Any, saved: Any, tangent: torch.Tensor, *_: None) -> Any:
        (y,) = saved
        return (tangent - _total(y.float().exp() * tangent, ctx.dim)).to(y.dtype)

    vmap = staticmethod(lambda *args: _batched(log_softmax, *args))


class _Backward:
    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: torch.Tensor) -> None:
        g, y, ctx.dim, ctx.dtype = inputs
        save(ctx, g, y)


class SoftmaxBackward(_Backward):
    """y * (g - sum(y * g))"""

    @staticmethod
    def backward(ctx: Any, h: torch.Tensor) -> Any:
        dtype, dim = ctx.saved_tensors[0].dtype, ctx.dim
        g, y, h = (each.float() for each in (*ctx.saved_tensors, h))
        mean_h = _total(y * h, dim)
        return (y * (h - mean_h)).to(dtype), (h * (g - _total(y * g, dim)) - g * mean_h).to(dtype), None, None

    @forward_rule
    def jvp(ctx: Any, saved: Any, dg: torch.Tensor, dy: torch.Tensor, *_: None) -> Any:
        g, y, dg, dy = (each.float() for each in (*saved, dg, dy))
        change = dy * g + y * dg
        return (change - dy * _total(y * g, ctx.dim) - y * _total(change, ctx.dim)).to(ctx.dtype)

    vmap = staticmethod(lambda *args: _batched(softmax_backward, *args))


class LogSoftmaxBackward(_Backward):
    """g - exp(y) * sum(g)"""

    @staticmethod
    def backward(ctx: Any, h: torch.Tensor) -> Any:
        dtype, dim = ctx.saved_tensors[0].dtype, ctx.dim
        g, y, h = (each.float() for each in (*ctx.saved_tensors, h))
        weighted = h * y.exp()
        return (h - _total(weighted, dim)).to(dtype), (-weighted * _total(g, dim)).to(dtype), None, None

    @forward_rule
    def jvp(ctx: Any, saved: Any, dg: torch.Tensor, dy: torch.Tensor, *_: None) -> Any:
        g, y, dg, dy = (each.float() for each in (*saved, dg, dy))
        return (dg - y.exp() * (dy * _total(g, ctx.dim) + _total(dg, ctx.dim))).to(ctx.dtype)

    vmap = staticmethod(lambda *args: _batched(log_softmax_backward, *args))


def _pair(name: str, forward: type, backward: type) -> tuple[Any, Any]:
    schema = f"{name}(Tensor x, int dim=-1, ScalarType? dtype=None) -> Tensor"
    backward_schema = f"{name}_backward(Tensor g, Tensor y, int dim, ScalarType dtype) -> Tensor"
    return (
        register(schema, partial(_run_forward, name), _fake, forward),
        register(backward_schema, partial(_run_backward, f"{name}_backward"), _fake_backward, backward),
    )


softmax: Any
softmax_backward: Any
log_softmax: Any
log_softmax_backward: Any
softmax, softmax_backward = _pair("softmax", Softmax, SoftmaxBackward)
log_softmax, log_softmax_backward = _pair("log_softmax", LogSoftmax, LogSoftmaxBackward)
