"""Lessons 00 to 03: the cases accept right answers however they are written, and reject plausible slips."""

import math
from functools import partial

import pytest
import torch

from softmax_lab.catalog import by_lesson, find
from softmax_lab.checking.verdict import judge

LOG2_E = math.log2(math.e)


def normalise(values):
    return values / values.sum(dim=-1, keepdim=True)


def row_max(x):
    return x.max(dim=1).values[:, None]


def three_passes(x, BLOCK_M, first_max=-math.inf, pad_with_zeros=False, drop_tail=False):
    tiles = list(x.split(BLOCK_M, dim=1))
    if pad_with_zeros:
        tiles[-1] = torch.nn.functional.pad(tiles[-1], (0, BLOCK_M - tiles[-1].shape[1]))
    if drop_tail and len(tiles) > 1:
        tiles = tiles[: x.shape[1] // BLOCK_M]
    m = torch.cat([row_max(tile) for tile in tiles], dim=1).amax(1, keepdim=True).clamp(min=first_max)
    return (x - m).exp() / sum((tile - m).exp().sum(1, keepdim=True) for tile in tiles)


def online(x, BLOCK_M, rescale=True, shift_by_tile=False):
    m, s = torch.full((len(x), 1), -math.inf), 0
    for tile in x.split(BLOCK_M, dim=1):
        new_m = row_max(tile) if shift_by_tile else m.maximum(row_max(tile))
        s = s * ((m - new_m).exp() if rescale else 1) + (tile - new_m).exp().sum(1, keepdim=True)
        m = new_m
    return (x - m).exp() / s


def online_by_lse(x, BLOCK_M):
    lse = torch.full((len(x), 1), -math.inf)
    for tile in x.split(BLOCK_M, dim=1):
        lse = torch.logaddexp(lse, tile.logsumexp(1, keepdim=True))
    return torch.exp2(x * LOG2_E - lse * LOG2_E)


def each_tile_alone(x, BLOCK_M):
    return torch.cat([tile.softmax(1) for tile in x.split(BLOCK_M, dim=1)], dim=1)


def merge_by_branches(max_a, sum_a, max_b, sum_b):
    a_wins, factor = max_a > max_b, (-(max_a - max_b).abs()).exp()
    return max_a.where(a_wins, max_b), torch.where(a_wins, sum_a + sum_b * factor, sum_a * factor + sum_b)


def merge_through_totals(max_a, sum_a, max_b, sum_b):
    m = max_a.maximum(max_b)
    return m, (sum_a * max_a.exp() + sum_b * max_b.exp()) / m.exp()


RIGHT = {
    "shares": [lambda x: x * (1 / sum(x)), lambda x: torch.tensor([v / x.sum() for v in x])],
    "softmax_one_row": [lambda x: normalise(math.e**x), lambda x: normalise((x - x.max()).exp())],
    "row_sums": [lambda x: x.sum(-1)[:, None], lambda x: x @ torch.ones(x.shape[1], 1)],
    "naive_softmax": [lambda x: (x.exp().T / x.exp().sum(1)).T, lambda x: normalise(torch.e**x)],
    "softmax_with_temperature": [lambda x, t: normalise(x.exp() ** (1 / t))],
    "overflow_score": [
        lambda dtype: math.log2(torch.finfo(dtype).max) / LOG2_E,
        lambda dtype: torch.tensor(torch.finfo(dtype).max).log().item(),
    ],
    "shift_rows": [lambda x: torch.stack([row - row.max() for row in x])],
    "stable_softmax": [
        lambda x: normalise(torch.exp2((x - row_max(x)) * LOG2_E)),
        lambda x: (x - row_max(x) - (x - row_max(x)).exp().sum(1, keepdim=True).log()).exp(),
    ],
    "log_sum_exp": [lambda x: row_max(x) + (x - row_max(x)).exp().sum(1)[:, None].log2() / LOG2_E],
    "three_pass_softmax": [three_passes],
    "merge_stats": [merge_by_branches],
    "online_softmax": [online, online_by_lse],
    "merge_lse": [lambda a, b: a.maximum(b) + (-(a - b).abs()).exp().log1p()],
    "weights_from_lse2": [lambda x, lse2: 2 ** (LOG2_E * x - lse2)],
}

WRONG = {
    "shares": {"by the largest": lambda x: x / x.max(), "in place": lambda x: x.div_(x.sum())},
    "softmax_one_row": {"no exp": normalise, "total of the scores": lambda x: x.exp() / x.sum()},
    "row_sums": {"flat": lambda x: x.sum(1), "columns": lambda x: x.sum(0, keepdim=True).T},
    "naive_softmax": {
        "whole matrix": lambda x: x.exp() / x.exp().sum(),
        "columns": lambda x: x.softmax(0),
        "no keepdim": lambda x: x.exp() / x.exp().sum(1),
    },
    "softmax_with_temperature": {
        "multiplied": lambda x, t: (x * t).softmax(1),
        "after exp": lambda x, t: normalise(x.exp() / t),
    },
    "overflow_score": {
        "base 2": lambda dtype: math.log2(torch.finfo(dtype).max),
        "always fp32": lambda dtype: math.log(torch.finfo(torch.float32).max),
    },
    "shift_rows": {"whole matrix": lambda x: x - x.max(), "mean": lambda x: x - x.mean(1, keepdim=True)},
    "stable_softmax": {
        "no shift": lambda x: normalise(x.exp()),
        "whole matrix": lambda x: normalise((x - x.max()).exp()),
        "mean": lambda x: normalise((x - x.mean(1, keepdim=True)).exp()),
        "epsilon": lambda x: x.exp() / (x.exp().sum(1, keepdim=True) + 1e-9),
        "clamped": lambda x: normalise(x.clamp(-80, 80).exp()),
    },
    "log_sum_exp": {
        "no shift": lambda x: x.exp().sum(1, keepdim=True).log(),
        "shift not undone": lambda x: (x - row_max(x)).exp().sum(1, keepdim=True).log(),
        "just the maximum": row_max,
    },
    "three_pass_softmax": {
        "maximum starts at 0": partial(three_passes, first_max=0),
        "padded with 0": partial(three_passes, pad_with_zeros=True),
        "tail dropped": partial(three_passes, drop_tail=True),
        "each tile alone": each_tile_alone,
    },
    "merge_stats": {
        "no rescale": lambda ma, sa, mb, sb: (ma.maximum(mb), sa + sb),
        "only a rescaled": lambda ma, sa, mb, sb: (ma.maximum(mb), sa * (ma - ma.maximum(mb)).exp() + sb),
        "b taken as larger": lambda ma, sa, mb, sb: (mb, sa * (ma - mb).exp() + sb),
        "through the totals": merge_through_totals,
    },
    "online_softmax": {
        "no rescale": partial(online, rescale=False),
        "the tile's maximum": partial(online, shift_by_tile=True),
        "each tile alone": each_tile_alone,
    },
    "merge_lse": {
        "as written": lambda a, b: (a.exp() + b.exp()).log(),
        "always shifted by b": lambda a, b: b + (a - b).exp().log1p(),
        "just the larger": lambda a, b: a.maximum(b),
    },
    "weights_from_lse2": {
        "no constant": lambda x, lse2: (x - lse2).exp2(),
        "converted twice": lambda x, lse2: ((x - lse2) * LOG2_E).exp2(),
        "divided": lambda x, lse2: (x * LOG2_E).exp2() / lse2.exp2(),
    },
}


def test_every_exercise_is_tried_both_ways():
    ids = {exercise.id for lesson in ("00", "01", "02", "03") for exercise in by_lesson()[lesson]}
    assert ids == set(RIGHT) == set(WRONG)


@pytest.mark.parametrize("exercise_id", RIGHT)
def test_right_answers_pass(exercise_id):
    for answer in RIGHT[exercise_id]:
        for seed in range(3):
            report = judge(find(exercise_id), answer, seed)
            assert report.passed, report.text()


@pytest.mark.parametrize(("exercise_id", "slip"), [(name, slip) for name in WRONG for slip in WRONG[name]])
def test_slips_fail_some_cases(exercise_id, slip):
    exercise, answer = find(exercise_id), WRONG[exercise_id][slip]
    # The slip must be a working function, or any exercise would reject it.
    answer(*exercise.cases(torch.Generator().manual_seed(0))[0].args)
    report = judge(exercise, answer)
    assert not report.passed
    assert " cases pass" in report.text()
