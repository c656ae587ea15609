"""A constant in place of a free size, or one size in place of another, fits no exercise's cases."""

from itertools import permutations

import pytest
import torch

from edited_answers import judge_edited
from softmax_lab.catalog import all_exercises

KERNELS = [each for each in all_exercises().values() if each.kind == "kernel"]


def cases_of(exercise):
    return exercise.cases(torch.Generator().manual_seed(0))


@pytest.mark.parametrize("exercise", all_exercises().values(), ids=lambda each: each.id)
def test_every_argument_and_every_axis_varies(exercise):
    arguments = zip(*(case.args for case in cases_of(exercise)), strict=True)
    for name, values in zip(exercise.parameters, arguments, strict=False):  # NineToothed supplies `output`
        if not hasattr(values[0], "shape"):
            assert len(set(values)) > 1, name
            continue
        for axis in range(min(value.ndim for value in values)):
            lengths = {value.shape[axis] for value in values}
            is_fixed = lengths == {1} or (exercise.id, axis) == ("warp_max_kernel", 1)  # a warp's lanes
            assert len(lengths) > 1 or is_fixed, f"axis {axis} of {name}"


def sizes(exercise, case):
    given = dict(zip(exercise.parameters, case.args, strict=True))
    if "Q" in given:
        found = {"N": given["Q"].shape[-2], "M": given["K"].shape[-2]}
    else:
        found = dict(zip("NM", case.args[0].shape, strict=False))
    return found, {name: given[name] for name in ("BLOCK_N", "BLOCK_M") if name in given}


@pytest.mark.parametrize("exercise", KERNELS, ids=lambda each: each.id)
def test_each_of_two_sizes_is_the_larger_in_some_case(exercise):
    for group in zip(*(sizes(exercise, case) for case in cases_of(exercise)), strict=True):
        for one, other in permutations(group[0], 2):
            assert any(each[one] > each[other] for each in group), f"{one} never exceeds {other}"


FITTED = [
    ("flash_kernel", "LOG2_E / T.sqrt(T.cast(D, T.float32))", "LOG2_E / 8"),
    ("flash_kernel", "o[i, d] = o[i, d] / s[i]", "o[i, d] = o[i, d] / (s[i] if d < 64 else 1.0)"),
    ("flash_kernel", "T.Kernel(blocks, H, B,", "T.Kernel(blocks, H, 2,"),
    ("two_pass_kernel", "T.Kernel(T.ceildiv(N, BLOCK_N)", "T.Kernel(T.ceildiv(M, BLOCK_N)"),
    ("row_sum_kernel", "T.ceildiv(M, BLOCK_M)", "T.ceildiv(M, BLOCK_N)"),
    ("row_sum_kernel", "T.ceildiv(N, BLOCK_N)", "T.ceildiv(N, 2)"),
    ("slice_stats_kernel", "T.Kernel(P, N,", "T.Kernel(4, N,"),
    ("cluster_kernel", "T.max(m, MAXES[row, q])", "T.max(m, MAXES[0, q])"),
    ("softmax_backward", "T.Kernel(N,", "T.Kernel(M,"),
    ("log_softmax", "x.amax(dim=1, keepdim=True)", "x.amax()"),
    ("merge_lse", "torch.maximum(lse_a, lse_b)", "torch.maximum(lse_a, lse_b).max()"),
    ("naive_attention", "scores.max(", "scores.min("),
]


@pytest.mark.parametrize(("exercise_id", "old", "new"), FITTED)
def test_an_answer_that_fits_only_the_usual_inputs_fails(exercise_id, old, new, tmp_path):
    report = judge_edited(tmp_path, exercise_id, (old, new))
    assert report.status == "wrong" and report.summary != "did not give a result", report.text()
