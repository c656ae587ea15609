"""How far a right kernel's values may be from the reference's. See docs/verify.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import torch

from ..checking.contract import TOLERANCES
from ..simulator import program as ir
from .reference import Reference, ReferenceRun


@dataclass(frozen=True)
class Precision:
    name: str
    relative: float  # a result's tolerance
    nudge: float  # a few roundings of an input


_PRECISIONS = {
    "float64": Precision("fp64", TOLERANCES[torch.float64].relative, 1e-14),
    "float32": Precision("fp32", TOLERANCES[torch.float32].relative, 1e-6),
    "float16": Precision("fp16", TOLERANCES[torch.float16].relative, 1e-3),
    "bfloat16": Precision("bf16", TOLERANCES[torch.bfloat16].relative, 8e-3),
}
_TF32 = Precision("TF32", 4e-3, 2e-3)  # it cuts off where fp16 rounds
FP32 = _PRECISIONS["float32"]

_NUDGES = 4
# Extreme values are there to show overflow and lost digits. An exponent is rounded at its own size.
_ON_EXTREMES, _PER_UNIT_OF_INPUT = 1e-3, 4e-7


def working_precision(program: ir.Program) -> Precision:
    """The coarsest among the inputs and the factors of a `T.gemm`. Any other narrow type is the kernel's risk."""
    inputs = [each.dtype for each in program.inputs if isinstance(each, ir.Allocation)]
    gemms = (each for each in ir.walk(program.body) if isinstance(each, ir.Gemm))
    factors = [region.buffer.allocation.dtype for each in gemms for region in (each.left, each.right)]
    found = [_PRECISIONS.get(each) for each in (*inputs, *factors)] + [_TF32] * ("float32" in factors)
    return max(filter(None, found), key=lambda each: each.relative, default=FP32)


def coarsest(precision: Precision, dtype: torch.dtype) -> Precision:
    """For a result of this floating-point type."""
    name = str(dtype).removeprefix("torch.")
    own = _PRECISIONS.get(name) or Precision(name, torch.finfo(dtype).eps, precision.nudge)
    return max(precision, own, key=lambda each: each.relative)


