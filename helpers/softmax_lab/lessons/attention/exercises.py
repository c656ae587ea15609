"""Lesson 13: flat indexing, matrix products in three loop orders, and attention with and without its scores."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ...checking.contract import Case, Exercise, Tolerance
from ...checking.diagnosis.evidence import Evidence, slip
from ...checking.diagnosis.wording import WORDING
from ...checking.report import Finding
from ...execution.tasks.numba_loops import Seen, as_written, numba_options
from ...numba_bridge.cache_model import LINE_NUMBERS
from .diagnosis import seen_while_watching, tiling_mistakes
from .loop_runs import WatchedThenCompiled, on_arrays

# Sums of terms of either sign can cancel, so the floor matters. Inputs are of size 1.
_SUMS = Tolerance(1e-4, 1e-4)
# Near 1000, fp32 scores lie 6e-5 apart, and a score's error is its weight's relative error.
_LARGE_SCORES = Tolerance(2e-3, 2e-3)
_HIGH, _LOW, _APART = (
    "scores near 0 and near 1000",
    "scores near -1000",
    "rows of scores near 1000 and near -1000",
)
# The one product that overflows the toy cache, and so the one whose traffic is judged.
_CROWDED = (8, 32, 32)


def _index_cases(generator: torch.Generator) -> list[Case]:
    places = [(0, 0, 0, 3), (0, 0, 1, 0), (0, 1, 0, 0), (1, 0, 0, 0), (1, 2, 4, 6)]
    cases = [(place, (2, 3, 5, 7)) for place in places] + [((3, 10, 500, 17), (4, 12, 1024, 64))]
    return [Case(f"{list(place)} in shape {shape}", (*place, shape)) for place, shape in cases]


def _matrices(generator: torch.Generator, n: int, d: int, m: int, *tile: int) -> Case:
    a, b = torch.randn(n, d, generator=generator), torch.randn(d, m, generator=generator)
    return Case(f"{n}×{d} times {d}×{m}" + "".join(f" in tiles of {size}" for size in tile), (a, b, *tile))


def _product(a: torch.Tensor, b: torch.Tensor, *tile: int) -> torch.Tensor:
    return a @ b


def _loads_at_most(share: float, mistake: str, headline: str, question: str) -> Callable[..., Finding | None]:
    """A limit on the toy cache's loads, as a share of what reading all of b for each row of a takes."""

    def demand(seen: Seen, args: tuple[Any, ...]) -> Finding | None:
        if (*args[0].shape, args[1].shape[1]) != _CROWDED:
            return None
        loads, limit = seen.cache_loads, int(share * math.prod(_CROWDED) / LINE_NUMBERS)
        evidence = f"the values are right, but the toy cache loads {loads:,} lines. The limit is {limit:,}."
        return Finding(mistake, headline, evidence, question) if loads > limit else None

    return demand


def _attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, power: float = 0.5, dim: int = -1) -> Any:
    return torch.softmax(q @ k.mT / q.shape[-1] ** power, dim) @ v


