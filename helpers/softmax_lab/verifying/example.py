"""The user's example call, and the same call with other sizes."""

from collections.abc import Sequence
from typing import Any

import torch

from .. import tilelang_bridge as bridge
from ..execution.launching import moved
from ..tilelang_bridge.arguments import input_parameters

Args = tuple[Any, ...]  # what the kernel gets at run time, and then the value of each numeric setting


def tensors_of(args: Args) -> list[torch.Tensor]:
    return [each for each in args if isinstance(each, torch.Tensor)]


def with_tensors(args: Args, tensors: Sequence[torch.Tensor]) -> Args:
    replacements = iter(tensors)
    return tuple(next(replacements) if isinstance(each, torch.Tensor) else each for each in args)


def _key(args: Args) -> Any:
    return tuple((each.shape, each.stride()) if isinstance(each, torch.Tensor) else each for each in args)


class Example:
    def __init__(self, call: bridge.KernelCall) -> None:
        # A tensor that is passed twice becomes two, which can then be told apart.
        self.call = call.mapped(lambda each: each.detach() if isinstance(each, torch.Tensor) else each)
        given = self.call.trace_unchecked()
        made = given.checked()
        inputs = zip(input_parameters(given.traced.function), given.args, strict=True)
        self.run_time_numbers = {str(each.name): n for each, n in inputs if isinstance(n, int | float)}
        self.note, self.run_time_count = made.note, len(made.args)
        self.settings = {
            name: each for name, each in self.call.settings.items() if type(each) in (int, float)
        }
        self.args: Args = (*made.args, *self.settings.values())
        self._traced = {_key(self.args): made.traced}

    def settings_of(self, args: Args) -> dict[str, Any]:
        """By name, all that the kernel and its factory get apart from tensors."""
        numeric = dict(zip(self.settings, args[self.run_time_count :], strict=True))
        return self.run_time_numbers | self.call.settings | numeric

    def call_with(self, args: Args) -> bridge.KernelCall:
        new = dict(zip(map(id, tensors_of(self.args)), moved(tensors_of(args), "meta"), strict=True))
        settings = self.settings_of(args)
        changes = {name: settings[name] for name, old in self.settings.items() if settings[name] != old}
        return self.call.mapped(lambda each: new.get(id(each), each)).with_settings(changes)

    def traced(self, args: Args) -> bridge.Traced:
        if _key(args) not in self._traced:
            self._traced[_key(args)] = self.call_with(args).trace().traced
        return self._traced[_key(args)]

    def fitted(self, args: Args) -> Args:
        """With meta tensors of the shapes that the kernel declares, once it has read its sizes from `args`."""
        made = bridge.with_declared_shapes(self.call_with(args).trace_unchecked())
        fitted = (*made.args, *args[self.run_time_count :])
        self._traced.setdefault(_key(fitted), made.traced)
        return fitted
