"""Lesson 10: a row shared among blocks, in two launches and then in one cluster."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from ...checking import compare
from ...checking.contract import Case, Exercise, meta
from ...checking.diagnosis.adapters import Call
from ...checking.diagnosis.evidence import Evidence, slip
from ...checking.diagnosis.softmax import softmax_mistakes
from ...checking.small_cases import spelled_out
from ...checking.softmax_cases import BLOCK_M, LEVEL_2_TOLERANCE, reference_softmax, row_levels

Pair = tuple[torch.Tensor, torch.Tensor]
Merge = Callable[[torch.Tensor, torch.Tensor], Pair]


def _slices(a: torch.Tensor, block_m: int, count: int | None = None) -> torch.Tensor:
    """Shape (rows, slices, block_m), padded with minus infinity."""
    count = count or math.ceil(a.shape[1] / block_m)
    padded = torch.nn.functional.pad(a, (0, count * block_m - a.shape[1]), value=-math.inf)
    return padded.unflatten(1, (count, block_m))


def _finite(maxes: torch.Tensor) -> torch.Tensor:
    return torch.where(maxes == -math.inf, 0.0, maxes)


def _pairs(a: torch.Tensor, block_m: int, count: int | None = None) -> Pair:
    slices = _slices(a, block_m, count)
    maxes = slices.amax(dim=2)
    return maxes, (slices - _finite(maxes)[..., None]).exp().sum(dim=2)


def _merged(maxes: torch.Tensor, sums: torch.Tensor) -> Pair:
    m = maxes.amax(dim=1)
    return m, (sums * (maxes - m[:, None]).exp()).sum(dim=1)


def _weights(a: torch.Tensor, m: torch.Tensor, s: torch.Tensor) -> torch.Tensor:
    return (a - m[:, None]).exp() / s[:, None]


def _score_cases(generator: torch.Generator) -> list[Case]:
    """Two shapes only, since a GPU compiles once for each. They make three slices and five, the last partly empty."""

    def small() -> torch.Tensor:
        return torch.randn(7, 5, generator=generator)

    def wide() -> torch.Tensor:
        return torch.randn(3, 2301, generator=generator) * 3

    slice_number = torch.arange(2301) // 512

    def masked(where: torch.Tensor) -> torch.Tensor:
        return wide().masked_fill(where, -math.inf)

    wide_inputs = {
        "3 random rows of 2301, in slices of 512": wide(),
        "rows that sit at 0, -150 and -300": wide() + row_levels(3),
        "rows that rise by 100 a slice": wide() + 100 * slice_number,
        "rows that fall by 100 a slice": wide() - 100 * slice_number,
        "scores near -150, like GPT-2's": wide() - 150,
        "scores near 1e6": wide() + 1e6,
        "scores that all equal -1e9": torch.full((3, 2301), -1e9),
        "rows whose first slice is masked": masked(slice_number == 0),
        "scores near -500, with the last two slices masked": masked(slice_number >= 3) - 500,
    }
    return [
        Case("7 rows of 5, in slices of 2", (small(), 2)),
        Case("7 rows of 5 negative scores, in slices of 2", (-1 - small().abs(), 2)),
        *(Case(name, (a, 512)) for name, a in wide_inputs.items()),
    ]


def _merge_cases(generator: torch.Generator) -> list[Case]:
    def one_row(maxes: list[float], sums: list[float]) -> Pair:
        return torch.tensor([maxes]), torch.tensor([sums])

    def random(rows: int, slices: int) -> Pair:
        return _pairs(torch.randn(rows, slices * 4, generator=generator) * 3, 4)

    return spelled_out(
        [
            Case("a single slice", one_row([2.0], [3.0])),
            Case("two slices", one_row([1.0, 3.0], [2.0, 1.5])),
            Case("a masked slice between two others", one_row([0.0, -math.inf, 1.0], [2.0, 0.0, 3.0])),
            Case("maxima near 1000", one_row([1000.0, 1001.0, 999.0], [2.0, 1.0, 3.0])),
            Case("maxima near -1000", one_row([-1000.0, -1001.0, -999.0], [2.0, 1.0, 3.0])),
            Case("4 rows of 4 slices", random(4, 4)),
            Case("3 rows of 32 slices", random(3, 32)),
        ]
    )


def _finish_cases(generator: torch.Generator) -> list[Case]:
    return [
        Case(case.name, (case.args[0], *_pairs(*case.args), case.args[1])) for case in _score_cases(generator)
    ]


def _cluster_cases(generator: torch.Generator) -> list[Case]:
    def in_cluster(case: Case) -> Case:
        """The next power of two, which leaves some blocks with no score."""
        a, block_m = case.args
        size = 1 << (math.ceil(a.shape[1] / block_m) - 1).bit_length()
        return Case(f"{case.name} (a cluster of {size})", (a, size, block_m))

    spiked = torch.randn(5, 301, generator=generator)
    spiked[1, 0] = spiked[2, -1] = 200
    return [
        *map(in_cluster, _score_cases(generator)),
        in_cluster(Case("5 rows of 301 in slices of 256, two of them with a spike", (spiked, BLOCK_M))),
    ]


def _judge_weights(case: Case, result: Any) -> str | None:
    """Checks only B: the workspace may hold anything afterwards."""
    if not isinstance(result, tuple | list) or len(result) != 3:
        return "the kernel should return B, MAXES and SUMS."
    return compare.fault(result[0], reference_softmax(case.args[0]), torch.float32, LEVEL_2_TOLERANCE, "B")


def _softmax_from_pairs(call: Call, x: torch.Tensor) -> torch.Tensor:
    maxes, sums = call(x, BLOCK_M)
    return _weights(x.double(), *_merged(maxes.double(), sums.double()))


def _softmax_from_finish(call: Call, x: torch.Tensor) -> Any:
    return call(x, *_pairs(x, BLOCK_M), BLOCK_M)


def _softmax_from_cluster(call: Call, x: torch.Tensor) -> Any:
    return call(x, math.ceil(x.shape[1] / BLOCK_M), BLOCK_M)[0]


# Mistaken merges, as (name, merge, wording). Three of the exercises contain a merge.
_WRONG_MERGES: tuple[tuple[str, Merge, tuple[str, str] | None], ...] = (
    ("missing_rescale", lambda maxes, sums: (maxes.amax(1), sums.sum(1)), None),
    (
        "reversed_rescale",
        lambda maxes, sums: (maxes.amax(1), (sums * (maxes.amax(1, keepdim=True) - maxes).exp()).sum(1)),
        (
            "The sums of slices with a low maximum were scaled up, not down.",
            "A slice far below the row's maximum should add almost nothing. Is the subtraction reversed?",
        ),
    ),
    (
        "sums_left_out",
        lambda maxes, sums: _merged(maxes, torch.ones_like(sums)),
        (
            "Each slice was counted as if it held only its maximum.",
            "exp(m_p - m) is only the factor. What should it multiply?",
        ),
    ),
)


def _finish_with(merge: Merge, a: torch.Tensor, maxes: torch.Tensor, sums: torch.Tensor, _: int) -> Any:
    return _weights(a, *merge(maxes, sums))


def _cluster_with(merge: Merge, a: torch.Tensor, count: int, block_m: int) -> Any:
    pairs = _pairs(a, block_m, count)
    return _weights(a, *merge(*pairs)), *pairs


def _cluster_without_factor(a: torch.Tensor, count: int, block_m: int) -> Any:
    maxes, sums = _pairs(a, block_m, count)
    held = (_slices(a, block_m, count) - _finite(maxes)[..., None]).exp().flatten(1)[:, : a.shape[1]]
    return held / _merged(maxes, sums)[1][:, None], maxes, sums


def _shift_as_maximum(a: torch.Tensor, block_m: int) -> Pair:
    maxes, sums = _pairs(a, block_m)
    return _finite(maxes), sums


def _unshifted_pairs(a: torch.Tensor, block_m: int) -> Pair:
    return _pairs(a, block_m)[0], _slices(a, block_m).exp().sum(dim=2)


def _unshifted_merge(maxes: torch.Tensor, sums: torch.Tensor) -> Pair:
    return maxes.amax(1), (sums * maxes.exp()).sum(1) / maxes.amax(1).exp()


def _reads_twice(evidence: Evidence) -> str | None:
    simulation = evidence.outcomes[-1].simulation
    if simulation and simulation.reads[simulation.input_names[0]].mean() > 1.5:
        return (
            "This is right, but it reads A again after the barrier. The slice is still in `tile`: use that."
        )
    return None


NUMBER = "10"
EXERCISES = [
    Exercise(
        id="slice_stats_kernel",
        title="Stages 1 and 2: each slice's pair",
        function="tl_slice_stats",
        parameters=("A", "BLOCK_M"),
        kind="kernel",
        full_size=(meta(32, 2**20), 2048),
        cases=_score_cases,
        reference=_pairs,
        tolerance=LEVEL_2_TOLERANCE,
        detectors=(
            slip("no_max_shift", _unshifted_pairs),
            slip(
                "shift_as_maximum",
                _shift_as_maximum,
                wording=(
                    "A masked slice reported a maximum of 0.",
                    "In the merge, that 0 would be larger than every negative score. Use 0 only as the "
                    "shift. Which value belongs in the workspace?",
                ),
            ),
            softmax_mistakes(_softmax_from_pairs),
        ),
        hints=(
            "This is one step of lesson 07's first pass, with no running m or s. Which column of A is "
            "element `j` of slice `p`?",
            "Load the slice, padded with minus infinity; reduce it into `m_p`; choose a shift that is never "
            "minus infinity; replace the scores by their shifted exponentials; reduce into `s_p`; store both.",
            "The column is `p * BLOCK_M + j`. After `T.reduce_max(tile, m_p, dim=0)`, take `shift = "
            "T.if_then_else(m_p[0] == -T.infinity(T.float32), 0.0, m_p[0])`. End with `MAXES[row, p] = "
            "m_p[0]`, and the same for the sum.",
        ),
    ),
    Exercise(
        id="merge_slices",
        title="Stage 3: merge all the pairs at once",
        function="merge_slices",
        parameters=("maxes", "sums"),
        kind="function",
        cases=_merge_cases,
        reference=_merged,
        detectors=(
            *(slip(name, merge, wording=wording) for name, merge, wording in _WRONG_MERGES),
            slip("wrong_axis", lambda maxes, sums: _merged(maxes.T, sums.T)),
            slip("no_max_shift", _unshifted_merge),
        ),
        hints=(
            "Find m first. Every slice's sum was shifted by its own maximum. Which factor turns it into a "
            "sum shifted by m?",
            "Both reductions run along `dim=1`. m has shape (N,) and `maxes` has shape (N, P), "
            "so make m a column before you subtract it.",
            "With `m = maxes.amax(dim=1)`, the factors are `torch.exp(maxes - m[:, None])`. Multiply `sums` "
            "by them, and add along each row.",
        ),
    ),
    Exercise(
        id="finish_kernel",
        title="Stages 3 and 4: merge, and write the weights",
        function="tl_finish",
        parameters=("A", "MAXES", "SUMS", "BLOCK_M"),
        kind="kernel",
        full_size=(meta(512, 2**16), meta(512, 32), meta(512, 32), 2048),
        cases=_finish_cases,
        reference=reference_softmax,
        tolerance=LEVEL_2_TOLERANCE,
        detectors=(
            *(
                slip(name, partial(_finish_with, merge), wording=wording)
                for name, merge, wording in _WRONG_MERGES
            ),
            softmax_mistakes(_softmax_from_finish),
        ),
        hints=(
            "Every block needs the pairs of all P slices of its row, not only its own. Which of m and s has "
            "to be final before you can start on the other?",
            "Three loops, one after another: a `T.Serial(P)` loop for m, a second for s, and a "
            "`T.Parallel(BLOCK_M)` loop that stores the weights.",
            "The second loop's body is `s += SUMS[row, q] * T.exp2((MAXES[row, q] - m) * LOG2_E)`. A weight is "
            "the exponential of `tile[j] - m`, divided by `s`. It goes to column `p * BLOCK_M + j`.",
        ),
    ),
    Exercise(
        id="cluster_kernel",
        title="All four stages in one launch",
        function="tl_cluster_softmax",
        parameters=("A", "P", "BLOCK_M"),
        kind="kernel",
        full_size=(meta(2048, 16384), 8, 2048),
        cases=_cluster_cases,
        reference=reference_softmax,
        judge=_judge_weights,
        tolerance=LEVEL_2_TOLERANCE,
        detectors=(
            *(
                slip(name, partial(_cluster_with, merge), wording=wording)
                for name, merge, wording in _WRONG_MERGES
            ),
            slip(
                "stale_shift",
                _cluster_without_factor,
                wording=(
                    "The tile's exponentials were divided by s without rescaling.",
                    "They were shifted by the slice's maximum, but s by the row's. Which factor "
                    "converts them?",
                ),
            ),
            softmax_mistakes(_softmax_from_cluster),
        ),
        remarks=(_reads_twice,),
        hints=(
            "Put the bodies of your two kernels one after the other. What must every block have done before "
            "any block starts the merge? And what does `tile` hold by then?",
            "The barrier goes between the two stores into the workspace and the first load from it. Do not "
            "load A again: `tile` holds exp(x - m_p), and one factor turns that into the weight.",
            "After `T.cluster_sync()` and the two merging loops, take `factor = T.exp2((m_p[0] - m) * LOG2_E) "
            "/ s`, and store `tile[j] * factor`. Use `m_p[0]` there, not the shift, so that a masked slice "
            "gets a factor of 0.",
        ),
    ),
]
