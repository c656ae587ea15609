"""The inputs that a softmax must get right.

A GPU compiles once per shape, so the cases that are about values share a few shapes.

Too many blocks or tiles change no result. So a constant in place of a size shows only if the size lies on both
sides of it, and one size in place of another only if each is the larger in some case.
"""

import math
from dataclasses import replace

import torch

from .contract import Case, Tolerance

BLOCK_N, BLOCK_M = 16, 256
RAGGED = (17, 513)
TALL, TALL_TILE = (35, 5), (32, 2)  # more rows than columns, in the matrix and in the tile
_UNDERFLOW = 2e-38  # below the smallest normal fp32 value, a GPU may give 0


def reference_softmax(x: torch.Tensor, *_block_sizes: int) -> torch.Tensor:
    return torch.softmax(x.double(), dim=-1)


def level_1_tolerance(x: torch.Tensor) -> Tolerance:
    """x * log2(e) and the LSE are each rounded to fp32, and an error in an exponent is a relative error after it."""
    return Tolerance(5e-5 + 4e-7 * float(x.abs().max()), _UNDERFLOW)


def staircase(rows: int, tiles: int, step: float, generator: torch.Generator) -> torch.Tensor:
    steps = torch.arange(tiles).repeat_interleave(BLOCK_M) * step
    return torch.rand(rows, tiles * BLOCK_M, generator=generator) + steps


def row_levels(rows: int) -> torch.Tensor:
    """A column to add to scores, so that no row can borrow its neighbour's maximum."""
    return (torch.arange(rows) % 3 * -150.0)[:, None]


def tall_cases(generator: torch.Generator) -> list[Case]:
    """The second needs each row's own maximum, which lies in the partial tile."""
    rising = row_levels(TALL[0]) + torch.arange(TALL[1]) // TALL_TILE[1] * 100
    inputs = {
        "35 random rows of 5": torch.zeros(TALL),
        "35 rows of 5 that lie far apart and rise by 100 a tile": rising,
    }
    return [
        in_tiles_of(Case(name, (torch.randn(TALL, generator=generator) + offset,)), *TALL_TILE)
        for name, offset in inputs.items()
    ]


def in_tiles_of(case: Case, block_n: int, block_m: int) -> Case:
    name = f"{case.name} with BLOCK_N={block_n}, BLOCK_M={block_m}"
    return Case(name, (*case.args, block_n, block_m), case.tolerance)


def level_1_matrices(generator: torch.Generator) -> list[Case]:
    def between(low: float, high: float) -> torch.Tensor:
        return torch.rand(RAGGED, generator=generator) * (high - low) + low

    shapes = [(1, 1), (3, 7), (16, 256), RAGGED, (64, 4096)]
    inputs = {f"a random {n}×{m} matrix": torch.randn(n, m, generator=generator) for n, m in shapes}
    for row in ([-1, -2, -3], [1000, 1000.1, 1000.2], [-1000, 0, 1000, 1]):
        inputs[str([row])] = torch.tensor([row], dtype=torch.float32)
    for low, high in ((-1, 1), (80, 100), (-100, -80), (-160, -140)):
        inputs[f"17×513 scores between {low} and {high}"] = between(low, high)
    inputs["17×513 zeros"] = torch.zeros(RAGGED)
    inputs["17×513 scores that all equal 7.5"] = torch.full(RAGGED, 7.5)
    inputs["rows that rise by 10 every 256 columns"] = staircase(2, 8, 10, generator)
    inputs["rows that fall by 10 every 256 columns"] = staircase(2, 8, -10, generator)
    return [Case(name, (x,), level_1_tolerance(x)) for name, x in inputs.items()]


def with_block_sizes(cases: list[Case]) -> list[Case]:
    return [Case(case.name, (*case.args, BLOCK_N, BLOCK_M), case.tolerance) for case in cases]


def level_1(generator: torch.Generator) -> list[Case]:
    x = torch.tensor([[-1000.0, 0, 1000, 1]])
    one_tile = in_tiles_of(Case("[[-1000, 0, 1000, 1]]", (x,), level_1_tolerance(x)), 1, 4)
    *usual, rising, falling = level_1_matrices(generator)
    return [
        *with_block_sizes(usual),
        *(in_tiles_of(case, 1, 2 * BLOCK_M) for case in (rising, falling)),
        one_tile,
        *(replace(case, tolerance=level_1_tolerance(case.args[0])) for case in tall_cases(generator)),
    ]


