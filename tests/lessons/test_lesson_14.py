from functools import partial

import pytest
import torch

import edited_answers
from fake_timer import SimulatedTimer
from softmax_lab.data.gpt2_attention import gpt2_attention
from softmax_lab.errors import AnswerRaised
from softmax_lab.execution.running import simulate
from softmax_lab.lessons.flash_attention import timing
from softmax_lab.lessons.flash_attention.diagnosis import tiled_attention
from softmax_lab.lessons.flash_attention.exercises import EXERCISES
from softmax_lab.lessons.flash_attention.figures.flash_results import draw_gpu_costs, draw_settings
from softmax_lab.lessons.flash_attention.reference import reference_attention
from softmax_lab.lessons.flash_attention.solutions.causal_tiles import causal_tiles
from softmax_lab.lessons.flash_attention.solutions.flash_kernel import tl_flash_attention
from softmax_lab.lessons.flash_attention.solutions.merge_outputs import merge_outputs
from softmax_lab.lessons.flash_attention.widgets import causal_explorer, output_stepper

FACTORS = "np.exp(m_a - m), np.exp(m_b - m)"
FACTOR = "factor[i] = T.exp2((m[i] - new_m[i]) * scale)"
SECOND_PRODUCT = "T.gemm(terms, values, o, policy=BY_ROWS)"
# By exercise: the mistake, and the edit of the solution that makes it.
MISTAKES = {
    "merge_outputs": [
        ("output_not_rescaled", "o_a * factor_a + o_b * factor_b", "o_a + o_b"),
        ("sum_not_rescaled", "s_a * factor_a + s_b * factor_b", "s_a + s_b"),
        ("missing_rescale", FACTORS, "1, 1"),
        ("reversed_rescale", FACTORS, "np.exp(m - m_a), np.exp(m - m_b)"),
        (
            "normalised_early",
            "o_a * factor_a + o_b * factor_b",
            "(o_a * factor_a + o_b * factor_b) / (s_a * factor_a + s_b * factor_b)",
        ),
        ("unknown", "o_b * factor_b", "-o_b"),
        ("unknown", "return m, ", "return "),
    ],
    "flash_attention": [
        ("output_not_rescaled", "o * factor", "o"),
        ("sum_not_rescaled", "s * factor", "s"),
        ("missing_rescale", "np.exp(m - new_m)", "1"),
        ("last_tile_only", "                m = new_m\n", ""),
        ("not_normalised", "= o / s", "= o"),
        ("missing_scale", " / math.sqrt(D)", ""),
        ("dropped_tail_columns", "range(0, M, BLOCK_M)", "range(0, M // BLOCK_M * BLOCK_M, BLOCK_M)"),
        ("merge_overflow", "np.maximum(m, scores.max(axis=1, keepdims=True))", "scores.max(axis=1)[:, None]"),
        ("no_max_shift", "np.exp(m - new_m), np.exp(scores - new_m)", "1, np.exp(scores)"),
        ("finite_sentinel", "-np.inf", "0"),
        ("wrong_variable", "terms @ values", "terms @ keys"),
    ],
    "causal_tiles": [
        ("dropped_tail_columns", "math.ceil(seen_by_any / BLOCK_M)", "seen_by_any // BLOCK_M"),
        ("diagonal_unmasked", "seen_by_all // BLOCK_M", "math.ceil(seen_by_all / BLOCK_M)"),
        ("own_key_hidden", "first + 1", "first"),
        ("unbounded_tail", "    seen_by_all =", "    M = 10**9\n    seen_by_all ="),
    ],
    "scores_kernel": [
        ("missing_transpose", " transpose_B=True,", ""),
        ("uninitialised_read", ", clear_accum=True", ""),
        ("dropped_tail_columns", "T.ceildiv(M, BLOCK_M)", "M // BLOCK_M"),
    ],
    "flash_kernel": [
        ("output_not_rescaled", "o[i, d] * factor[i]", "o[i, d]"),
        ("sum_not_rescaled", "s[i] * factor[i]", "s[i]"),
        ("missing_rescale", FACTOR, "m[i] = new_m[i]\n                " + FACTOR),
        ("unscaled_factor", "(m[i] - new_m[i]) * scale", "m[i] - new_m[i]"),
        ("unscaled_terms", "(scores[i, j] - m[i]) * scale", "scores[i, j] - m[i]"),
        ("not_normalised", "o[i, d] / s[i]", "o[i, d]"),
        ("missing_scale", "LOG2_E / T.sqrt(T.cast(D, T.float32))", "LOG2_E"),
        ("mixed_log_bases", "T.exp2(", "T.exp("),
        ("output_overwritten", SECOND_PRODUCT, SECOND_PRODUCT[:-1] + ", clear_accum=True)"),
        ("merge_overflow", "T.max(new_m[i], m[i])", "new_m[i]"),
        ("uninitialised_read", "            T.copy(scores, terms)\n", ""),
    ],
}


judge_edited = partial(edited_answers.judge_edited, everywhere=True)


