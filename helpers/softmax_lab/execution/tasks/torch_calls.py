"""Tasks that listen to the torch functions which a plain Python answer calls."""

import linecache
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ...simulator.program import Line

_EXPONENTIALS = {"exp", "exp_", "exp2", "exp2_", "logsumexp"}


class _Listener(TorchFunctionMode):
    def __init__(self, hear: Callable[[str, Any, Any], None]) -> None:
        super().__init__()
        self.hear = hear

    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        self.hear(function.__name__, args, result)
        return result


def borrows_only_the_shape(function_name: str) -> bool:
    return function_name.endswith("_like") or function_name.startswith("new_")


def last_offset(view: torch.Tensor) -> int:
    """Where its last element lies in its storage."""
    reach = sum((size - 1) * stride for size, stride in zip(view.shape, view.stride(), strict=True))
    return int(view.storage_offset()) + reach


def first_line(answer: Any, matches: Callable[[str, torch.Tensor], Any], *args: Any) -> Line | None:
    """The answer's line that calls the first torch function whose name and result match."""
    own_file, found = getattr(getattr(answer, "__code__", None), "co_filename", None), list[Line]()

    def hear(name: str, _args: Any, result: Any) -> None:
        caller = sys._getframe(2)
        is_new = not found and caller.f_code.co_filename == own_file
        if is_new and isinstance(result, torch.Tensor) and matches(name, result):
            found.append(
                Line(caller.f_lineno, linecache.getline(caller.f_code.co_filename, caller.f_lineno).strip())
            )

    with suppress(Exception), _Listener(hear):
        answer(*args)
    return found[0] if found else None


def reach_of_first_pass(answer: Any, x: torch.Tensor, *args: Any) -> tuple[int, int]:
    """The last column of `x` that was computed on up to the first exponential, and the largest exponential's size."""
    furthest_column, widest_exponential = -1, 0

    def is_part_of_x(value: Any) -> bool:
        return isinstance(value, torch.Tensor) and value.untyped_storage().data_ptr() == x.data_ptr()

    def hear(name: str, given: Any, result: Any) -> None:
        nonlocal furthest_column, widest_exponential
        computes = isinstance(result, torch.Tensor | torch.return_types.max) and not is_part_of_x(result)
        if computes and not borrows_only_the_shape(name) and not widest_exponential:
            parts = (each for each in given if is_part_of_x(each) and each.numel())
            furthest_column = max([furthest_column, *(last_offset(each) % x.shape[1] for each in parts)])
        if name in _EXPONENTIALS and given:
            widest_exponential = max(widest_exponential, given[0].numel())

    with _Listener(hear):
        answer(x, *args)
    return furthest_column, widest_exponential
