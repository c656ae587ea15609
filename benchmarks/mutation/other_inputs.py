"""Inputs that each statement allows and that the exercise's own cases do not use."""

import math
from collections.abc import Callable
from itertools import product

import torch

Inputs = list[tuple]
INF = math.inf
TILINGS = ((7, 45, 4, 8), (3, 70, 8, 32), (37, 11, 32, 2), (6, 128, 2, 128), (2, 1100, 1, 512), (1, 1, 2, 8))
THREAD_ROWS = ((40, 9, 32), (4, 256, 64), (3, 1100, 512))
DTYPES = ("float32", "float16", "bfloat16")


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape) * 2


def mild(n: int, m: int) -> list[torch.Tensor]:
    return [normal(n, m), normal(n, m) - 20]


def any_size(n: int, m: int) -> list[torch.Tensor]:
    return [normal(n, m) * size for size in (1, 3e-3, 50)]


def large(n: int, m: int) -> list[torch.Tensor]:
    """Rows far from 0 and from each other, and rows that rise and fall."""
    ramp = torch.linspace(0, 60, m)
    levels = torch.tensor([-400.0, 250, -130])[torch.arange(n) % 3, None]
    return [normal(n, m), normal(n, m) + levels, normal(n, m) + ramp, normal(n, m) - ramp - 100]


def spiky(n: int, m: int) -> list[torch.Tensor]:
    return [*large(n, m), normal(n, m) * 100]