def _without_keepdims(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    scores = q @ k.mT / q.shape[-1] ** 0.5
    terms = torch.exp(scores - scores.amax(-1))
    return terms / terms.sum(-1) @ v


def _attention_cases(generator: torch.Generator) -> list[Case]:
    def qkv(batch: int, heads: int, queries: int, keys: int, features: int) -> tuple[torch.Tensor, ...]:
        shapes = [(batch, heads, tokens, features) for tokens in (queries, keys, keys)]
        return tuple(torch.randn(shape, generator=generator) for shape in shapes)

    def offset(name: str, *signs: int, keys: tuple[int, ...] = (50, 50, 50, 50)) -> Case:
        q, k, v = qkv(1, 1, 4, 4, 4)
        q[..., 0], k[..., 0] = 40 * torch.tensor(signs), torch.tensor(keys)
        return Case(name, (q, k, v), _LARGE_SCORES)

    return [
        Case("one head of 3 tokens", qkv(1, 1, 3, 3, 2)),
        offset(_HIGH, 1, 1, 1, 1, keys=(0, 50, 50, 0)),
        offset(_LOW, -1, -1, -1, -1),
        offset(_APART, 1, -1, 1, -1),
        Case("3 queries and 7 keys", qkv(1, 1, 3, 7, 5)),
        Case("one head of 23 tokens", qkv(1, 1, 23, 23, 3)),
        # If H and N had no common factor, `step % H` and `step % N` would reach every query by luck.
        Case("2 passages, 3 heads, 6 queries and 5 keys", qkv(2, 3, 6, 5, 4)),
        Case("3 passages, 2 heads, 2 queries and 3 keys", qkv(3, 2, 2, 3, 7)),
    ]


def _naive_cases(generator: torch.Generator) -> list[Case]:
    """The lesson hands this answer one query at a time, and the first sees one key."""
    cases = _attention_cases(generator)
    lone = [
        Case(name, tuple(torch.randn(1, 1, tokens, 6, generator=generator) for tokens in (1, keys, keys)))
        for name, keys in (("one query and one key", 1), ("one query and 4 keys", 4))
    ]
    return [*cases, *lone]


def _shift_mistakes(evidence: Evidence) -> Finding | None:
    """Right on ordinary scores and NaN on large ones: which large ones says what the shift was."""
    failures = evidence.failures
    if not all(
        isinstance(each.result, torch.Tensor) and not each.result.isfinite().all() for each in failures
    ):
        return None
    mistake = {
        frozenset({_HIGH, _LOW, _APART}): "no_max_shift",
        frozenset({_LOW, _APART}): "finite_sentinel",
        frozenset({_APART}): "wrong_axis",
    }.get(frozenset(outcome.case.name for outcome in failures))
    return evidence.finding(mistake) if mistake else None


_SCALE_QUESTION = (
    "A sum of D random terms grows like the square root of D. What keeps the scores the same size?"
)
_ATTENTION_MISTAKES = (
    slip(
        "missing_scale",
        lambda q, k, v: _attention(q, k, v, power=0),
        wording=("The dot products went into the softmax unscaled.", _SCALE_QUESTION),
    ),
    slip(
        "wrong_scale",
        lambda q, k, v: _attention(q, k, v, power=1),
        wording=("The dot products were divided by D.", _SCALE_QUESTION),
    ),
    slip(
        "wrong_axis",
        lambda q, k, v: _attention(q, k, v, dim=-2),
        wording=(WORDING["wrong_axis"][0], "One query's weights add up to 1. Which axis runs over its keys?"),
    ),
    slip(
        "missing_keepdim",
        _without_keepdims,
        wording=(
            "Each row's maximum and sum were applied to a column, not to that row.",
            "A reduction drops its axis, and broadcasting matches the last axes. How do you keep the axis?",
        ),
    ),
    _shift_mistakes,
)


def _holds_no_score_matrix(seen: Seen, args: tuple[Any, ...]) -> Finding | None:
    q, k, _ = args
    scores, largest = q.shape[2] * k.shape[2], seen.largest_array
    if not largest >= scores > 4 * max(q.numel(), k.numel()):  # on other cases, a copy of k could be as large
        return None
    return Finding(
        "stores_all_scores",
        "The scores of all the queries are held at once.",
        f"the values are right, but a temporary array holds {largest:,} numbers. One row has {k.shape[2]}.",
        "Once a query's output is written, what are its scores still needed for?",
    )


def _runs_on_threads(seen: Seen, args: tuple[Any, ...]) -> Finding | None:
    if seen.reads_in_parallel:
        return None
    evidence = "the values are right, but q, k and v are never read inside a `prange`."
    question = "Which loop's steps are independent of each other?"
    return Finding("not_parallel", "All the work is done by one thread.", evidence, question)


def _decorator_remark(evidence: Evidence) -> str | None:
    options = evidence.trial.answer.apply(numba_options)
    if options is None or options.get("parallel"):
        return None
    return "Your `@njit` lacks `parallel=True`, so when you call the function yourself, `prange` uses one thread."


NUMBER = "13"
EXERCISES = [
    Exercise(
        id="flat_index",
        title="Find an element in flat memory",
        function="flat_index",
        parameters=("b", "h", "i", "d", "shape"),
        kind="function",
        cases=_index_cases,
        reference=lambda b, h, i, d, shape: int(np.ravel_multi_index((b, h, i, d), shape)),
        detectors=(
            slip(
                "size_as_stride",
                lambda b, h, i, d, shape: b * shape[1] + h * shape[2] + i * shape[3] + d,
                wording=(
                    "Each index was multiplied by the next axis's length alone.",
                    "One step along the heads skips N tokens. How many numbers are in each token?",
                ),
            ),
            slip(
                "column_major",
                lambda b, h, i, d, shape: int(np.ravel_multi_index((b, h, i, d), shape, order="F")),
                wording=(
                    "The answer assumes that the first index changes fastest.",
                    "In the picture, which index differs between two neighbouring cells?",
                ),
            ),
        ),
        hints=(
            "Count what lies before the element: whole passages, then whole heads, then whole tokens, then "
            "single features.",
            "A token is D numbers, and a head is N tokens. How many numbers is a head? And a passage?",
            "The strides are `H * N * D`, `N * D`, `D` and 1. Multiply each index by its stride, and add.",
        ),
    ),
    Exercise(
        id="naive_attention",
        title="Attention as the formula reads",
        function="naive_attention",
        parameters=("q", "k", "v"),
        kind="function",
        cases=_naive_cases,
        reference=_attention,
        tolerance=_SUMS,
        caller=on_arrays,
        variant_caller=as_written,
        detectors=_ATTENTION_MISTAKES,
        hints=(
            "Three steps: scores, weights, output. Write down the shape of each before its code.",
            "The scores have shape (B, H, N, M), so a query's row is the last axis, `axis=-1`. The softmax "
            "is lesson 02's, shift included.",
            "Start with `scores = q @ k.mT / math.sqrt(q.shape[-1])`. Subtract "
            "`scores.max(axis=-1, keepdims=True)`, take `np.exp`, divide by the sum, and end with `@ v`.",
        ),
    ),
    Exercise(
        id="reordered_matmul",
        title="A product that walks along rows",
        function="reordered_matmul",
        parameters=("a", "b"),
        kind="function",
        cases=lambda generator: [
            _matrices(generator, *shape) for shape in ((2, 2, 2), (3, 5, 4), (7, 2, 1), (1, 1, 9), _CROWDED)
        ],
        reference=_product,
        tolerance=_SUMS,
        variant_caller=as_written,
        caller=WatchedThenCompiled(
            _product,
            demands=(
                _loads_at_most(
                    2,
                    "strided_inner_loop",
                    "The innermost loop goes down a column.",
                    "Which of i, j and d is never the first index of a, b or c?",
                ),
            ),
        ),
        detectors=(
            seen_while_watching,
            slip(
                "overwritten_sum",
                lambda a, b: a[:, -1:] * b[-1:],
                wording=(
                    "Each element of c holds only its last term.",
                    "What should happen to the earlier ones?",
                ),
            ),
        ),
        hints=(
            "The line inside the loops need not change. For each of its three indices, ask what happens in "
            "memory when that index goes up by 1.",
            "Raising an array's last index moves to its neighbour, and raising the first jumps a whole row. "
            "The innermost loop should make no array jump.",
            "Put `j` innermost: loop over `i`, then `d`, then `j`.",
        ),
    ),
    Exercise(
        id="blocked_matmul",
        title="A product in tiles, with ragged edges",
        function="blocked_matmul",
        parameters=("a", "b", "tile"),
        kind="function",
        cases=lambda generator: [
            _matrices(generator, *shape)
            for shape in (
                (2, 3, 2, 8),
                (3, 2, 4, 1),
                (5, 4, 4, 2),
                (4, 5, 4, 2),
                (4, 4, 5, 2),
                (6, 6, 6, 3),
                (7, 11, 14, 3),
                (*_CROWDED, 4),
            )
        ],
        reference=_product,
        tolerance=_SUMS,
        variant_caller=as_written,
        caller=WatchedThenCompiled(
            _product,
            demands=(
                _loads_at_most(
                    0.8,
                    "not_blocked",
                    "The loops do not finish with one tile before they move to the next.",
                    "Which loops choose a tile, and which move within it? Which of them must be the outer loops?",
                ),
            ),
        ),
        detectors=(tiling_mistakes, seen_while_watching),
        hints=(
            "Six loops: three choose the tiles, and inside them are the three of your last answer. Work out "
            "by hand where each tile starts and stops for a length of 10 and a tile of 4.",
            "A length L takes `(L + tile - 1) // tile` tiles. Tile number t starts at `t * tile`, and stops "
            "a tile later or at L, whichever comes first.",
            "`range(0, N, tile)` gives the starts with no division. For a start `i0`, the rows are "
            "`span(i0, min(i0 + tile, N))`. Do the same for M and D, and keep `j` innermost.",
        ),
    ),
    Exercise(
        id="fused_attention",
        title="Attention, one row of scores at a time",
        function="fused_attention",
        parameters=("q", "k", "v"),
        kind="function",
        cases=_attention_cases,
        reference=_attention,
        tolerance=_SUMS,
        variant_caller=as_written,
        caller=WatchedThenCompiled(_attention, (_holds_no_score_matrix, _runs_on_threads), threaded=True),
        detectors=(seen_while_watching, *_ATTENTION_MISTAKES),
        remarks=(_decorator_remark,),
        hints=(
            "Write it for one query first: fill M scores, find their maximum, then go over the keys again. "
            "Only then wrap it in the `prange`. Of which variables does each step need its own copy?",
            "Row number `row` of `B * H * N` reverses `flat_index`: `i = row % N`, `h = row // N % H` and "
            "`b = row // (H * N)`. Make `np.empty(M, np.float32)` inside the `prange`.",
            "In the second loop over the keys, `term = np.exp(scores[j] - m)` is added to `s`, and "
            "`term * v[b, h, j, d]` to `out[b, h, i, d]` for each `d`. Last, divide that row of `out` by `s`.",
        ),
    ),
]
