"""What the operators take, and what they say about anything else."""

from typing import Any

import torch

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
_REDUCTIONS = ("none", "mean", "sum")


def require_tensor(name: str, x: Any) -> None:
    if not isinstance(x, torch.Tensor):
        raise TypeError(f"{name} must be a torch tensor, and is a {type(x).__name__}.")
    if x.is_nested or x.layout != torch.strided:
        raise TypeError(f"{name} must be a dense tensor, not a sparse or nested one.")
    if not (x.is_cuda or x.is_cpu or x.is_meta):
        raise ValueError(f"The kernels run on CUDA and CPU tensors, and {name} is on {x.device.type}.")


def require_float(dtype: torch.dtype, result_dtype: Any) -> None:
    if dtype not in DTYPES:
        raise TypeError(
            f"The kernels take float32, float16 or bfloat16, and got {dtype}. Convert it with .float()."
        )
    require_result_dtype(result_dtype)


def require_result_dtype(dtype: Any) -> None:
    if dtype not in DTYPES:
        raise TypeError(f"dtype can be torch.float32, torch.float16 or torch.bfloat16, and is {dtype!r}.")


def require_dim(x: torch.Tensor, dim: Any) -> None:
    if not isinstance(dim, int) or isinstance(dim, bool):
        raise TypeError(f"dim must be an integer, and is {dim!r}.")
    rank = x.ndim or 1
    if not -rank <= dim < rank:
        raise IndexError(f"dim is {dim}, but for this tensor it must lie between {-rank} and {rank - 1}.")


def require_same(g: torch.Tensor, y: torch.Tensor) -> None:
    if (g.shape, g.dtype, g.device) != (y.shape, y.dtype, y.device):
        raise ValueError("The gradient g must have the shape, dtype and device of the result y.")


def require_loss_settings(ignore_index: Any, reduction: Any, label_smoothing: Any) -> None:
    if not isinstance(ignore_index, int | torch.SymInt):
        raise TypeError(
            f"ignore_index must be an integer, and is a {type(ignore_index).__name__}. "
            "There is no `weight`, which is the third argument of torch's function."
        )
    if isinstance(ignore_index, int) and not -(2**63) <= ignore_index < 2**63:
        raise ValueError(f"ignore_index must fit in int64, and is {ignore_index}.")
    if reduction not in _REDUCTIONS:
        raise ValueError(f'reduction can be "none", "mean" or "sum", and is {reduction!r}.')
    if not isinstance(label_smoothing, int | float):
        raise TypeError(f"label_smoothing must be a number, and is a {type(label_smoothing).__name__}.")
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must lie between 0 and 1, and is {label_smoothing}.")


def require_targets(logits: torch.Tensor, target: torch.Tensor) -> None:
    if target.is_floating_point():
        raise TypeError(
            f"target must hold class numbers as int64, and is {target.dtype}. Class probabilities are not supported."
        )
    if target.dtype != torch.int64:
        raise TypeError(f"target must be int64, and is {target.dtype}. Convert it with .long().")
    if target.device != logits.device:
        raise ValueError(f"logits are on {logits.device}, but target is on {target.device}.")
    if not logits.ndim:
        raise ValueError("logits need a dimension for the classes, and are a single number.")
    wanted = (logits.shape[0], *logits.shape[2:]) if logits.ndim > 1 else ()
    if tuple(target.shape) != wanted:
        raise ValueError(
            f"Logits of shape {tuple(logits.shape)} need a target of shape {wanted}, not {tuple(target.shape)}. "
            "The classes lie along dimension 1."
        )


def require_in_range(target: torch.Tensor, classes: int, ignore_index: int) -> None:
    stray = target[(target != ignore_index) & ((target < 0) | (target >= classes))]
    if stray.numel():
        raise IndexError(
            f"Target {int(stray[0])} is out of range: there are {classes} classes, and ignore_index is {ignore_index}."
        )


def require_loss_arguments(
    logits: torch.Tensor,
    target: torch.Tensor,
    ignore_index: int,
    reduction: str,
    smoothing: float,
    dtype: Any,
) -> None:
    require_float(logits.dtype, dtype or logits.dtype)
    require_loss_settings(ignore_index, reduction, smoothing)
    require_targets(logits, target)
    if logits.ndim != 2:
        raise ValueError(
            "The operator takes a matrix of logits. softmax_lab.cross_entropy takes other shapes."
        )
