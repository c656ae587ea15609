"""Wrong answers, and other right ones, are made by editing the course's answers."""

import pytest
import torch

from edited_answers import judge_edited
from softmax_lab.catalog import find
from softmax_lab.checking.verdict import judge
from softmax_lab.lessons.low_precision import exercises as lesson_08
from softmax_lab.lessons.low_precision.solutions.kahan_sum import kahan_sum
from softmax_lab.lessons.low_precision.solutions.tree_sum import tree_sum
from softmax_lab.lessons.reading_once import exercises as lesson_09


@pytest.fixture
def report_on(tmp_path):
    def report(exercise_id, *edits):
        pairs = zip(edits[::2], edits[1::2], strict=True)
        return judge_edited(tmp_path, exercise_id, *pairs, everywhere=True)

    return report


@pytest.mark.parametrize("exercise", [each.id for each in lesson_08.EXERCISES + lesson_09.EXERCISES])
def test_the_solution_passes(report_on, exercise):
    report = report_on(exercise)
    assert report.passed, report.text()


PAIRS = "x[:, 0::2] + x[:, 1::2]"
OWED = "wanted - (new_total - total)"
SAFE = "torch.exp(x.float() - shift)"
ROW_STORE = "tile[i, j] * (1 / s[i])"
WRONG = [
    ("tree_sum", "dropped_odd_term", "torch.cat([x, torch.zeros_like(x[:, :1])], dim=1)", "x[:, :-1]"),
    ("tree_sum", "wider_sum", PAIRS, "x.sum(dim=1, keepdim=True)"),
    ("tree_sum", "serial_sum", PAIRS, "sum(x.T)[:, None]"),
    ("tree_sum", "off_by_one", PAIRS, "x[:, 0::2] + x[:, 0::2]"),
    ("kahan_sum", "no_compensation", OWED, "wanted + total - new_total"),
    ("kahan_sum", "no_compensation", "term + compensation", "term"),
    ("kahan_sum", "compensation_sign", OWED, "(new_total - total) - wanted"),
    ("safe_exp", "rounded_early", SAFE, "torch.exp(x - shift.to(x.dtype)).float()"),
    ("safe_exp", "rounded_early", SAFE, "torch.exp((x - shift.to(x.dtype)).float())"),
    ("safe_exp", "masked_tile_nan", SAFE, "torch.exp(x.float() - m)"),
    ("safe_exp", "hidden_nan", SAFE, "torch.exp(x.float() - m).nan_to_num()"),
    (
        "half_kernel",
        "low_precision_sum",
        " s = T.alloc_fragment((BLOCK_N,), T.float32)",
        " s = T.alloc_fragment((BLOCK_N,), dtype)",
    ),
    ("half_kernel", "rounded_early", "(BLOCK_N, BLOCK_M), T.float32)", "(BLOCK_N, BLOCK_M), dtype)"),
    ("half_kernel", "missing_rescale", "s[i] * tl_safe_exp(m[i], new_m[i])", "s[i]"),
    ("half_kernel", "zero_padding", "column < M", "column < M + BLOCK_M"),
    ("half_kernel", "uninitialised_read", "T.fill(s, 0)", "pass"),
    ("unfused_bytes", "reads_only", "(reads + writes)", "reads"),
    ("unfused_bytes", "columns_miscounted", " + 2 * N", ""),
    ("unfused_bytes", "missed_trip", "5 * N", "4 * N"),
    ("unfused_bytes", "wrong_itemsize", "* itemsize", "* 4"),
    ("row_in_registers", "reads_again", ROW_STORE, "T.exp(T.cast(A[row, j], T.float32) - m[i]) / s[i]"),
    ("row_in_registers", "zero_padding", "-T.infinity(T.float32)", "0.0"),
    ("row_in_registers", "mixed_log_bases", " * LOG2_E", ""),
    ("row_in_registers", "no_max_shift", "(tile[i, j] - m[i])", "tile[i, j]"),
    ("row_in_registers", "rounded_early", "(1, BLOCK_M), T.float32)", "(1, BLOCK_M), dtype)"),
    (
        "row_in_registers",
        "low_precision_sum",
        "s = T.alloc_fragment((1,), T.float32)",
        "s = T.alloc_fragment((1,), dtype)",
    ),
    ("achieved_bandwidth", "one_way_only", "2 * N", "N"),
    ("achieved_bandwidth", "wrong_units", "1e12", "1e9"),
    ("achieved_bandwidth", "wrong_itemsize", "* itemsize", "* 4"),
    ("widest_load", "values_not_bytes", "return size", "return size // itemsize"),
    ("widest_load", "all_or_nothing", "(16, 8, 4, 2)", "(16, itemsize)"),
    ("widest_load", "load_too_wide", "(16, 8, 4, 2)", "[2**power for power in range(30, 0, -1)]"),
    ("widest_load", "wrong_itemsize", "M * itemsize", "M", "4, 2)", "4, 2, 1)"),
]


@pytest.mark.parametrize("wrong", WRONG, ids=lambda wrong: "-".join(wrong[:2]))
def test_a_mistake_is_named(report_on, wrong):
    exercise, mistake, *edits = wrong
    report = report_on(exercise, *edits)
    assert not report.passed and report.mistake == mistake, report.text()


@pytest.mark.parametrize(
    "right",
    [
        ("tree_sum", PAIRS, "x[:, : x.shape[1] // 2] + x[:, x.shape[1] // 2 :]"),
        ("kahan_sum", "return total", "return total + compensation"),
        (
            "half_kernel",
            "T.cast(A[block * BLOCK_N + i, k * BLOCK_M + j], T.float32)",
            "A[block * BLOCK_N + i, k * BLOCK_M + j]",
        ),
        ("row_in_registers", f"T.cast({ROW_STORE}, dtype)", "tile[i, j] / s[i]"),
    ],
    ids=lambda right: right[0],
)
def test_another_right_answer_passes(report_on, right):
    report = report_on(*right)
    assert report.passed, report.text()


def test_a_wider_type_is_noticed_and_a_tree_is_no_kahan_sum():
    assert "wider type" in judge(find("kahan_sum"), lambda x: x.sum(dim=1)).text()
    assert "wider type" not in judge(find("kahan_sum"), kahan_sum).text()
    assert not judge(find("kahan_sum"), tree_sum).passed


@pytest.mark.parametrize(("exercise", "answer"), [("tree_sum", tree_sum), ("kahan_sum", kahan_sum)])
def test_the_sums_tolerances_do_not_depend_on_the_seed(exercise, answer):
    found = find(exercise)
    for seed in range(10):
        case = found.cases(torch.Generator().manual_seed(seed))[-1]
        assert found.judge(case, answer(*case.args)) is None
