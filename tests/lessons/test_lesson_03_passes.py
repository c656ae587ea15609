"""A right softmax that skips the lesson's point passes, with a remark that says so."""

import pytest
import torch

from softmax_lab.catalog import find
from softmax_lab.checking.verdict import judge
from softmax_lab.lessons.online_merge.solutions.online_softmax import online_softmax
from softmax_lab.lessons.online_merge.solutions.three_pass_softmax import three_pass_softmax


def whole_rows(x, BLOCK_M):
    terms = (x - x.max(dim=1, keepdim=True).values).exp()
    return terms / terms.sum(dim=1, keepdim=True)


def split_three_times(x, BLOCK_M):
    tiles = x.split(BLOCK_M, dim=1)
    m = torch.stack([tile.max(dim=1, keepdim=True)[0] for tile in tiles]).amax(dim=0)
    s = sum((tile - m).exp().sum(dim=1, keepdim=True) for tile in tiles)
    return torch.cat([(tile - m).exp() / s for tile in tiles], dim=1)


def summaries_then_one_merge(x, BLOCK_M):
    out, tiles, pairs = torch.zeros_like(x), x.split(BLOCK_M, dim=1), []
    for tile in tiles:
        top = tile.amax(dim=1, keepdim=True)
        pairs.append((top, (tile - top).exp().sum(dim=1, keepdim=True)))
    tops, sums = (torch.cat(each, dim=1) for each in zip(*pairs, strict=True))
    m = tops.amax(dim=1, keepdim=True)
    s = (sums * (tops - m).exp()).sum(dim=1, keepdim=True)
    for part, tile in zip(out.split(BLOCK_M, dim=1), tiles, strict=True):
        part.copy_((tile - m).exp() / s)
    return out


@pytest.mark.parametrize(
    "exercise, answer, remark",
    [
        ("online_softmax", online_softmax, None),
        ("online_softmax", summaries_then_one_merge, None),
        ("online_softmax", three_pass_softmax, "three passes"),
        ("online_softmax", split_three_times, "three passes"),
        ("online_softmax", whole_rows, "whole rows"),
        ("three_pass_softmax", three_pass_softmax, None),
        ("three_pass_softmax", split_three_times, None),
        ("three_pass_softmax", whole_rows, "whole rows"),
    ],
)
def test_the_remark(exercise, answer, remark):
    report = judge(find(exercise), answer)
    assert report.passed, report.text()
    assert len(report.notes) == bool(remark) and all(remark in note for note in report.notes), report.text()
