"""Lesson 03: softmax in tiles, and the merge that saves a pass."""

import math

import torch

from ...checking.contract import Case, Exercise, Tolerance
from ...checking.diagnosis import adapters
from ...checking.diagnosis.bases import wrong_bases
from ...checking.diagnosis.softmax import merge_mistakes, softmax_mistakes
from ...checking.small_cases import spelled_out
from ...checking.softmax_cases import LARGE_SCORES, as_wide_as_gpt2, level_1_matrices, rows_far_apart
from ...execution.shortcuts import LOG_SUM_EXP, SOFTMAX
from .diagnosis import ignores_tiles, misses_two_passes


def _tiled_cases(generator: torch.Generator) -> list[Case]:
    def in_tiles(name: str, x: torch.Tensor, width: int) -> Case:
        [case] = spelled_out([Case(name, (x,))])
        return Case(f"{case.name}, in tiles of {width}", (x, width), LARGE_SCORES)

    return [
        in_tiles("a rising row", torch.tensor([[0.0, 1.0, 2.0, 3.0]]), 2),
        in_tiles("a falling row", torch.tensor([[3.0, 2.0, 1.0, 0.0]]), 2),
        in_tiles("a ragged row of negative scores", torch.tensor([[-1.0, -2.0, -3.0]]), 2),
        in_tiles("a row that drops by 100", torch.tensor([[100.0, 99.0, 0.0, 1.0]]), 2),
        in_tiles("a row that jumps by 100", torch.tensor([[0.0, 1.0, 100.0, 99.0]]), 2),
        in_tiles("one rising row and one falling", torch.tensor([[0.0, 2.0, 4.0], [5.0, 3.0, 1.0]]), 1),
        in_tiles(rows_far_apart().name, rows_far_apart().args[0], 2),
        in_tiles("5 random rows of 23", 3 * torch.randn(5, 23, generator=generator), 4),
        *(Case(case.name, (*case.args, 256), case.tolerance) for case in level_1_matrices(generator)),
        in_tiles("a row as wide as GPT-2's", as_wide_as_gpt2(generator).args[0], 8192),
    ]


