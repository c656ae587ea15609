"""Lesson 15: right but slow kernels, mended by their counts.

A GPU compiles once for each shape, so there are few. One of them has rows as wide as at full size, where a kernel
may choose other sizes.
"""

import math
from collections.abc import Callable
from typing import Any

import torch

from ...checking.contract import Case, Exercise
from ...checking.diagnosis import adapters
from ...checking.diagnosis.evidence import slip
from ...checking.diagnosis.softmax import softmax_mistakes
from ...checking.softmax_cases import level_1_tolerance, reference_softmax
from ...profiling.requests import BANKS, SECTOR
from ...simulator.warps import WARP
from . import diagnosis
from .diagnosis import judged_by

SQUARE = torch.empty(4096, 4096, device="meta")
WIDE = torch.empty(2048, 15360, device="meta")  # a row fits the 64 KiB of shared memory that a T4 has
SHORT = torch.empty(131072, 128, device="meta")
_HALF_A_CARD = 4096  # warps: a smaller grid cannot reach the occupancy that is asked for


def _strides(_: torch.Generator) -> list[Case]:
    pairs = [
        (1, 4),
        (2, 4),
        (3, 4),
        (8, 4),
        (9, 4),
        (4096, 4),
        (1, 2),
        (5, 2),
        (17, 2),
        (1, 8),
        (3, 1),
        (0, 4),
    ]
    return [Case(f"a stride of {stride} with {size}-byte elements", (stride, size)) for stride, size in pairs]


