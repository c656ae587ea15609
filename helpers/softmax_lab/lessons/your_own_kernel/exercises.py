"""Lesson 17: kernels that are no softmax, each from a PyTorch function.

A GPU compiles once for each shape, so the cases that are about values share a few shapes.
"""

from collections.abc import Iterator

import torch

from ...checking.contract import Case, Exercise, Tolerance, meta
from ...checking.softmax_cases import row_levels
from . import diagnosis
from .diagnosis import EPS, FAR_FROM_ZERO


def _norm_inputs(n: int, m: int, generator: torch.Generator) -> Iterator[tuple[str, torch.Tensor]]:
    noise = torch.randn(n, m, generator=generator)
    yield f"{n} random rows of {m}", noise + 1
    yield f"{n} rows of {m} values of about 0.001", noise * 1e-3
    yield (
        f"{n} rows of {m}, the first all zeros and the rest ever larger,",
        noise * torch.arange(n)[:, None] * 30,
    )


def _rms_norm_cases(generator: torch.Generator) -> list[Case]:
    cases = [Case("[[1, -2, 2]] in tiles of 1×4", (torch.tensor([[1.0, -2, 2]]), torch.ones(3), 1, 4))]
    for n, m, *tile in ((35, 8, 32, 2), (17, 513, 8, 256)):
        w = torch.randn(m, generator=generator)
        for name, x in _norm_inputs(n, m, generator):
            cases.append(Case(f"{name} in tiles of {tile[0]}×{tile[1]}", (x, w, *tile)))
    return cases


def _swiglu_cases(generator: torch.Generator) -> list[Case]:
    def noise(n: int, m: int) -> torch.Tensor:
        return torch.randn(n, m, generator=generator).half()

    def gates(*values: float) -> Case:
        g = torch.tensor([values]).half()
        return Case(f"G = [{list(values)}] and U = [[2, 3, 4]]", (g, torch.tensor([[2.0, 3, 4]]).half()))

    return [
        gates(1, -2, 3),
        gates(-12, 0, 12),
        gates(-100, 20, 100),
        *(Case(f"random {n}×{m} matrices", (noise(n, m), noise(n, m))) for n, m in ((301, 5), (9, 4501))),
    ]


def _layer_norm_cases(generator: torch.Generator) -> list[Case]:
    plain = torch.tensor([[1.0, 2, 6]]), torch.ones(3), torch.zeros(3), 128
    cases = [Case("[[1, 2, 6]] with BLOCK_M=128", plain)]
    for n, m, block_m in ((131, 128, 128), (5, 1301, 2048)):
        rest = *torch.randn(2, m, generator=generator).clone().unbind(), block_m
        for name, x in _norm_inputs(n, m, generator):
            cases.append(Case(f"{name} with BLOCK_M={block_m}", (x, *rest)))
        far = torch.randn(n, m, generator=generator) + FAR_FROM_ZERO
        # The mean itself is rounded at the size of the values.
        name = f"{n} rows of {m} values near {FAR_FROM_ZERO} with BLOCK_M={block_m}"
        cases.append(Case(name, (far, *rest), Tolerance(1e-3, 5e-3)))
    return cases


def _entropy_cases(generator: torch.Generator) -> list[Case]:
    def noise(n: int, m: int) -> torch.Tensor:
        return torch.randn(n, m, generator=generator)

    inputs = [
        ("[[-1, -2, -3]]", torch.tensor([[-1.0, -2, -3]]), 128),
        ("301 random rows of 256", noise(301, 256), 128),
        ("5 random rows of 1301", noise(5, 1301), 256),
        ("5 rows of 1301 that rise", noise(5, 1301) + torch.linspace(0, 10, 1301), 256),
        ("5 rows of 1301 that fall from 100 to -100", noise(5, 1301) + torch.linspace(100, -100, 1301), 256),
        ("5 rows of 1301 that sit at 150, 0 and -150", noise(5, 1301) + row_levels(5) + 150, 256),
        ("2 rows of 50,257, as wide as GPT-2's,", 3 * noise(2, 50257), 2048),
    ]
    # m and t / s are rounded at the size of the scores, and then cancel.
    return [
        Case(
            f"{name} with BLOCK_M={block_m}", (x, block_m), Tolerance(1e-4, 1e-5 * (1 + float(x.abs().max())))
        )
        for name, x, block_m in inputs
    ]


