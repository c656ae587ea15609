"""The check that comes before any timing."""

import math
from collections.abc import Callable, Iterable

import torch

from ..checking.compare import mismatches
from ..checking.contract import TOLERANCES, Tolerance
from ..checking.softmax_cases import level_1_tolerance, reference_softmax
from .harness import MethodResult

CHECKED_AT_ONCE = 2**23  # values; in float64 a whole matrix would not fit a small card


def compare(
    pieces: Iterable[tuple[torch.Tensor, torch.Tensor]], tolerance: Tolerance, of: str = "result"
) -> MethodResult:
    """Each piece is a part of the result, and what that part should be."""
    wrong, count, errors = 0, 0, []
    for got, expected in pieces:
        wrong += int(mismatches(got, expected, tolerance).sum())
        count += got.numel()
        # Values that underflow have no relative precision, so their error is taken against the floor.
        scale = expected.abs().clamp(min=tolerance.floor / tolerance.relative)
        errors.append(((got.double() - expected).abs() / scale).max())
    error = torch.stack(errors).max().item()
    largest = float(f"{error:.3g}") if math.isfinite(error) else None
    if wrong:
        detail = f"{wrong:,} of {count:,} values differ from the float64 {of}."
        return MethodResult("wrong answer", largest, detail=detail)
    return MethodResult("correct", largest)


def check_by_rows(
    reference: Callable[..., torch.Tensor],
    tolerance: Tolerance,
    result: torch.Tensor,
    *inputs: torch.Tensor,
    of: str = "result",
) -> MethodResult:
    """For a function that treats each row of its inputs alone."""
    rows = max(1, CHECKED_AT_ONCE // inputs[0][0].numel())
    parts = zip(*(tensor.split(rows) for tensor in (result, *inputs)), strict=True)
    return compare(((got, reference(*given)) for got, *given in parts), tolerance, of)


def check_softmax(result: object, scores: torch.Tensor, tolerance: Tolerance | None = None) -> MethodResult:
    """By default, with the tolerance of the scores' dtype."""
    if not isinstance(result, torch.Tensor) or (result.shape, result.dtype) != (scores.shape, scores.dtype):
        return MethodResult("wrong answer", detail="The result lacks the input's shape or dtype.")
    tolerance = tolerance or TOLERANCES[scores.dtype]
    return check_by_rows(reference_softmax, tolerance, result, scores, of="softmax")


def check_level_1_softmax(result: object, scores: torch.Tensor) -> MethodResult:
    """For a kernel that may round an exponent to fp32, as lesson 05's does."""
    return check_softmax(result, scores, level_1_tolerance(scores))


def check_copy(result: torch.Tensor, scores: torch.Tensor) -> MethodResult:
    return MethodResult("correct" if torch.equal(result, scores) else "wrong answer")
