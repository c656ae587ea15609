"""The mistakes of a softmax, whether a torch function, a kernel, or one part of either.

Most probes compare the answer with itself on two inputs, so that a second mistake cancels out.
"""

import contextlib
import math
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import torch

from ...simulator import program as ir
from ..compare import number
from ..report import Finding
from ..softmax_cases import BLOCK_M, BLOCK_N, RAGGED
from .evidence import Detector, Evidence, updates_itself, uses
from .probes import AsSoftmax, NoEvidence, Prober, levels, near, noise, unchanged
from .repairs import change_of_base, mended_line, minus_infinity_instead

W = BLOCK_M
LOG2_E, LN_2 = math.log2(math.e), math.log(2)
WRONG_BASES = (LN_2, LOG2_E, LN_2**2, LOG2_E**2)  # what an exponent gets multiplied by
EXTREME = 60  # scores beyond this can overflow or underflow
_OF_A_MERGE = {
    "no_max_shift": (
        "The exponential was taken of a value that had not been shifted.",
        "What could you subtract first, so that no exponent is above 0?",
    ),
    "merge_overflow": (
        "The merge shifted by the second part's value, even when the first part's was larger.",
        "Which shift keeps both exponents at most 0?",
    ),
    "masked_tile_nan": (
        "An empty part gave NaN, because -inf - (-inf) is NaN.",
        "While the maximum is still -inf, every weight so far is 0. What could you shift by in that case?",
    ),
}


def _stores_result(statement: Any) -> bool:
    return isinstance(statement, ir.Store) and statement.buffer.allocation.scope == "global"


def _bumped(x: torch.Tensor, where: Any, by: float = 5.0) -> torch.Tensor:
    x = x.clone()
    x[where] += by
    return x


def wrong_axis(probe: Prober) -> Finding | None:
    x = noise(BLOCK_N, W)
    before = probe.matrix(x)

    def moves(row: int, other: int) -> bool:
        after = (probe.matrix(_bumped(x, (other, slice(0, W, 2)), by))[row] for by in (5.0, 300.0))
        return any(not unchanged(before[row], each) for each in after)

    # A wrong index joins a few rows, and unwritten memory changes from one call to the next.
    if not (moves(0, 1) and moves(1, 0) and moves(0, BLOCK_N - 1) and unchanged(before, probe.matrix(x))):
        return None
    line = probe.evidence.only_line(lambda node: isinstance(node, ir.Reduce) and node.axis == 0)
    return probe.evidence.finding(
        "wrong_axis", "Changing the scores in row 1 changed the result for row 0.", line
    )


def dropped_tail_columns(probe: Prober) -> Finding | None:
    def last_column_counts(width: int) -> bool:
        x = noise(BLOCK_N, width)
        before, after = (probe.matrix(each, any_width=True) for each in (x, _bumped(x, (..., -1))))
        if before.shape[1] != width:
            return False
        ignored = before[:, :W].isfinite().all() and unchanged(before[:, :W], after[:, :W])
        return not ignored and not unchanged(before[:, -1], after[:, -1])

    if not last_column_counts(3 * W) or last_column_counts(3 * W + 100):
        return None
    observed = (
        f"A row of {3 * W} is read to its end, but in a row of {3 * W + 100} the last 100 are left out."
    )
    return probe.evidence.finding("dropped_tail_columns", observed)


def stale_tile(probe: Prober) -> Finding | None:
    y = probe.row(noise(3 * W)).view(3, W)
    shapes = y / y.sum(1, keepdim=True)
    if not near(shapes[0], shapes[2]) or near(y[0], y[0, 0], 0.05):
        return None
    observed = "In a random row of three tiles, the first tile and the last get the same pattern of weights."
    return probe.evidence.finding("stale_tile", observed, probe.evidence.only_line(_stores_result))