NUMBER = "17"
EXERCISES = [
    Exercise(
        id="rms_norm_kernel",
        title="Mend a draft of RMSNorm",
        function="tl_rms_norm",
        parameters=("A", "W", "BLOCK_N", "BLOCK_M"),
        kind="kernel",
        cases=_rms_norm_cases,
        reference=lambda x, w, *_: torch.nn.functional.rms_norm(x, w.shape, w, EPS),
        detectors=diagnosis.OF_RMS_NORM,
        full_size=(meta(16384, 4096), meta(4096), 16, 256),
        hints=(
            "Look at the picture. What do the right widths have in common? And which part of the formula matters only "
            "when the values are tiny?",
            "Both faults are inside `T.rsqrt`. Compare that with the reference, one piece at a time. When is "
            "`steps * BLOCK_M` not the number of values in a row?",
            "Divide the sum of squares by M, and add `EPS` before you take the root.",
        ),
    ),
    Exercise(
        id="swiglu_kernel",
        title="SwiGLU",
        function="tl_swiglu",
        parameters=("G", "U"),
        kind="kernel",
        cases=_swiglu_cases,
        reference=lambda g, u: torch.nn.functional.silu(g) * u,
        detectors=diagnosis.OF_SWIGLU,
        full_size=(meta(8192, 4096, dtype=torch.float16), meta(8192, 4096, dtype=torch.float16)),
        hints=(
            "Nothing is combined, so you need no fragment and no reduction. Start from the declarations of `tl_draft`, "
            "and the grid of lesson 15's `tl_slow_double`.",
            "Declare both inputs and the result as `T.float16`. Give each block a tile, such as 8×256, on a grid of "
            "two dimensions that both round up. Convert each value to fp32 as you read it.",
            "Use `with T.Kernel(T.ceildiv(N, 8), T.ceildiv(M, 256), threads=128) as (down, across):`. In a "
            "`T.Parallel(8, 256)`, cast `g` and `u`, and store `g / (1 + T.exp(-g)) * u`. Return the result.",
        ),
    ),
    Exercise(
        id="layer_norm_kernel",
        title="LayerNorm",
        function="tl_layer_norm",
        parameters=("A", "W", "BIAS", "BLOCK_M"),
        kind="kernel",
        cases=_layer_norm_cases,
        reference=lambda x, w, bias, _: torch.nn.functional.layer_norm(x, w.shape, w, bias, EPS),
        tolerance=Tolerance(1e-4, 2e-5),  # the bias can cancel the rest
        detectors=diagnosis.OF_LAYER_NORM,
        full_size=(meta(16384, 4096), meta(4096), meta(4096), 4096),
        judge_method=diagnosis.read_once,
        hints=(
            "LayerNorm is RMSNorm of the centred row, plus a bias. Start from `tl_row_rms_norm`. What must happen to "
            "`kept` before it is squared?",
            "You need two reductions: one for the mean, and then one for the squares. After you subtract the mean, the "
            "padding is no longer 0.",
            "Reduce `kept` into `total`. Set `kept[j]` to `T.if_then_else(j < M, kept[j] - total[0] / M, 0.0)`. Go on "
            "as in RMSNorm, and add `BIAS[j]`.",
        ),
    ),
    Exercise(
        id="entropy_kernel",
        title="Entropy in one pass",
        function="tl_entropy",
        parameters=("A", "BLOCK_M"),
        kind="kernel",
        cases=_entropy_cases,
        reference=lambda x, _: torch.special.entr(x.softmax(1)).sum(1),
        detectors=diagnosis.OF_ENTROPY,
        full_size=(meta(4096, 50257), 2048),
        judge_method=diagnosis.read_once,
        hints=(
            "Lesson 03 carried (m, s) from tile to tile, and rescaled s when m rose. Now carry (m, s, t). What happens "
            "to each term of t when m rises?",
            "Give a block one row. For each tile: find the new maximum, multiply both s and t by exp(old m - new m), "
            "and add the tile's terms to each. Pad with -inf, but take care: -inf times 0 is NaN.",
            "Keep `m`, `new_m`, `s` and `t` in fragments of shape (1,). With `terms[j] = T.exp(tile[j] - m[0])`, "
            "add to s by `T.reduce_sum(terms, s, dim=0, clear=False)`. Then add "
            "`T.if_then_else(column < M, tile[j] * terms[j], 0.0)` to t in the same way.",
        ),
    ),
]