# Subtracting first makes the error independent of the scores' size: only x - m, at most 88, is rounded.
LEVEL_2_TOLERANCE = Tolerance(5e-5, _UNDERFLOW)


def two_tiles(first: float, second: float, rows: int = 3) -> torch.Tensor:
    return torch.tensor([first, second], dtype=torch.float32).repeat_interleave(BLOCK_M).repeat(rows, 1)


def level_2_matrices(generator: torch.Generator) -> list[Case]:
    def normal() -> torch.Tensor:
        return torch.randn(3, 2 * BLOCK_M, generator=generator)

    def planted(x: torch.Tensor, rows: int | slice, columns: int | slice, value: float) -> torch.Tensor:
        x[rows, columns] = value
        return x

    everywhere, lowest = slice(None), torch.finfo(torch.float32).min
    inputs = {
        "zeros with a spike of 100 in column 0": planted(two_tiles(0, 0), everywhere, 0, 100),
        "256 zeros, then 256 of -inf (a causal mask)": two_tiles(0, -math.inf),
        "256 of -inf, then 256 zeros (left padding)": two_tiles(-math.inf, 0),
        "256 zeros, then 256 of -1e4": two_tiles(0, -1e4),
        "256 zeros, then 256 of -1e9": two_tiles(0, -1e9),
        "random scores near 1e6": normal() + 1e6,
        "scores that all equal -1e9": two_tiles(-1e9, -1e9),
        "scores that all equal fp32's lowest number": two_tiles(lowest, lowest),
        "17×513 scores that all equal fp32's lowest number": torch.full(RAGGED, lowest),
        "768 of -inf with -500 in column 300": planted(
            torch.full((3, 768), -math.inf), everywhere, 300, -500
        ),
        "rows that fall by 10 every 256 columns, 15 times": staircase(64, 16, -10, generator),
        "[[-200000, -200001]]": torch.tensor([[-200000.0, -200001.0]]),
        "a mix of 100 and -100": normal().sign() * 100,
        "scores between -1e4 and 1e4": torch.rand(3, 2 * BLOCK_M, generator=generator) * 2e4 - 1e4,
        "a middle row that is all -inf (torch gives a row of NaN)": planted(
            normal(), 1, everywhere, -math.inf
        ),
        "a middle row with one +inf (torch gives a row of NaN)": planted(normal(), 1, 300, math.inf),
        "a middle row with one NaN (torch gives a row of NaN)": planted(normal(), 1, 300, math.nan),
    }
    return [Case(name, (x,), LEVEL_2_TOLERANCE) for name, x in inputs.items()]


def level_2(generator: torch.Generator) -> list[Case]:
    """Level 1, and then masks, spikes, large offsets and non-finite scores."""
    return [*level_1(generator), *with_block_sizes(level_2_matrices(generator))]


# Allows a right answer to round once at the size of the scores, as one that goes through the LSE does.
LARGE_SCORES = Tolerance(2e-4, 2e-38)


def rows_far_apart() -> Case:
    """No single shift suits all of these rows, so the maximum of the whole matrix fails."""
    x = torch.tensor([[2.0, 1.0, -1.0]]) + torch.tensor([[-300.0], [0.0], [300.0]])
    return Case("rows that sit at -300, 0 and 300", (x,), LARGE_SCORES)


def as_wide_as_gpt2(generator: torch.Generator) -> Case:
    """The lessons go on to GPT-2's rows, where an answer whose time grows as M² would hang the notebook."""
    return Case(
        "a row of 50,257 scores, as wide as GPT-2's", (torch.randn(1, 50257, generator=generator) - 150,)
    )


def in_other_tiles(generator: torch.Generator) -> Case:
    """Several blocks and tiles of another size: the lessons go on to turn both knobs."""
    x = torch.randn(5, 14, generator=generator)
    return in_tiles_of(Case("a random 5×14 matrix", (x,), level_1_tolerance(x)), 2, 4)


HALVES = {"float16": torch.float16, "bfloat16": torch.bfloat16}


# One rounding to the type (2^-11 and 2^-8), and a little for the fp32 arithmetic before it.
ROUNDED_ONCE = {"float16": Tolerance(5.5e-4, 3.1e-8), "bfloat16": Tolerance(4e-3, 2e-38)}