def per_tile_normalisation(probe: Prober) -> Finding | None:
    x = noise(3 * W)
    y = probe.row(x)
    first, last = slice(1, W), slice(2 * W + 1, None)

    def depends(part: slice, column: int) -> bool:
        return not unchanged(y[part], probe.row(_bumped(x, column))[part])

    if depends(first, W) or depends(first, 2 * W) or not (depends(first, 0) and depends(last, 2 * W)):
        return None
    observed = f"In a row of three tiles, the first tile's weights sum to {number(y[:W].sum())}, whatever comes later."
    return probe.evidence.finding(
        "per_tile_normalisation", observed, probe.evidence.only_line(_stores_result)
    )


def zero_padding(probe: Prober) -> Finding | None:
    x = torch.tensor([-1.0, -2.0, -3.0])
    y = probe.row(x)

    def padded(value: float) -> torch.Tensor:
        return probe.row(torch.cat([x, levels(value, width=W - 3)]))[:3]

    def short(value: float) -> float:
        return float(probe.row(levels(value, width=3))[0])

    if not near(padded(-50), padded(-60)):
        return None  # not even a very low padding is neutral: this is no softmax
    # A 0 that goes in after the shift weighs as much as the maximum does.
    if not near(y, padded(-50), 0.05) and (near(y, padded(0), 0.02) or near(y, padded(-1), 0.02)):
        observed = (
            f"[[-1, -2, -3]] sums to {number(y.sum())}, as it would if {W - 3} more scores filled its tile."
        )
    elif (
        near(short(300), short(0))
        and near(probe.level(-300), probe.level(0))
        and not math.isfinite(short(-120))
    ):
        observed = "A whole tile of -300 is fine, but three scores of -120 are shifted by the wrong maximum."
    else:
        return None
    hazards = [
        hazard for each in probe.evidence.failures if each.simulation for hazard in each.simulation.hazards
    ]
    outside = (
        hazard.line for hazard in hazards if hazard.kind == "out_of_bounds_read" and hazard.reaches_output
    )
    return probe.evidence.finding(
        "zero_padding", observed, next(outside, None) or mended_line(probe.evidence, minus_infinity_instead)
    )


def _old_sum_factors(probe: Prober) -> tuple[float, float]:
    """What the lower tile's sum was multiplied by, when the maximum rose by 1 and when it fell by 1."""
    flat = probe.level(0, 0)
    rising, falling = probe.level(0, 1, column=W), probe.level(1, 0)
    if not (0 < flat < 0.8 * probe.level(0) and rising and falling) or near(rising, probe.level(0, 1), 0.1):
        raise NoEvidence
    return 2 * flat / rising - 1, 2 * flat / falling - 1


