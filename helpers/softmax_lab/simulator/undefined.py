"""Operations for which CUDA promises no result. The simulator follows each, as it does an uninitialised read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from .number_types import is_integer
from .program import Op
from .record import Hazard, Simulation

DIVISIONS = {"div", "mod", "floordiv", "floormod"}
SHIFTS = {"shift_left", "shift_right"}
RING = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
}  # their low bits do not depend on the high ones
WAVES = {"sin", "cos", "tan"}
ORDERINGS = {"le", "ge"}
_LARGEST_FAST_ANGLE = 128


@dataclass
class Undefined(Hazard):
    deed: str = ""  # follows "Line 12 "
    always_fatal: bool = False
    is_caution: bool = False  # a GPU may well get it right

    def __str__(self) -> str:
        return f"Line {self.line} {self.deed}."

    @property
    def makes_result_arbitrary(self) -> bool:
        return self.always_fatal or self.reaches_output


def cautions(simulation: Simulation) -> list[str]:
    """What is worth saying even of a kernel that is not blamed."""
    doubts = (each for each in simulation.hazards if isinstance(each, Undefined) and each.is_caution)
    return [str(each) for each in doubts if not each.makes_result_arbitrary]


def faults(expr: Op, values: list[Any], result: Any) -> Iterator[tuple[str, Any]]:
    """What may have gone wrong in an operation that is marked `checked`, and in which lanes it did."""
    name, a, b = expr.name, values[0], values[-1]
    if name == "assume":
        yield "assumed what is not true, and TileLang drops guards on the strength of it", ~a
        return
    if name in WAVES:
        yield (
            f"took the fast {name} of an angle above {_LARGEST_FAST_ANGLE}",
            np.isfinite(a) & (abs(a) > _LARGEST_FAST_ANGLE),
        )
        return
    if name in ORDERINGS:
        yield (
            "compared 0 with a square or an exponential that is NaN, which nvcc may take to be true",
            (a != a) | (b != b),
        )
        return
    if name == "ne":
        yield (
            "compared a 16-bit NaN by !=, which is true in a vector and false otherwise",
            (a != a) | (b != b),
        )
        return
    limits = ml_dtypes.iinfo(result.dtype)
    if name == "cast":
        whole = np.trunc(a.astype(np.float64))
        yield (
            f"converted a value that {expr.dtype} cannot hold",
            ~((whole >= limits.min) & (whole <= limits.max)),
        )
    elif name in DIVISIONS:
        yield "divided an integer by 0", b == 0
        if limits.min:
            yield f"overflowed {expr.dtype}", (a == limits.min) & (b == -1)
    elif name in SHIFTS:
        yield (
            f"shifted {expr.dtype} by less than 0 bits or more than {limits.bits - 1}",
            (b < 0) | (b >= limits.bits),
        )
    if (name in RING or may_overflow(name, result.dtype)) and not expr.wraps:
        yield f"overflowed {expr.dtype}", _overflowed(name, a, b, result)


def may_overflow(name: str, dtype: np.dtype) -> bool:
    """C++ leaves signed overflow undefined. A short integer wraps in a vector, but not in a scalar formula."""
    if not is_integer(dtype):
        return False
    if dtype.itemsize < 4:
        return name in RING or name == "shift_left" or (name == "bitwise_not" and dtype.kind == "u")
    return name in RING and dtype.kind == "i"


def _overflowed(name: str, a: Any, b: Any, result: Any) -> Any:
    if name == "bitwise_not":
        return np.ones_like(result, bool)
    a, b = a.astype(np.float64), b.astype(np.float64)
    unwrapped = a * np.exp2(b) if name == "shift_left" else RING[name](a, b)
    return abs(unwrapped - result) > 2.0 ** (8 * result.dtype.itemsize - 1)
