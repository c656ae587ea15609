"""Lesson 12: log-softmax, the fused cross-entropy, and the backward kernels."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from ...checking.contract import Case, Exercise, Tolerance, meta
from ...checking.diagnosis.adapters import Call
from ...checking.diagnosis.evidence import Detector, slip
from ...checking.diagnosis.softmax import softmax_mistakes
from ...checking.softmax_cases import BLOCK_M, row_levels
from ...execution.shortcuts import SOFTMAX
from ...simulator.record import Simulation

Tensor = torch.Tensor
THREADS = 128
VOCABULARY = 50_257  # the width of the rows that the lesson gives to these answers
# A logarithm near 0 has an absolute error, as has a derivative in which two numbers cancel.
LOGARITHMS = Tolerance(2e-5, 2e-5)
GRADIENTS = Tolerance(2e-5, 1e-6)
BF16_GRADIENTS = Tolerance(2**-8 + 2e-5, 1e-6)  # one rounding

_LOG_OF_WEIGHT = (
    "The logarithm was taken of a weight that had already underflowed to 0.",
    "How can you simplify log(exp(x - m) / s), so that the only exponentials left are those inside s?",
)
_BASE_2_LOG = (
    "The logarithm of s was taken in base 2.",
    "s is a sum of powers of e, however they were computed. Which logarithm undoes those?",
)
_LOG_LEFT_OUT = (
    "s was used in place of log(s).",
    "The weight is divided by s. What does that division become, once you take the logarithm?",
)
_ROUNDED_LSE = (
    "m and log(s) were added first, which rounded away the digits of log(s).",
    "Which two large numbers cancel exactly, if you subtract them first?",
)


def _stats(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's m and s, as columns."""
    m = x.amax(1, keepdim=True)
    return m, (x - m).exp().sum(1, keepdim=True)


# Mistaken ways from scores and their (m, s) to the log-softmax. Three of the exercises take that step.
LogOf = Callable[[Tensor, Tensor, Tensor], Tensor]
_WRONG_LOGS: tuple[tuple[str, LogOf, tuple[str, str]], ...] = (
    ("log_of_softmax", lambda x, m, s: ((x - m).exp() / s).log(), _LOG_OF_WEIGHT),
    ("mixed_log_bases", lambda x, m, s: (x - m) - s.log2(), _BASE_2_LOG),
    ("log_left_out", lambda x, m, s: (x - m) - s, _LOG_LEFT_OUT),
    ("cancellation", lambda x, m, s: x - (m + s.log()), _ROUNDED_LSE),
    (
        "shift_left_out",
        lambda x, m, s: x - s.log(),
        (
            "The sum was taken of shifted scores, but the score that log(s) is subtracted from was not shifted.",
            "Every score in s had m subtracted. What must happen to x, so that the two match?",
        ),
    ),
    (
        "wrong_sign",
        lambda x, m, s: s.log() - (x - m),
        (
            "The result has the wrong sign.",
            "A weight is at most 1. So which is never positive: its logarithm, or the loss?",
        ),
    ),
)


def _wrong_logs(answer_with: Callable[..., Any]) -> tuple[Detector, ...]:
    return tuple(slip(name, partial(answer_with, log), wording=words) for name, log, words in _WRONG_LOGS)


def _log_softmax_with(log_of: LogOf, x: Tensor) -> Tensor:
    return log_of(x, *_stats(x))


def _log_softmax_cases(generator: torch.Generator) -> list[Case]:
    def normal() -> Tensor:
        return torch.randn(5, 40, generator=generator) * 3

    return [
        Case("[[1, 2, 3]]", (torch.tensor([[1.0, 2.0, 3.0]]),)),
        Case("[[0, -200, 1]]", (torch.tensor([[0.0, -200.0, 1.0]]),)),
        Case("[[0, -inf, 1]]", (torch.tensor([[0.0, -math.inf, 1.0]]),)),
        Case("4 random rows of 4", (torch.randn(4, 4, generator=generator),)),
        Case("5 random rows of 40", (normal(),)),
        Case("scores near -150, like GPT-2's", (normal() - 150,)),
        Case("scores near 1e6", (normal() + 1e6,)),
        Case("rows that lie 150 apart", (normal() + row_levels(5),)),
        # Adding so many terms one by one in fp32 loses digits, which is not this exercise's point.
        Case("a row as wide as GPT-2's", (torch.randn(1, VOCABULARY, generator=generator),), Tolerance(1e-3)),
    ]


