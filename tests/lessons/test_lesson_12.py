import pytest
import torch
import torch.nn.functional as F

from edited_answers import judge_edited
from fake_timer import SimulatedTimer
from softmax_lab import run
from softmax_lab.data import gpt2_logits
from softmax_lab.errors import AnswerRaised
from softmax_lab.lessons.cross_entropy import timing
from softmax_lab.lessons.cross_entropy.exercises import EXERCISES
from softmax_lab.lessons.cross_entropy.figures.loss import draw_lost_losses, draw_running_pairs
from softmax_lab.lessons.cross_entropy.solutions.cross_entropy_backward import tl_cross_entropy_backward
from softmax_lab.lessons.cross_entropy.solutions.cross_entropy_kernel import tl_cross_entropy
from softmax_lab.lessons.cross_entropy.widgets import STEP_SIZE, descend, descent

MASKED = "T.if_then_else(j < M and ALLOWED[j], A[row, j] * SCALE, -T.infinity(T.float32))"
PADDED = "T.if_then_else(at < M, T.cast(A[row, at], T.float32), -T.infinity(T.float32))"
TARGET = "T.cast(A[row, TARGETS[row]], T.float32)"
LOSS = f"(m[0] - {TARGET}) + T.log(s[0])"
DERIVATIVE = "(weight - is_target) * G[row]"
# By exercise: the mistake, and the edit of the solution that makes it.
MISTAKES = {
    "log_softmax": [
        ("log_of_softmax", "return shifted - ", "return x.softmax(1).log()  # "),
        ("cancellation", "return shifted - ", "return x - x.logsumexp(1, keepdim=True)  # "),
        ("no_max_shift", "x - x.amax(dim=1, keepdim=True)", "x"),
        ("mixed_log_bases", "torch.log(", "torch.log2("),
        ("log_left_out", "torch.log(", "("),
        ("shift_left_out", "return shifted", "return x"),
        ("wrong_sign", "return shifted - ", "return -shifted + "),
        ("wrong_axis", "return shifted - ", "return x.log_softmax(0)  # "),
    ],
    "fused_log_softmax": [
        ("scale_left_out", "j] * SCALE", "j]"),
        ("inverted_scale", "j] * SCALE", "j] / SCALE"),
        ("mask_left_out", " and ALLOWED[j]", ""),
        ("zero_for_mask", MASKED, MASKED.replace("-T.infinity(T.float32)", "0.0")),
        ("log_of_softmax", "(tile[j] - m[0]) - T.log(s[0])", "T.log(terms[j] / s[0])"),
        ("cancellation", "(tile[j] - m[0]) - T.log(s[0])", "tile[j] - (m[0] + T.log(s[0]))"),
    ],
    "cross_entropy_kernel": [
        ("zero_padding", PADDED, "T.cast(A[row, at], T.float32)"),
        ("dropped_tail_columns", "T.ceildiv(M, BLOCK_M)", "M // BLOCK_M"),
        ("missing_rescale", " * tl_safe_exp(partial_m[j], new_m)", ""),
        ("missing_rescale", " * tl_safe_exp(partial_m[j], m[0])", " * 1.0"),
        ("mixed_log_bases", "T.log(", "T.log2("),
        ("wrong_sign", LOSS, f"-({LOSS})"),
        ("log_of_softmax", LOSS, f"-T.log(tl_safe_exp({TARGET}, m[0]) / s[0])"),
        ("cancellation", LOSS, f"(m[0] + T.log(s[0])) - {TARGET}"),
    ],
    "cross_entropy_backward": [
        ("upstream_left_out", DERIVATIVE, "weight - is_target"),
        ("upstream_left_out", DERIVATIVE, "weight - is_target * G[row]"),
        ("target_left_out", DERIVATIVE, "weight * G[row]"),
        ("wrong_sign", DERIVATIVE, "(is_target - weight) * G[row]"),
        ("sums_left_out", " / SUMS[row]", ""),
        ("target_in_tile", "column == TARGETS", "j == TARGETS"),
    ],
    "softmax_backward": [
        ("coupling_left_out", "(g[j] - d[0])", "(1 - y[j]) * g[j]"),
        ("unweighted_sum", "terms[j] = y[j] * g[j]", "terms[j] = g[j]"),
        ("weight_left_out", "(g[j] - d[0])", "g[j] - d[0]"),
    ],
}


