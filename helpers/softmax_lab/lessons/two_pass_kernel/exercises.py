"""Lesson 05: each pass alone, then the two-pass softmax kernel."""

import math

import torch

from ...checking.contract import Case, Exercise, Tolerance, meta
from ...checking.diagnosis import adapters
from ...checking.diagnosis.bases import wrong_bases
from ...checking.diagnosis.softmax import softmax_mistakes, spike_remark
from ...checking.softmax_cases import in_other_tiles, level_1, tall_cases

LOG2_E = math.log2(math.e)


def _base_2_lse(scores: torch.Tensor) -> torch.Tensor:
    return torch.logsumexp(scores, dim=1) * LOG2_E


def _row_cases(generator: torch.Generator) -> list[Case]:
    """Four shapes only, since a GPU compiles once for each."""
    tile_number = torch.arange(10) // 4
    one_tile = torch.tensor([[1.0, 2.0, 3.0, 4.0], [2.0, 0.0, 5.0, 1.0]])

    def small() -> torch.Tensor:
        return torch.randn(3, 10, generator=generator)

    def large() -> torch.Tensor:
        return torch.randn(17, 513, generator=generator)

    return [
        Case("rows of one tile", (one_tile, 1, 4)),
        Case("scores near 100", (one_tile + 99, 1, 4)),
        Case("rows that end inside their third tile", (small(), 2, 4)),
        Case("rows that rise by 100 per tile", (small() + 100 * tile_number, 2, 4)),
        Case("rows that fall by 100 per tile", (small() - 100 * tile_number, 2, 4)),
        Case("17 random rows of 513", (large(), 8, 512)),
        Case("scores near -150, like GPT-2's", (large() - 150, 8, 512)),
        *tall_cases(generator),
    ]


def _weights_cases(generator: torch.Generator) -> list[Case]:
    def with_lse(case: Case) -> Case:
        scores, *block_sizes = case.args
        return Case(case.name, (scores, _base_2_lse(scores.double()).float(), *block_sizes))

    return [with_lse(case) for case in _row_cases(generator)]


NUMBER = "05"
EXERCISES = [
    Exercise(
        id="row_lse_kernel",
        title="The first pass: each row's LSE",
        function="tl_row_lse",
        parameters=("A", "BLOCK_N", "BLOCK_M"),
        kind="kernel",
        full_size=(meta(8192, 4096), 16, 256),
        cases=_row_cases,
        reference=lambda a, block_n, block_m: _base_2_lse(a),
        # An absolute error in an LSE is a relative error in the weights, so the absolute tolerance matters most.
        tolerance=Tolerance(1e-6, 1e-4),
        detectors=(softmax_mistakes(adapters.from_lse_kernel),),
        hints=(
            "Take the three formulas in order. For each, ask whether it makes one value per row or one per "
            "element, and whether it needs a reduction.",
            "Five steps: reduce the tile into `shift`; set `shift` to `lse` where that is larger; replace "
            "each element of the tile by its shifted `T.exp2`; reduce into `tile_sum`; update `lse`. Each "
            "step that is not a reduction gets its own `T.Parallel` loop.",
            "After `T.reduce_max(tile, shift, dim=1)`, set `shift[i] = T.max(shift[i], lse[i])`. Then "
            "`tile[i, j] = T.exp2(tile[i, j] - shift[i])` and `T.reduce_sum`. The old LSE enters the last "
            "formula as `T.exp2(lse[i] - shift[i])`.",
        ),
    ),
    Exercise(
        id="weights_kernel",
        title="The second pass: write the weights",
        function="tl_weights",
        parameters=("A", "LSE", "BLOCK_N", "BLOCK_M"),
        kind="kernel",
        full_size=(meta(8192, 4096), meta(8192), 16, 256),
        cases=_weights_cases,
        reference=lambda a, lse, block_n, block_m: torch.exp2(a * LOG2_E - lse[:, None]),
        # Exponents reach 440 before the subtraction, where fp32 values lie 3e-5 apart.
        tolerance=Tolerance(1e-4, 2e-38),
        detectors=wrong_bases(lambda a, lse, *block_sizes: (a, lse[:, None])),
        hints=(
            "Use the first pass's loop over the tiles. Which of its steps remain if nothing is reduced?",
            "The loop over tiles holds two `T.Parallel(BLOCK_N, BLOCK_M)` loops: one loads, and one "
            "stores. `lse` is a fragment, so its index is the row within the block.",
            "Load `tile[i, j]` from row `block * BLOCK_N + i` and column `k * BLOCK_M + j`. B at that place "
            "is `T.exp2` of the score times `LOG2_E`, minus `lse[i]`.",
        ),
    ),
    Exercise(
        id="two_pass_kernel",
        title="The two-pass softmax kernel",
        function="tl_softmax",
        parameters=("A", "BLOCK_N", "BLOCK_M"),
        kind="kernel",
        full_size=(meta(8192, 4096), 16, 256),
        cases=lambda generator: [*level_1(generator), in_other_tiles(generator)],
        reference=lambda a, block_n, block_m: torch.softmax(a, dim=1),
        detectors=(softmax_mistakes(adapters.kernel),),
        remarks=(spike_remark(adapters.kernel),),
        hints=(
            "One `T.Kernel` holds both passes, one after the other. What does the first leave in a fragment "
            "that the second needs?",
            "Allocate the tile and three fragments of BLOCK_N values, and start `lse` at minus infinity. The "
            "two loops over the tiles have the same indentation: the second starts when the first has ended. "
            "It reads A again, because the tile holds only the last piece of the row.",
            "Take the body of `tl_row_lse` up to its final store, and follow it with the `T.Serial` loop of "
            "`tl_weights`. Pad with minus infinity in the first pass, and multiply by `LOG2_E` in both.",
        ),
    ),
]
