"""The part of NineToothed that the course teaches, in torch. The real one needs a second for each variant."""

import math
import sys
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from ..ninetoothed_kernels import in_tiles, subtract
from .purity import CannotVary

_BLOCK_SIZE = 1024  # for one that would be autotuned
_PADDING = -1


@dataclass(frozen=True)
class _Tensor:
    """`places` says where each element lies in `memory`. `levels` counts its dimensions, outermost level first."""

    memory: torch.Tensor
    other: float
    places: torch.Tensor
    levels: tuple[int, ...]

    def __getattr__(self, name: str) -> Any:
        raise CannotVary

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.places.shape[: self.levels[0]])

    def tile(self, tile_shape: Sequence[int], *more: Any, **options: Any) -> "_Tensor":
        if more or options:
            raise CannotVary
        places, rank = self.places, self.levels[0]
        for axis, (length, given) in reversed([*enumerate(zip(self.shape, tile_shape, strict=True))]):
            size = length if given == -1 else given
            places = _padded(places, axis, math.ceil(length / size) * size).unflatten(axis, (-1, size))
        order = [*range(0, 2 * rank, 2), *range(1, 2 * rank, 2), *range(2 * rank, places.ndim)]
        return replace(self, places=places.permute(order), levels=(rank, *self.levels))

    def __getitem__(self, index: Any) -> Any:
        inner = self._inner(index)
        return inner if len(inner.levels) > 1 else inner.load()

    def __setitem__(self, index: Any, value: Any) -> None:
        self._inner(index).store(value)

    def _inner(self, index: Any) -> "_Tensor":
        index = index if isinstance(index, tuple) else (index,)
        if len(index) != self.levels[0] or len(self.levels) < 2 or min(index) < 0:
            raise IndexError(index)
        return replace(self, places=self.places[index], levels=self.levels[1:])

    def _in_powers_of_two(self) -> torch.Tensor:
        places = self.places
        for axis, length in enumerate(places.shape):
            places = _padded(places, axis, 1 << (length - 1).bit_length())
        return places

    def load(self) -> torch.Tensor:
        places = self._in_powers_of_two()
        return self.memory[places].masked_fill(places == _PADDING, self.other)

    def store(self, value: Any) -> None:
        places = self._in_powers_of_two()
        inside = places != _PADDING
        self.memory[places[inside]] = torch.as_tensor(value).to(self.memory).expand(places.shape)[inside]


def _padded(places: torch.Tensor, axis: int, length: int) -> torch.Tensor:
    if length == places.shape[axis]:
        return places
    widths = (0, 0) * (places.ndim - axis - 1) + (0, length - places.shape[axis])
    return torch.nn.functional.pad(places, widths, value=_PADDING)


def _declared(ndim: int, other: float | None = None, shape_options: Any = None, **options: Any) -> Any:
    def bind(tensor: torch.Tensor) -> _Tensor:
        if tensor.ndim != ndim:
            raise TypeError(ndim)
        return _Tensor(tensor.view(-1), other or 0, torch.arange(tensor.numel()).view(tensor.shape), (ndim,))

    if options:
        raise CannotVary
    return bind


def _locals_after(function: Callable[..., Any], args: list[Any]) -> dict[str, Any]:
    frames, profiler = [], sys.getprofile()

    def catch(frame: types.FrameType, *_: Any) -> None:
        frames.append(frame)
        sys.setprofile(profiler)

    sys.setprofile(catch)
    try:
        if function(*args) is not None:
            raise TypeError("an application returns nothing")
    finally:
        sys.setprofile(profiler)
    return dict(frames[0].f_locals)


def _make(arrangement: Any, application: Any, declared: Any, **_options: Any) -> Callable[..., None]:
    def kernel(*tensors: torch.Tensor, **options: Any) -> None:
        if options:
            raise CannotVary
        arranged = arrangement(*(bind(tensor) for bind, tensor in zip(declared, tensors, strict=True)))
        (grid,) = {tensor.shape for tensor in arranged}
        for block in np.ndindex(*grid):
            tiles = [tensor[block] for tensor in arranged]
            after = _locals_after(application, tiles)
            for name, tensor, tile in zip(application.__code__.co_varnames, arranged, tiles, strict=False):
                if after[name] is not tile:  # assigning to a parameter is a store
                    tensor[block] = after[name]

    return kernel


def _on_tensors(function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    return lambda *args: function(*map(torch.as_tensor, args))


def _reduction(function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    return lambda tile, axis=None, keep_dims=False: function(tile, () if axis is None else axis, keep_dims)


class _Module(types.SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        real = (sys.modules.get(each) for each in ("ninetoothed", "ninetoothed.language", "triton.language"))
        raise CannotVary if any(hasattr(module, name) for module in real) else AttributeError(name)

    def __call__(self) -> None:
        """So that, like a real module, it is not taken for a variable."""


_ELEMENTWISE = ("exp", "exp2", "log", "log2", "sqrt", "abs", "maximum", "minimum", "where")
_LANGUAGE = _Module(
    **{name: _on_tensors(getattr(torch, name)) for name in _ELEMENTWISE},
    **{name: getattr(torch, name) for name in ("float16", "float32", "zeros", "zeros_like")},
    max=_reduction(torch.amax),
    min=_reduction(torch.amin),
    sum=_reduction(torch.sum),
    cast=lambda value, dtype: torch.as_tensor(value).to(dtype),
)
_LIBRARY = _Module(Tensor=_declared, make=_make, block_size=lambda *_, **__: _BLOCK_SIZE, language=_LANGUAGE)


def model_of(value: Any) -> Any:
    """None for what is not NineToothed's."""
    library = sys.modules.get("ninetoothed")
    if library is None:
        return None
    if isinstance(value, library.Symbol):
        return _BLOCK_SIZE
    pairs = [(getattr(library, name, library), model) for name, model in vars(_LIBRARY).items()]
    return next((model for real, model in [(library, _LIBRARY), *pairs] if value is real), None)


def _call_with_pieces(
    arrangement: Any, application: Any, lhs: torch.Tensor, rhs: torch.Tensor
) -> torch.Tensor:
    output = torch.full_like(lhs, math.nan)
    _make(arrangement, application, [_declared(1)] * 3)(lhs, rhs, output)
    return output


def call_arrangement(arrangement: Any, lhs: torch.Tensor, rhs: torch.Tensor) -> torch.Tensor:
    return _call_with_pieces(arrangement, subtract, lhs, rhs)


def call_application(application: Any, lhs: torch.Tensor, rhs: torch.Tensor) -> torch.Tensor:
    return _call_with_pieces(in_tiles, application, lhs, rhs)