@pytest.mark.parametrize("exercise", EXERCISES, ids=lambda each: each.id)
def test_the_solution_passes(exercise, tmp_path):
    report = judge_edited(tmp_path, exercise.id)
    assert report.passed, report.text()


@pytest.mark.parametrize(
    ("exercise_id", "mistake", "edit"),
    [(name, mistake, edit) for name, cases in MISTAKES.items() for mistake, *edit in cases],
)
def test_a_mistake_is_named(exercise_id, mistake, edit, tmp_path):
    report = judge_edited(tmp_path, exercise_id, edit)
    assert report.mistake == mistake, report.text()


def test_a_mask_that_acts_only_on_the_result_is_named(tmp_path):
    result = "(tile[j] - m[0]) - T.log(s[0])"
    late = f"T.if_then_else(ALLOWED[j], {result}, -T.infinity(T.float32))"
    report = judge_edited(tmp_path, "fused_log_softmax", (" and ALLOWED[j]", ""), (result, late))
    assert report.mistake == "masked_too_late", report.text()


def test_a_loss_that_reads_the_scores_twice_fails(tmp_path):
    twice = "tl_safe_exp(" + PADDED.replace("at < M", "k * BLOCK_M + j < M").replace(
        "at]", "k * BLOCK_M + j]"
    )
    report = judge_edited(tmp_path, "cross_entropy_kernel", ("tl_safe_exp(tile[j]", twice))
    assert not report.passed and "Once is enough" in report.text(), report.text()


def test_on_gpt2_the_loss_and_its_gradient_are_torchs():
    logits = gpt2_logits().logits[:3]
    targets, g = torch.tensor([0, int(logits[1].argmax()), 50_256]), torch.tensor([1.0, 0.5, -2.0])
    exact = logits.double().requires_grad_()
    expected = F.cross_entropy(exact, targets, reduction="none")
    expected.backward(g.double())
    loss, m, s = run(tl_cross_entropy, logits, targets, 2048, 256, "float32")
    gradient = run(tl_cross_entropy_backward, logits, targets, m, s, g, 2048, "float32")
    torch.testing.assert_close(loss.double(), expected.detach(), rtol=1e-6, atol=0)
    torch.testing.assert_close(gradient.double(), exact.grad, rtol=2e-5, atol=0)


def test_a_setting_that_fails_is_noted_and_not_timed():
    shape, (refused, wrong, right) = (2, 301), timing.LIVE_SETTINGS
    faults = {refused: "refuse", wrong: "wrong"}
    timer = SimulatedTimer(
        {timing.trace(tl_cross_entropy, each, shape).fingerprint: faults[each] for each in faults}
    )
    result = timing.LossTimes(timing.measure_losses(timer, timing.LIVE_SETTINGS, tl_cross_entropy, shape))
    assert list(result.times) == [timing.TORCH, str(right), timing.FINISHED, timing.READ]
    assert "no layout" in result.summary() and f"{wrong}: its losses are wrong" in result.summary()
    with pytest.raises(AnswerRaised, match="losses are wrong"):
        timing.measure_losses(timer, [wrong], tl_cross_entropy, shape)


def test_the_recording_is_of_the_lessons_kernel():
    recorded = timing.LossTimes.replay()
    assert recorded.recording.fingerprint == timing.fingerprint(tl_cross_entropy)
    assert recorded.recording.provenance.card in recorded.label and "recorded" in recorded.label


def test_the_pictures_describe_what_they_computed():
    assert "(2, 1.37), (0, 1.00). These merge into the row's, (2, 1.50)" in repr(
        draw_running_pairs(torch.tensor([1.0, 0.0, 2.0]), 2)
    )
    assert "104 in fp32 and 18 in fp16" in repr(draw_lost_losses())


def test_the_widget_descends_along_torchs_gradient():
    scores = torch.tensor([2.0, 0.0, 1.0], requires_grad=True)
    F.cross_entropy(scores, torch.tensor(1)).backward()
    torch.testing.assert_close(descend(scores.detach(), 1)[1], scores.detach() - STEP_SIZE * scores.grad)
    panel = descent(["a", "b", "c"], scores.detach(), "b")
    assert "The loss is 2.41" in panel.picture.alt
    panel.controls["target"].value = "a"
    assert "The loss is 0.41" in panel.picture.alt