def _fused_cases(generator: torch.Generator) -> list[Case]:
    """Scales are powers of two, so that a scaled score is exact. A GPU compiles once for each scale and shape."""
    few, some = torch.tensor([True, False, True]), torch.rand(601, generator=generator) < 0.7

    def normal() -> Tensor:
        return torch.randn(3, 601, generator=generator) * 3

    small = {"[[1, 2, 3]]": [1.0, 2.0, 3.0], "[[0, 500, -400]]": [0.0, 500.0, -400.0]}
    wide = {
        "3 random rows of 601": normal(),
        "scores near -150, like GPT-2's": normal() - 150,
        "scores near 1e6": normal() + 1e6,
    }
    return [
        *(
            Case(f"{name}, at scale 0.5 with the middle masked", (torch.tensor([row]), few, 0.5, 128))
            for name, row in small.items()
        ),
        *(Case(f"{name}, at scale 2 with some masked", (a, some, 2.0, 1024)) for name, a in wide.items()),
        Case(
            "5 rows of 3 negative scores, at scale 4 with none masked",
            (-1 - normal()[0, :15].reshape(5, 3).abs(), torch.ones_like(few), 4.0, 128),
        ),
    ]


def _prepared(a: Tensor, allowed: Tensor, scale: float, fill: float = -math.inf) -> Tensor:
    return (a * scale).masked_fill(~allowed, fill)


def _fused(a: Tensor, allowed: Tensor, scale: float, _block_m: int) -> Tensor:
    return _prepared(a, allowed, scale).log_softmax(1)


def _fused_with(log_of: LogOf, a: Tensor, allowed: Tensor, scale: float, _block_m: int) -> Tensor:
    return _log_softmax_with(log_of, _prepared(a, allowed, scale))


def _masked_with_zero(padding: float, a: Tensor, allowed: Tensor, scale: float, block_m: int) -> Tensor:
    tile = F.pad(_prepared(a, allowed, scale, fill=0), (0, block_m - a.shape[1]), value=padding)
    return tile.log_softmax(1)[:, : a.shape[1]]


_FUSED_MISTAKES = (
    slip(
        "scale_left_out",
        lambda a, allowed, scale, block_m: _fused(a, allowed, 1.0, block_m),
        wording=("The scores were not scaled.", "At which step do you load each score?"),
    ),
    slip(
        "inverted_scale",
        lambda a, allowed, scale, block_m: _fused(a, allowed, 1 / scale, block_m),
        wording=("The scores were divided by SCALE.", "SCALE is not the temperature. How are they related?"),
    ),
    slip(
        "mask_left_out",
        lambda a, allowed, scale, block_m: (a * scale).log_softmax(1),
        wording=(
            "Masked columns were treated like the allowed ones.",
            "What do you already do with the padding?",
        ),
    ),
    slip(
        "masked_too_late",
        lambda a, allowed, scale, block_m: (a * scale).log_softmax(1).masked_fill(~allowed, -math.inf),
        wording=(
            "Masked columns were hidden in the result, but still counted in m and s.",
            "The allowed weights should add up to 1. Before which step must the mask act?",
        ),
    ),
    *(
        slip(
            "zero_for_mask",
            partial(_masked_with_zero, padding),
            wording=("A masked score was set to 0.", "exp(0) is 1. Which score has a weight of 0?"),
        )
        for padding in (0.0, -math.inf)
    ),
)


def _dtype_name(a: Tensor) -> str:
    return str(a.dtype).removeprefix("torch.")


