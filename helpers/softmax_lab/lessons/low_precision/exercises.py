"""Lesson 08: two better sums, a safe exponential, and a kernel with 16 bits in and out."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ...checking import compare
from ...checking.contract import Case, Exercise, Tolerance, meta
from ...checking.diagnosis.evidence import Detector, Evidence, slip
from ...checking.diagnosis.precision import ROUNDED_EARLY, low_precision_sum, rounded_early
from ...checking.diagnosis.softmax import softmax_mistakes
from ...checking.diagnosis.torch_calls import first_torch_line
from ...checking.report import Finding
from ...checking.softmax_cases import (
    BLOCK_M,
    BLOCK_N,
    HALVES,
    RAGGED,
    ROUNDED_ONCE,
    TALL,
    TALL_TILE,
    reference_softmax,
    row_levels,
    two_tiles,
)

# Every way of pairing these in fp16 gives 2048. Kahan's sum, like any wider type, gives 2050.
_SMALL_TERMS = "[[2048, 0.375, 0.375, 0.375]] in fp16"


def _sum_cases(generator: torch.Generator) -> list[Case]:
    rows = {
        "one term": torch.tensor([[3.0]]).half(),
        "[[1, 2]]": torch.tensor([[1.0, 2.0]]).half(),
        "[[1, 2, 4]]": torch.tensor([[1.0, 2.0, 4.0]]).half(),
        _SMALL_TERMS: torch.tensor([[2048, 0.375, 0.375, 0.375]]).half(),
        "two rows of six": torch.arange(1.0, 13.0).reshape(2, 6).half(),
        "600 ones in bf16": torch.ones(1, 600).bfloat16(),
        "3,000 ones in fp16": torch.ones(1, 3000).half(),
        "three rows of 2,501 random terms in fp16": torch.rand(3, 2501, generator=generator).half(),
    }
    return [Case(name, (x,)) for name, x in rows.items()]


def _sum_judge(small_terms_sum: float, roundings: float) -> Callable[[Case, Any], str | None]:
    def judge(case: Case, result: Any) -> str | None:
        (x,) = case.args
        if case.name == _SMALL_TERMS:
            return compare.fault(result, torch.tensor([small_terms_sum]), x.dtype, Tolerance(0))
        tolerance = Tolerance(roundings * torch.finfo(x.dtype).eps / 2)
        return compare.fault(result, x.double().sum(dim=1), x.dtype, tolerance)

    return judge


def _serial(x: torch.Tensor, sign: int = 0) -> torch.Tensor:
    """With a sign of 1 this is Kahan's sum, and with -1 it corrects the wrong way."""
    total = compensation = torch.zeros(len(x), dtype=x.dtype)
    for term in x.T:
        wanted = term + sign * compensation
        new_total = total + wanted
        compensation, total = wanted - (new_total - total), new_total
    return total


def _dropped_odd_term(evidence: Evidence) -> Finding | None:
    first = evidence.failures[0]
    if first.case.name != "[[1, 2, 4]]" or not isinstance(first.result, torch.Tensor):
        return None
    if first.result.tolist() not in ([3], [5], [6]):
        return None
    return Finding(
        "dropped_odd_term",
        "A term with no partner was left out.",
        first.sentence,
        "A round with an odd number of terms has one left over. What partner would leave it unchanged?",
    )


def _wider_sum(evidence: Evidence) -> Finding | None:
    first = evidence.failures[0]
    result = first.result
    if first.case.name != _SMALL_TERMS or not isinstance(result, torch.Tensor) or result.tolist() != [2050]:
        return None
    return Finding(
        "wider_sum",
        "This is more accurate than a 16-bit tree can be.",
        f"{first.sentence} torch's own `sum` works in fp32 internally.",
        "Can you do it with `+` alone, in the dtype of x?",
    )


def _used_wider_type(evidence: Evidence) -> str | None:
    def is_wider(_name: str, result: torch.Tensor) -> bool:
        return result.dtype in (torch.float32, torch.float64)

    if first_torch_line(evidence, evidence.outcomes[1].case, is_wider):
        return (
            "The values are right, but the code used a wider type. Kahan's method needs only the dtype of x."
        )
    return None


def _no_usual_mistake(evidence: Evidence) -> Finding | None:
    """These sums are meant to be in 16 bits, so the general diagnosis must not blame that."""
    first = evidence.failures[0]
    return Finding("unknown", first.sentence) if first.fault else None


