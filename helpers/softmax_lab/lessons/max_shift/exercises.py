"""Lesson 02: the limits of exp, and the shift by the row's maximum."""

import math
from dataclasses import replace

import torch

from ...checking.contract import Case, Exercise, Tolerance
from ...checking.diagnosis import adapters
from ...checking.diagnosis.evidence import slip
from ...checking.diagnosis.softmax import IN_WHOLE_ROWS, softmax_mistakes
from ...checking.small_cases import spelled_out
from ...checking.softmax_cases import LARGE_SCORES, as_wide_as_gpt2, level_1_matrices, rows_far_apart
from ...execution.shortcuts import LOG_SUM_EXP


def _dtype_cases(_generator: torch.Generator) -> list[Case]:
    return [Case(str(dtype), (dtype,)) for dtype in (torch.float16, torch.float32, torch.bfloat16)]


def _row_cases(generator: torch.Generator) -> list[Case]:
    rows = {
        "one row": torch.tensor([[2.0, 1.0, -1.0]]),
        "a row of negative scores": torch.tensor([[-1.0, -2.0, -3.0]]),
        "a square matrix": torch.tensor([[0.0, 1.0], [4.0, 2.0]]),
        "scores from -1000 to 1000": torch.tensor([[-1000.0, 0.0, 1000.0, 1.0]]),
        "rows that sit at -300, 0 and 300": rows_far_apart().args[0],
        "scores near -150, like GPT-2's": 3 * torch.randn(5, 301, generator=generator) - 150,
    }
    return [*spelled_out([Case(name, (x,)) for name, x in rows.items()]), as_wide_as_gpt2(generator)]


def _softmax_cases(generator: torch.Generator) -> list[Case]:
    return [
        *level_1_matrices(generator),
        *spelled_out([rows_far_apart()]),
        replace(as_wide_as_gpt2(generator), tolerance=LARGE_SCORES),
    ]


def _overflow_score(dtype: torch.dtype) -> float:
    return math.log(torch.finfo(dtype).max)


def _shift_rows(x: torch.Tensor) -> torch.Tensor:
    return x - x.amax(dim=1, keepdim=True)


def _softmax(x: torch.Tensor) -> torch.Tensor:
    return torch.softmax(x, dim=1)


def _log_sum_exp(x: torch.Tensor) -> torch.Tensor:
    return torch.logsumexp(x, dim=1, keepdim=True)


NUMBER = "02"
EXERCISES = [
    Exercise(
        id="overflow_score",
        title="Where does exp overflow?",
        function="overflow_score",
        parameters=("dtype",),
        kind="function",
        cases=_dtype_cases,
        reference=_overflow_score,
        tolerance=Tolerance(1e-6),
        hints=(
            "You want the x that solves exp(x) = largest. What undoes exp?",
            "`torch.finfo(dtype).max` is the largest finite number of a dtype.",
            "Take `math.log` of that largest number. For fp16 you should get a little over 11.",
        ),
    ),
    Exercise(
        id="shift_rows",
        title="Shift each row",
        function="shift_rows",
        parameters=("x",),
        kind="function",
        cases=_row_cases,
        reference=_shift_rows,
        detectors=(slip("wrong_axis", lambda x: x - x.amax(0)), slip("wrong_axis", lambda x: x - x.max())),
        hints=(
            "Each row needs its own maximum. What shape must those have, to broadcast along the rows?",
            "`amax` takes the same options as `sum`. (`x.max(dim=1)` returns positions too, as a pair.)",
            "The maxima are `x.amax(dim=1, keepdim=True)`. Subtract with `-`, since `-=` would change `x`.",
        ),
    ),
    Exercise(
        id="stable_softmax",
        title="The stable softmax",
        function="stable_softmax",
        parameters=("x",),
        kind="function",
        cases=_softmax_cases,
        reference=_softmax,
        detectors=(softmax_mistakes(adapters.whole, IN_WHOLE_ROWS),),
        forbidden=LOG_SUM_EXP,
        hints=(
            "It is the naive softmax, applied to the shifted rows.",
            "Both `m` and `s` are (N, 1) columns. Shift before `exp`: after it, the overflow has already happened.",
            "Find `m` with `amax`. Store `torch.exp(x - m)`, and divide it by its own row totals.",
        ),
    ),
    Exercise(
        id="log_sum_exp",
        title="Log-sum-exp",
        function="log_sum_exp",
        parameters=("x",),
        kind="function",
        cases=_row_cases,
        reference=_log_sum_exp,
        # m and log(s) can cancel to nearly zero.
        tolerance=Tolerance(2e-6, 1e-5),
        detectors=(softmax_mistakes(adapters.from_lse, IN_WHOLE_ROWS),),
        forbidden=LOG_SUM_EXP,
        hints=(
            "You computed both m and s in the stable softmax.",
            "A shift does not change softmax, but it changes the LSE. Add back what you subtracted.",
            "With `keepdim=True` twice, `s` sums `torch.exp(x - m)`. Add `m` to the log of `s`.",
        ),
    ),
]
