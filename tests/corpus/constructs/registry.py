from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from softmax_lab.simulator.number_types import as_float64


@dataclass(frozen=True)
class Construct:
    kernel: Any
    args: tuple
    expected: Callable  # of the arguments
    tolerance: float  # relative and absolute
    in_any_order: bool  # which thread comes first is up to the GPU, so the result is sorted
    needs_blackwell: bool

    def outcome(self, result, inputs_after) -> torch.Tensor:
        """A kernel that returns nothing leaves its result in its last tensor."""
        tensor = inputs_after[-1] if result is None else result
        return tensor.sort().values if self.in_any_order else tensor

    def assert_close(self, actual, expected) -> None:
        assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
        torch.testing.assert_close(
            as_float64(actual), as_float64(expected), rtol=self.tolerance, atol=self.tolerance, equal_nan=True
        )


CONSTRUCTS: dict[str, Construct] = {}


def case(*args, gives, tolerance=0.0, in_any_order=False, needs_blackwell=False):
    """The arguments that are no tensors become part of the name."""

    def register(kernel):
        words = [str(each).removeprefix("torch.") for each in args if not isinstance(each, torch.Tensor)]
        name = "-".join([kernel.func.__name__, *words])
        assert name not in CONSTRUCTS
        CONSTRUCTS[name] = Construct(kernel, args, gives, tolerance, in_any_order, needs_blackwell)
        return kernel

    return register


def normal(*shape, dtype=torch.float32, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed + sum(shape))).to(dtype)


def whole(*shape, low=-4, high=5, dtype=torch.int32, seed=0):
    """Small whole numbers, whose sums and products are exact in any order."""
    return torch.randint(low, high, shape, generator=torch.Generator().manual_seed(seed + sum(shape))).to(
        dtype
    )


def whole_floats(*shape, dtype=torch.float32, seed=0):
    return whole(*shape, dtype=dtype, seed=seed)
