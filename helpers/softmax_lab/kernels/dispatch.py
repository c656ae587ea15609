"""Stand-ins for torch's three functions. Each settles shapes and types as torch does, and calls an operator."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral, Real
from typing import Any

import torch

from .. import device, host
from . import loss_operators, softmax_operators
from .arguments import (
    require_dim,
    require_loss_settings,
    require_result_dtype,
    require_targets,
    require_tensor,
)
from .launches import row_launch
from .running import compiled, traced


def softmax(x: torch.Tensor, dim: int = -1, dtype: torch.dtype | None = None) -> torch.Tensor:
    """torch.softmax, for fp32, fp16 and bf16. A CPU tensor runs the same kernels in the simulator."""
    return _along(softmax_operators.softmax, x, dim, dtype)


def log_softmax(x: torch.Tensor, dim: int = -1, dtype: torch.dtype | None = None) -> torch.Tensor:
    """torch.log_softmax, for fp32, fp16 and bf16. A CPU tensor runs the same kernels in the simulator."""
    return _along(softmax_operators.log_softmax, x, dim, dtype)


def _along(operator: Any, x: torch.Tensor, dim: int, dtype: torch.dtype | None) -> torch.Tensor:
    require_tensor("x", x)
    dim = _plain(dim)
    require_dim(x, dim)
    if dtype is not None:
        require_result_dtype(dtype)
        if dtype != torch.float32 or x.dtype not in (torch.float16, torch.bfloat16):
            x = x.to(dtype)  # the kernel widens as it loads; any other change of type rounds the scores first
    elif x.is_cuda and torch.is_autocast_enabled("cuda"):  # on a CPU, autocast leaves these two alone
        dtype = torch.float32
    result: torch.Tensor = operator(x, dim, dtype)
    return result


def _plain(number: Any) -> Any:
    """NumPy's numbers as Python's."""
    if isinstance(number, int | float) or not isinstance(number, Real):
        return number
    return int(number) if isinstance(number, Integral) else float(number)


def cross_entropy(
    logits: torch.Tensor,
    target: torch.Tensor,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> torch.Tensor:
    """torch.nn.functional.cross_entropy, for targets that are class numbers. No log-softmax is stored."""
    require_tensor("logits", logits)
    require_tensor("target", target)
    ignore_index, label_smoothing = _plain(ignore_index), _plain(label_smoothing)
    require_loss_settings(ignore_index, reduction, label_smoothing)
    if target.dtype == torch.uint8:
        target = target.long()
    is_autocast = not logits.is_meta and torch.is_autocast_enabled("cuda" if logits.is_cuda else "cpu")
    dtype = torch.float32 if is_autocast else None
    settings = (ignore_index, reduction, float(label_smoothing), dtype)
    if logits.ndim == 2:
        loss: torch.Tensor = loss_operators.cross_entropy(logits, target, *settings)[0]
        return loss
    if logits.ndim == 1 and target.shape == (1,):
        target = target[0]
    require_targets(logits, target)
    rows = logits.movedim(1, -1).flatten(0, -2) if logits.ndim > 2 else logits[None]
    loss = loss_operators.cross_entropy(rows, target.reshape(target.numel()), *settings)[0]
    return loss.view(target.shape) if reduction == "none" else loss


def precompile(shapes: Iterable[tuple[int, int, torch.dtype]]) -> None:
    """Compile, in parallel, the softmax kernels that these (rows, columns, dtype) will need."""
    index = torch.cuda.current_device()
    matrices = (torch.empty(rows, columns, dtype=dtype, device="meta") for rows, columns, dtype in shapes)
    kernels = {
        traced(row_launch("softmax", (x,), -1, x.dtype, device.card(index))) for x in matrices if x.numel()
    }
    with ThreadPoolExecutor(host.cores()) as pool:
        list(pool.map(lambda kernel: compiled(kernel, index), kernels))
