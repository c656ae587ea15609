import json
import math
import subprocess
import sys

import pytest
import tilelang
import tilelang.language as T
import torch

from softmax_lab import CheckFailed, catalog, check, hint, load_answer, run, solution
from softmax_lab.checking import examination
from softmax_lab.errors import RunFailed
from softmax_lab.execution.answer_file import load_file
from softmax_lab.execution.candidate import in_this_process
from softmax_lab.tutor import answer_store

HALF = T.float16  # used in an annotation alone
FLOOR = -math.inf


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("SOFTMAX_LAB_HOME", str(tmp_path / "home"))


@T.macro
def plus(a, b):
    return a + b


@tilelang.jit(pass_configs={"tl.disable_warp_specialized": True})
def my_add(A, B, BLOCK_N):
    N = T.const("N")
    A: T.Tensor((N,), HALF)
    B: T.Tensor((N,), HALF)
    C = T.empty((N,), T.float16)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        for i in T.Parallel(BLOCK_N):
            C[b * BLOCK_N + i] = plus(A[b * BLOCK_N + i], B[b * BLOCK_N + i])
    return C


def shifted(x):
    return x - x.amax(1, keepdim=True).clamp(min=FLOOR)


def my_softmax(x):
    return shifted(x).exp() / shifted(x).exp().sum(1, keepdim=True)


def mistake(exercise, answer):
    with pytest.raises(CheckFailed) as raised:
        check(exercise, answer)
    return raised.value


def test_a_passing_kernel_is_kept_with_all_that_it_uses(capsys):
    assert check("vector_add_kernel", my_add) is None
    a = torch.randn(300).half()
    assert torch.equal(run(load_answer("vector_add_kernel"), a, a, 128), a + a)
    assert "Using your answer" in capsys.readouterr().out


def test_a_wrong_answer_does_not_replace_the_passing_one():
    check("stable_softmax", my_softmax)
    assert isinstance(mistake("stable_softmax", lambda x: x), AssertionError)
    assert load_answer("stable_softmax").__name__ == "my_softmax"


@pytest.mark.parametrize("stored", [None, "# softmax-lab answer, format 99\n", answer_store.HEADER + "def ("])
def test_without_a_usable_answer_the_reference_is_loaded(stored, capsys):
    if stored:
        answer_store.write_atomically(answer_store.answer_path(catalog.find("stable_softmax")), stored)
    assert load_answer("stable_softmax")(torch.zeros(1, 2)).tolist() == [[0.5, 0.5]]
    assert "the course's answer" in capsys.readouterr().out


def test_a_folder_that_cannot_be_written_does_not_block_a_check(tmp_path, capsys):
    (tmp_path / "home").write_text("a file in the way")
    check("stable_softmax", my_softmax)
    assert "not kept" in capsys.readouterr().out


def test_the_smallest_failing_case_is_shown():
    assert "[[1000, 1000.1, 1000.2]]" in str(
        mistake("stable_softmax", lambda x: x.exp() / x.exp().sum(1, True))
    )


@pytest.mark.parametrize(
    "answer, words",
    [
        (lambda x: my_softmax(x).double(), "dtype"),
        (lambda x: my_softmax(x).flatten(), "shape"),
        (lambda x: x.copy_(my_softmax(x)), "input was changed"),
        (lambda x: my_softmax(x).tolist(), "should be a torch tensor"),
        (lambda x, extra: x, "your function takes"),
        (lambda x: None, "returned nothing"),
        (torch.zeros(2), "the function itself"),
    ],
)
def test_the_contract_is_more_than_the_values(answer, words):
    assert words in " ".join(str(mistake("stable_softmax", answer)).split())


def test_hints_come_one_at_a_time_and_then_the_solution(capsys):
    for count in (1, 2, 3, 3):
        hint("merge_stats")
        assert capsys.readouterr().out.count("Hint ") == count
    solution("merge_stats")
    assert "def merge_stats(" in capsys.readouterr().out


def test_a_misspelt_exercise_gets_a_suggestion():
    with pytest.raises(ValueError, match="Did you mean 'stable_softmax'"):
        check("stabel_softmax", my_softmax)


@pytest.mark.parametrize(
    "a, words",
    [
        (torch.zeros(8), "declares A as float16"),
        (torch.zeros(16).half()[::2], "contiguous"),
        ([1], "torch tensor"),
    ],
)
def test_run_refuses_what_a_gpu_would(a, words):
    with pytest.raises(RunFailed, match=words):
        run(my_add, a, torch.zeros(8).half(), 128)


def test_where_cuda_cannot_be_generated_a_right_answer_passes_with_a_note(monkeypatch):
    monkeypatch.setenv("SOFTMAX_LAB_DEVICE", "cpu")
    monkeypatch.setattr(examination.bridge, "can_lower", lambda: False)
    report = examination.examine(catalog.find("vector_add_kernel"), in_this_process(lambda: my_add), 0)
    assert report.passed and "was not checked" in report.text()


@pytest.mark.parametrize(
    "source, status, passed",
    [
        (
            "\ufeffdef naive_softmax(x):\r\n    print('hello')\r\n    return x.exp() / x.exp().sum(1, True)\r\n",
            0,
            True,
        ),
        ("def naive_softmax(x):\n    return x\n", 1, False),
        ("def another_name(x):\n    return x\n", 2, False),
        ("def naive_softmax(x)\n", 2, False),
        (None, 2, False),
    ],
)
def test_the_command(tmp_path, source, status, passed):
    path = tmp_path / "my answer.py"
    if source:
        path.write_bytes(source.encode())
    command = [
        sys.executable,
        "-m",
        "softmax_lab",
        "check",
        str(path),
        "--exercise",
        "naive_softmax",
        "--json",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, json.loads(done.stdout)["passed"]) == (status, passed)


@pytest.mark.parametrize(
    "exercise",
    [each for each in catalog.all_exercises().values() if each.kind == "kernel"],
    ids=lambda each: each.id,
)
def test_every_lessons_kernel_can_be_kept(exercise):
    answer_store.save(exercise, load_file(catalog.solution_path(exercise.id), exercise.function))
    assert answer_store.load(exercise).func.__name__ == exercise.function
