"""Lesson 07: shrink a failure, fix the merge, write the robust kernel, and test other people's."""

import math
from typing import Any

import torch

from ...checking.contract import Case, Exercise, meta
from ...checking.diagnosis import adapters
from ...checking.diagnosis.softmax import merge_mistakes, softmax_mistakes
from ...checking.softmax_cases import in_other_tiles, level_2, reference_softmax
from . import fault_matrix


def _judge_tiny_failure(_case: Case, x: Any) -> str | None:
    if why := fault_matrix.problem_with_input(x):
        return f"the result {why}"
    if x.shape != (1, 8):
        return f"the result has shape {tuple(x.shape)}, not (1, 8)."
    if not (x.abs() <= 1000).all():
        return "every score should lie between -1000 and 1000, with no mask and no NaN."
    total = float(fault_matrix.simulated(fault_matrix.TAUGHT_UPDATE, x, 1, 4).sum())
    return (
        None
        if total == 0
        else f"the kernel does not give all zeros: its weights sum to {total:.4g}, not to 0."
    )


def _judge_inputs(_case: Case, inputs: Any) -> str | None:
    if why := fault_matrix.problem_with_inputs(inputs):
        return why
    exposed = {letter for letters in fault_matrix.exposed_by(inputs).values() for letter in letters}
    missed = [
        f"{letter}, which {each.hint}"
        for letter, each in fault_matrix.FAULTY_KERNELS.items()
        if letter not in exposed
    ]
    if not missed:
        return None
    total = len(fault_matrix.FAULTY_KERNELS)
    return f"your inputs expose {len(exposed)} of {total}. Not yet exposed: {'; '.join(missed)}."


def _merge_cases(generator: torch.Generator) -> list[Case]:
    def states(*values: float) -> tuple[torch.Tensor, ...]:
        return tuple(torch.tensor([value], dtype=torch.float32) for value in values)

    maxima, sums = torch.randn(2, 16, generator=generator) * 5, torch.rand(2, 16, generator=generator) + 1
    maxima[0, :6] = maxima[1, 3:9] = -math.inf
    sums[maxima.isinf()] = 0
    return [
        Case("two ordinary states", states(1, 2, 3, 1.5)),
        Case("an empty state, then a real one", states(-math.inf, 0, -500, 2)),
        Case("a real state, then an empty one", states(500, 2, -math.inf, 0)),
        Case("two empty states", states(-math.inf, 0, -math.inf, 0)),
        Case("two maxima of -3e38", states(-3e38, 2, -3e38, 3)),
        Case("16 rows, some of them empty", (maxima[0], sums[0], maxima[1], sums[1])),
    ]


def _merged(*states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    maxima, sums = torch.stack(states[::2]), torch.stack(states[1::2])
    m = maxima.amax(dim=0)
    return m, (sums * torch.exp(maxima - m)).nansum(dim=0)


NUMBER = "07"
EXERCISES = [
    Exercise(
        id="tiny_failure",
        title="Shrink the failure to eight scores",
        function="tiny_failure",
        parameters=(),
        kind="function",
        cases=lambda _: [Case("your row, in tiles of 4", ())],
        reference=lambda: None,
        judge=_judge_tiny_failure,
        hints=(
            "The table points to the update of `lse`. Which part of that line can overflow when `lse` and `t` "
            "are both ordinary numbers?",
            "`exp2(lse - t)` overflows once `lse - t` reaches 128. `lse` stands for the tiles so far, and "
            "`t` for the newest. Which of the two tiles needs the large score?",
            "Start from `torch.zeros(1, 8)`, and raise one score of the first tile by more than 128 / "
            "log2(e).",
        ),
    ),
    Exercise(
        id="merge_masked",
        title="A merge that survives empty states",
        function="merge_masked",
        parameters=("max_a", "sum_a", "max_b", "sum_b"),
        kind="function",
        cases=_merge_cases,
        reference=_merged,
        detectors=(merge_mistakes(adapters.from_merged_stats),),
        hints=(
            "Only one case goes wrong in lesson 03's merge. What does it subtract when both "
            "maxima are minus infinity?",
            "Use two values. The maximum that you return may be minus infinity. The shift that you "
            "subtract must not be.",
            "With `m = torch.maximum(max_a, max_b)`, take `shift = torch.where(m == -math.inf, 0.0, m)`. "
            "Rescale both sums by `shift`, and return `m` with their total.",
        ),
    ),
    Exercise(
        id="robust_kernel",
        title="A softmax kernel for masks, spikes and large offsets",
        function="tl_softmax",
        parameters=("A", "BLOCK_N", "BLOCK_M"),
        kind="kernel",
        full_size=(meta(8192, 4096), 16, 256),
        cases=lambda generator: [*level_2(generator), in_other_tiles(generator)],
        reference=reference_softmax,
        detectors=(softmax_mistakes(adapters.kernel),),
        hints=(
            "Start from lesson 05's kernel, and replace `lse` with two fragments, `m` and `s`. Load "
            "the scores unscaled. Multiply by `LOG2_E` only after each subtraction.",
            "For each tile: load it, padded with minus infinity; find the new maximum; choose a shift that "
            "is never minus infinity; sum the shifted exponentials; rescale `s` with the old `m`, and add; "
            "only then replace `m`. The second pass divides by `s`.",
            "`shift[i] = T.if_then_else(new_m[i] == -T.infinity(T.float32), 0.0, new_m[i])`, then `s[i] = "
            "s[i] * T.exp2((m[i] - shift[i]) * LOG2_E) + tile_sum[i]` and `m[i] = new_m[i]`. A weight is "
            "`T.exp2((tile[i, j] - m[i]) * LOG2_E) / s[i]`.",
        ),
    ),
    Exercise(
        id="exposing_inputs",
        title="Inputs that expose seven faulty kernels",
        function="exposing_inputs",
        parameters=(),
        kind="function",
        cases=lambda _: [Case(f"the {len(fault_matrix.FAULTY_KERNELS)} faulty kernels", ())],
        reference=lambda: None,
        judge=_judge_inputs,
        variant_caller=None,  # judging one result takes dozens of simulations
        hints=(
            "Begin with the inputs that broke kernels in this lesson. A tile is 256 wide here, so a bug "
            "between tiles needs a row wider than that.",
            "Then ask what lesson 05's check never tried. Its scores were finite and no lower than -1000, "
            "and its widest row had 4096 columns. Padding exists only when the width is not a multiple of 256.",
            "Try a spike in the first tile; a first tile of minus infinity; random scores plus 1e6; 300 "
            "columns of -1e9; a row with one NaN; and a row of 5000 columns.",
        ),
    ),
]
