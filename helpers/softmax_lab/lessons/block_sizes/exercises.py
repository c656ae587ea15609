"""Lesson 06: counting what a choice of block sizes costs."""

import torch

from ...checking.contract import Case, Exercise, Tolerance
from .tiling import Tiling

_SIZES = ("N", "M", "BLOCK_N", "BLOCK_M")


def _tilings(_: torch.Generator) -> list[Case]:
    return [
        Case(f"a {rows}×{columns} matrix in {block_n}×{block_m} tiles", (rows, columns, block_n, block_m))
        for rows, columns, block_n, block_m in [
            (4, 12, 2, 4),
            (5, 8, 2, 4),
            (4, 9, 2, 4),
            (5, 9, 2, 4),
            (37, 5, 8, 2),
            (3, 7, 16, 256),
            (1, 1, 1, 1),
            (64, 4096, 16, 256),
            (8, 50257, 16, 1024),
        ]
    ]


def _blocks_and_steps(*sizes: int) -> tuple[int, int]:
    tiling = Tiling(*sizes)
    return tiling.blocks, tiling.steps


def _transfers(_: torch.Generator) -> list[Case]:
    return [
        Case(f"a {rows}×{columns} matrix at {speed} TB/s", (rows, columns, speed))
        for rows, columns, speed in [
            (1000, 1000, 1.0),
            (1000, 1000, 2.0),
            (64, 4096, 0.32),
            (4096, 4096, 3.35),
            (7, 3, 3.35),
        ]
    ]


NUMBER = "06"
EXERCISES = [
    Exercise(
        id="blocks_and_steps",
        title="Count the blocks and their steps",
        function="blocks_and_steps",
        parameters=_SIZES,
        kind="function",
        cases=_tilings,
        reference=_blocks_and_steps,
        tolerance=Tolerance(0.0),
        hints=(
            "Only rows are divided among blocks. Only columns decide how many tiles a block visits.",
            "Leftover rows still need a whole block, and leftover columns a whole tile. Round up.",
            "There are math.ceil(N / BLOCK_N) blocks. Count a row's tiles the same way, once per pass.",
        ),
    ),
    Exercise(
        id="padding_share",
        title="The share of the tiles that is padding",
        function="padding_share",
        parameters=_SIZES,
        kind="function",
        cases=_tilings,
        reference=lambda *sizes: Tiling(*sizes).padding_share,
        tolerance=Tolerance(1e-6, 1e-9),
        hints=(
            "Together the tiles cover a rectangle that is at least as large as the matrix. How large?",
            "Round N up to a multiple of BLOCK_N, and M to one of BLOCK_M. Multiply the two.",
            "The height is math.ceil(N / BLOCK_N) * BLOCK_N. Only N * M of the elements are scores.",
        ),
    ),
    Exercise(
        id="least_time",
        title="The least time that any softmax needs",
        function="least_time",
        parameters=("N", "M", "terabytes_per_second"),
        kind="function",
        cases=_transfers,
        reference=lambda rows, columns, speed: 8 * rows * columns / (speed * 1e6),
        tolerance=Tolerance(1e-6),
        hints=(
            "Count bytes first. Even a perfect kernel has to read every score and write every weight.",
            "Each of the N * M values costs 4 bytes in and 4 bytes out. Time is bytes divided by speed.",
            "1 TB/s is 1e12 bytes a second, which is 1e6 bytes a microsecond.",
        ),
    ),
]
