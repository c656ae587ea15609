"""A slip in a kernel gets its kind and its line, and the simulator's record says what happened."""

import re

import numpy as np
import pytest
import torch

from edited_answers import edited
from softmax_lab import catalog, cuda_source
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.checking.diagnosis.footprints import region
from softmax_lab.checking.examination import examine
from softmax_lab.errors import DoesNotCompile
from softmax_lab.execution.answer_file import answer_from_file
from softmax_lab.execution.candidate import in_this_process

needs_cuda_generator = pytest.mark.skipif(not bridge.can_lower(), reason="this TileLang cannot lower")


@pytest.fixture
def changed(tmp_path):
    def answer(exercise_id, *edits):
        path = tmp_path / f"answer_{len(list(tmp_path.iterdir()))}.py"
        path.write_text(edited(catalog.solution_path(exercise_id).read_text("utf-8"), edits), "utf-8")
        return answer_from_file(path, catalog.find(exercise_id).function)

    return answer


@pytest.fixture
def report_on(changed):
    return lambda name, *edits: examine(catalog.find(name), in_this_process(changed(name, *edits).load), 0)


SUM, LSE, BACKWARD = "row_sum_kernel", "row_lse_kernel", "softmax_backward"
# (exercise, old text, new text, the mistake, words of the report)
SLIPS = [
    (
        SUM,
        "B[block * BLOCK_N + i]",
        "B[i]",
        "missing_offset",
        r"The kernel wrote .*, and nothing wrote elements? \d",
    ),
    (SUM, "A[block * BLOCK_N + i,", "A[i,", "missing_offset", r"row \d+ was computed from row 0 of A"),
    (SUM, "k * BLOCK_M + j]", "k * BLOCK_M + i]", "wrong_index", "Nothing read .* of A"),
    (SUM, "tile_sum[i]\n", "tile_sum[i + 1]\n", "off_by_one", "outside tile_sum"),
    (SUM, "s[i] += tile_sum[i]", "s[i] -= tile_sum[i]", "wrong_operator", ""),
    (SUM, "s[i] += tile_sum[i]", "s[i] = tile_sum[i]", "missing_term", ""),
    (SUM, "T.fill(s, 0)", "T.fill(s, 1)", "wrong_constant", ""),
    (SUM, "T.reduce_sum", "T.reduce_max", "wrong_function", ""),
    (SUM, "dim=1)", "dim=1, clear=False)", "uninitialised_read", ""),
    (SUM, "= s[i]\n", "= tile_sum[i]\n", "wrong_variable", ""),
    (SUM, "T.ceildiv(M, BLOCK_M)", "T.ceildiv(M, BLOCK_M) - 1", "off_by_one", ""),
    (SUM, "T.ceildiv(M, BLOCK_M)", "T.ceildiv(N, BLOCK_M)", "wrong_size", "Nothing read column"),
    (SUM, "T.empty((N,)", "T.empty((M,)", "wrong_size", "has shape"),
    (SUM, "(N, M), T.float32", "(N, M), T.float16", "wrong_dtype", "declares A"),
    (SUM, "i, j in T.Parallel", "i, j in T.Serial", "does_not_compile", "single loop"),
    (LSE, "column < M", "column <= M", "wrong_comparison", ""),
    (LSE, "= block * BLOCK_N + i,", "= i,", "missing_offset", "`row`"),
    (LSE, "T.max(shift[i], lse[i])", "T.min(shift[i], lse[i])", "wrong_function", ""),
    (BACKWARD, "g[j] - d[0]", "d[0] - g[j]", "swapped_operands", ""),
    (
        BACKWARD,
        "terms = T.alloc_fragment((BLOCK_M,), T.float32",
        "terms = T.alloc_fragment((BLOCK_M,), T.float16",
        "wrong_dtype",
        "",
    ),
    ("scores_kernel", "K[k * BLOCK_M :", "K[k + BLOCK_M :", "wrong_index", ""),
    (
        "cross_entropy_backward",
        "G[row], dtype",
        "G[0], dtype",
        "wrong_index",
        "row 1 was computed from row 0 of G",
    ),
    ("flash_kernel", "T.ceildiv(seen_by_any, BLOCK_M)", "seen_by_any // BLOCK_M", "dropped_tail_columns", ""),
    ("slice_stats_kernel", "P = T.ceildiv(M, BLOCK_M)", "P = M // BLOCK_M", "wrong_size", "`P`"),
    ("row_max_kernel", "column < M", "column < M + BLOCK_M", "zero_padding", ""),
    ("row_max_kernel", "column < M", "j < M", "wrong_comparison", ""),
    (SUM, "T.Tensor((N, M)", "T.Tensor((N, BLOCK_M)", "wrong_size", "learns `M`"),
    ("slice_stats_kernel", "return MAXES, SUMS", "return MAXES, MAXES", "wrong_variable", "twice"),
    # A slice that runs past the end of its buffer.
    (SUM, "T.fill(s, 0)", "T.fill(s[0 : BLOCK_N + 1], 0)", "off_by_one", "outside s"),
    (SUM, "T.fill(s, 0)", "T.fill(s[1 : BLOCK_N + 1], 0)", "off_by_one", "outside s"),
    (SUM, "T.fill(s, 0)", "T.clear(s[block * BLOCK_N : (block + 1) * BLOCK_N])", "wrong_index", "outside s"),
]


