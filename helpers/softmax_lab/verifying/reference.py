"""The user's PyTorch function, run in float64 on the CPU whatever types and devices it names."""

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from ..checking.compare import widened

_NARROW = (torch.float32, torch.float16, torch.bfloat16)
_NARROWINGS = (torch.Tensor.float, torch.Tensor.half, torch.Tensor.bfloat16)
_CONVERSIONS = {"to", "type", "type_as", "int", "long", "short", "char", "byte"}


class OutsideDomain(ArithmeticError):
    """The reference converted a float to an integer type that cannot hold it."""


class _ReadsBits(TypeError):
    pass


class _Watch(TorchFunctionMode):
    """Keeps torch's calls on the CPU, and in float64 if `wide`."""

    def __init__(self, wide: bool) -> None:
        super().__init__()
        self.wide, self.overflowed, self.left_domain = wide, False, False
        self.numbers: set[float] = set()

    def _adapted(self, value: Any) -> Any:
        if isinstance(value, torch.device | str) and str(value).startswith("cuda"):
            return "cpu"
        if isinstance(value, torch.dtype) and self.wide and value in _NARROW:
            return torch.float64
        if isinstance(value, torch.Tensor):
            return value.cpu().double() if self.wide and value.dtype in _NARROW else value.cpu()
        if type(value) in (int, float):
            self.numbers.add(value)
        return value

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if self.wide and name == "view" and isinstance(args[-1], torch.dtype) and args[0].is_floating_point():
            raise _ReadsBits
        args, kwargs = tree_map(self._adapted, (args, kwargs or {}))
        if name == "cuda" or (self.wide and func in _NARROWINGS):
            return args[0] if name == "cuda" else args[0].double()
        result = func(*args, **kwargs)
        if isinstance(result, torch.Tensor) and result.numel() and name != "__get__":
            if result.dtype in _NARROW:
                self.overflowed |= bool(result.isposinf().any())
            elif name in _CONVERSIONS and args[0].is_floating_point() and _is_integer(result):
                self.left_domain |= not bool(((args[0].double() - result).abs() < 1).all())
        return result


def _is_integer(tensor: torch.Tensor) -> bool:
    return not tensor.is_floating_point() and tensor.dtype != torch.bool


@dataclass(frozen=True)
class ReferenceRun:
    returned: tuple[torch.Tensor, ...]
    inputs_after: tuple[torch.Tensor, ...]  # one for each of the kernel's tensors
    numbers: Collection[float]  # the plain numbers that it handed to torch
    overflowed: bool

    @property
    def values(self) -> tuple[torch.Tensor, ...]:
        return (*self.returned, *self.inputs_after)


def _signature_of(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(getattr(function, "forward", function))
    except (TypeError, ValueError):  # as for torch's built-in functions
        return inspect.signature(lambda *_tensors: None)


class Reference:
    def __init__(
        self, function: Callable[..., Any], choices: Sequence[Sequence[int]], settings: dict[str, Any]
    ) -> None:
        """It gets the first of the `choices` of tensors that it accepts, and the `settings` that it requires."""
        self.function, self.settings, self._signature = function, settings, _signature_of(function)
        self._choices = [each for each in choices if self._binds(len(each))] or [choices[-1]]
        self._is_wide: bool | None = None  # not known before its first run

    @property
    def given(self) -> Sequence[int]:
        """Which of the kernel's tensors it gets. Known after its first run."""
        return self._choices[0]

    @property
    def is_wide(self) -> bool:
        return self._is_wide is not False

    @property
    def other_defaults(self) -> dict[str, float]:
        """The numbers that it has as defaults, where the kernel's setting of that name differs."""
        defaults = {name: each.default for name, each in self._signature.parameters.items()}
        return {
            name: default
            for name, default in defaults.items()
            if type(default) in (int, float) and self.settings.get(name, default) != default
        }

    def _arguments(
        self, tensors: Sequence[Any], settings: dict[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        """Among the tensors, a name such as `B` or `K` is a tensor's, even if a size has it too."""
        args, keywords = list(tensors), {}
        for position, (name, each) in enumerate(self._signature.parameters.items()):
            if each.default is not each.empty or name not in settings:
                continue
            if position >= len(args) or each.kind is each.KEYWORD_ONLY:
                keywords[name] = settings[name]
            elif type(settings[name]) is float:
                args.insert(position, settings[name])
        return args, keywords

    def _binds(self, count: int) -> bool:
        args, keywords = self._arguments(range(count), self.settings)
        try:
            self._signature.bind(*args, **keywords)
        except TypeError:
            return False
        return True

    def in_float64(self, tensors: Sequence[torch.Tensor], settings: dict[str, Any]) -> ReferenceRun:
        """Or as written, if that is the only way in which it runs. Raises what the function raises."""
        if self._is_wide is not None:
            return self._run(tensors, settings, self._is_wide)
        choices, errors = self._choices, []
        for wide in (True, False):
            for choice in choices:
                self._choices = [choice]
                try:
                    run = self._run(tensors, settings, wide)
                except OutsideDomain:
                    self._is_wide = wide
                    raise
                except Exception as error:
                    errors.append(error)
                else:
                    self._is_wide = wide
                    return run
        self._choices = choices
        raise errors[-1]

    def as_written(self, tensors: Sequence[torch.Tensor], settings: dict[str, Any]) -> ReferenceRun | None:
        try:
            return self._run(tensors, settings, wide=False)
        except Exception:
            return None

    def _run(self, tensors: Sequence[torch.Tensor], settings: dict[str, Any], wide: bool) -> ReferenceRun:
        copies = [each.clone() for each in (widened(tuple(tensors)) if wide else tensors)]
        args, keywords = self._arguments([copies[each] for each in self.given], settings)
        torch.set_default_dtype(torch.float64 if wide else torch.float32)
        try:
            with _Watch(wide) as watch:
                result = self.function(*args, **keywords)
        finally:
            torch.set_default_dtype(torch.float32)
        if watch.left_domain:
            raise OutsideDomain("it converts a value to an integer type that cannot hold it")
        returned = tuple(_as_tensor(each) for each in tree_leaves(result) if each is not None)
        return ReferenceRun(
            returned, tuple(each.detach() for each in copies), watch.numbers, watch.overflowed
        )


def _as_tensor(value: Any) -> torch.Tensor:
    if isinstance(value, torch.Tensor):
        return value.detach()
    if not isinstance(value, int | float | np.ndarray | np.generic):
        raise TypeError(f"its result is of type {type(value).__name__}, and no tensor")
    return torch.from_numpy(np.array(value))