def masked(n: int, m: int) -> list[torch.Tensor]:
    left, right = normal(n, m) - 3e4, normal(n, m) + 3e4
    left[:, : m * 2 // 3] = right[:, m // 3 + 1 :] = -INF
    return [*spiky(n, m), left, right]


def matrices(values: Callable) -> Inputs:
    return [(x,) for shape in ((1, 5), (6, 1), (5, 5), (9, 4), (4, 77)) for x in values(*shape)]


def tiled(values: Callable) -> Inputs:
    return [(x, *tile) for n, m, *tile in TILINGS for x in values(n, m)]


def one_score_each(*block_sizes: int) -> Inputs:
    return [(x, threads) for threads in block_sizes for x in large(21, threads)]


def sliced(values: Callable) -> Inputs:
    return [
        (x, width)
        for n, m, width in ((5, 45, 8), (2, 600, 128), (7, 30, 32), (3, 128, 64))
        for x in values(n, m)
    ]


def typed(x: torch.Tensor, *settings: object) -> Inputs:
    return [(x.to(getattr(torch, dtype)), *settings, dtype) for dtype in DTYPES]


def stats(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    m = x.float().amax(-1)
    return m, (x.float() - m[..., None]).exp().nan_to_num().sum(-1)


def slice_stats(x: torch.Tensor, width: int) -> tuple[torch.Tensor, torch.Tensor]:
    return stats(torch.nn.functional.pad(x, (0, -x.shape[1] % width), value=-INF).unflatten(1, (-1, width)))


def states(both_empty: bool = False) -> Inputs:
    pairs = [(x[:, :4], x[:, 4:]) for n in (1, 6) for x in masked(n, 9)]
    pairs += [(torch.full((3, 2), -INF),) * 2] * both_empty
    return [(*stats(a), *stats(b)) for a, b in pairs]


def lse2(x: torch.Tensor) -> torch.Tensor:
    return x.logsumexp(1) / math.log(2)


def sums() -> Inputs:
    shapes = product(((4, 1), (5, 2), (3, 3), (2, 5), (7, 12), (2, 777)), (torch.float16, torch.bfloat16))
    return [((torch.rand(shape) * 3 + 0.1).to(dtype),) for shape, dtype in shapes]


def with_targets() -> Inputs:
    """(scores, targets, BLOCK_M, THREADS, dtype)"""
    return [
        (x.to(getattr(torch, dtype)), torch.multinomial(x.isfinite().float(), 1)[:, 0], width, threads, dtype)
        for (n, m, width, threads), dtype in zip(
            ((5, 45, 8, 64), (7, 300, 128, 32), (4, 1500, 512, 256)), DTYPES, strict=True
        )
        for x in masked(n, m)
    ]


def attention(*shapes: tuple[int, ...]) -> Inputs:
    """Each shape is (B, H, N, M, D), then any settings. It comes with small scores and with large ones."""
    inputs = []
    for (b, h, n, m, d, *settings), offset in product(shapes, (0, 12)):
        q, k, v = (torch.randn(b, h, length, d) for length in (n, m, m))
        q[..., 0] += offset * torch.randn(n).sign()
        k[..., 0] += offset * math.sqrt(d)
        inputs.append((q * 1.5, k, v, *settings))
    return inputs


def arrays(inputs: Inputs) -> Inputs:
    return [tuple(each.numpy() if torch.is_tensor(each) else each for each in args) for args in inputs]


def flash_kernel() -> Inputs:
    shapes = (
        (3, 2, 75, 140, 32, False, "float16", 64, 32),
        (1, 3, 270, 270, 128, True, "bfloat16", 128, 64),
        (2, 1, 200, 90, 16, True, "float16", 64, 128),
        (1, 1, 90, 200, 64, True, "float16", 64, 32),
    )
    return [(*(x.to(getattr(torch, args[4])) for x in args[:3]), *args[3:]) for args in attention(*shapes)]


def with_outputs(m_a: torch.Tensor, s_a: torch.Tensor, m_b: torch.Tensor, s_b: torch.Tensor) -> tuple:
    sides = ((m[:, None], s[:, None], s[:, None] * normal(len(m), 4)) for m, s in ((m_a, s_a), (m_b, s_b)))
    return tuple(part for side in sides for part in side)


def vectors(*lengths: int) -> Inputs:
    return [(normal(length).half(), normal(length).half()) for length in lengths]


WHOLE_ROWS = ((5, 100, 128), (2, 512, 512), (7, 1300, 2048), (4, 1, 128))
SIZES = list(product((1, 7, 48), (1, 30, 1000), (1, 3, 8), (5, 128)))
HEADS = ((3, 2, 4, 6, 7), (1, 4, 5, 1, 1), (2, 1, 7, 3, 8))
PRODUCTS = ((1, 1, 1), (5, 3, 8), (9, 13, 4), (2, 7, 11))

OTHER_INPUTS: dict[str, Callable[[], Inputs]] = {
    "shares": lambda: [(torch.rand(n) * 9 + 0.1,) for n in (1, 2, 7, 33)],
    "softmax_one_row": lambda: [(x[0],) for (x,) in matrices(mild)],
    "row_sums": lambda: matrices(mild),
    "naive_softmax": lambda: matrices(mild),
    "softmax_with_temperature": lambda: [(x, t) for (x,) in matrices(mild) for t in (0.7, 1, 2, 12.5)],
    "overflow_score": lambda: [(getattr(torch, name),) for name in (*DTYPES, "float64")],
    "shift_rows": lambda: matrices(spiky),
    "stable_softmax": lambda: matrices(spiky),
    "log_sum_exp": lambda: matrices(spiky),
    "three_pass_softmax": lambda: [(x, width) for (x,) in matrices(spiky) for width in (1, 3, 16)],
    "merge_stats": states,
    "online_softmax": lambda: [(x, width) for (x,) in matrices(spiky) for width in (1, 3, 16)],
    "merge_lse": lambda: [(m_a + s_a.log(), m_b + s_b.log()) for m_a, s_a, m_b, s_b in states()],
    "weights_from_lse2": lambda: [(x, lse2(x)[:, None]) for (x,) in matrices(large)],
    "exp_kernel": lambda: [(normal(n),) for n in (1, 2, 128, 1001)],
    "vector_add_kernel": lambda: [
        (*ab, n) for ab, n in zip(vectors(3, 77, 512, 1500), (8, 32, 64, 512), strict=True)
    ],
    "row_sum_kernel": lambda: tiled(mild),
    "row_max_kernel": lambda: tiled(spiky),
    "row_lse_kernel": lambda: tiled(spiky),
    "weights_kernel": lambda: [(x, lse2(x), *tile) for x, *tile in tiled(large)],
    "two_pass_kernel": lambda: tiled(large),
    "blocks_and_steps": lambda: SIZES,
    "padding_share": lambda: SIZES,
    "least_time": lambda: list(product((1, 37), (5, 3001), (0.9, 4.8, 2))),
    "tiny_failure": list,
    "merge_masked": lambda: states(both_empty=True),
    "robust_kernel": lambda: tiled(masked),
    "exposing_inputs": list,
    "tree_sum": sums,
    "kahan_sum": sums,
    "safe_exp": lambda: [
        (y, y.amax(1, keepdim=True)) for x in (*masked(5, 6), torch.full((2, 4), -INF)) for y, _ in typed(x)
    ],
    "half_kernel": lambda: [
        (x.to(getattr(torch, dtype)), *tile, dtype)
        for (n, m, *tile), dtype in zip(TILINGS, DTYPES[::-1] * 2, strict=True)
        for x in masked(n, m)
    ],
    "unfused_bytes": lambda: list(product((1, 6, 37), (1, 5, 3001), (2, 4))),
    "row_in_registers": lambda: [
        (x.to(getattr(torch, dtype)), width, threads, dtype)
        for (n, m, width), threads, dtype in zip(WHOLE_ROWS, (32, 64, 512, 128), DTYPES * 2, strict=False)
        for x in masked(n, m)
    ],
    "achieved_bandwidth": lambda: list(product((1, 37), (5, 3001), (2, 4), (0.7, 31))),
    "widest_load": lambda: list(product(range(1, 35), (2, 4))),
    "slice_stats_kernel": lambda: sliced(masked),
    "merge_slices": lambda: [slice_stats(*args) for args in sliced(masked)],
    "finish_kernel": lambda: [(x, *slice_stats(x, width), width) for x, width in sliced(masked)],
    "cluster_kernel": lambda: [
        (x, 1 << (-(-x.shape[1] // width) - 1).bit_length(), width) for x, width in sliced(masked)
    ],
    "ninetoothed_arrangement": lambda: vectors(5, 3100),
    "ninetoothed_application": lambda: vectors(5, 3100),
    "ninetoothed_add": lambda: vectors(5, 3100),
    "ninetoothed_softmax": lambda: [(x,) for shape in ((4, 4), (3, 45)) for x in spiky(*shape)],
    "ninetoothed_online": lambda: [
        (x, width) for n, m, width in ((3, 45, 16), (1, 600, 512)) for x in spiky(n, m)
    ],
    "log_softmax": lambda: matrices(masked),
    "fused_log_softmax": lambda: [
        (x, (torch.rand(m) < 0.6) | (torch.arange(m) == m // 2), scale, width)
        for (n, m, width), scale in zip(WHOLE_ROWS, (0.3, 1.0, 1.7, 4.0), strict=True)
        for x in spiky(n, m)
    ],
    "cross_entropy_kernel": with_targets,
    "cross_entropy_backward": lambda: [
        (x, targets, *stats(x), normal(len(x)), width, dtype)
        for x, targets, width, _, dtype in with_targets()
    ],
    "softmax_backward": lambda: [
        (x.softmax(1), normal(n, m), width) for n, m, width in WHOLE_ROWS for x in large(n, m)
    ],
    "flat_index": lambda: [
        (*at, shape) for at in product((0, 2), repeat=4) for shape in ((3, 4, 6, 9), (8, 5, 3, 4))
    ],
    "naive_attention": lambda: arrays(attention(*HEADS)),
    "reordered_matmul": lambda: arrays([(normal(n, d), normal(d, m)) for n, d, m in PRODUCTS]),
    "blocked_matmul": lambda: arrays(
        [(normal(n, d), normal(d, m), tile) for n, d, m in PRODUCTS for tile in (2, 5)]
    ),
    "fused_attention": lambda: arrays(attention(*HEADS)),
    "merge_outputs": lambda: arrays([with_outputs(*each) for each in states()]),
    "flash_attention": lambda: arrays(
        attention(*((*shape, *tile) for shape in HEADS for tile in ((3, 2), (2, 5))))
    ),
    "causal_tiles": lambda: [
        (block * n, n, m, keys) for block, n, m, keys in product((0, 1, 3), (1, 3, 8), (1, 4, 7), (5, 24, 50))
    ],
    "scores_kernel": lambda: [
        (normal(n, d).half(), normal(m, d).half(), *tile)
        for n, m, d, *tile in ((140, 72, 32, 64, 32), (40, 264, 128, 32, 128), (300, 96, 16, 128, 64))
    ],
    "flash_kernel": flash_kernel,
    "sectors_touched": lambda: list(product((0, 1, 3, 5, 6, 12, 100), (1, 2, 4, 8))),
    "bank_passes": lambda: [(length,) for length in range(1, 100)],
    "coalesced_kernel": lambda: [(normal(n, m),) for n, m in ((5, 170), (200, 9), (97, 66))],
    "transpose_kernel": lambda: [(normal(n, m),) for n, m in ((5, 170), (200, 9), (97, 66))],
    "occupancy_kernel": lambda: [(x,) for shape in ((4, 9), (3, 2600)) for x in spiky(*shape)],
    "roofline_kernel": lambda: [
        (x, width) for n, m, width in ((21, 9, 32), (3, 200, 256)) for x in spiky(n, m)
    ],
    "thread_max_kernel": lambda: [(x, threads) for n, m, threads in THREAD_ROWS for x in large(n, m)],
    "tree_max_kernel": lambda: one_score_each(2, 8, 64, 512),
    "barrier_kernel": lambda: [(x.round(), threads) for x, threads in one_score_each(2, 8, 64, 512)],
    "warp_max_kernel": lambda: [(x,) for x in large(70, 32)],
    "block_max_kernel": lambda: one_score_each(32, 128, 512),
    "by_hand_kernel": lambda: [(x, threads) for n, m, threads in THREAD_ROWS for x in spiky(n, m)],
    "rms_norm_kernel": lambda: [(x, normal(x.shape[1]), *tile) for x, *tile in tiled(any_size)],
    "swiglu_kernel": lambda: [
        (g.half(), normal(*g.shape).half()) for shape in ((1, 1), (70, 3), (5, 700)) for g in mild(*shape)
    ],
    "layer_norm_kernel": lambda: [
        (x, normal(m), normal(m), width)
        for n, m, width in ((21, 9, 128), (3, 200, 256))
        for x in any_size(n, m)
    ],
    "entropy_kernel": lambda: [
        (x, width) for n, m, width in ((9, 5, 128), (3, 1100, 512)) for x in mild(n, m)
    ],
}


def other_inputs(exercise_id: str) -> Inputs:
    torch.manual_seed(1)
    return OTHER_INPUTS[exercise_id]()