def _exp_cases(generator: torch.Generator) -> list[Case]:
    def with_maxima(name: str, scores: Any, dtype: torch.dtype) -> Case:
        x = torch.as_tensor(scores).to(dtype)
        return Case(name, (x, x.amax(dim=1, keepdim=True)))

    return [
        with_maxima("[[1, 2]] in fp32", [[1.0, 2.0]], torch.float32),
        with_maxima("[[0, -20]] in fp16", [[0.0, -20.0]], torch.float16),
        with_maxima("[[30, 0.3]] in bf16", [[30.0, 0.3]], torch.bfloat16),
        with_maxima("[[-inf, 5]] in fp16", [[-math.inf, 5.0]], torch.float16),
        with_maxima("a row that is all -inf", [[-math.inf] * 3], torch.float16),
        with_maxima(
            "[[-inf, -inf], [-300, -301]] in fp32", [[-math.inf] * 2, [-300.0, -301.0]], torch.float32
        ),
        with_maxima("a row with a NaN, which must not be hidden", [[1.0, math.nan, 2.0]], torch.float16),
        with_maxima("three scores of -3e38", [[-3e38] * 3], torch.bfloat16),
        with_maxima("random rows in bf16", torch.randn(4, 9, generator=generator) * 8, torch.bfloat16),
    ]


def _guarded(m: torch.Tensor) -> torch.Tensor:
    return m.masked_fill(m == -math.inf, 0)


def _safe_exp(x: torch.Tensor, m: torch.Tensor) -> torch.Tensor:
    return (x - _guarded(m)).exp()


_EXP_SLIPS: tuple[Detector, ...] = (
    slip(
        "rounded_early",
        lambda x, m: _safe_exp(x, m).float(),
        "`exp` ran in the scores' own type.",
        ROUNDED_EARLY,
    ),
    slip(
        "rounded_early", lambda x, m: (x - _guarded(m)).float().exp(), "`x - m` was rounded.", ROUNDED_EARLY
    ),
    slip(
        "masked_tile_nan",
        lambda x, m: (x.float() - m.float()).exp(),
        wording=(
            "A row that is all -inf gave NaN, because -inf - (-inf) is NaN.",
            "Every term of such a row should be 0. What could you shift by in that case?",
        ),
    ),
    slip(
        "hidden_nan",
        lambda x, m: (x.float() - m.float()).exp().nan_to_num(),
        wording=(
            "Every NaN became 0, even one that was in the scores.",
            "A NaN score is a bug, and must stay visible. How can you avoid making new NaNs instead?",
        ),
    ),
)


def _kernel_cases(generator: torch.Generator) -> list[Case]:
    """Few shapes, since a GPU compiles once for each shape, tile and type."""
    masked = torch.randn(RAGGED, generator=generator) - 200
    masked[0, :BLOCK_M] = masked[1, BLOCK_M:] = masked[2] = -math.inf
    long_tail = two_tiles(-17.5, -17.5, rows=1).repeat(1, 128)
    long_tail[0, 0] = 0
    inputs = {
        "[[-1, -2, -3]]": (torch.tensor([[-1.0, -2.0, -3.0]]), 1, BLOCK_M),
        "17×513 random scores": (torch.randn(RAGGED, generator=generator) * 3, BLOCK_N, BLOCK_M),
        "17×513 scores near -150": (torch.randn(RAGGED, generator=generator) - 150, BLOCK_N, BLOCK_M),
        "17×513 scores of -60000": (torch.full(RAGGED, -6e4), BLOCK_N, BLOCK_M),
        "rows with masked tiles": (masked, BLOCK_N, BLOCK_M),
        "a row of 65,536 zeros": (torch.zeros(1, 65536), 1, 1024),
        "one 0 and 65,535 scores of -17.5": (long_tail, 1, 1024),
    }
    # A bf16 total stalls only after 256 equal tiles. The other long rows show their faults with fewer, and sooner.
    small_tiles = {("a row of 65,536 zeros", "bfloat16"): (1, 128)}
    halves = [
        Case(
            f"{name} in {label}",
            (x.to(dtype), *small_tiles.get((name, label), tile), label),
            ROUNDED_ONCE[label],
        )
        for name, (x, *tile) in inputs.items()
        for label, dtype in HALVES.items()
    ]
    wide = torch.randn(4, 1024, generator=generator)  # as the lesson counts its bytes
    spiked = torch.randn(TALL, generator=generator) + row_levels(TALL[0])
    spiked[1::4, 0] += 100
    spiked[3::4, -1] += 100
    return [
        *halves,
        Case(
            "35 rows of 5 that lie far apart, some with a spike, in float16 and tiles of 32×2",
            (spiked.half(), *TALL_TILE, "float16"),
            ROUNDED_ONCE["float16"],
        ),
        Case("4×1024 random scores in float32", (wide, 1, BLOCK_M, "float32")),
    ]


