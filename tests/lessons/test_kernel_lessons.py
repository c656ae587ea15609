"""Lessons 04 and 05: each exercise accepts its solution, and rejects the slips that a learner might make."""

import re

import pytest
import torch

from softmax_lab.catalog import find, solution_path
from softmax_lab.checking.verdict import judge
from softmax_lab.execution.answer_file import answer_from_file
from softmax_lab.execution.running import cuda_source, simulate
from softmax_lab.lessons.first_kernel import exercises as lesson_04
from softmax_lab.lessons.two_pass_kernel import exercises as lesson_05

EXERCISES = [*lesson_04.EXERCISES, *lesson_05.EXERCISES]
MINUS_INFINITY = "-T.infinity(T.float32)"

# A slip is a replacement in the solution's text.
TILING_SLIPS = {
    "drops the last rows": ("T.ceildiv(N, BLOCK_N)", "T.max(1, N // BLOCK_N)"),
    "drops the last columns": ("T.ceildiv(M, BLOCK_M)", "T.max(1, M // BLOCK_M)"),
    "reads the first tile every time": ("k * BLOCK_M + j", "j"),
    "forgets the block's offset": ("block * BLOCK_N + i", "i"),
}
PADDING_SLIPS = {
    "pads with 0": (f", {MINUS_INFINITY})\n            T.reduce", ", 0.0)\n            T.reduce"),
    "tests the column within the tile": ("column < M", "j < M"),
    "lets one padded column in": ("column < M", "column <= M"),
}
LSE_SLIPS = {
    "starts at 0": (f"T.fill(lse, {MINUS_INFINITY})", "T.fill(lse, 0)"),
    "does not shift": ("T.max(shift[i], lse[i])", "0"),
    "does not rescale the old sum": ("T.exp2(lse[i] - shift[i])", "T.exp2(lse[i])"),
    "forgets earlier tiles": ("T.exp2(lse[i] - shift[i]) + ", ""),
    "takes the natural logarithm": ("T.log2(", "T.log("),
}
SLIPS = {
    "exp_kernel": {
        "uses base 2": ("T.exp(", "T.exp2("),
        "does one element per thread": ("T.Parallel(N)", "T.Parallel(128)"),
    },
    "vector_add_kernel": {
        "drops the tail": TILING_SLIPS["drops the last rows"],
        "forgets the block's offset": TILING_SLIPS["forgets the block's offset"],
        "doubles A": ("+ B[position]", "+ A[position]"),
        "returns fp32": ("T.empty((N,), T.float16)", "T.empty((N,), T.float32)"),
    },
    "row_sum_kernel": {
        **TILING_SLIPS,
        "never starts the sum": ("T.fill(s, 0)", "pass"),
        "keeps only the last tile": ("s[i] += ", "s[i] = "),
        "races": (
            "for i in T.Parallel(BLOCK_N):\n                s[i] += tile_sum[i]",
            "for i, j in T.Parallel(BLOCK_N, BLOCK_M):\n                s[i] += tile[i, j]",
        ),
    },
    "row_max_kernel": {
        **TILING_SLIPS,
        **PADDING_SLIPS,
        "starts at 0": (f"T.fill(m, {MINUS_INFINITY})", "T.fill(m, 0)"),
        "uses a finite stand-in for -inf": (MINUS_INFINITY, "-1e9"),
        "keeps only the last tile": ("T.max(m[i], tile_max[i])", "tile_max[i]"),
    },
    "row_lse_kernel": {
        **TILING_SLIPS,
        **PADDING_SLIPS,
        **LSE_SLIPS,
        "shifts by the tile's maximum alone": ("T.max(shift[i], lse[i])", "shift[i]"),
    },
    "weights_kernel": {
        **TILING_SLIPS,
        "leaves out log2(e)": (" * LOG2_E", ""),
        "scales the LSE as well": ("tile[i, j] * LOG2_E - lse[i]", "(tile[i, j] - lse[i]) * LOG2_E"),
        "divides two exponentials": (" - lse[i])", ") / T.exp2(lse[i])"),
    },
    "two_pass_kernel": {
        **TILING_SLIPS,
        **PADDING_SLIPS,
        **LSE_SLIPS,
        "leaves out log2(e)": (" * LOG2_E", ""),
        "takes every tile to be 256 wide": ("k * BLOCK_M + j", "k * 256 + j"),
        "takes every block to have 16 rows": ("block * BLOCK_N + i", "block * 16 + i"),
        "does not read the tile again": (
            "tile[i, j] = A[block * BLOCK_N + i, k * BLOCK_M + j]",
            "tile[i, j] += 0",
        ),
    },
}


def solution_of(exercise_id):
    return answer_from_file(solution_path(exercise_id), find(exercise_id).function)


@pytest.mark.parametrize("exercise", EXERCISES, ids=lambda exercise: exercise.id)
def test_the_solution_passes(exercise):
    report = judge(exercise, solution_of(exercise.id))
    assert report.passed, report.text()


@pytest.mark.parametrize(("exercise_id", "slip"), [(name, slip) for name in SLIPS for slip in SLIPS[name]])
def test_a_slip_is_rejected(exercise_id, slip, tmp_path):
    exercise, (right, wrong) = find(exercise_id), SLIPS[exercise_id][slip]
    source = solution_path(exercise_id).read_text()
    assert right in source
    path = tmp_path / "answer.py"
    path.write_text(source.replace(right, wrong))
    answer = answer_from_file(path, exercise.function)

    # It must be rejected for what it computes, so first see that the edit left a kernel that runs.
    simulate(answer, *exercise.cases(torch.Generator().manual_seed(0))[0].args)
    assert not judge(exercise, answer).passed


@pytest.mark.parametrize(
    "exercise", [each for each in EXERCISES if each.id != "two_pass_kernel"], ids=lambda exercise: exercise.id
)
def test_a_gpu_compiles_at_most_five_kernels_for_a_check(exercise):
    compilations = {
        tuple(getattr(argument, "shape", argument) for argument in case.args)
        for case in exercise.cases(torch.Generator().manual_seed(0))
    }
    assert len(compilations) <= 5


def test_the_two_pass_kernel_reads_twice_and_writes_once():
    record = simulate(solution_of("two_pass_kernel"), torch.zeros(5, 14), 2, 4)
    assert (record.reads["A"] == 2).all()
    assert (record.writes["B"] == 1).all()


def test_the_two_pass_kernel_moves_four_floats_at_a_time_on_an_aligned_shape():
    source = cuda_source(solution_of("two_pass_kernel"), torch.zeros(64, 4096), 2, 1024)
    assert re.findall(r"\(float4\*\)\(([AB]) ", source) == ["A", "A", "B"]


def test_every_thread_takes_part_in_the_second_scan_on_a_ragged_shape():
    source = cuda_source(solution_of("two_pass_kernel"), torch.zeros(17, 513), 16, 256)
    assert not re.search(r"if .*threadIdx.* == 0", source)