def mixed_log_bases(probe: Prober) -> Finding | None:
    def found(observed: str) -> Finding:
        return probe.evidence.finding(
            "mixed_log_bases", observed, mended_line(probe.evidence, change_of_base)
        )

    def wrong_base(ratio: float, per: float = 1.0) -> bool:
        return 0 < ratio < math.inf and any(near(math.log(ratio) / per, base, 5e-3) for base in WRONG_BASES)

    y = probe.row(levels(1, 0, width=W // 2))
    flat, raised = probe.level(0), probe.level(1)
    if wrong_base(ratio := float(y[0] / y[-1])):
        return found(
            f"A score that is larger by 1 gets {ratio:.3f} times the weight, where it should get e = 2.718."
        )
    if not 0 < flat < math.inf or not 0 < raised < math.inf:
        return None
    if wrong_base(1 / flat, per=math.log(W)):
        return found(f"{W} zeros get a weight of {number(flat)} each, not 1/{W}: a logarithm is not undone.")
    drifts = [a - b for a in (1, *WRONG_BASES) for b in (1, *WRONG_BASES) if a != b]
    if any(near(math.log(raised / flat), drift, 5e-3) for drift in drifts):
        return found(f"Adding 1 to every score multiplies the weights by {raised / flat:.3f}, not by 1.")
    factors = [2 * flat / float(y[0]) - 1] if y[0] else []
    with contextlib.suppress(NoEvidence):
        factors += _old_sum_factors(probe)
    for factor in factors:
        if factor > 0 and wrong_base(1 / factor):
            return found(
                f"In the sum, a score that is smaller by 1 contributes {factor:.3f}, not 1/e = 0.368."
            )
    return None


def one_wrong_base(probe: Prober) -> Finding | None:
    """For a slip in a kernel's merge that leaves none of the usual signs."""
    line = mended_line(probe.evidence, change_of_base)
    observed = "With a different base on this line, that case would pass."
    return probe.evidence.finding("mixed_log_bases", observed, line) if line else None


def missing_rescale(probe: Prober) -> Finding | None:
    rose, fell = _old_sum_factors(probe)
    if not (near(rose, 1, 0.02) or near(fell, 1, 0.02)):
        return None
    if not near(probe.level(0, 0), 1 / (2 * W), 0.02):
        return None  # equal maxima need no rescaling, so something else is wrong with the sum
    first, second = (0, 1) if near(rose, 1, 0.02) else (1, 0)
    total = number(probe.row(levels(first, second)).sum())
    observed = (
        f"A tile of {first}s and then a tile of {second}s sum to {total}: the 0s counted as much as the 1s."
    )
    line = probe.evidence.only_line(
        lambda node: updates_itself(node) and uses(node, "add") and len(node.indices) == 1
    )
    return probe.evidence.finding("missing_rescale", observed, line)


def no_max_shift(probe: Prober) -> Finding | None:
    flat = probe.level(0)
    if not near(probe.level(2), flat, 0.02) or any(0 < probe.level(far) < math.inf for far in (2000, -2000)):
        return None
    if not all(near(probe.level(within_range), flat, 0.02) for within_range in (50, -50)):
        return None  # exp can take these, so the exponent is something larger than the score
    observed = "Equal scores work near 0, but not at 2000 or -2000, where exp overflows or underflows."
    return probe.evidence.finding("no_max_shift", observed, probe.where_overflow_began(levels(2000)))


def finite_sentinel(probe: Prober) -> Finding | None:
    for size in (300, 1e5, 1e10, 1e20, torch.finfo(torch.float32).max):
        for row in (levels(1), levels(1, width=3)):  # the second shows a finite padding
            high, low = float(probe.row(row * size)[0]), float(probe.row(row * -size)[0])
            if size > 1e3 * _largest_failing_score(probe.evidence) or not near(
                high, probe.row(row * 300)[0], 0.1
            ):
                return None
            if not low > high / 2:
                observed = f"Equal scores of {size:g} get {number(high)} each, but at {-size:g} they get {number(low)}."
                return probe.evidence.finding(
                    "finite_sentinel", observed, mended_line(probe.evidence, minus_infinity_instead)
                )
    return None


def merge_overflow(probe: Prober) -> Finding | None:
    early, late = levels(300, 0), levels(0, 300)
    if not near(probe.row(late)[W], 1 / W, 0.01) or near(probe.row(early)[0], 1 / W, 0.01):
        return None
    total = number(probe.row(early).sum())
    observed = f"A tile of 0s and then one of 300s is fine. In the opposite order, the row sums to {total}."
    return probe.evidence.finding("merge_overflow", observed, probe.where_overflow_began(early))


def masked_tile_nan(probe: Prober) -> Finding | None:
    if probe.row(levels(-math.inf, 0, width=W // 2)).isnan().any():
        return None
    for row, which in ((levels(0, -math.inf), "second"), (levels(-math.inf, 0), "first")):
        if probe.row(row).isnan().any():
            observed = f"Half a tile of -inf is fine, but a whole {which} tile of it turns the row into NaN."
            return probe.evidence.finding("masked_tile_nan", observed, probe.where_nan_began(row))
    return None


def cancellation(probe: Prober) -> Finding | None:
    x = (noise(2 * W) * 64).round() / 16  # exact in fp32 even beside 1e6
    y = probe.row(x)
    errors = [(probe.row(x + offset) / y - 1).abs().max() for offset in (1e6, -1e6)]
    if all(1e-3 < error < 1 for error in errors):
        observed = (
            f"Adding 1e6 to a row, which should change nothing, changes its weights by up to {errors[0]:.1%}."
        )
    elif near(probe.level(2000), 1 / W) and not any(near(probe.level(size), 1 / W) for size in (1e9, -1e9)):
        observed = (
            f"Equal scores of 2000 are fine, but at 1e9 each gets {number(probe.level(1e9))}, not 1/{W}."
        )
    else:
        return None
    return probe.evidence.finding(
        "cancellation", observed, probe.evidence.only_line(lambda node: uses(node, "log", "log2"))
    )


def _largest_failing_score(evidence: Evidence) -> float:
    tensors = [tensor for outcome in evidence.failures for tensor in outcome.case.tensors if tensor.numel()]
    return max((float(tensor.abs().nan_to_num(math.inf, math.inf).max()) for tensor in tensors), default=0.0)


def _right_on_ordinary_scores(probe: Prober) -> bool:
    x = noise(*RAGGED) * 4
    return near(probe.matrix(x), x.double().softmax(1), 1e-4)


Probe = Callable[[Prober], Finding | None]
ORDINARY: tuple[Probe, ...] = (
    wrong_axis,
    stale_tile,
    per_tile_normalisation,
    dropped_tail_columns,
    zero_padding,
    mixed_log_bases,
    missing_rescale,
    one_wrong_base,
)
OF_RANGE: tuple[Probe, ...] = (no_max_shift, finite_sentinel)
OF_ROBUSTNESS: tuple[Probe, ...] = (merge_overflow, masked_tile_nan, cancellation)

# The mistakes that can be made in each kind of answer.
IN_TILES = (*ORDINARY, *OF_RANGE, *OF_ROBUSTNESS)
IN_ONE_ROW: tuple[Probe, ...] = (mixed_log_bases, no_max_shift, cancellation)
IN_WHOLE_ROWS = (wrong_axis, *IN_ONE_ROW)
IN_ONE_TILE = (*IN_WHOLE_ROWS, zero_padding, one_wrong_base, finite_sentinel)


def softmax_mistakes(as_softmax: AsSoftmax, possible: Collection[Probe] = IN_TILES) -> Detector:
    def detect(evidence: Evidence) -> Finding | None:
        probe = Prober(evidence, as_softmax)
        probes = ORDINARY
        # A weakness that no failing case touches is not why the answer failed.
        if (largest := _largest_failing_score(evidence)) > EXTREME:
            probes += OF_RANGE
            with contextlib.suppress(NoEvidence):
                if _right_on_ordinary_scores(probe):
                    probes += OF_ROBUSTNESS if largest > 1e4 else (merge_overflow,)
        for each in filter(possible.__contains__, probes):
            with contextlib.suppress(NoEvidence):
                if finding := each(probe):
                    return finding
        return None

    return detect


def merge_mistakes(as_softmax: AsSoftmax) -> Detector:
    """For a function that merges two parts of a row. It has no tiles, no padding and no running state."""
    possible = (*IN_WHOLE_ROWS, missing_rescale, merge_overflow, masked_tile_nan)

    def detect(evidence: Evidence) -> Finding | None:
        found = softmax_mistakes(as_softmax, possible)(evidence)
        if found is None:
            return None
        # The probes speak of rows of scores, which this function never sees.
        plain = evidence.finding(found.mistake, line=found.line)
        headline, question = _OF_A_MERGE.get(found.mistake, (plain.headline, plain.question))
        return replace(plain, headline=headline, question=question)

    return detect


def spike_remark(as_softmax: AsSoftmax) -> Callable[[Evidence], str | None]:
    """For an answer that passes the ordinary cases with the widely taught update."""

    def remark(evidence: Evidence) -> str | None:
        with contextlib.suppress(NoEvidence):
            probe = Prober(evidence, as_softmax)
            if not near(probe.level(300, 0), 1 / W, 0.01):
                return (
                    "This passes, but it has a weakness. It fails on a tile far below an earlier one, or on a "
                    "masked tile. Lesson 07 shows why."
                )
        return None

    return remark
