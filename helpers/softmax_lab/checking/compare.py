"""Is a result right, and if not, what is the plainest way to say so?"""

from typing import Any

import numpy as np
import torch

from .contract import TOLERANCES, Case, Exercise, Tolerance


class NanFault(str):
    """A fault whose first wrong value is a NaN."""


def mismatches(got: torch.Tensor, expected: torch.Tensor, tolerance: Tolerance) -> torch.Tensor:
    """True where `got` is wrong. NaN and infinities are right only where the reference has the same."""
    close = torch.isclose(
        got.double(), expected.double(), tolerance.relative, tolerance.floor, equal_nan=True
    )
    return ~close


def widened(args: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(
        arg.to(torch.float64, copy=True) if isinstance(arg, torch.Tensor) and arg.is_floating_point() else arg
        for arg in args
    )


def result_dtype(exercise: Exercise, case: Case) -> torch.dtype:
    floating = [tensor.dtype for tensor in case.tensors if tensor.is_floating_point()]
    return exercise.result_dtype or (floating[0] if floating else torch.float64)


def tolerance_for(exercise: Exercise, case: Case) -> Tolerance:
    return case.tolerance or exercise.tolerance or TOLERANCES.get(result_dtype(exercise, case), Tolerance(0))


def element(name: str, index: Any) -> str:
    return f"{name}[{', '.join(str(int(each)) for each in index)}]" if len(index) else name


def number(value: Any, other: Any = None) -> str:
    """With four digits, or as many as tell it from `other`."""
    value = float(value)
    digits = next(
        (n for n in range(4, 10) if other is None or f"{value:.{n}g}" != f"{float(other):.{n}g}"), 9
    )
    return "NaN" if value != value else f"{value:.{digits}g}"


def fault(
    got: Any, expected: Any, dtype: torch.dtype, tolerance: Tolerance, name: str = "result"
) -> str | None:
    """What is wrong with `got`, to follow "On <the case>, "; None if nothing is."""
    if isinstance(expected, tuple | list):
        if not isinstance(got, tuple | list) or len(got) != len(expected):
            return f"the {name} should be {len(expected)} values, and it is {_describe(got)}."
        parts = enumerate(zip(got, expected, strict=True))
        faults = (fault(a, b, dtype, tolerance, f"{name}[{position}]") for position, (a, b) in parts)
        return next(filter(None, faults), None)
    if not isinstance(expected, torch.Tensor):
        return _number_fault(got, expected, tolerance, name)
    if not isinstance(got, torch.Tensor):
        return f"the {name} should be a torch tensor, and it is {_describe(got)}."
    if got.shape != expected.shape:
        return f"the {name} has shape {tuple(got.shape)}, not {tuple(expected.shape)}."
    wanted = dtype if expected.is_floating_point() else expected.dtype
    if got.dtype != wanted:
        return f"the {name} has dtype {got.dtype}, not {wanted}."
    got = got.detach().cpu()
    wrong = mismatches(got, expected, tolerance if expected.is_floating_point() else Tolerance(0))
    return first_wrong(name, got, expected, wrong) if wrong.any() else None


def first_wrong(name: str, got: torch.Tensor, expected: torch.Tensor, wrong: torch.Tensor) -> str:
    index = tuple(wrong.nonzero()[0])
    a, b = got[index], expected[index]
    count = f" ({int(wrong.sum()):,} of {wrong.numel():,} values are wrong)" if wrong.numel() > 1 else ""
    return _wrong_value(element(name, index), a, b, count)


def _wrong_value(name: str, got: torch.Tensor, expected: torch.Tensor, count: str = "") -> str:
    text = f"{name} is {number(got, expected)}, not {number(expected, got)}{count}."
    return NanFault(text) if got.isnan() else text


def _number_fault(got: Any, expected: Any, tolerance: Tolerance, name: str) -> str | None:
    if isinstance(got, np.generic) or (isinstance(got, torch.Tensor) and got.numel() == 1):
        got = got.item()
    if isinstance(expected, int | float) and not isinstance(got, int | float):
        return f"the {name} should be a number, and it is {_describe(got)}."
    if isinstance(expected, float):
        a, b = (torch.tensor(float(each), dtype=torch.float64) for each in (got, expected))
        return _wrong_value(f"the {name}", a, b) if mismatches(a, b, tolerance) else None
    return None if got == expected else f"the {name} is {got!r:.80}, not {expected!r}."


def _describe(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"a tensor of shape {tuple(value.shape)}"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    return "None" if value is None else f"of type {type(value).__name__}"
