"""A kernel in the worker writes into copies. This brings what it wrote to the caller's own tensors."""

from dataclasses import dataclass

import torch

from ..errors import CannotRun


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


def share_a_byte(one: torch.Tensor, other: torch.Tensor) -> bool:
    storage = one.untyped_storage()
    if storage.data_ptr() != other.untyped_storage().data_ptr():
        return False
    marks = torch.zeros(storage.nbytes(), dtype=torch.bool)

    def marks_of(tensor: torch.Tensor) -> torch.Tensor:
        size = tensor.itemsize
        strides = [stride * size for stride in tensor.stride()]
        return marks.as_strided((*tensor.shape, size), (*strides, 1), tensor.storage_offset() * size)

    marks_of(one).fill_(True)
    return bool(marks_of(other).any())


def write_back(tensors: list[torch.Tensor], written: list[Written]) -> None:
    for each in written:
        tensor, others = tensors[each.place], tensors[: each.place] + tensors[each.place + 1 :]
        if any(size > 1 and not stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True)):
            raise CannotRun(
                f"The kernel writes {each.name}, an expanded tensor, whose elements share their memory. Pass a copy "
                "made with .contiguous()."
            )
        if any(share_a_byte(tensor, other) for other in others):
            print(
                f"Warning: the kernel writes {each.name}, which shares memory with another argument. Here each had "
                "its own copy. In a direct call, a read may see what another thread has written."
            )
    for each in written:
        tensors[each.place].detach().copy_(each.values)
