"""The number types, and the values that a kernel is given."""

import math
from random import Random

import ml_dtypes
import numpy as np

from softmax_lab.simulator.number_types import numpy_type

FLOATS = ("float32", "float32", "float32", "float16", "float16", "bfloat16", "bfloat16", "float64")
INTEGERS = ("int32", "int32", "int32", "int8", "int16", "int64", "uint8", "uint16", "uint32", "uint64")
NUMBERS = FLOATS * 2 + INTEGERS
EVERY_TYPE = (*dict.fromkeys(NUMBERS), "bool")


def limits(dtype: str) -> tuple[int, int]:
    return (0, 1) if dtype == "bool" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def bits(dtype: str) -> int:
    return 8 * numpy_type(dtype).itemsize


def special(dtype: str) -> list:
    """Sixteen values at which arithmetic tends to go its own way."""
    if "float" not in dtype:
        low, high = limits(dtype)
        table = [0, 1, -1, 2, -2, 3, -3, 7, -7, 100, -100, low, low + 1, high, high - 1, high // 2 + 1]
        return [(value - low) % (high - low + 1) + low for value in table]
    info = ml_dtypes.finfo(numpy_type(dtype))
    huge, tiny, least = float(info.max), float(info.smallest_normal), float(info.smallest_subnormal)
    edges = [math.nan, math.inf, -math.inf, 0.0, -0.0, huge, -huge, tiny, least, -tiny / 2]
    return [*edges, 1.0, -1.0, 0.5, -2.5, 3.0, 0.1]


def landmarks(dtype: str) -> list:
    """Where a conversion rounds or overflows, or an exponential leaves the range of a type."""
    powers = [2**power + step for power in (7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64) for step in (-1, 0, 1)]
    powers += [2**24 + 2**16 + 1, 2**30 + 2**22 + 1, 2**60 + 2**36 + 1, 65519, 65520, 3 * 10**9]
    if "float" not in dtype:
        low, high = limits(dtype)
        return [value for value in (*powers, *(-each for each in powers)) if low <= value <= high] or [0]
    ties = [1 + 2.0**-place + nudge for place in (8, 11, 24) for nudge in (0, 2.0**-40)]
    others = [*ties, 0.4, 0.9, 1.5, 2.5, 11.0, 12.0, 17.0, 88.0, 89.0, 100.0, 104.0, 140.0, 150.0, 720.0]
    return [sign * float(value) for value in (*powers, *others, 1e-5, 1e-20, 1e-40, 1e38) for sign in (1, -1)]


def small(rng: Random, dtype: str) -> float | int:
    """Sums and products of a few of these are exact, so their order does not matter."""
    if "float" in dtype:
        return rng.randint(-8, 8) / 4
    low, high = limits(dtype)
    return rng.randint(max(low, -9), min(high, 9))


def ordinary(rng: Random, dtype: str) -> float | int:
    return rng.random() * 8 - 4 if "float" in dtype else rng.randint(*limits(dtype))


def draw(rng: Random, dtype: str, count: int, style: str) -> list:
    """`style` is "small", "ordinary", "negative", "sprinkled" (small, with a few special values) or "wild"."""
    table = special(dtype)
    if style == "wild":
        wide = landmarks(dtype)
        rest = [rng.choice(wide) if rng.random() < 0.6 else ordinary(rng, dtype) for _ in range(count)]
        return (table + rest)[:count]
    if style == "negative" and "u" not in dtype:
        return [-1 - abs(small(rng, dtype)) for _ in range(count)]
    values = [(ordinary if style == "ordinary" else small)(rng, dtype) for _ in range(count)]
    for _ in range(rng.randint(1, 6) if style == "sprinkled" else 0):
        values[rng.randrange(count)] = rng.choice(table[:5] if "float" in dtype else table)
    return values


def as_array(values: list, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    if "float" not in dtype:
        return np.array(values, dtype).reshape(shape)
    with np.errstate(all="ignore"):
        # By way of fp32, since libraries differ on whether they round once or twice.
        array = np.array(values, np.float64).astype(np.float64 if dtype == "float64" else np.float32)
        return array.astype(numpy_type(dtype)).reshape(shape)


def literal(rng: Random, dtype: str) -> str:
    """A constant, as a kernel's author might spell it."""
    if "float" in dtype:
        value = rng.choice(["0.0", "1.0", "-1.0", "2.0", "0.5", "3.0", "0.1", "-2.5", "1e4", "1", "2", "0"])
        spellings = [value, value, value, f"T.{dtype}({value})", f"T.{dtype}({value})"]
        return rng.choice([*spellings, rng.choice(["", "-"]) + f"T.infinity(T.{dtype})"])
    value = rng.choice([1, 2, 3, 4, 7, 8, 100] + ([] if "u" in dtype else [-1, -2, -3, -8]))
    return rng.choice([f"({value})", f"T.{dtype}({value})"])
