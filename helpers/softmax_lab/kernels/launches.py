"""From tensors to a kernel's launch: which plan, and which flat arguments. Meta tensors will do."""

import math
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

import torch

from .. import device
from .choosing import choose, choose_for_loss
from .plans import VECTOR_BYTES, Job, Plan, ceildiv

SIMULATOR_LIMIT = 2**22  # elements of a CPU tensor
SIMULATED_CARD = device.Card("the simulator", (9, 0), 132)
SIDE_LIMIT = 2**31 - 2**24  # a row and a column are counted in 32 bits, an address in 64
_BLOCKS_TO_FILL_A_CARD = 2048


class Launch(NamedTuple):
    job: Job
    plan: Plan
    arguments: tuple[Any, ...]  # given at run time
    outputs: tuple[torch.Tensor, ...]  # that the arguments are views of
    settings: tuple[Any, ...] = ()  # compiled in, after the plan


def card_of(x: torch.Tensor) -> device.Card:
    return device.card(x.get_device()) if x.is_cuda else SIMULATED_CARD


def lies_in_vectors(x: torch.Tensor) -> bool:
    return x.is_contiguous() and not x.data_ptr() % VECTOR_BYTES


def dense(x: torch.Tensor) -> torch.Tensor:
    """x as one line of scores, copied if vector loads could not read it as it lies."""
    if not lies_in_vectors(x):
        x = x.clone(memory_format=torch.contiguous_format)
    return x.ravel()


def _pitch(x: torch.Tensor) -> int | None:
    """From one row to the next, if the rows are evenly spaced and each lies in one piece."""
    if x.shape[-1] > 1 and x.stride(-1) != 1:
        return None
    outer = [(size, stride) for size, stride in zip(x.shape[:-1], x.stride()[:-1], strict=True) if size > 1]
    if any(stride != size * inner for (_, stride), (size, inner) in zip(outer, outer[1:], strict=False)):
        return None
    return outer[-1][1] if outer else x.shape[-1]