def _partial_result(part: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    m = part.amax(dim=1, keepdim=True)
    return m, torch.exp(part - m).sum(dim=1, keepdim=True)


def _pairs_of_partial_results(generator: torch.Generator) -> list[Case]:
    listed = {
        "a maximum that rises": ([1.0], [2.0], [3.0], [1.5]),
        "a maximum that falls": ([3.0], [1.5], [1.0], [2.0]),
        "equal maxima": ([2.0], [3.0], [2.0], [4.0]),
        "maxima near -150": ([-150.0], [2.0], [-149.0], [3.0]),
        "maxima near 1000": ([1000.0], [2.0], [999.0], [3.0]),
        "a first maximum 200 above the second": ([100.0], [2.0], [-100.0], [3.0]),
        "a second maximum 200 above the first": ([-100.0], [2.0], [100.0], [3.0]),
        "an empty first part": ([-math.inf], [0.0], [-2.0], [3.0]),
        "an empty second part": ([-2.0], [3.0], [-math.inf], [0.0]),
        "two rows that lie 300 apart": ([150.0, -150.0], [2.0, 1.0], [149.0, -148.0], [3.0, 4.0]),
        "two rows whose larger maxima are on different sides": (
            [0.0, 5.0],
            [2.0, 1.0],
            [1.0, 3.0],
            [1.0, 4.0],
        ),
    }
    rows = {
        "random rows": 3 * torch.randn(9, 13, generator=generator),
        "rising rows": torch.randn(9, 13, generator=generator) + torch.arange(13),
    }
    return [Case(name, tuple(map(torch.tensor, values))) for name, values in listed.items()] + [
        Case(f"{name} of 13, cut after column 8", (*_partial_result(x[:, :8]), *_partial_result(x[:, 8:])))
        for name, x in rows.items()
    ]


def _merge_cases(generator: torch.Generator) -> list[Case]:
    return spelled_out(_pairs_of_partial_results(generator))


def _lse_cases(generator: torch.Generator) -> list[Case]:
    cases = []
    for case in _pairs_of_partial_results(generator):
        max_a, sum_a, max_b, sum_b = case.args
        cases.append(Case(f"the LSEs for {case.name}", (max_a + sum_a.log(), max_b + sum_b.log())))
    return spelled_out(cases)


def _base_two_cases(generator: torch.Generator) -> list[Case]:
    rows = {
        "one row": torch.tensor([[2.0, 1.0, -1.0]]),
        "a square matrix": torch.tensor([[0.0, 1.0], [4.0, 2.0]]),
        "scores near 100": torch.randn(3, 7, generator=generator) + 100,
        "scores near -150, like GPT-2's": 3 * torch.randn(5, 301, generator=generator) - 150,
    }
    return spelled_out(
        [
            Case(name, (x, (torch.logsumexp(x.double(), dim=1, keepdim=True) / math.log(2)).float()))
            for name, x in rows.items()
        ]
    )


def _softmax(x: torch.Tensor, _tile_width: int) -> torch.Tensor:
    return torch.softmax(x, dim=1)


def _merge_stats(
    max_a: torch.Tensor, sum_a: torch.Tensor, max_b: torch.Tensor, sum_b: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    m = torch.maximum(max_a, max_b)
    return m, sum_a * torch.exp(max_a - m) + sum_b * torch.exp(max_b - m)


def _merge_lse(lse_a: torch.Tensor, lse_b: torch.Tensor) -> torch.Tensor:
    return torch.logaddexp(lse_a, lse_b)


def _weights_from_lse2(x: torch.Tensor, lse2: torch.Tensor) -> torch.Tensor:
    return torch.exp(x - lse2 * math.log(2))


NUMBER = "03"
EXERCISES = [
    Exercise(
        id="three_pass_softmax",
        title="Three passes",
        function="three_pass_softmax",
        parameters=("x", "BLOCK_M"),
        kind="function",
        cases=_tiled_cases,
        reference=_softmax,
        detectors=(softmax_mistakes(adapters.in_tiles),),
        remarks=(ignores_tiles,),
        forbidden=SOFTMAX,
        hints=(
            "Write `for columns in tiles:` three times. `m` and `s` are (N, 1) columns.",
            "Start `s` at 0 and `m` at minus infinity. Starting `m` at 0 is wrong for negative scores.",
            "Pass 1 takes `torch.maximum` of `m` and the tile's `amax`. Pass 2 adds the row sums of "
            "`torch.exp(tile - m)` to `s`. Pass 3 fills `weights[:, columns]` in a `torch.empty_like(x)`.",
        ),
    ),
    Exercise(
        id="merge_stats",
        title="Merge two partial results",
        function="merge_stats",
        parameters=("max_a", "sum_a", "max_b", "sum_b"),
        kind="function",
        cases=_merge_cases,
        reference=_merge_stats,
        detectors=(merge_mistakes(adapters.from_merged_stats),),
        hints=(
            "Find the new maximum first. `torch.maximum` chooses for each row; Python's `max` cannot.",
            "A sum is rescaled by exp(its own maximum - the new maximum). Rescale both sums. The side with "
            "the larger maximum gets a factor of 1, so you need no `if`.",
            "If `m` is the new maximum, side a contributes `sum_a * torch.exp(max_a - m)`. Add side b's part, "
            "and return `m` and that sum.",
        ),
    ),
    Exercise(
        id="online_softmax",
        title="Two passes",
        function="online_softmax",
        parameters=("x", "BLOCK_M"),
        kind="function",
        cases=_tiled_cases,
        reference=_softmax,
        detectors=(softmax_mistakes(adapters.in_tiles),),
        remarks=(misses_two_passes,),
        forbidden=SOFTMAX,
        hints=(
            "Start from your three passes. The last loop stays as it is, and the first two become one.",
            "Rescaling needs the old maximum and the new one together. Call the new one `new_m`, and "
            "overwrite `m` only after `s` is updated.",
            "For each tile: find `new_m`; multiply `s` by `torch.exp(m - new_m)`; add the row sums of "
            "`torch.exp(tile - new_m)`; then set `m = new_m`.",
        ),
    ),
    Exercise(
        id="merge_lse",
        title="Merge two LSEs",
        function="merge_lse",
        parameters=("lse_a", "lse_b"),
        kind="function",
        cases=_lse_cases,
        reference=_merge_lse,
        # A logarithm can be nearly zero, where a relative tolerance alone would allow no rounding.
        tolerance=Tolerance(2e-6, 1e-5),
        detectors=(merge_mistakes(adapters.from_merged_lses),),
        forbidden=LOG_SUM_EXP,
        hints=(
            "Treat the two LSEs as a row of two scores. What are that row's m and s?",
            "Shift by the larger of the two. If you always shift by the same one, the other can overflow.",
            "With `larger = torch.maximum(lse_a, lse_b)`, add the exponentials of `lse_a - larger` and "
            "`lse_b - larger`, take the log, and add `larger` back.",
        ),
    ),
    Exercise(
        id="weights_from_lse2",
        title="The second pass, in base 2",
        function="weights_from_lse2",
        parameters=("x", "lse2"),
        kind="function",
        cases=_base_two_cases,
        reference=_weights_from_lse2,
        tolerance=LARGE_SCORES,
        detectors=wrong_bases(lambda x, lse2: (x, lse2)),
        forbidden=LOG_SUM_EXP,
        hints=(
            "In base e, a weight is exp(x - LSE). Change each part of that to base 2.",
            "One of `x` and `lse2` is already in base 2. You must convert the other.",
            "Multiply only `x` by `LOG2_E`. Subtract `lse2` before you call `torch.exp2`.",
        ),
    ),
]
