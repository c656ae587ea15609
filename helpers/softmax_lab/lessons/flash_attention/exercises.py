"""Lesson 14: the merge with an output in it, then FlashAttention in NumPy and in TileLang."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from ...checking import compare
from ...checking.contract import Case, Exercise, Tolerance, meta
from ...checking.diagnosis.evidence import Evidence, slip
from ...checking.diagnosis.wording import WORDING
from ...checking.report import Finding
from ...data.gpt2_attention import gpt2_attention
from ...errors import RunFailed
from ...execution.tasks.general import peak_bytes
from .diagnosis import behaves_like, flash_mistakes, tiled_attention
from .reference import ATTENTION_TOLERANCES, reference_attention, visible

Array = np.ndarray


def _as_tensors(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return tuple(map(_as_tensors, value))
    return torch.as_tensor(value.copy()).double() if isinstance(value, np.ndarray) else value


def _in_numpy(reference: Callable[..., Any]) -> Callable[[Case, Any], str | None]:
    """A judge for arrays. Either float type passes, since NumPy often widens to float64."""

    def judge(case: Case, result: Any) -> str | None:
        expected = _as_tensors(reference(*case.args))
        tolerance = case.tolerance or ATTENTION_TOLERANCES[torch.float32]
        fault = compare.fault(_as_tensors(result), expected, torch.float64, tolerance)
        if fault is None or isinstance(fault, compare.NanFault):
            return fault
        return fault.replace("a torch tensor", "a NumPy array").replace("a tensor", "an array")

    return judge


def _merge(
    m_a: Array, s_a: Array, o_a: Array, m_b: Array, s_b: Array, o_b: Array, mistake: str = ""
) -> tuple[Array, Array, Array]:
    m = np.maximum(m_a, m_b)
    sign = {"reversed_rescale": -1}.get(mistake, 1)
    a, b = (1, 1) if mistake == "missing_rescale" else (np.exp(sign * (m_a - m)), np.exp(sign * (m_b - m)))
    s = s_a + s_b if mistake == "sum_not_rescaled" else s_a * a + s_b * b
    o = o_a + o_b if mistake == "output_not_rescaled" else o_a * a + o_b * b
    return m, s, o / s if mistake == "normalised_early" else o


def _merge_cases(generator: torch.Generator) -> list[Case]:
    def summary(offset: float) -> tuple[Array, ...]:
        m, s, o = torch.randn(5, 5, generator=generator).split((1, 1, 3), dim=1)
        return (m + offset).numpy(), (1 + s.abs()).numpy(), o.numpy().copy()

    def one_row(m: float, s: float, *o: float) -> tuple[Array, ...]:
        return tuple(np.array([each], np.float32) for each in ([m], [s], o))

    low, high, empty = one_row(1, 2, 4, -2), one_row(2, 1.5, 1, 3), one_row(-math.inf, 0, 0, 0)
    return [
        Case("a = (1, 2, [4, -2]) and b = (2, 1.5, [1, 3])", (*low, *high)),
        Case("a = (2, 1.5, [1, 3]) and b = (1, 2, [4, -2])", (*high, *low)),
        Case("an empty a, and b = (2, 1.5, [1, 3])", (*empty, *high)),
        Case("a = (1, 2, [4, -2]), and an empty b", (*low, *empty)),
        Case("5 random rows", (*summary(0), *summary(0))),
        Case("maxima near 200, like those of GPT-2's head", (*summary(200), *summary(200))),
        Case("maxima 300 apart", (*summary(150), *summary(-150))),
    ]


def _qkv(generator: torch.Generator, *shape: int) -> list[torch.Tensor]:
    """Queries are doubled, so that the maximum often rises a lot."""
    *heads, queries, keys, features = shape
    q, k, v = (torch.randn(*heads, length, features, generator=generator) for length in (queries, keys, keys))
    return [2 * q, k, v]


def _far_below_zero(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> list[torch.Tensor]:
    q[..., 0], k[..., 0] = -20.0, 10 * math.sqrt(q.shape[-1])
    return [q, k, v]


def _gpt2_head() -> list[torch.Tensor]:
    head = gpt2_attention()
    return [each[None, None] for each in (head.q, head.k, head.v)]


def _cpu_cases(generator: torch.Generator) -> list[Case]:
    def case(name: str, tensors: list[torch.Tensor], *tile: int, tolerance: Tolerance | None = None) -> Case:
        return Case(name, (*(each.numpy() for each in tensors), *tile), tolerance)

    large_scores = Tolerance(
        1e-3, 1e-3
    )  # near 200, fp32 values lie 1.5e-5 apart, and a score adds up D of them
    return [
        case("4 tokens in a single tile", _qkv(generator, 1, 1, 4, 4, 2), 4, 4),
        case("8 tokens in tiles of 4×4", _qkv(generator, 1, 1, 8, 8, 2), 4, 4),
        case("5 queries and 11 keys in tiles of 2×4", _qkv(generator, 1, 1, 5, 11, 3), 2, 4),
        case(
            "3 passages, 2 heads, 37 queries and 21 keys in tiles of 16×8",
            _qkv(generator, 3, 2, 37, 21, 12),
            16,
            8,
        ),
        case(
            "scores near -200",
            _far_below_zero(*_qkv(generator, 1, 3, 9, 20, 5)),
            4,
            8,
            tolerance=large_scores,
        ),
        case("GPT-2's head, without a mask", _gpt2_head(), 64, 64, tolerance=large_scores),
    ]


def _cpu_reference(q: Array, k: Array, v: Array, *_tile: int) -> Array:
    return reference_attention(torch.from_numpy(q), torch.from_numpy(k), torch.from_numpy(v), False).numpy()


def _cpu_model(q: Array, k: Array, v: Array, _block_n: int, block_m: int, mistake: str = "") -> torch.Tensor:
    queries, keys, values = map(torch.from_numpy, (q, k, v))
    return tiled_attention(queries, keys, values, False, block_m, mistake)


def _holds_whole_rows(evidence: Evidence) -> str | None:
    block_n, keys = 32, 4096
    q, k = np.ones((1, 1, block_n, 2), np.float32), np.ones((1, 1, keys, 2), np.float32)
    try:
        peak = evidence.trial.answer.apply(peak_bytes, q, k, k.copy(), block_n, 32)
    except RunFailed:  # it passed its cases, and a remark is no place to take that back
        return None
    if peak < block_n * keys * 4:
        return None
    return "The values are right, but it held whole rows of scores at once. One tile of them is enough."


def _tile_counts(first: int, block_n: int, block_m: int, keys: int) -> tuple[int, int]:
    """By looking at the mask itself."""
    mask = torch.nn.functional.pad(visible(block_n, keys, first), (0, -keys % block_m))
    tiles = mask.split(block_m, dim=1)
    return sum(bool(tile.all()) for tile in tiles), sum(bool(tile.any()) for tile in tiles)


def _tile_cases(_generator: torch.Generator) -> list[Case]:
    blocks = (
        *((8, 4, 4, 16), (0, 4, 4, 16), (6, 2, 4, 16), (8, 8, 4, 16), (3, 3, 4, 16), (4, 4, 5, 20)),
        *((5, 1, 1, 8), (8, 4, 2, 9), (8, 8, 4, 10), (12, 4, 4, 6), (3840, 192, 128, 4096)),
    )
    return [Case("first={}, BLOCK_N={}, BLOCK_M={} and M={}".format(*each), each) for each in blocks]


_TILE_MISTAKES = (
    slip(
        "dropped_tail_columns",
        lambda first, n, m, keys: (min(first + 1, keys) // m, min(first + n, keys) // m),
        wording=WORDING["dropped_tail_columns"],
    ),
    slip(
        "diagonal_unmasked",
        lambda first, n, m, keys: (math.ceil(min(first + 1, keys) / m), math.ceil(min(first + n, keys) / m)),
        wording=(
            "A tile that the first query sees only part of was counted as whole.",
            "Without a mask, that query would see later keys. Should you round the count up, or down?",
        ),
    ),
    slip(
        "own_key_hidden",
        lambda first, n, m, keys: (min(first, keys) // m, math.ceil(min(first + n, keys) / m)),
        wording=(
            "The first query's own key was not counted.",
            "Query 0 sees key 0. How many keys does query i see?",
        ),
    ),
    slip(
        "unbounded_tail",
        lambda first, n, m, keys: ((first + 1) // m, math.ceil((first + n) / m)),
        wording=(
            "Keys past the last one were counted.",
            "What is the largest number of keys that any query can see?",
        ),
    ),
)


def _scores_cases(generator: torch.Generator) -> list[Case]:
    """Three shapes only, since a GPU compiles once for each. A square tile of keys lets a missing transpose run."""
    sizes = ((140, 70, 32, 128, 32), (40, 150, 64, 32, 128), (100, 170, 64, 64, 64))
    return [
        Case(
            f"{queries} queries and {keys} keys (D={features}, tiles of {block_n}×{block_m})",
            (q.half(), k.half(), block_n, block_m),
        )
        for queries, keys, features, block_n, block_m in sizes
        for q, k, _ in [_qkv(generator, queries, keys, features)]
    ]


def _key_tiles(k: torch.Tensor, block_m: int) -> torch.Tensor:
    return torch.nn.functional.pad(k.double(), (0, 0, 0, -len(k) % block_m)).unflatten(0, (-1, block_m))


def _untransposed(q: torch.Tensor, k: torch.Tensor, _block_n: int, block_m: int) -> torch.Tensor:
    return torch.cat([q.double() @ tile for tile in _key_tiles(k, block_m)], dim=1)[:, : len(k)]


def _accumulated(q: torch.Tensor, k: torch.Tensor, _block_n: int, block_m: int) -> torch.Tensor:
    return q.double() @ _key_tiles(k, block_m).cumsum(dim=0).flatten(0, 1)[: len(k)].T


def _last_columns_unwritten(evidence: Evidence) -> Finding | None:
    outcome = evidence.failures[0]
    _, k, _, block_m = outcome.case.args
    for unwritten in outcome.simulation.unwritten().values() if outcome.simulation else ():
        if (unwritten == (np.arange(len(k)) >= len(k) - len(k) % block_m)).all():
            return evidence.finding("dropped_tail_columns")
    return None


def _kernel_cases(generator: torch.Generator) -> list[Case]:
    """Five compilations serve them all, since the lengths are dynamic."""

    def case(
        name: str, tensors: list[torch.Tensor], causal: bool, dtype: str, block_m: int = 64, block_n: int = 64
    ) -> Case:
        kind = getattr(torch, dtype)
        mask, features = "causal" if causal else "no mask", tensors[0].shape[-1]
        return Case(
            f"{name} ({mask}, {dtype}, D={features}, tiles of {block_n}×{block_m})",
            (*(each.to(kind) for each in tensors), causal, dtype, block_n, block_m),
            ATTENTION_TOLERANCES[kind],
        )

    def random(
        queries: int, keys: int, heads: tuple[int, int] = (1, 1), features: int = 64
    ) -> list[torch.Tensor]:
        return _qkv(generator, *heads, queries, keys, features)

    return [
        case("one token", random(1, 1), True, "float16"),
        case("3 heads and 37 tokens", random(37, 37, (1, 3), features=32), False, "float16"),
        case("128 tokens", random(128, 128, features=32), False, "float16"),
        case("scores near -200", _far_below_zero(*random(130, 130)), True, "float16"),
        case("70 queries and 201 keys", random(70, 201), False, "bfloat16", 128),
        case("200 tokens", random(200, 200, features=128), True, "bfloat16", 32),
        case("150 queries and 70 keys", random(150, 70), True, "bfloat16", block_n=128),
        case("3 passages, 2 heads, 100 queries and 150 keys", random(100, 150, (3, 2)), True, "float16"),
        case("GPT-2's head", _gpt2_head(), True, "float16"),
    ]


def _kernel_model(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool, *settings: Any, mistake: str = ""
) -> torch.Tensor:
    return tiled_attention(q, k, v, causal, settings[-1], mistake, block_n=settings[-2])


NUMBER = "14"
EXERCISES = [
    Exercise(
        id="merge_outputs",
        title="Merge two partial results, with their outputs",
        function="merge_outputs",
        parameters=("m_a", "s_a", "o_a", "m_b", "s_b", "o_b"),
        kind="function",
        cases=_merge_cases,
        reference=_merge,
        judge=_in_numpy(_merge),
        detectors=tuple(
            behaves_like(mistake, partial(_merge, mistake=mistake), _merge)
            for mistake in (
                *("output_not_rescaled", "sum_not_rescaled", "missing_rescale"),
                *("reversed_rescale", "normalised_early"),
            )
        ),
        hints=(
            "Start from lesson 03's merge of m and s. What does o have in common with s?",
            "Each side has one factor, which takes it from its own maximum to the merged one. Compute the two "
            "factors once, and use each twice. A column of factors broadcasts along the rows of o.",
            "`m = np.maximum(m_a, m_b)`, and side a's factor is `np.exp(m_a - m)`. The merged s is each side's "
            "s times its factor, added, and the merged o is the same with o in place of s. Do not divide.",
        ),
    ),
    Exercise(
        id="flash_attention",
        title="FlashAttention on the CPU",
        function="flash_attention",
        parameters=("q", "k", "v", "BLOCK_N", "BLOCK_M"),
        kind="function",
        cases=_cpu_cases,
        reference=_cpu_reference,
        judge=_in_numpy(_cpu_reference),
        detectors=flash_mistakes(_cpu_model, "dropped_tail_columns"),
        remarks=(_holds_whole_rows,),
        hints=(
            "It is the first pass of lesson 03's online softmax, with two changes: you compute each tile of "
            "scores instead of loading it, and you update o wherever you update s.",
            "For each `start` in `range(0, M, BLOCK_M)`: slice the keys and the values; compute the scores; find "
            "`new_m`; compute the factor and the terms; update s, o and m. After that loop, store into `out`.",
            "The scores are `queries @ keys.T / math.sqrt(D)`. With `factor = np.exp(m - new_m)` and "
            "`terms = np.exp(scores - new_m)`, the output becomes `o * factor + terms @ values`. Set "
            "`m = new_m` last, and finish with `out[b, h, rows] = o / s`.",
        ),
    ),
    Exercise(
        id="causal_tiles",
        title="Which tiles does a causal block need?",
        function="causal_tiles",
        parameters=("first", "BLOCK_N", "BLOCK_M", "M"),
        kind="function",
        cases=_tile_cases,
        reference=_tile_counts,
        detectors=_TILE_MISTAKES,
        hints=(
            "The block's first query sees the fewest keys, and its last query the most. Which of the two "
            "decides each count?",
            "Query i sees i + 1 keys, but never more than M. A tile is whole only if all of it lies among the "
            "first query's keys. It is visited if any of it lies among the last query's.",
            "The first query sees `min(first + 1, M)` keys: divide by BLOCK_M and round down. The last sees "
            "`min(first + BLOCK_N, M)`: divide and round up, with `math.ceil`.",
        ),
    ),
    Exercise(
        id="scores_kernel",
        title="Scores on the tensor cores",
        function="tl_scores",
        parameters=("Q", "K", "BLOCK_N", "BLOCK_M"),
        kind="kernel",
        full_size=(meta(8192, 64, dtype=torch.float16), meta(4096, 64, dtype=torch.float16), 64, 64),
        cases=_scores_cases,
        reference=lambda q, k, *_tile: q @ k.T,
        tolerance=Tolerance(1e-4, 1e-3),
        result_dtype=torch.float32,
        detectors=(
            _last_columns_unwritten,
            slip(
                "missing_transpose",
                _untransposed,
                wording=(
                    "The queries were multiplied by the tile of keys, not by its transpose.",
                    "A square tile hides this from the compiler. A score pairs a row of `queries` with a row of "
                    "`keys`: which option of `T.gemm` says so?",
                ),
            ),
            slip(
                "accumulated_scores",
                _accumulated,
                wording=(
                    "Each tile's scores were added to those of the tiles before it.",
                    "`T.gemm` adds its product to what the fragment holds. What should it hold at each new tile?",
                ),
            ),
        ),
        hints=(
            "The queries are loaded once. What three things happen for each tile of keys?",
            "Loop over `T.ceildiv(M, BLOCK_M)` tiles. Copy the tile's rows of K into `keys`, multiply, and copy "
            "`scores` out to its place in S. Unlike the example, each product must start from 0.",
            "The keys are `K[k * BLOCK_M : (k + 1) * BLOCK_M, :]`. Give `T.gemm(queries, keys, scores)` both "
            "`transpose_B=True` and `clear_accum=True`. The place in S has the rows `first : first + BLOCK_N`, "
            "and that same slice of keys as its columns.",
        ),
    ),
    Exercise(
        id="flash_kernel",
        title="The FlashAttention kernel",
        function="tl_flash_attention",
        parameters=("Q", "K", "V", "causal", "dtype", "BLOCK_N", "BLOCK_M"),
        kind="kernel",
        full_size=(*[meta(4, 16, 4096, 64, dtype=torch.float16)] * 3, True, "float16", 64, 64),
        cases=_kernel_cases,
        reference=lambda q, k, v, causal, *_settings: reference_attention(q, k, v, causal),
        detectors=flash_mistakes(_kernel_model, "unscaled_factor", "unscaled_terms", "mixed_log_bases"),
        hints=(
            "Go through your NumPy loop line by line. Each line becomes a reduction, a `T.Parallel` loop or a "
            "`T.gemm`. Which lines compute one value per row, and which one per element?",
            "Reduce `scores` into `new_m`. In one loop over rows: raise `new_m` to `m`, compute `factor`, and "
            "only then replace `m`. Turn `scores` into terms in place, reduce into `tile_sum`, update `s`, and "
            "multiply `o` by the factor. `T.gemm` then does the adding. The second gap divides.",
            "`factor[i] = T.exp2((m[i] - new_m[i]) * scale)`, and a term is `T.exp2((scores[i, j] - new_m[i]) * "
            "scale)`. End the step with `T.copy(scores, terms)` and `T.gemm(terms, values, o, policy=BY_ROWS)`. "
            "After the loop, divide `o[i, d]` by `s[i]` in a `T.Parallel(BLOCK_N, D)`.",
        ),
    ),
]
