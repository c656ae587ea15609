"""A family is one right kernel with its torch reference. A point is that kernel at one size and setting."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import torch

from softmax_lab import tilelang_bridge as bridge

F32, F16, BF16 = "float32", "float16", "bfloat16"
Ki, Mi = 2**10, 2**20

# What can be planted. A point has a label only where, by construction, that one cause dominates.
BANDWIDTH, FEW_BLOCKS, TINY_BLOCKS = "memory_bandwidth", "too_few_blocks", "tiny_blocks"
UNCOALESCED, BANKS, SPILLS, OCCUPANCY = "uncoalesced", "bank_conflicts", "register_spills", "low_occupancy"
REPEATS, COMPUTE, LAUNCH = "repeated_reads", "compute", "launch"

_TOLERANCES = {F32: 2e-4, F16: 4e-3, BF16: 2e-2}  # for ‖result − reference‖ / ‖reference‖
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Case:
    size: Shape
    dtype: str
    settings: tuple[int, ...]  # the kernel's parameters after its tensors and dtype
    planted: str | None = None
    threads: int | None = None  # for a kernel whose T.Kernel has a fixed number


def case(size: int | Shape, dtype: str, *settings: int, planted: str | None = None, **more: Any) -> Case:
    return Case((size,) if isinstance(size, int) else size, dtype, settings, planted, **more)


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    half: Literal["fit", "report"]
    kernel: Any
    reference: Callable[..., torch.Tensor]  # takes fp32 tensors, then any of the settings by name
    example: Case  # small enough for the simulator; it is not recorded
    cases: Sequence[Case] = field(repr=False)
    shapes: Callable[..., list[Shape]] = lambda *size: [size]  # of the inputs


@dataclass(frozen=True)
class Point:
    family: Family
    case: Case

    @property
    def _parameters(self) -> list[str]:
        return list(inspect.signature(bridge.plain_function(self.family.kernel)).parameters)

    @property
    def shapes(self) -> list[Shape]:
        return self.family.shapes(*self.case.size)

    @property
    def settings(self) -> dict[str, int]:
        names = [name for name in self._parameters[len(self.shapes) :] if name != "dtype"]
        return dict(zip(names, self.case.settings, strict=True))

    @property
    def name(self) -> str:
        settings = self.settings | ({"threads": self.case.threads} if self.case.threads else {})
        words = [self.family.name, "x".join(map(str, self.case.size)), self.case.dtype]
        return " ".join(words + [f"{name}={value}" for name, value in settings.items()])

    @property
    def symbol(self) -> str:
        """Its name in CUDA, by which Nsight Compute tells it from other points and from torch's kernels."""
        return "point_" + re.sub(r"\W", "_", self.name)

    @property
    def planted(self) -> str | None:
        return self.case.planted

    @property
    def tolerance(self) -> float:
        return _TOLERANCES[self.case.dtype]

    def inputs(self, device: str = "meta") -> list[torch.Tensor]:
        make = torch.empty if device == "meta" else torch.randn
        return [make(shape, dtype=getattr(torch, self.case.dtype), device=device) for shape in self.shapes]

    def arguments(self, device: str = "meta") -> tuple[Any, ...]:
        dtype = [self.case.dtype] if "dtype" in self._parameters else []
        return (*self.inputs(device), *dtype, *self.case.settings)

    def trace(self) -> bridge.Traced:
        traced = bridge.trace(self.family.kernel, *self.arguments(), threads=self.case.threads)
        return replace(traced, function=traced.function.with_attr("global_symbol", self.symbol))

    def error(self, result: torch.Tensor, inputs: Sequence[torch.Tensor]) -> float:
        wanted = inspect.signature(self.family.reference).parameters
        settings = {name: value for name, value in self.settings.items() if name in wanted}
        expected = self.family.reference(*(tensor.float() for tensor in inputs), **settings)
        if result.shape != expected.shape:
            raise ValueError(
                f"{self.name} gave the shape {tuple(result.shape)}, not {tuple(expected.shape)}."
            )
        return float((result.float() - expected).norm() / expected.norm())