def spaced_rows(x: torch.Tensor) -> tuple[torch.Tensor, int, int]:
    """The line of memory that x's rows lie in, and their pitch and offset as a `Job` has them."""
    offset = x.data_ptr() % VECTOR_BYTES // x.itemsize
    if x.is_contiguous() and not offset:
        return x.ravel(), 0, 0
    columns, pitch = x.shape[-1], _pitch(x)
    length = offset + (x.numel() // columns - 1) * (pitch or 0) + columns
    if not pitch or offset > x.storage_offset() or (x.is_cpu and length > 2 * SIMULATOR_LIMIT):
        return dense(x), 0, 0
    return x.as_strided((length,), (1,), x.storage_offset() - offset), (pitch != columns) * pitch, offset


def _require_simulator_size(x: torch.Tensor) -> None:
    if x.is_cpu and x.numel() > SIMULATOR_LIMIT:
        raise ValueError(
            f"A CPU tensor runs in the simulator, which takes up to {SIMULATOR_LIMIT:,} elements. This one has "
            f"{x.numel():,}: move it to a GPU, or use torch's own function."
        )


def _require_sides(rows: int, columns: int) -> None:
    if max(rows, columns) > SIDE_LIMIT:
        raise ValueError(
            f"The kernels take up to {SIDE_LIMIT:,} rows, and as many columns; this is {rows:,}×{columns:,}."
        )


def row_launch(
    formula: str,
    inputs: tuple[torch.Tensor, ...],
    dim: int,
    dtype: torch.dtype,
    card: device.Card | None = None,
    plan: Plan | None = None,
) -> Launch:
    """`inputs` have one shape, which is not empty, and one dtype. `dtype` is the result's."""
    x = inputs[0]
    _require_simulator_size(x)
    if len(inputs) == 1 and x.ndim and dim in (-1, x.ndim - 1):
        first, pitch, offset = spaced_rows(x)
    else:
        first, pitch, offset = dense(x), 0, 0
    second = dense(inputs[1]) if len(inputs) == 2 else first
    layout = (x.shape, dim, pitch, offset)
    job, plan, sizes, saved = _planned(formula, *layout, x.dtype, dtype, card or card_of(x), plan)
    result = torch.empty_like(x, dtype=dtype, memory_format=torch.contiguous_format)
    partials = x.new_empty(saved, dtype=torch.float32) if saved else _no_workspace(x.device)
    return Launch(job, plan, (first, second, result.ravel(), partials, *sizes), (result,))


@lru_cache(maxsize=4096)
def _planned(
    formula: str,
    shape: tuple[int, ...],
    dim: int,
    pitch: int,
    offset: int,
    dtype: torch.dtype,
    result_dtype: torch.dtype,
    card: device.Card,
    plan: Plan | None,
) -> tuple[Job, Plan, tuple[int, ...], int]:
    """With the kernel's sizes, and that of its workspace."""
    shape = shape or (1,)
    dim %= len(shape)
    rows, columns, inner = math.prod(shape[:dim]), shape[dim], math.prod(shape[dim + 1 :])
    _require_sides(rows * inner, columns)
    job = Job(formula, rows, columns, dtype, result_dtype, inner, pitch, offset)
    plan = plan or choose(job, card)
    teams = rows * ceildiv(inner, plan.across * plan.side_by_side)
    parts = min(ceildiv(columns, plan.stretch_scores), ceildiv(_BLOCKS_TO_FILL_A_CARD, teams))
    saved = teams * parts * plan.saved if plan.kernel == "row_in_two_launches" else 0
    return job, plan, (teams, columns, inner, pitch or columns, offset), saved


@cache
def _no_workspace(where: torch.device) -> torch.Tensor:
    return torch.empty(0, dtype=torch.float32, device=where)


def loss_outputs(logits: torch.Tensor, reduction: str, dtype: torch.dtype) -> tuple[torch.Tensor, ...]:
    """The loss; each row's (m, s, loss); and the number that their sum was divided by."""
    rows = logits.shape[0]
    loss = logits.new_empty((rows,) if reduction == "none" else (), dtype=dtype)
    return loss, logits.new_empty((rows, 3), dtype=torch.float32), logits.new_empty((), dtype=torch.float32)


def _loss_job(logits: torch.Tensor) -> tuple[torch.Tensor, Job, tuple[int, ...]]:
    rows, columns = logits.shape
    _require_simulator_size(logits)
    _require_sides(rows, columns)
    flat, pitch, offset = spaced_rows(logits)
    job = Job("softmax", rows, columns, logits.dtype, logits.dtype, 1, pitch, offset)
    return flat, job, (columns, pitch or columns, offset)


@lru_cache(maxsize=4096)
def _loss_plan(job: Job, kernel: str, result_dtype: torch.dtype) -> Plan:
    return replace(choose_for_loss(job, kernel), result_dtype=str(result_dtype).removeprefix("torch."))


def loss_launch(
    logits: torch.Tensor,
    target: torch.Tensor,
    ignore_index: int,
    reduction: str,
    smoothing: float,
    dtype: torch.dtype,
    plan: Plan | None = None,
) -> Launch:
    flat, job, sizes = _loss_job(logits)
    loss, saved, divisor = outputs = loss_outputs(logits, reduction, dtype)
    arguments = (flat, dense(target), loss.ravel(), saved, divisor.ravel(), *sizes, ignore_index, smoothing)
    plan = plan or _loss_plan(job, "cross_entropy", dtype)
    return Launch(job, plan, arguments, outputs, (reduction, smoothing > 0))


def loss_backward_launch(
    g: torch.Tensor,
    logits: torch.Tensor,
    target: torch.Tensor,
    saved: torch.Tensor,
    ignore_index: int,
    smoothing: float,
    plan: Plan | None = None,
) -> Launch:
    flat, job, sizes = _loss_job(logits)
    result = torch.empty_like(logits, memory_format=torch.contiguous_format)
    tensors = (flat, dense(target), dense(saved).view(-1, 3), dense(g), result.ravel())
    plan = plan or _loss_plan(job, "cross_entropy_backward", logits.dtype)
    return Launch(job, plan, (*tensors, *sizes, ignore_index, smoothing), (result,))