@pytest.mark.parametrize("exercise", EXERCISES, ids=lambda each: each.id)
def test_the_solution_passes(exercise, tmp_path):
    report = judge_edited(tmp_path, exercise.id)
    assert report.passed and "whole rows" not in report.text(), report.text()


@pytest.mark.parametrize(
    ("exercise_id", "mistake", "edit"),
    [(name, mistake, edit) for name, cases in MISTAKES.items() for mistake, *edit in cases],
)
def test_a_mistake_is_named(exercise_id, mistake, edit, tmp_path):
    report = judge_edited(tmp_path, exercise_id, edit)
    assert report.mistake == mistake, report.text()


def test_scores_that_pile_up_are_named(tmp_path):
    cleared_once = ("        first =", "        T.fill(scores, 0)\n        first =")
    report = judge_edited(tmp_path, "scores_kernel", (", clear_accum=True", ""), cleared_once)
    assert report.mistake == "accumulated_scores", report.text()


def test_a_nan_that_has_no_name_gets_the_line_where_it_began(tmp_path):
    two_slips = ("(m[i] - new_m[i])", "(new_m[i] - m[i])"), ("o[i, d] / s[i]", "o[i, d] / s[i] + 3")
    report = judge_edited(tmp_path, "flash_kernel", *two_slips)
    assert report.mistake == "unknown" and "A NaN first appears" in report.text(), report.text()
    assert report.finding.line.text == "s[i] = s[i] * factor[i] + tile_sum[i]"


def test_a_product_of_two_types_is_explained(tmp_path):
    report = judge_edited(tmp_path, "flash_kernel", ("T.gemm(terms,", "T.gemm(scores,"))
    assert report.mistake == "does_not_compile" and "these are float32 and float16" in report.text()


def test_whole_rows_pass_with_a_note(tmp_path):
    report = judge_edited(tmp_path, "flash_attention", ("M = k.shape[2]", "M = BLOCK_M = k.shape[2]"))
    assert report.passed and "whole rows" in report.text(), report.text()


@pytest.mark.parametrize("causal", [False, True])
def test_the_reference_and_the_model_without_a_mistake_agree_with_torch(causal):
    q, k, v = torch.randn(3, 2, 2, 21, 8, generator=torch.Generator().manual_seed(0)).double()
    expected = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)
    torch.testing.assert_close(tiled_attention(q, k, v, causal, 4), expected)
    torch.testing.assert_close(reference_attention(q[:, :, 5:], k, v, causal, 5), expected[:, :, 5:])


@pytest.mark.parametrize(("dtype", "error"), [("float16", 2e-3), ("bfloat16", 1.6e-2)])
def test_the_kernel_gives_gpt2s_own_output_and_skips_the_masked_tiles(dtype, error):
    head = gpt2_attention()
    q, k, v = (each[None, None].to(getattr(torch, dtype)) for each in (head.q, head.k, head.v))
    record = simulate(tl_flash_attention, q, k, v, True, dtype, 64, 64)
    assert (record.result[0, 0] - head.output).abs().max() < error
    assert record.reads["K"][0, 0, ::64, 0].tolist() == [6, 5, 4, 3, 2, 1]
    assert record.bytes_written == q.nbytes


def test_a_live_measurement_goes_on_without_a_back_end(monkeypatch):
    monkeypatch.setattr(timing, "RAGGED", ((37, 70),))
    monkeypatch.setattr(timing, "HEADS", 1)
    recording = timing.measure_flash(SimulatedTimer(), [64], tl_flash_attention, tokens=64)
    times = timing.FlashTimes(recording, replayed=False)
    assert set(times.at(64)) == {timing.OURS, timing.FLASH, timing.NAIVE}  # the CPU has no cuDNN
    assert "Measured here on Fake card" in draw_gpu_costs(times).alt


def test_a_wrong_kernel_is_not_timed():
    with pytest.raises(AnswerRaised, match="not timed"):
        timing.time_setting(SimulatedTimer(spoil_all=True), tl_flash_attention, timing.LIVE_SETTINGS[0])


def test_the_recording_is_of_todays_kernel():
    recorded = timing.FlashTimes.replay()
    stale = "run scripts/record.py flash_attention"
    assert recorded.recording.fingerprint == timing.fingerprint(tl_flash_attention), stale
    assert recorded.recording.provenance.card in draw_settings(recorded).alt


def test_the_output_goes_astray_at_the_first_rise_without_rescaling():
    panel = output_stepper(merge_outputs)
    for rescale in (True, False):
        for tiles_read in range(1, 6):
            panel.controls["rescale"].value, panel.controls["tiles_read"].value = rescale, tiles_read
            assert ("is NOT" in panel.picture.alt) == (not rescale and tiles_read > 1)


def test_the_explorer_counts_the_tiles():
    panel = causal_explorer(causal_tiles)
    assert "15 whole, 6 masked and 15 skipped" in panel.picture.alt
    panel.controls["block_n"].value = 24
    assert "3 whole, 6 masked and 3 skipped" in panel.picture.alt
