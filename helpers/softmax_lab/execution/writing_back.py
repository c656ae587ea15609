"""A kernel in the worker writes into copies. This brings what it wrote to the caller's own tensors."""

from dataclasses import dataclass

import torch

from ..errors import CannotRun
from .overlaps import overlaps


@dataclass(frozen=True)
class Written:
    place: int  # among the call's tensors
    name: str  # the kernel's name for it
    values: torch.Tensor


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    """With one more axis, for the bytes of an element."""
    dense = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.detach().flatten())
    return dense.view(torch.uint8).view(*tensor.shape, tensor.itemsize)


def differs(before: torch.Tensor, after: torch.Tensor) -> bool:
    return bool(before.numel()) and not torch.equal(_bytes(before), _bytes(after))


def write_back(tensors: list[torch.Tensor], written: list[Written]) -> None:
    if not written:
        return
    overlapping = {place for *pair, is_same in overlaps(tensors) if not is_same for place in pair}
    for each in written:
        tensor = tensors[each.place]
        if any(size > 1 and not stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True)):
            raise CannotRun(
                f"The kernel writes {each.name}, an expanded tensor, whose elements share their memory. Pass a copy "
                "made with .contiguous()."
            )
        if each.place in overlapping:
            raise CannotRun(
                f"The kernel writes {each.name}, which overlaps another argument without being the same view. Pass a "
                "copy made with .clone(). Your tensors are unchanged."
            )
    for each in written:
        tensors[each.place].detach().copy_(each.values)
