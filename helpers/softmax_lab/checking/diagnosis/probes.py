"""Asks an answer for the softmax of inputs that each isolate one mistake."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from ...simulator import program as ir
from ..contract import Case
from ..softmax_cases import BLOCK_M, BLOCK_N
from .evidence import Evidence
from .torch_calls import first_torch_line

# (a way to call the answer, scores) -> the softmax that the answer implies, in tiles of BLOCK_M where it has tiles.
AsSoftmax = Callable[[Callable[..., Any], torch.Tensor], Any]


class NoEvidence(Exception):
    """The answer raised, or gave something of the wrong shape, on a probe."""


def near(a: Any, b: Any, relative: float = 2e-3) -> bool:
    """Both finite, not zero, and equal within `relative`."""
    a, b = torch.as_tensor(a, dtype=torch.float64), torch.as_tensor(b, dtype=torch.float64)
    return bool((a.isfinite() & b.isfinite() & (b != 0) & ((a - b).abs() <= relative * b.abs())).all())


def unchanged(a: torch.Tensor, b: torch.Tensor) -> bool:
    return bool(torch.isclose(a, b, rtol=1e-3, atol=0, equal_nan=True).all())


def levels(*values: float, width: int = BLOCK_M) -> torch.Tensor:
    """A row of constant stretches, a tile wide unless told."""
    return torch.tensor(values, dtype=torch.float32).repeat_interleave(width)


def noise(*shape: int) -> torch.Tensor:
    return torch.rand(shape, generator=torch.Generator().manual_seed(1))


@dataclass
class Prober:
    evidence: Evidence
    as_softmax: AsSoftmax
    last_case: Case | None = None
    _seen: dict[bytes, torch.Tensor] = field(default_factory=dict)

    def matrix(self, x: torch.Tensor, any_width: bool = False) -> torch.Tensor:
        def call(*args: Any) -> Any:
            self.last_case = Case("a probe", args)
            outcome = self.evidence.trial.attempt(self.last_case)
            if outcome.error:
                raise NoEvidence
            return outcome.result

        try:
            result = self.as_softmax(call, x)
        except (TypeError, ValueError, RuntimeError, IndexError, AttributeError) as error:
            raise NoEvidence from error
        if (
            not isinstance(result, torch.Tensor)
            or result.ndim != 2
            or (result.shape != x.shape and not any_width)
        ):
            raise NoEvidence
        return result.detach().double()

    def row(self, x: torch.Tensor) -> torch.Tensor:
        """In a whole block of equal rows, so that neither a dropped row nor a wrong axis shows."""
        key = x.numpy().tobytes()
        if key not in self._seen:
            self._seen[key] = self.matrix(x.repeat(BLOCK_N, 1))[0]
        return self._seen[key]

    def level(self, *values: float, column: int = 0) -> float:
        return float(self.row(levels(*values))[column])

    def where_nan_began(self, x: torch.Tensor) -> ir.Line | None:
        self.matrix(x.repeat(BLOCK_N, 1))
        assert self.last_case
        if not self.evidence.trial.is_kernel:
            return first_torch_line(self.evidence, self.last_case, lambda _, result: result.isnan().any())
        simulation = self.evidence.trial.attempt(self.last_case, follow_nans=True).simulation
        hazards = simulation.hazards if simulation else []
        return next(
            (hazard.line for hazard in hazards if hazard.kind == "nan" and hazard.reaches_output), None
        )

    def where_overflow_began(self, x: torch.Tensor) -> ir.Line | None:
        self.matrix(x.repeat(BLOCK_N, 1))
        assert self.last_case
        if not self.evidence.trial.is_kernel:
            return first_torch_line(
                self.evidence, self.last_case, lambda _, result: (result == math.inf).any()
            )
        lines: list[ir.Line] = []

        def watch(statement: ir.Statement, _counters: Any, storages: list[Any]) -> None:
            if not lines and any((storage.values == math.inf).any() for storage in storages):
                lines.append([node.line for node in ir.walk(statement) if isinstance(node, ir.Statement)][-1])

        self.evidence.trial.attempt(self.last_case, watcher=watch)
        return lines[0] if lines else None
