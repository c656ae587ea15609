import pytest
import torch

from edited_answers import judge_edited
from fake_timer import SimulatedTimer
from softmax_lab.device import Card
from softmax_lab.errors import AnswerRaised
from softmax_lab.lessons.breaking_the_kernel.solutions.robust_kernel import tl_softmax
from softmax_lab.lessons.wide_rows.exercises import EXERCISES
from softmax_lab.lessons.wide_rows.figures.cooperation import draw_arrivals, draw_wide_row_times
from softmax_lab.lessons.wide_rows.figures.slices import draw_four_stages
from softmax_lab.lessons.wide_rows.solutions.cluster_kernel import tl_cluster_softmax
from softmax_lab.lessons.wide_rows.solutions.finish_kernel import tl_finish
from softmax_lab.lessons.wide_rows.solutions.merge_slices import merge_slices
from softmax_lab.lessons.wide_rows.solutions.slice_stats_kernel import tl_slice_stats
from softmax_lab.lessons.wide_rows.timing import WideRowTimes, fingerprint, measure_wide_rows
from softmax_lab.lessons.wide_rows.widgets import ROWS, slice_explorer

KERNELS = (tl_softmax, tl_slice_stats, tl_finish, tl_cluster_softmax)

PADDED = "T.if_then_else(column < M, A[row, column], -T.infinity(T.float32))"
GUARD = "T.if_then_else(m_p[0] == -T.infinity(T.float32), 0.0, m_p[0])"
TERM = "SUMS[row, q] * T.exp2((MAXES[row, q] - m) * LOG2_E)"
IN_A_SLICE = [
    ("zero_padding", PADDED, "A[row, column]"),
    ("masked_tile_nan", GUARD, "m_p[0]"),
    ("mixed_log_bases", "(tile[j] - shift) * LOG2_E", "tile[j] - shift"),
]
IN_A_MERGE = [
    ("missing_rescale", TERM, "SUMS[row, q]"),
    ("reversed_rescale", "MAXES[row, q] - m", "m - MAXES[row, q]"),
    ("sums_left_out", "SUMS[row, q] * ", ""),
    ("mixed_log_bases", "(MAXES[row, q] - m) * LOG2_E", "MAXES[row, q] - m"),
]
# By exercise: the mistake, and the edit of the solution that makes it.
MISTAKES = {
    "slice_stats_kernel": [
        *IN_A_SLICE,
        ("no_max_shift", "(tile[j] - shift)", "tile[j]"),
        ("shift_as_maximum", "MAXES[row, p] = m_p[0]", "MAXES[row, p] = shift"),
        ("cancellation", "(tile[j] - shift) * LOG2_E", "tile[j] * LOG2_E - shift * LOG2_E"),
    ],
    "merge_slices": [
        ("missing_rescale", " * torch.exp(maxes - m[:, None])", ""),
        ("reversed_rescale", "maxes - m[:, None]", "m[:, None] - maxes"),
        ("sums_left_out", "sums * ", ""),
        ("no_max_shift", "torch.exp(maxes - m[:, None])", "torch.exp(maxes) / torch.exp(m[:, None])"),
        ("wrong_axis", "    m = ", "    maxes, sums = maxes.T, sums.T\n    m = "),
    ],
    "finish_kernel": [
        *IN_A_MERGE,
        (
            "per_tile_normalisation",
            "(tile[j] - m) * LOG2_E) / s",
            "(tile[j] - MAXES[row, p]) * LOG2_E) / SUMS[row, p]",
        ),
    ],
    "cluster_kernel": [
        *IN_A_SLICE,
        *IN_A_MERGE,
        ("stale_shift", "T.exp2((m_p[0] - m) * LOG2_E) / s", "1 / s"),
    ],
}


@pytest.mark.parametrize("exercise", EXERCISES, ids=lambda each: each.id)
def test_the_solution_passes(exercise, tmp_path):
    report = judge_edited(tmp_path, exercise.id)
    assert report.passed and "reads A again" not in report.text(), report.text()


@pytest.mark.parametrize(
    ("exercise_id", "mistake", "edit"),
    [(name, mistake, edit) for name, cases in MISTAKES.items() for mistake, *edit in cases],
)
def test_a_mistake_is_named(exercise_id, mistake, edit, tmp_path):
    report = judge_edited(tmp_path, exercise_id, edit)
    assert report.mistake == mistake, report.text()


@pytest.mark.parametrize("early", [False, True])
def test_a_missing_or_early_barrier_is_a_race_between_blocks(early, tmp_path):
    store = "        SUMS[row, p] ="
    edits = [("        T.cluster_sync()\n", "")] + early * [(store, "        T.cluster_sync()\n" + store)]
    report = judge_edited(tmp_path, "cluster_kernel", *edits)
    assert report.mistake == "data_race" and "barrier" in report.text(), report.text()


def test_a_cluster_that_reads_twice_passes_with_a_note(tmp_path):
    again = "T.exp2((A[row, p * BLOCK_M + j] - m) * LOG2_E) / s"
    report = judge_edited(tmp_path, "cluster_kernel", ("tile[j] * factor", again))
    assert report.passed and "reads A again" in report.text(), report.text()


@pytest.mark.parametrize(("capability", "has_cluster"), [((7, 5), False), ((9, 0), True)])
def test_timing_leaves_out_the_cluster_on_an_older_card(capability, has_cluster):
    recording = measure_wide_rows(
        SimulatedTimer(card=Card("Fake card", capability, 4)), [2], *KERNELS, columns=5000
    )
    methods = WideRowTimes(recording, replayed=False).times[2]
    assert "two launches" in methods and ("cluster" in methods) == has_cluster


def test_a_wrong_kernel_is_not_timed():
    with pytest.raises(AnswerRaised, match="not timed"):
        measure_wide_rows(SimulatedTimer(spoil_all=True), [1], *KERNELS, columns=5000)


def test_the_recording_is_of_todays_kernels():
    recorded = WideRowTimes.replay()
    assert recorded.recording.fingerprint == fingerprint(*KERNELS), "run scripts/record.py wide_rows"
    assert recorded.recording.provenance.card in draw_wide_row_times(recorded.times, recorded.label).alt


@pytest.mark.parametrize("row", ROWS)
def test_the_explorer_is_right_with_rescaling_and_only_a_level_row_without(row):
    panel = slice_explorer(merge_slices)
    panel.controls["row"].value = row
    panel.controls["slices"].value = 12
    assert "sum to 1.000" in panel.picture.alt
    panel.controls["rescale"].value = False
    assert ("sum to 1.000" in panel.picture.alt) == (row == "level")


def test_the_arrivals_picture_counts_the_right_results():
    assert "3 give the right m and 1 the right s" in draw_arrivals([(4, 2.5), (4, 3), (4, 3)], 4, 2.5).alt


def test_unequal_slices_are_refused():
    with pytest.raises(ValueError, match="equal slices"):
        draw_four_stages(torch.zeros(10), 3)
