"""Watches which columns of its input a plain torch function computes on, in order."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ...execution.tasks.torch_calls import borrows_only_the_shape, last_offset


def record_loads(function: Callable[..., Any], x: torch.Tensor, *args: Any) -> list[range]:
    """The column ranges of `x` that `function(x, *args)` loads, if fast memory holds one range at a time.

    Slicing alone loads nothing, and consecutive operations on the same slice load it once. Only the
    first row is watched, so a function that takes the rows one by one counts like one that takes them together.
    """
    if x.ndim != 2 or x.numel() == 0:
        raise ValueError(f"record_loads needs a matrix with rows and columns, not shape {tuple(x.shape)}.")
    watched = x.clone(memory_format=torch.contiguous_format)
    with _Watcher(watched) as watcher:
        function(watched, *args)
    return watcher.loads


def _tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _tensors_in(item)


class _Watcher(TorchFunctionMode):
    def __init__(self, x: torch.Tensor) -> None:
        super().__init__()
        self.address, self.width = x.untyped_storage().data_ptr(), x.shape[1]
        self.loads: list[range] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        if self._reads_values(func.__name__, result):
            for tensor in filter(self._holds_first_row, _tensors_in([args, list(kwargs.values())])):
                columns = self._columns(tensor)
                if self.loads[-1:] != [columns]:
                    self.loads.append(columns)
        return result

    def _reads_values(self, name: str, result: Any) -> bool:
        if name in ("__setitem__", "item", "tolist", "numpy", "__array__", "__float__"):
            return True
        return not borrows_only_the_shape(name) and not all(map(self._is_view, _tensors_in(result)))

    def _is_view(self, tensor: torch.Tensor) -> bool:
        return tensor.numel() > 0 and tensor.untyped_storage().data_ptr() == self.address

    def _holds_first_row(self, tensor: torch.Tensor) -> bool:
        return self._is_view(tensor) and int(tensor.storage_offset()) < self.width

    def _columns(self, view: torch.Tensor) -> range:
        return range(int(view.storage_offset()) % self.width, last_offset(view) % self.width + 1)
