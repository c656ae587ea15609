import math
from pathlib import Path

import pytest
import torch

from places import ROOT
from softmax_lab.catalog import find, solution_path
from softmax_lab.checking.compare import mismatches
from softmax_lab.checking.softmax_cases import reference_softmax
from softmax_lab.checking.verdict import judge
from softmax_lab.data.gpt2_attention import gpt2_attention
from softmax_lab.execution.answer_file import answer_from_file
from softmax_lab.lessons.breaking_the_kernel import fault_matrix, faulty_kernels
from softmax_lab.lessons.breaking_the_kernel.exercises import EXERCISES
from softmax_lab.lessons.online_merge.solutions.merge_stats import merge_stats


def failures(fault, cases):
    return [
        case.name
        for case in cases(torch.Generator().manual_seed(0))
        if mismatches(
            fault_matrix.simulated(fault, *case.args), reference_softmax(*case.args), case.tolerance
        ).any()
    ]


@pytest.mark.parametrize("exercise", EXERCISES, ids=lambda each: each.id)
def test_the_solution_passes(exercise):
    report = judge(exercise, answer_from_file(solution_path(exercise.id), exercise.function))
    assert report.passed, report.text()


@pytest.mark.parametrize("letter", fault_matrix.FAULTY_KERNELS)
def test_each_faulty_kernel_passes_lesson_05s_check(letter):
    assert failures(fault_matrix.FAULTY_KERNELS[letter].fault, find("two_pass_kernel").cases) == []


def test_the_sound_kernel_passes_level_2():
    assert failures(None, find("robust_kernel").cases) == []


def test_the_lessons_taught_kernel_is_the_packages():
    def body(path):
        text = Path(path).read_text(encoding="utf-8").partition("def tl_taught")[2]
        return text[text.index("B = T.empty") : text.index("return B")]

    lesson = ROOT / "notebooks/source/07_breaking_the_kernel.py"
    assert body(lesson) == body(faulty_kernels.__file__)


def test_an_input_that_breaks_the_sound_kernel_exposes_nobody(monkeypatch):
    inputs = {"left padding": torch.tensor([[-math.inf] * 256 + [0.0] * 256])}
    assert "B" in fault_matrix.exposed_by(inputs)["left padding"]
    real = fault_matrix.simulated
    monkeypatch.setattr(fault_matrix, "simulated", lambda fault, x: real(fault or "no_guard", x))
    assert fault_matrix.exposed_by(inputs) == {"left padding": []}


@pytest.mark.parametrize(
    ("exercise", "answer", "words"),
    [
        ("tiny_failure", lambda: torch.tensor([[0.0] * 7 + [100]]), "does not give all zeros"),
        ("tiny_failure", lambda: torch.tensor([[0.0] * 4 + [-1e4] * 4]), "between -1000 and 1000"),
        ("merge_masked", merge_stats, "NaN"),
        ("exposing_inputs", lambda: {"zeros": torch.zeros(1, 8)}, "expose 0 of 7"),
        ("exposing_inputs", lambda: {"half": torch.zeros(1, 8).half()}, "float16"),
        ("exposing_inputs", lambda: {"flat": torch.zeros(8)}, "shape (8,)"),
        ("exposing_inputs", lambda: [torch.zeros(1, 8)], "dict"),
    ],
)
def test_wrong_answers_are_told_why(exercise, answer, words):
    report = judge(find(exercise), answer)
    assert not report.passed and words in report.text()


def test_the_stored_head_gives_the_models_output_and_breaks_the_taught_kernel():
    head = gpt2_attention()
    future = torch.ones(len(head.tokens), len(head.tokens), dtype=torch.bool).triu(1)
    scores = (head.q @ head.k.T / 8).masked_fill(future, -math.inf)
    assert torch.allclose(scores.softmax(1) @ head.v, head.output, atol=1e-3)
    ruined = fault_matrix.simulated(fault_matrix.TAUGHT_UPDATE, scores).isnan().all(dim=1)
    assert ruined[:256].all() and not ruined[256:].any() and len(ruined) > 256
