"""Stand-ins for torch's three functions. Each settles shapes and types as torch does, and calls an operator."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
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
from .registering import is_unwatched
from .running import compiled, traced


def softmax(x: torch.Tensor, dim: int = -1, dtype: torch.dtype | None = None) -> torch.Tensor:
    """torch.softmax, for fp32, fp16 and bf16. A CPU tensor runs the same kernels in the simulator."""
    return _along("softmax", x, dim, dtype)


def log_softmax(x: torch.Tensor, dim: int = -1, dtype: torch.dtype | None = None) -> torch.Tensor:
    """torch.log_softmax, for fp32, fp16 and bf16. A CPU tensor runs the same kernels in the simulator."""
    return _along("log_softmax", x, dim, dtype)


def _along(name: str, x: torch.Tensor, dim: int, dtype: torch.dtype | None) -> torch.Tensor:
    require_tensor("x", x)
    dim = _plain(dim)
    require_dim(x, dim)
    if dtype is not None:
        require_result_dtype(dtype)
        if dtype != torch.float32 or x.dtype not in (torch.float16, torch.bfloat16):
            x = x.to(dtype)  # the kernel widens as it loads; any other change of type rounds the scores first
    elif x.is_cuda and torch.is_autocast_enabled("cuda"):  # on a CPU, autocast leaves these two alone
        dtype = torch.float32
    if is_unwatched(x):
        return softmax_operators.run_forward(name, x, dim, dtype)
    result: torch.Tensor = getattr(softmax_operators, name)(x, dim, dtype)
    return result


def _plain(number: Any) -> Any:
    """NumPy's integers as Python's."""
    return int(number) if not isinstance(number, int) and isinstance(number, Integral) else number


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
    ignore_index = _plain(ignore_index)
    require_loss_settings(ignore_index, reduction, label_smoothing)
    if target.dtype == torch.uint8:
        target = target.long()
    if logits.ndim == 1 and target.shape == (1,):
        target = target[0]
    require_targets(logits, target)
    dtype = torch.float32 if not logits.is_meta and torch.is_autocast_enabled(logits.device.type) else None
    rows, classes = logits, target
    if logits.ndim != 2:
        classes = target.reshape(target.numel())
        rows = logits.movedim(1, -1).flatten(0, -2) if logits.ndim > 2 else logits[None]
    settings = (ignore_index, reduction, float(label_smoothing), dtype)
    loss: torch.Tensor = loss_operators.cross_entropy(rows, classes, *settings)[0]
    return loss.view(target.shape) if reduction == "none" and logits.ndim != 2 else loss


def precompile(shapes: Iterable[tuple[int, int, torch.dtype]]) -> None:
    """Compile, in parallel, the softmax kernels that these (rows, columns, dtype) will need."""
    index = torch.cuda.current_device()
    matrices = (torch.empty(rows, columns, dtype=dtype, device="meta") for rows, columns, dtype in shapes)
    kernels = {
        traced(row_launch("softmax", (x,), -1, x.dtype, device.card(index))) for x in matrices if x.numel()
    }
    with ThreadPoolExecutor(host.cores()) as pool:
        list(pool.map(lambda kernel: compiled(kernel, index), kernels))
