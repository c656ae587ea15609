"""The operator `cross_entropy` on a matrix of logits, its backward pass, and the derivatives of both."""

from typing import Any

import torch

from .arguments import require_in_range, require_loss_arguments
from .launches import loss_backward_launch, loss_launch, loss_outputs
from .registering import batch_first, forward_rule, register, save
from .running import run
from .softmax_operators import softmax, softmax_backward

Tensors = tuple[torch.Tensor, ...]


def _fake(
    logits: torch.Tensor, target: torch.Tensor, ignored: int, reduction: str, smoothing: float, dtype: Any
) -> Tensors:
    require_loss_arguments(logits, target, ignored, reduction, smoothing, dtype)
    return loss_outputs(logits, reduction, dtype or logits.dtype)


def _run(
    logits: torch.Tensor, target: torch.Tensor, ignored: int, reduction: str, smoothing: float, dtype: Any
) -> Tensors:
    require_loss_arguments(logits, target, ignored, reduction, smoothing, dtype)
    rows, columns = logits.shape
    # Looking at a GPU's targets from here would wait for it. There the kernel asserts, as torch's does.
    if logits.is_cpu or not columns:
        require_in_range(target, columns, ignored)
    if logits.numel():
        return run(loss_launch(logits, target, ignored, reduction, smoothing, dtype or logits.dtype))
    loss, divisor = _reduced(logits.new_zeros(rows, dtype=torch.float32), target, ignored, reduction)
    return loss.to(dtype or logits.dtype), logits.new_zeros((rows, 3), dtype=torch.float32), divisor


def _reduced(losses: torch.Tensor, target: torch.Tensor, ignored: int, reduction: str) -> Tensors:
    """What the kernel does with the rows' losses, here along the last dimension."""
    count = (target != ignored).sum(-1, dtype=torch.float32)
    divisor = count if reduction == "mean" else torch.ones_like(count)
    return losses if reduction == "none" else losses.sum(-1) / divisor, divisor


def _fake_backward(
    g: torch.Tensor, logits: torch.Tensor, target: torch.Tensor, saved: torch.Tensor, *_: Any
) -> Any:
    return logits.new_empty(logits.shape)


def _run_backward(
    g: torch.Tensor,
    logits: torch.Tensor,
    target: torch.Tensor,
    saved: torch.Tensor,
    ignored: int,
    smoothing: float,
) -> torch.Tensor:
    require_loss_arguments(logits, target, ignored, "none", smoothing, None)
    if g.shape not in ((), target.shape) or (saved.shape, saved.dtype) != ((len(target), 3), torch.float32):
        raise ValueError(
            "g needs one value, or one for each row, and `saved` must be the forward pass's, in float32."
        )
    if not logits.numel():
        return logits.new_empty(logits.shape)
    return run(loss_backward_launch(g.float(), logits, target, saved, ignored, smoothing))[0]


def _rows_of_batch(info: Any, in_dims: Any, *tensors: torch.Tensor) -> Tensors:
    return tuple(batch_first(each, at, info.batch_size) for each, at in zip(tensors, in_dims, strict=False))


def _along(
    ctx: Any, tangent: torch.Tensor, logits: torch.Tensor, target: torch.Tensor, saved: torch.Tensor
) -> Any:
    """The change in each row's loss."""
    one = saved.new_ones(())
    gradient = cross_entropy_backward(one, logits.float(), target, saved, ctx.ignored, ctx.smoothing)
    return (gradient * tangent).sum(1)


def _curvature(ctx: Any, h: torch.Tensor, g: torch.Tensor, logits: torch.Tensor, target: torch.Tensor) -> Any:
    """Of a row's gradient, only its softmax depends on the logits."""
    change = softmax_backward(h.float(), softmax(logits, 1, torch.float32), 1, torch.float32)
    return torch.where((target != ctx.ignored)[:, None], g.reshape(-1, 1) * change, 0)


class CrossEntropy:
    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensors) -> None:
        logits, target, ctx.ignored, ctx.reduction, ctx.smoothing, _ = inputs
        loss, saved, divisor = output
        ctx.dtype = loss.dtype
        ctx.mark_non_differentiable(saved, divisor)
        ctx.set_materialize_grads(False)  # or autograd would fill zeros for those two
        save(ctx, logits, target, saved, divisor)

    @staticmethod
    def backward(ctx: Any, g: torch.Tensor | None, *_: None) -> Any:
        if g is None:
            return (None,) * 6
        logits, target, saved, divisor = ctx.saved_tensors
        g = g / divisor if ctx.reduction == "mean" else g
        return cross_entropy_backward(g, logits, target, saved, ctx.ignored, ctx.smoothing), *(None,) * 5

    @forward_rule
    def jvp(ctx: Any, saved: Any, tangent: torch.Tensor, *_: None) -> Any:
        change, _divisor = _reduced(_along(ctx, tangent, *saved[:3]), saved[1], ctx.ignored, ctx.reduction)
        return change.to(ctx.dtype), None, None

    @staticmethod
    def vmap(info: Any, in_dims: Any, logits: torch.Tensor, target: torch.Tensor, *settings: Any) -> Any:
        ignored, reduction, smoothing, dtype = settings
        logits, target = _rows_of_batch(info, in_dims, logits, target)
        rows = logits.flatten(0, 1), target.flatten()
        losses, saved, _ = cross_entropy(*rows, ignored, "none", smoothing, torch.float32)
        loss, divisor = _reduced(losses.view(target.shape), target, ignored, reduction)
        return (loss.to(dtype or logits.dtype), saved.view(*target.shape, 3), divisor), (0, 0, 0)


class CrossEntropyBackward:
    """g * (softmax(logits) - the smoothed target)"""

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: torch.Tensor) -> None:
        *tensors, ctx.ignored, ctx.smoothing = inputs
        save(ctx, *tensors)

    @staticmethod
    def backward(ctx: Any, h: torch.Tensor) -> Any:
        g, logits, target, saved = ctx.saved_tensors
        for_g = _along(ctx, h, logits, target, saved).sum_to_size(g.shape).to(g.dtype)
        return for_g, _curvature(ctx, h, g, logits, target).to(logits.dtype), None, None, None, None

    @forward_rule
    def jvp(ctx: Any, saved: Any, dg: torch.Tensor, dx: torch.Tensor, *_: Any) -> Any:
        g, logits, target, states = saved
        linear = cross_entropy_backward(dg, logits, target, states, ctx.ignored, ctx.smoothing)
        return (linear + _curvature(ctx, dx, g, logits, target)).to(logits.dtype)

    @staticmethod
    def vmap(info: Any, in_dims: Any, *args: Any) -> Any:
        g, logits, target, saved = _rows_of_batch(info, in_dims, *args[:4])
        g = (g[:, None] if g.ndim == 1 else g).expand(target.shape)
        rows = (each.flatten(0, 1) for each in (g, logits, target, saved))
        return cross_entropy_backward(*rows, *args[4:]).view(logits.shape), 0


cross_entropy = register(
    'cross_entropy(Tensor logits, Tensor target, int ignore_index=-100, str reduction="mean", '
    "float label_smoothing=0.0, ScalarType? dtype=None) -> (Tensor loss, Tensor saved, Tensor divisor)",
    _run,
    _fake,
    CrossEntropy,
)
cross_entropy_backward = register(
    "cross_entropy_backward(Tensor g, Tensor logits, Tensor target, Tensor saved, int ignore_index, "
    "float label_smoothing) -> Tensor",
    _run_backward,
    _fake_backward,
    CrossEntropyBackward,
)