def _batches(generator: torch.Generator) -> list[tuple[str, Tensor, Tensor, int]]:
    """(name, scores, targets, BLOCK_M), in three shapes or types only, since a GPU compiles once for each."""
    column, targets = torch.arange(701), torch.tensor([300, 700, 511])
    small_targets = torch.tensor([4, 0, 3, 1, 2, 0, 1])

    def small() -> Tensor:
        return torch.randn(7, 5, generator=generator)

    def wide() -> Tensor:
        return torch.randn(3, 701, generator=generator) * 3

    wide_inputs = {
        "3 random rows of 701": wide(),
        "rows that rise by 200 a tile": wide() + 200 * (column // BLOCK_M),
        "rows that fall by 200 a tile": wide() - 200 * (column // BLOCK_M),
        "scores near -150, like GPT-2's": wide() - 150,
        "scores near 1e6": wide() + 1e6,
        "rows whose first tile is masked": (wide() - 150).masked_fill(column < BLOCK_M, -math.inf),
    }
    return [
        ("7 rows of 5, in tiles of 2", small(), small_targets, 2),
        ("7 rows of 5 negative scores, in tiles of 2", -1 - small().abs(), small_targets.flip(0), 2),
        *((name, a, targets, BLOCK_M) for name, a in wide_inputs.items()),
        ("bf16 scores, in tiles of 512", wide().bfloat16(), targets, 512),
    ]


def _loss_cases(generator: torch.Generator) -> list[Case]:
    cases = [
        Case(name, (a, targets, block_m, THREADS, _dtype_name(a)))
        for name, a, targets, block_m in _batches(generator)
    ]
    widest = torch.randn(2, VOCABULARY, generator=generator).half(), torch.tensor([7, VOCABULARY - 1])
    return [*cases, Case("fp16 rows as wide as GPT-2's, in tiles of 2048", (*widest, 2048, 256, "float16"))]


def _loss_with(log_of: LogOf, a: Tensor, targets: Tensor, *_settings: Any) -> tuple[Tensor, ...]:
    a = a.to(torch.promote_types(a.dtype, torch.float32))
    m, s = _stats(a)
    return -log_of(a.gather(1, targets[:, None]), m, s)[:, 0], m[:, 0], s[:, 0]


_loss = partial(_loss_with, lambda x, m, s: (x - m) - s.log())


def _loss_without_final_rescale(a: Tensor, targets: Tensor, block_m: int, *_: Any) -> tuple[Tensor, ...]:
    a = a.float()
    tiles = F.pad(a, (0, -a.shape[1] % block_m), value=-math.inf).unflatten(1, (-1, block_m))
    m, s = a.amax(1), (tiles - tiles.amax(1, keepdim=True)).exp().nan_to_num().sum((1, 2))
    return (m - a.gather(1, targets[:, None])[:, 0]) + s.log(), m, s


def _softmax_from_pair(call: Call, x: Tensor) -> Tensor:
    _, m, s = call(x, torch.zeros(len(x), dtype=torch.int64), BLOCK_M, THREADS, "float32")
    weights: Tensor = (x.double() - m[:, None]).exp() / s[:, None]
    return weights


def _reads_once(simulation: Simulation) -> str | None:
    reads = simulation.reads[simulation.input_names[0]].mean()
    if reads > 1.5:  # the target's score may be fetched again
        return f"the losses are right, but each score was read {reads:.1f} times. Once is enough."
    return None


def _loss_backward_cases(generator: torch.Generator) -> list[Case]:
    cases = []
    for name, a, targets, block_m in _batches(generator):
        _, m, s = _loss(a, targets)
        g = torch.tensor([0.5, -2.0, 1.5, 0.25, -1.0, 0.75, -0.5])[: len(a)]
        tolerance = BF16_GRADIENTS if a.dtype == torch.bfloat16 else GRADIENTS
        cases.append(Case(name, (a, targets, m, s, g, block_m, _dtype_name(a)), tolerance))
    return cases


def _gradient_with(
    formula: Callable[..., Tensor], a: Tensor, targets: Tensor, m: Tensor, s: Tensor, g: Tensor, *_: Any
) -> Tensor:
    """`formula` gets the weights, 1 at each target and 0 elsewhere, g and s."""
    weights = (a - m[:, None]).exp() / s[:, None]
    return formula(weights, F.one_hot(targets, a.shape[1]), g[:, None], s[:, None])


def _target_in_every_tile(
    a: Tensor, targets: Tensor, m: Tensor, s: Tensor, g: Tensor, block_m: int, _dtype: str
) -> Tensor:
    hit = (torch.arange(a.shape[1]) % block_m == targets[:, None]).float()
    return _gradient_with(lambda y, _hit, g, s: (y - hit) * g, a, targets, m, s, g)


_G_LEFT_OUT = (
    "Not every part of the result was multiplied by the incoming gradient, G.",
    "If a row's loss counts twice as much in the final result, what happens to each of its derivatives?",
)
_WRONG_GRADIENTS: tuple[tuple[str, Callable[..., Tensor], tuple[str, str]], ...] = (
    ("upstream_left_out", lambda y, hit, g, s: y - hit, _G_LEFT_OUT),
    ("upstream_left_out", lambda y, hit, g, s: y - hit * g, _G_LEFT_OUT),
    ("upstream_left_out", lambda y, hit, g, s: y * g - hit, _G_LEFT_OUT),
    (
        "target_left_out",
        lambda y, hit, g, s: y * g,
        ("The target's column was treated like the others.", "Should raising its score raise the loss?"),
    ),
    (
        "wrong_sign",
        lambda y, hit, g, s: (hit - y) * g,
        (
            "The gradient has the wrong sign.",
            "If a wrong token's score rises, does the loss rise or fall? The derivative has that sign.",
        ),
    ),
    (
        "sums_left_out",
        lambda y, hit, g, s: (y * s - hit) * g,
        ("exp(x - m) was used as the weight.", "What makes a row's weights add up to 1?"),
    ),
)


def _softmax_backward_cases(generator: torch.Generator) -> list[Case]:
    def normal() -> Tensor:
        return torch.randn(3, 601, generator=generator)

    masked = normal().masked_fill(torch.arange(601) >= 50, -math.inf)
    scores, g = torch.randn(2, 5, 3, generator=generator)
    y = torch.tensor([[0.5, 0.25, 0.25]])
    return [
        Case("Y = [[0.5, 0.25, 0.25]] and G = [[1, 0, 4]]", (y, torch.tensor([[1.0, 0.0, 4.0]]), 128)),
        Case("Y = [[0.5, 0.25, 0.25]] and G = [[5, 5, 5]]", (y, torch.full((1, 3), 5.0), 128)),
        Case("5 random rows of 3", (scores.softmax(1), g.clone(), 128)),
        Case("3 random rows of 601", (normal().softmax(1), normal(), 1024)),
        Case("rows with one weight near 1", ((normal() * 20).softmax(1), normal(), 1024)),
        Case("rows whose masked weights are 0", (masked.softmax(1), normal(), 1024)),
    ]


def _average(y: Tensor, g: Tensor) -> Tensor:
    return (y * g).sum(1, keepdim=True)


_NO_COUPLING = (
    "Each score's derivative ignores the other weights of its row.",
    "When one score rises, every other weight falls. Which term of the formula says so?",
)
_SOFTMAX_BACKWARD_MISTAKES = (
    slip("coupling_left_out", lambda y, g, _: y * g, wording=_NO_COUPLING),
    slip("coupling_left_out", lambda y, g, _: y * (1 - y) * g, wording=_NO_COUPLING),
    slip(
        "unweighted_sum",
        lambda y, g, _: y * (g - g.sum(1, keepdim=True)),
        wording=("d is the plain sum of g.", "Should a column whose weight is 0 affect d?"),
    ),
    *(
        slip(
            "weight_left_out",
            model,
            wording=(
                "The weight does not multiply the whole of g - d.",
                "A masked score has a weight of 0, and raising it changes nothing. What is its derivative?",
            ),
        )
        for model in (lambda y, g, _: g - _average(y, g), lambda y, g, _: y * g - _average(y, g))
    ),
)

NUMBER = "12"
EXERCISES = [
    Exercise(
        id="log_softmax",
        title="Log-softmax",
        function="log_softmax",
        parameters=("x",),
        kind="function",
        cases=_log_softmax_cases,
        reference=lambda x: x.log_softmax(1),
        tolerance=LOGARITHMS,
        detectors=(
            *_wrong_logs(_log_softmax_with),
            slip("no_max_shift", lambda x: x - x.exp().sum(1, keepdim=True).log()),
            slip("wrong_axis", lambda x: x.log_softmax(0)),
        ),
        forbidden=SOFTMAX,
        hints=(
            "Start as the stable softmax does. Which of its intermediate results appear in the formula?",
            "The shifted scores are used twice: once inside s, and once as they are. Nothing is divided.",
            "With `shifted = x - x.amax(dim=1, keepdim=True)`, s is the row sum of `torch.exp(shifted)`, kept "
            "as a column. Subtract its `torch.log` from `shifted`.",
        ),
    ),
    Exercise(
        id="fused_log_softmax",
        title="Scale, mask and log-softmax in one kernel",
        function="tl_log_softmax",
        parameters=("A", "ALLOWED", "SCALE", "BLOCK_M"),
        kind="kernel",
        full_size=(meta(8192, 4096), torch.ones(4096, dtype=torch.bool), 2.0, 4096),
        cases=_fused_cases,
        reference=_fused,
        tolerance=LOGARITHMS,
        detectors=(*_FUSED_MISTAKES, *_wrong_logs(_fused_with)),
        hints=(
            "If `tile` holds scaled and masked scores from the start, does any later step need to know?",
            "Load; reduce into `m`; fill `terms` with the exponentials; reduce into `s`; store. A masked "
            "column gets the same value as one past the end of the row.",
            "Load `T.if_then_else(j < M and ALLOWED[j], A[row, j] * SCALE, -T.infinity(T.float32))`. The "
            "result is `tile[j] - m[0]`, minus `T.log(s[0])`.",
        ),
    ),
    Exercise(
        id="cross_entropy_kernel",
        title="The fused cross-entropy",
        function="tl_cross_entropy",
        parameters=("A", "TARGETS", "BLOCK_M", "THREADS", "dtype"),
        kind="kernel",
        full_size=(meta(2048, 32768), meta(2048, dtype=torch.int64), 2048, 256, "float32"),
        cases=_loss_cases,
        reference=_loss,
        tolerance=LOGARITHMS,
        result_dtype=torch.float32,
        judge_traffic=_reads_once,
        detectors=(
            *_wrong_logs(_loss_with),
            slip(
                "missing_rescale",
                _loss_without_final_rescale,
                wording=(
                    "The partial sums were added without rescaling.",
                    "Each uses its own partial maximum. Which factor rescales it to the row's maximum?",
                ),
            ),
            softmax_mistakes(_softmax_from_pair),
        ),
        hints=(
            "There is no reduction inside the loop over tiles. How does one score update the partial result "
            "of column j? Which of its two numbers must change last?",
            "In the `T.Serial` loop, one `T.Parallel` loop loads the tile, padded with minus infinity, and a "
            "second updates the partial results. After it: reduce `partial_m`, rescale `partial_s`, reduce "
            "`partial_s`. The target's score is no longer in the tile, so read it from A.",
            "With `new_m = T.max(partial_m[j], tile[j])`, the partial sum becomes "
            "`partial_s[j] * tl_safe_exp(partial_m[j], new_m) + tl_safe_exp(tile[j], new_m)`. The final factor "
            "is `tl_safe_exp(partial_m[j], m[0])`, and the target's score is "
            "`T.cast(A[row, TARGETS[row]], T.float32)`.",
        ),
    ),
    Exercise(
        id="cross_entropy_backward",
        title="The cross-entropy's backward kernel",
        function="tl_cross_entropy_backward",
        parameters=("A", "TARGETS", "MAXES", "SUMS", "G", "BLOCK_M", "dtype"),
        kind="kernel",
        full_size=(
            meta(2048, 32768),
            meta(2048, dtype=torch.int64),
            meta(2048),
            meta(2048),
            meta(2048),
            2048,
            "float32",
        ),
        cases=_loss_backward_cases,
        reference=partial(_gradient_with, lambda y, hit, g, s: (y - hit) * g),
        detectors=(
            *(
                slip(name, partial(_gradient_with, wrong), wording=words)
                for name, wrong, words in _WRONG_GRADIENTS
            ),
            slip(
                "target_in_tile",
                _target_in_every_tile,
                wording=(
                    "The target was compared with a position in the tile.",
                    "TARGETS holds columns of the whole row. Which column is element j of tile p?",
                ),
            ),
        ),
        hints=(
            "Each derivative depends on one score and on a few numbers for its row. Do you need a fragment?",
            "One `T.Parallel(BLOCK_M)` loop: find the column, recompute its weight, subtract 1 if it is the "
            "target, and multiply all of that by the row's g.",
            "The weight is `tl_safe_exp(A[row, column], MAXES[row]) / SUMS[row]`. Subtract `T.if_then_else("
            "column == TARGETS[row], 1.0, 0.0)`, multiply by `G[row]`, and `T.cast` to `dtype`.",
        ),
    ),
    Exercise(
        id="softmax_backward",
        title="The softmax's backward kernel",
        function="tl_softmax_backward",
        parameters=("Y", "G", "BLOCK_M"),
        kind="kernel",
        full_size=(meta(8192, 4096), meta(8192, 4096), 4096),
        cases=_softmax_backward_cases,
        reference=lambda y, g, block_m: y * (g - _average(y, g)),
        tolerance=GRADIENTS,
        detectors=_SOFTMAX_BACKWARD_MISTAKES,
        hints=(
            "d is one number for the whole row. What has to be finished before any derivative can be stored?",
            "Fill `terms` with what d adds up, reduce it into `d`, and store. Padding with 0 is right here, "
            "because it adds nothing to a plain sum.",
            "`terms[j]` is `y[j] * g[j]`. After `T.reduce_sum(terms, d, dim=0)`, the derivative for column j is "
            "`y[j]` times the difference of `g[j]` and `d[0]`.",
        ),
    ),
]