_STALLED = "It gives what a plain serial sum gives."

NUMBER = "08"
EXERCISES = [
    Exercise(
        id="tree_sum",
        title="Add in pairs",
        function="tree_sum",
        parameters=("x",),
        kind="function",
        cases=_sum_cases,
        reference=lambda x: x.sum(dim=1),
        judge=_sum_judge(small_terms_sum=2048.0, roundings=6),
        detectors=(
            _dropped_odd_term,
            _wider_sum,
            slip(
                "serial_sum",
                _serial,
                _STALLED,
                (
                    "The terms were added one at a time.",
                    "How can each addition get two numbers of similar size?",
                ),
            ),
            _no_usual_mistake,
        ),
        forbidden=("sum",),
        hints=(
            "One round turns a matrix of M columns into one of about M / 2, with a single `+`. Repeat until "
            "one column is left.",
            "`x[:, 0::2]` holds columns 0, 2, 4, ... and `x[:, 1::2]` holds their partners. They have the "
            "same shape only if the number of columns is even.",
            "While `x.shape[1] > 1`: if it is odd, append `torch.zeros_like(x[:, :1])` with `torch.cat`; "
            "then replace x by the sum of the two slices. Return column 0.",
        ),
    ),
    Exercise(
        id="kahan_sum",
        title="Carry what was lost",
        function="kahan_sum",
        parameters=("x",),
        kind="function",
        cases=_sum_cases,
        reference=lambda x: x.sum(dim=1),
        judge=_sum_judge(small_terms_sum=2050.0, roundings=2.5),
        detectors=(
            slip(
                "no_compensation",
                _serial,
                _STALLED,
                (
                    "The rounding error was never added back.",
                    "Do you compute the compensation from the old total? Do you add it to the next term "
                    "before that term is added to the total?",
                ),
            ),
            slip(
                "compensation_sign",
                lambda x: _serial(x, sign=-1),
                wording=(
                    "The compensation has the wrong sign.",
                    "If the total grew by less than you wanted, should the next term be larger or smaller?",
                ),
            ),
            _no_usual_mistake,
        ),
        remarks=(_used_wider_type,),
        forbidden=("sum",),
        hints=(
            "Start from `serial_sum`, and carry a second tensor from one term to the next: the compensation.",
            "Each step needs the old total and the new one at once, so give the new one its own name. "
            "Their difference is what was really added.",
            "`wanted` is the term plus the compensation, and `new_total = total + wanted`. The next "
            "compensation is `wanted - (new_total - total)`. Keep those brackets, and replace `total` last.",
        ),
    ),
    Exercise(
        id="safe_exp",
        title="A safe exponential",
        function="safe_exp",
        parameters=("x", "m"),
        kind="function",
        cases=_exp_cases,
        reference=_safe_exp,
        result_dtype=torch.float32,
        detectors=_EXP_SLIPS,
        hints=(
            "Two things can go wrong before `exp` is even called: a rounding, and a NaN. Where is each?",
            "Widen with `.float()` before you subtract. Then choose a shift that is never minus infinity, "
            "as in lesson 07's merge.",
            "`shift = torch.where(m == -math.inf, 0.0, m.float())`. Subtract that from the widened x, and "
            "take `torch.exp`.",
        ),
    ),
    Exercise(
        id="half_kernel",
        title="A softmax kernel with 16 bits in and out",
        function="tl_softmax_16",
        parameters=("A", "BLOCK_N", "BLOCK_M", "dtype"),
        kind="kernel",
        full_size=(meta(8192, 4096, dtype=torch.float16), 1, 1024, "float16"),
        cases=_kernel_cases,
        reference=reference_softmax,
        detectors=(
            low_precision_sum,
            softmax_mistakes(lambda call, x: call(x, BLOCK_N, BLOCK_M, "float32")),
            rounded_early,
        ),
        hints=(
            "Only A and B are in global memory, so 16 bits save time only there. Which type should "
            "every fragment have?",
            "Follow lesson 07's kernel. `tl_safe_exp` replaces its `shift` fragment and all "
            "three exponentials. Widen a score as you load it, and round a weight as you store it.",
            "Load `T.if_then_else(column < M, T.cast(A[row, column], T.float32), -T.infinity(T.float32))`. "
            "Update with `s[i] * tl_safe_exp(m[i], new_m[i]) + tile_sum[i]`. Store "
            "`T.cast(tl_safe_exp(tile[i, j], m[i]) / s[i], dtype)`.",
        ),
    ),
]