def _sectors(stride: int, itemsize: int, sector: int = SECTOR, lanes: int = WARP) -> int:
    return len({lane * stride * itemsize // sector for lane in range(lanes)})


def _row_lengths(_: torch.Generator) -> list[Case]:
    return [
        Case(f"rows of {length} words", (length,)) for length in (32, 33, 34, 36, 40, 48, 64, 1, 6, 35, 100)
    ]


def _passes(row_length: int) -> int:
    return math.gcd(row_length, BANKS)


def _matrices(generator: torch.Generator) -> list[Case]:
    shapes = [(133, 37), (37, 301), (32, SQUARE.shape[1])]
    return [
        Case("[[1, 2, 3], [4, 5, 6]]", (torch.arange(1.0, 7.0).reshape(2, 3),)),
        *(Case(f"a random {n}×{m} matrix", (torch.randn(n, m, generator=generator),)) for n, m in shapes),
    ]


def _scores(generator: torch.Generator, *shapes: tuple[int, int]) -> list[Case]:
    inputs = {"[[-1, -2, -3]]": torch.tensor([[-1.0, -2.0, -3.0]])}
    for n, m in shapes:
        inputs[f"a random {n}×{m} matrix"] = torch.randn(n, m, generator=generator)
    for n, m in shapes[:2]:
        levels = (torch.arange(n) % 3 - 1)[:, None] * 150
        inputs[f"{n} rows of {m} that sit at -150, 0 and 150"] = (
            torch.randn(n, m, generator=generator) + levels
        )
        spiked = torch.randn(n, m, generator=generator)
        spiked[torch.arange(n), torch.linspace(0, m - 1, n).long()] = 100
        inputs[f"{n} rows of {m}, each with one score of 100"] = spiked
    return [Case(name, (x,), level_1_tolerance(x)) for name, x in inputs.items()]


def _tile_width(x: torch.Tensor, least: int) -> int:
    return max(least, 1 << (x.shape[1] - 1).bit_length())


def _short_rows(generator: torch.Generator) -> list[Case]:
    cases = []
    for case in _scores(generator, (70, 37), (5, 201), (64, SHORT.shape[1])):
        block_m = _tile_width(case.args[0], 128)
        cases.append(Case(f"{case.name} with BLOCK_M={block_m}", (*case.args, block_m), case.tolerance))
    return cases


def _in_one_tile(call: Callable[..., Any], x: torch.Tensor) -> Any:
    return call(x, _tile_width(x, 256))


NUMBER = "15"
EXERCISES = [
    Exercise(
        id="sectors_touched",
        title="Count a warp's sectors",
        function="sectors_touched",
        parameters=("stride", "itemsize"),
        kind="function",
        cases=_strides,
        reference=_sectors,
        detectors=(
            *(
                slip(
                    "wrong_itemsize",
                    lambda stride, _, size=size: _sectors(stride, size),
                    wording=(
                        "The size of an element was not taken from `itemsize`.",
                        "A stride counts elements, and a sector counts bytes. At which byte does lane 1 read?",
                    ),
                )
                for size in (1, 4)
            ),
            *(
                slip(
                    "gaps_counted",
                    span,
                    wording=(
                        "Sectors that lie between the lanes' elements were counted too.",
                        "Each lane reads one element. How many sectors can 32 lanes touch at most?",
                    ),
                )
                for span in (
                    lambda stride, size: stride * size,
                    lambda stride, size: max(1, stride * size),
                    lambda stride, size: (WARP - 1) * stride * size // SECTOR + 1,
                )
            ),
            slip(
                "no_sector_at_all",
                lambda stride, size: min(WARP, stride * size),
                wording=(
                    "The count is right, except when every lane reads the same element.",
                    "With a stride of 0, how many sectors must memory still deliver?",
                ),
            ),
            slip(
                "shared_sectors_counted",
                lambda *_: WARP,
                wording=(
                    "A sector was counted once for each lane that touches it.",
                    "Lanes 0 and 1 may read from the same sector. How often is it delivered?",
                ),
            ),
        ),
        hints=(
            "Take one lane at a time. At which byte does its element start, and which sector holds that byte?",
            "A lane's element starts at byte `lane * stride * itemsize`. Dividing by 32 with `//` gives the "
            "number of its sector. Several lanes may get the same number.",
            "Put the sector numbers of all the lanes in `range(32)` into a `set`, which keeps each only once, "
            "and return its `len`.",
        ),
    ),
    Exercise(
        id="coalesced_kernel",
        title="Coalesce a kernel",
        function="tl_fast_double",
        parameters=("A",),
        kind="kernel",
        cases=_matrices,
        reference=lambda a: 2 * a,
        full_size=(SQUARE,),
        judge_counts=judged_by(SQUARE.numel(), diagnosis.coalesced, diagnosis.read_once),
        hints=(
            "In one request, `k` and `warp` are the same for all 32 threads. Only `lane` differs. Which elements "
            "of the tile does a warp of the slow kernel read?",
            "Neighbours in memory are in the same row, and in neighbouring columns. So `lane` should choose "
            "the column.",
            "Exchange the two values in the line that sets `i` and `j`. Then a warp takes one row of the tile "
            "in each step.",
        ),
    ),
    Exercise(
        id="bank_passes",
        title="Count the passes over the banks",
        function="bank_passes",
        parameters=("row_length",),
        kind="function",
        cases=_row_lengths,
        reference=_passes,
        detectors=(
            slip(
                "banks_counted",
                lambda length: BANKS // _passes(length),
                wording=(
                    "That is the number of banks in use, not the number of passes.",
                    "Different banks work at the same time. How long is the longest queue at one bank?",
                ),
            ),
            slip(
                "first_pass_left_out",
                lambda length: _passes(length) - 1,
                wording=(
                    "Only the extra passes were counted.",
                    "How many passes does a request take when it has no conflict?",
                ),
            ),
            slip(
                "all_or_nothing",
                lambda length: 1 if length % BANKS else BANKS,
                wording=(
                    "Conflicts were found only where all the lanes meet in one bank.",
                    "With rows of 34 words, which bank does lane 0 use? And lane 16?",
                ),
            ),
        ),
        hints=(
            "Which word does each lane read, and which bank holds that word?",
            "A lane reads word `lane * row_length`, and its bank is the remainder after dividing by 32. All "
            "banks work at once, so the busiest one sets the number of passes.",
            "Make a list of the 32 lanes' banks. `banks.count(bank)` says how many lanes want one bank. Return "
            "the largest such count.",
        ),
    ),
    Exercise(
        id="transpose_kernel",
        title="A transpose without bank conflicts",
        function="tl_transpose",
        parameters=("A",),
        kind="kernel",
        cases=_matrices,
        reference=lambda a: a.T,
        full_size=(SQUARE,),
        judge_counts=judged_by(
            SQUARE.numel(), diagnosis.coalesced, diagnosis.no_bank_conflicts, diagnosis.read_once
        ),
        hints=(
            "The warp must still read a column of the tile. What decides the banks that a column lies in?",
            "Which row length above 32 gives one pass in your `bank_passes`? The tile may have a column that "
            "nothing ever uses.",
            "Allocate the tile with 32 rows of 33 words, and leave every index as it is.",
        ),
    ),
    Exercise(
        id="occupancy_kernel",
        title="Fill the multiprocessor",
        function="tl_wide_softmax",
        parameters=("A",),
        kind="kernel",
        cases=lambda generator: _scores(generator, (37, 5), (5, 1301), (2, WIDE.shape[1])),
        reference=reference_softmax,
        detectors=(softmax_mistakes(adapters.whole),),
        full_size=(WIDE,),
        judge_counts=judged_by(
            WIDE.numel(),
            diagnosis.enough_warps,
            diagnosis.read_once,
            diagnosis.coalesced,
            diagnosis.fits_in_registers,
            warps=_HALF_A_CARD,
        ),
        hints=(
            "The row's shared memory decides how many blocks fit. What decides how many warps each block brings?",
            "Three blocks fit, and 50% is 32 warps. A block can have up to 1,024 threads, and a reduction "
            "needs a power of two. The new threads also need scores of their own in each step.",
            "Start 512 threads, and make `width` 512 too. Nothing else has to change.",
        ),
    ),
    Exercise(
        id="roofline_kernel",
        title="A softmax at the roof",
        function="tl_short_softmax",
        parameters=("A", "BLOCK_M"),
        kind="kernel",
        cases=_short_rows,
        reference=reference_softmax,
        detectors=(softmax_mistakes(_in_one_tile),),
        full_size=(SHORT, SHORT.shape[1]),
        judge_counts=judged_by(
            SHORT.numel(),
            diagnosis.little_arithmetic,
            diagnosis.coalesced,
            diagnosis.read_once,
            diagnosis.enough_warps,
            diagnosis.fits_in_registers,
            elements_a_block=512,
            warps=_HALF_A_CARD,
        ),
        hints=(
            "The slow kernel computes a new sum for every weight. Lesson 02's stable softmax needs one maximum "
            "and one sum for the whole row.",
            "Keep 8 rows a block, in a fragment of (8, BLOCK_M). It holds the whole rows, so you need no loop "
            "over tiles and no shared memory. Load, reduce, take exponentials, reduce, store.",
            "Load with minus infinity where `j < M` is false. `T.reduce_max` into `m`; set "
            "`tile[i, j] = T.exp(tile[i, j] - m[i])`; `T.reduce_sum` into `s`; store `tile[i, j] / s[i]`.",
        ),
    ),
]