def typical_size(values: torch.Tensor) -> float:
    """Their mean size, unless a few huge ones, or a mask's -1e30, would decide that."""
    sizes = values.double().abs().flatten()
    sizes = sizes[sizes.isfinite() & (sizes > 0)]
    return float(min(sizes.mean(), 10 * sizes.kthvalue(len(sizes) // 4 + 1).values)) if len(sizes) else 0.0


def _gap(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    a = a.reshape(b.shape)
    if not (a.is_floating_point() or b.is_floating_point()):  # float64 drops the last digits of a large int64
        return torch.where(a.long() == b.long(), 0.0, (a.double() - b.double()).abs().clamp(min=1))
    a, b = a.double(), b.double()
    same = (a == b) | (a.isnan() & b.isnan())
    return torch.where(same, 0.0, (a - b).abs().nan_to_num(torch.inf, torch.inf))


class Expectation:
    """The reference's values on one input. What widens the tolerance is worked out only if a value needs it."""

    def __init__(
        self,
        reference: Reference,
        tensors: Sequence[torch.Tensor],
        settings: dict[str, Any],
        usual_sizes: Sequence[float] = (),
        is_extreme: bool = False,
        is_derived: bool = True,
    ) -> None:
        """`usual_sizes` are the `typical_size` of each value on the example."""
        self._reference, self._tensors, self._settings = reference, tensors, settings
        self._usual_sizes, self._is_extreme, self._is_derived = usual_sizes, is_extreme, is_derived
        self.run = reference.in_float64(tensors, settings)
        # The search for a slip judges one case many times.
        self._plain_allowance, self._sensitivity = cache(self._plain_allowance), cache(self._sensitivity)  # type: ignore[method-assign]
        self._nudged: dict[float, list[ReferenceRun]] = {}

    def wrong(self, got: torch.Tensor, position: int, precision: Precision, slack: float = 1) -> torch.Tensor:
        """True where `got` is too far from the reference's value at `position`."""
        expected = self.run.values[position]
        gap, allowed = _gap(got, expected), self._plain_allowance(got.dtype, position, precision)
        wrong = gap > slack * allowed
        if self._is_derived:
            wrong &= ~expected.double().isnan()  # outside the function's domain
        if got.is_floating_point():
            wrong &= _gap(got, expected.to(got.dtype)) > 0  # as when the right value overflows
        widenings: list[Callable[[], torch.Tensor]] = [
            lambda: self._sensitivity(position, precision.nudge, got.is_floating_point()),
            lambda: self._error_as_written(position, allowed, got.is_floating_point()),
        ]
        for widening in widenings:
            if wrong.any():
                allowed = allowed + widening()
                wrong &= (gap > slack * allowed) | gap.isinf()
        if slack > 1 and not got.is_floating_point() and wrong.sum() <= max(1, wrong.numel() // 50):
            return torch.zeros_like(wrong)  # rounding took a few values across a boundary
        return wrong.reshape(got.shape)

    def _plain_allowance(self, dtype: torch.dtype, position: int, precision: Precision) -> torch.Tensor:
        expected = self.run.values[position].double()
        if not dtype.is_floating_point:
            return torch.zeros_like(expected)
        relative = coarsest(precision, dtype).relative
        typical, usual = typical_size(expected), self._usual_sizes[position] if self._usual_sizes else 0.0
        # A sum that cancels, or 1 + tanh(x), is exact only at the size of its terms.
        if self._is_extreme:
            typical = max(typical, usual)
        elif expected.numel() < 64:
            typical = max(typical, min(usual, 1.0))
        floor = relative * typical + torch.finfo(dtype).smallest_normal * torch.finfo(dtype).eps
        if self._is_extreme:
            relative = max(relative, _ON_EXTREMES) + _PER_UNIT_OF_INPUT * self._largest_input
        return relative * expected.abs().nan_to_num(0.0, 0.0) + floor

    @cached_property
    def _largest_input(self) -> float:
        floats = (
            each.double().abs().nan_to_num(0.0, 0.0) for each in self._tensors if each.is_floating_point()
        )
        return max((float(each.max()) for each in floats), default=0.0)

    def _sensitivity(self, position: int, nudge: float, is_float: bool) -> torch.Tensor:
        """How far the reference itself moves when its inputs are rounded another way. That also breaks ties."""
        if nudge not in self._nudged:
            self._nudged[nudge] = self._nudged_runs(nudge)
        expected = self.run.values[position]
        moves = [_gap(each.values[position], expected) for each in self._nudged[nudge]]
        move = torch.stack([torch.zeros(expected.shape, dtype=torch.float64), *moves]).amax(0)
        if not is_float:
            return torch.where(move > 0, torch.inf, 0.0)
        # A few random nudges miss some elements, so none gets less than the middle one.
        return 2 * move.clamp(min=float(move.median().nan_to_num(0.0, 0.0)))

    def _nudged_runs(self, nudge: float) -> list[ReferenceRun]:
        generator, runs = torch.Generator().manual_seed(0), []

        def step(tensor: torch.Tensor) -> torch.Tensor:
            size = tensor.double().abs().nan_to_num(0.0, 0.0) + 1e-6
            return nudge * size * torch.randn(tensor.shape, generator=generator, dtype=torch.float64)

        for _ in range(_NUDGES):
            steps = [step(each) if each.is_floating_point() else None for each in self._tensors]
            for sign in (1, -1):
                tensors = [
                    x
                    if d is None
                    else (x.double() + sign * d).to(torch.float64 if self._reference.is_wide else x.dtype)
                    for x, d in zip(self._tensors, steps, strict=True)
                ]
                try:
                    runs.append(self._reference.in_float64(tensors, self._settings))
                except Exception:
                    continue  # the nudge took it out of its domain
        return [each for each in runs if self._has_same_shapes(each)]

    def _has_same_shapes(self, run: ReferenceRun) -> bool:
        return [each.shape for each in run.values] == [each.shape for each in self.run.values]

    @cached_property
    def _as_written(self) -> ReferenceRun | None:
        run = self._reference.as_written(self._tensors, self._settings)
        return run if run and not run.overflowed and self._has_same_shapes(run) else None

    def _error_as_written(self, position: int, allowed: torch.Tensor, is_float: bool) -> torch.Tensor:
        """A kernel need not be more exact than its reference is in the example's own types."""
        if self._as_written is None:
            return torch.zeros(())
        gap = _gap(self._as_written.values[position], self.run.values[position])
        beyond = (gap > allowed) & gap.isfinite()
        if not is_float:
            return torch.where(beyond, torch.inf, 0.0)
        return 2 * torch.where(beyond, gap, 0.0).max()
