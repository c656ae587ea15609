"""Lesson 09: count bytes, hold a row in registers, and find what limits the speed then."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ...checking.contract import Case, Exercise, Tolerance, meta
from ...checking.diagnosis.evidence import Evidence, slip
from ...checking.diagnosis.precision import low_precision_sum, rounded_early
from ...checking.diagnosis.softmax import IN_ONE_TILE, softmax_mistakes
from ...checking.report import Finding
from ...checking.softmax_cases import LEVEL_2_TOLERANCE, RAGGED, ROUNDED_ONCE, reference_softmax
from ...simulator.record import Simulation

_ITEMSIZE = (
    "The size of a value was not taken from `itemsize`.",
    "How many bytes is a row of M values in fp32, and how many in bf16?",
)


def _matrices(_: torch.Generator) -> list[Case]:
    sizes = [(1, 10, 4), (3, 100, 4), (3, 100, 2), (4096, 32768, 4)]
    return [Case(f"a {n}×{m} matrix of {size}-byte values", (n, m, size)) for n, m, size in sizes]


def _traffic(matrices: int, columns: int) -> Callable[[int, int, int], int]:
    return lambda n, m, itemsize: (matrices * n * m + columns * n) * itemsize


def _timed_matrices(_: torch.Generator) -> list[Case]:
    runs = [(1000, 1000, 4, 8.0), (1000, 1000, 2, 8.0), (4096, 32768, 4, 500.0), (7, 3, 2, 2.3)]
    return [
        Case(f"a {n}×{m} matrix of {size}-byte values in {us} µs", (n, m, size, us))
        for n, m, size, us in runs
    ]


def _bandwidth(n: int, m: int, itemsize: int, microseconds: float) -> float:
    return 2 * n * m * itemsize / microseconds / 1e6


def _scaled_bandwidth(factor: float) -> Callable[..., float]:
    return lambda *run: factor * _bandwidth(*run)


def _widths(_: torch.Generator) -> list[Case]:
    return [
        Case(f"rows of {m} values of {size} bytes", (m, size))
        for m in (8, 12, 6, 7, 1, 4096, 50257, 50264)
        for size in (4, 2)
    ]


def _row_cases(generator: torch.Generator) -> list[Case]:
    def normal(*shape: int) -> torch.Tensor:
        return torch.randn(shape or RAGGED, generator=generator)

    masked, undefined, spiked = normal(), normal(), normal()
    spiked[::2, 0] = spiked[1::2, -1] = 200
    masked[0, :256] = masked[1, 256:] = -math.inf
    undefined[1], undefined[3, 300], undefined[5, 300] = -math.inf, math.inf, math.nan
    inputs = {
        "[[-1, -2, -3]]": (torch.tensor([[-1.0, -2.0, -3.0]]), 256, 128, "float32"),
        "rows that fill their tile": (normal(70, 64), 64, 32, "float32"),
        "17×513 random scores": (normal(), 1024, 128, "float32"),
        "scores near -150, like GPT-2's": (normal() - 150, 1024, 128, "float32"),
        "scores near 1e6": (normal() + 1e6, 1024, 128, "float32"),
        "scores that all equal -1e9": (torch.full(RAGGED, -1e9), 1024, 128, "float32"),
        "rows with a spike of 200 at one end": (spiked, 1024, 128, "float32"),
        "masked rows": (masked, 1024, 128, "float32"),
        "rows with no softmax (torch gives NaN)": (undefined, 1024, 128, "float32"),
        "17×513 random scores in bfloat16": (normal() * 3, 1024, 128, "bfloat16"),
        "rows of 8,191 in float16": (normal(2, 8191), 8192, 256, "float16"),
    }
    return [
        Case(name, (x.to(getattr(torch, dtype)), *sizes, dtype), ROUNDED_ONCE.get(dtype, LEVEL_2_TOLERANCE))
        for name, (x, *sizes, dtype) in inputs.items()
    ]


def _in_one_tile(call: Callable[..., Any], x: torch.Tensor) -> Any:
    return call(x, max(256, 1 << (x.shape[1] - 1).bit_length()), 128, "float32")


def _extra_traffic(simulation: Simulation) -> str | None:
    least = 2 * simulation.inputs_after[0].nbytes
    moved = simulation.bytes_read + simulation.bytes_written
    if moved <= least:
        return None
    return f"the weights are right, but the kernel moved {moved:,} bytes where a copy moves {least:,}."


def _reads_again(evidence: Evidence) -> Finding | None:
    failures = evidence.failures
    if not all(
        each.simulation and each.fault and each.fault == _extra_traffic(each.simulation) for each in failures
    ):
        return None
    return Finding(
        "reads_again",
        "The kernel read values from global memory that it already had.",
        failures[0].sentence,
        "Once the sum is known, what does the tile hold? Could the weights come from that?",
    )


NUMBER = "09"
EXERCISES = [
    Exercise(
        id="unfused_bytes",
        title="Count an unfused softmax's bytes",
        function="unfused_bytes",
        parameters=("N", "M", "itemsize"),
        kind="function",
        cases=_matrices,
        reference=_traffic(8, 4),
        detectors=(
            slip(
                "reads_only",
                _traffic(5, 2),
                wording=("Only the reads were counted.", "Where does each line's result go?"),
            ),
            *(
                slip(
                    "columns_miscounted",
                    _traffic(8, columns),
                    wording=(
                        "The count is right for the matrices, but not for the two columns.",
                        "`m` and `s` hold N values each. Which lines write them, and which read them?",
                    ),
                )
                for columns in (0, 2)
            ),
            slip(
                "missed_trip",
                _traffic(7, 4),
                wording=(
                    "One transfer of a whole matrix is missing.",
                    "How many lines read `x`? And `terms`?",
                ),
            ),
            *(
                slip(
                    "wrong_itemsize", lambda n, m, _, size=size: _traffic(8, 4)(n, m, size), wording=_ITEMSIZE
                )
                for size in (1, 4)
            ),
        ),
        hints=(
            "Take one line at a time. It reads every tensor to the right of the `=`, and writes the one to "
            "the left.",
            "`x`, `shifted`, `terms` and the result have N * M values, and `m` and `s` have N. The first "
            "line moves N * M + N values.",
            "Whole matrices are read five times and written three times. Each of the two columns is written "
            "once and read once. Then turn values into bytes.",
        ),
    ),
    Exercise(
        id="row_in_registers",
        title="A softmax that reads each score once",
        function="tl_row_softmax",
        parameters=("A", "BLOCK_M", "THREADS", "dtype"),
        kind="kernel",
        full_size=(meta(8192, 4096, dtype=torch.float16), 4096, 128, "float16"),
        cases=_row_cases,
        reference=reference_softmax,
        judge_traffic=_extra_traffic,
        detectors=(
            _reads_again,
            low_precision_sum,
            softmax_mistakes(_in_one_tile, IN_ONE_TILE),
            rounded_early,
        ),
        hints=(
            "With one tile there is no loop over tiles and no merge. This is lesson 02's stable softmax, "
            "line by line, on a fragment.",
            "Allocate an fp32 tile of (1, BLOCK_M), and `m` and `s` of (1,). Load, padding with minus "
            "infinity; reduce; overwrite the tile with its exponentials; reduce; store. Only the load "
            "mentions A.",
            "All three loops are `for i, j in T.Parallel(1, BLOCK_M)`. The first loads `A[row, j]` where "
            "`j < M`. The second sets `tile[i, j] = T.exp2((tile[i, j] - m[i]) * LOG2_E)`. The third stores "
            "the tile divided by `s[i]` in `B[row, j]`, cast to `dtype`.",
        ),
    ),
    Exercise(
        id="achieved_bandwidth",
        title="From a time to a bandwidth",
        function="achieved_bandwidth",
        parameters=("N", "M", "itemsize", "microseconds"),
        kind="function",
        cases=_timed_matrices,
        reference=_bandwidth,
        tolerance=Tolerance(1e-6),
        detectors=(
            slip(
                "one_way_only",
                _scaled_bandwidth(0.5),
                wording=("Only half of the bytes were counted.", "The scores come in. What goes out?"),
            ),
            *(
                slip(
                    "wrong_units",
                    _scaled_bandwidth(factor),
                    wording=(
                        "The digits are right, but the unit is wrong.",
                        "1 TB/s is 1e12 bytes a second. How many bytes is that in a microsecond?",
                    ),
                )
                for factor in (1e-6, 1e-3, 1e3, 1e6, 1e12)
            ),
            *(
                slip(
                    "wrong_itemsize",
                    lambda n, m, _, us, size=size: _bandwidth(n, m, size, us),
                    wording=_ITEMSIZE,
                )
                for size in (1, 4)
            ),
        ),
        hints=(
            "This is lesson 06's least time in reverse: you know the time, and want the speed.",
            "Count only the bytes that no softmax can avoid: one read and one write of each value.",
            "Divide `2 * N * M * itemsize` by the time. A million bytes a microsecond is 1 TB/s.",
        ),
    ),
    Exercise(
        id="widest_load",
        title="The widest load that every row allows",
        function="widest_load",
        parameters=("M", "itemsize"),
        kind="function",
        cases=_widths,
        reference=lambda m, itemsize: math.gcd(16, m * itemsize),
        detectors=(
            slip(
                "values_not_bytes",
                lambda m, itemsize: math.gcd(16, m * itemsize) // itemsize,
                wording=("That is the number of values in a load.", "How many bytes do they take up?"),
            ),
            slip("wrong_itemsize", lambda m, _: math.gcd(16, m), wording=_ITEMSIZE),
            slip(
                "all_or_nothing",
                lambda m, itemsize: itemsize if m * itemsize % 16 else 16,
                wording=(
                    "Where 16 bytes do not fit, you went straight to single values.",
                    "Which sizes lie in between?",
                ),
            ),
            slip(
                "load_too_wide",
                lambda m, itemsize: m * itemsize & -(m * itemsize),
                wording=("That load would be aligned, but does not exist.", "How wide is the widest load?"),
            ),
        ),
        hints=(
            "Row 0 starts at address 0, which suits every load. At what address does row 1 start?",
            "If a load's size divides the length of a row in bytes, it divides the start of every row.",
            "Try 16, 8, 4 and 2 in that order, and return the first that divides `M * itemsize`.",
        ),
    ),
]