@pytest.mark.parametrize(
    "exercise_id, old, new, mistake, words", SLIPS, ids=[slip[2].strip() for slip in SLIPS]
)
def test_a_slip_gets_its_kind_and_its_line(exercise_id, old, new, mistake, words, report_on):
    report = report_on(exercise_id, (old, new))
    assert report.mistake == mistake, report.text()
    assert new.strip() in report.finding.line.text, report.text()
    assert re.search(words, " ".join(report.text().split())), report.text()


def test_two_slips_get_what_the_record_shows(report_on):
    report = report_on(SUM, ("B[block * BLOCK_N + i]", "B[i]"), ("T.fill(s, 0)", "T.fill(s, 1)"))
    assert report.mistake == "unwritten_output" and "B[i]" in report.finding.line.text, report.text()


def test_two_slices_past_the_end_are_out_of_bounds(report_on):
    slices = "T.fill(s[1 : BLOCK_N + 1], 0)\n        T.clear(tile[:, 2 : BLOCK_M + 2])"
    report = report_on(SUM, ("T.fill(s, 0)", slices))
    assert report.mistake == "out_of_bounds" and "T.fill" in report.finding.line.text, report.text()


def test_lines_that_mend_it_equally_well_are_both_given(report_on):
    report = report_on(
        BACKWARD, ("g[j] - d[0]", "g[j] - 2 * d[0]"), ("= y[j] * g[j]", "= y[j] * g[j] * 0.25")
    )
    assert report.mistake == "wrong_constant", report.text()
    assert re.search(r"on line \d+ or \d+ makes", report.finding.evidence), report.text()


def test_a_slip_in_a_helper_is_traced_to_the_helper(report_on):
    report = report_on("cross_entropy_kernel", ("(x - T.if", "(x + T.if"))
    assert report.mistake == "wrong_operator" and "def tl_safe_exp" in report.finding.line.text, report.text()


CHOICE = "is_target = T.if_then_else(column == TARGETS[row], 1.0, 0.0)"
BRANCH = "if column == TARGETS[row]:\n                is_target = 1.0"
UNDER_IF = f"is_target = 0.0\n            {BRANCH}"
BOTH_BRANCHES = f"{BRANCH}\n            else:\n                is_target = 0.0"
TILE_LOOP = "        for k in T.Serial"


@pytest.mark.parametrize(
    "exercise_id, edits, line, words",
    [
        ("cross_entropy_backward", [(CHOICE, UNDER_IF)], "is_target = 1.0", "`is_target` is always 1"),
        ("cross_entropy_backward", [(CHOICE, BOTH_BRANCHES)], "is_target = 0.0", "`is_target` is always 0"),
        (
            SUM,
            [
                (TILE_LOOP, f"        start = 0\n{TILE_LOOP}"),
                ("k * BLOCK_M + j]", "start + j]\n            start += BLOCK_M"),
            ],
            "start += BLOCK_M",
            "`start` is 0 in every step",
        ),
    ],
)
def test_a_python_number_does_not_follow_the_kernels_control_flow(exercise_id, edits, line, words, report_on):
    report = report_on(exercise_id, *edits)
    assert report.mistake == "constant_under_if" and report.finding.line.text == line, report.text()
    assert words in report.finding.evidence


@needs_cuda_generator
@pytest.mark.parametrize("width, threads", [(200, 128), (256, 96), (384, 256)])
def test_the_advised_sizes_lower(width, threads, changed):
    kernel, x = changed("row_in_registers").load(), torch.zeros(2, 150)
    with pytest.raises(DoesNotCompile) as raised:
        cuda_source(kernel, x, width, threads, "float32")
    advised = {name: int(size) for name, size in re.findall(r"`(\w+)=(\d+)`", raised.value.message)}
    sizes = advised.get("BLOCK_M", width), advised.get("threads", threads)
    assert "__global__" in cuda_source(kernel, x, *sizes, "float32")


@needs_cuda_generator
def test_a_check_advises_a_thread_count_that_passes(report_on):
    report = report_on(BACKWARD, ("threads=128", "threads=96"))
    assert report.mistake == "does_not_compile" and "threads=96" in report.finding.line.text, report.text()
    assert report_on(BACKWARD, ("threads=128", re.search(r"`(threads=\d+)`", report.text())[1])).passed


@needs_cuda_generator
def test_a_check_advises_a_width_that_passes(report_on):
    def with_width(width):
        return report_on(BACKWARD, ("    with T.Kernel", f"    BLOCK_M = {width}\n    with T.Kernel"))

    report = with_width(1001)
    assert "1024 in place of 1001" in report.finding.headline and "alloc_fragment" in report.finding.line.text
    assert with_width(1024).passed


@pytest.mark.parametrize(
    "chosen, words",
    [
        (np.s_[2:], "rows 2 to 7 of B"),
        (np.s_[:, 3], "column 3 of B"),
        (np.s_[::2], "rows 0, 2, 4 and 1 more of B"),
        (np.s_[:2, 4:], "columns 4 to 5 in rows 0 to 1 of B"),
        (np.s_[[1, 2], [0, 3]], "2 elements of B (the first is B[1, 0])"),
    ],
)
def test_a_region_in_words(chosen, words):
    mask = np.zeros((8, 6), bool)
    mask[chosen] = True
    assert region(mask, "B") == words
