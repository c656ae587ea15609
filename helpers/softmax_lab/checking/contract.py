"""What an exercise asks for: its signature, cases, reference and hints."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import torch


@dataclass(frozen=True)
class Tolerance:
    """A value passes when |got - expected| <= relative * |expected| + floor.

    Softmax outputs are small, so an absolute tolerance would pass zeros. The floor is for underflow, and
    for results such as sums and logarithms that can cancel to nearly zero.
    """

    relative: float
    floor: float = 0.0


# A few roundings of the type's own precision; the floors sit at the smallest normal (fp16: subnormal) value.
TOLERANCES = {
    torch.float64: Tolerance(1e-9, 1e-300),
    torch.float32: Tolerance(2e-5, 2e-38),
    torch.float16: Tolerance(2e-3, 6e-8),
    torch.bfloat16: Tolerance(1.2e-2, 2e-38),
}


def meta(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """A tensor with a shape and no values."""
    return torch.empty(shape, dtype=dtype, device="meta")


@dataclass(frozen=True)
class Case:
    name: str  # reads well after "On", as in "On rows that rise by 10 a tile"
    args: tuple[Any, ...]
    tolerance: Tolerance | None = None  # None: the exercise's
    # The rows and columns of the first tensor's tiles. None: the arguments BLOCK_N and BLOCK_M.
    tiles: tuple[int | None, int | None] | None = None

    @property
    def tensors(self) -> list[torch.Tensor]:
        return [arg for arg in self.args if isinstance(arg, torch.Tensor)]

    @property
    def size(self) -> int:
        return sum(tensor.numel() for tensor in self.tensors)


@dataclass(frozen=True)
class Exercise:
    id: str
    title: str
    function: str  # the name that the learner defines
    parameters: tuple[str, ...]
    kind: Literal["function", "kernel"]  # plain Python on CPU tensors, or a @tilelang.jit kernel
    cases: Callable[[torch.Generator], list[Case]]
    # Gets a case's arguments with floating tensors widened to float64; returns a tensor, a number or a tuple.
    reference: Callable[..., Any]
    hints: tuple[str, ...]  # from a nudge to nearly the answer
    tolerance: Tolerance | None = None  # None: TOLERANCES, by the result's dtype
    result_dtype: torch.dtype | None = None  # None: that of the first floating tensor argument
    # For a function: (Candidate, *arguments) -> its result, where a plain call will not do.
    caller: Callable[..., Any] = operator.call
    # The same for a variant of the answer, in the answer's process: (function, *arguments). None: no search.
    variant_caller: Callable[..., Any] | None = operator.call
    # Replaces the comparison with `reference`: (case, result) -> what is wrong, in a sentence, or None.
    judge: Callable[[Case, Any], str | None] | None = None
    # For a kernel with right values: its Simulation -> what is wrong with its reads and writes, or None.
    judge_traffic: Callable[[Any], str | None] | None = None
    # For a kernel with right values: an Evidence -> a Finding if the statement rules out how it got them, or None.
    judge_method: Callable[[Any], Any] | None = None
    # For a kernel: arguments of a size worth timing, with meta tensors. A passing report ends with its speed there.
    full_size: tuple[Any, ...] | None = None
    # For a kernel with right values: its Analysis at `full_size` -> a Finding on its counts, or None.
    judge_counts: Callable[[Any], Any] | None = None
    forbidden: tuple[
        str, ...
    ] = ()  # torch's functions that the statement rules out, from `shortcuts.OPERATORS`
    # From `diagnosis`. Each gets an Evidence, and gives a Finding, or a note on a passing answer, or None.
    detectors: tuple[Callable[[Any], Any], ...] = ()
    remarks: tuple[Callable[[Any], str | None], ...] = ()

    @property
    def signature(self) -> str:
        return f"{self.function}({', '.join(self.parameters)})"
