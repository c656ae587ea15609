"""What passes in the notebook earns the point, and a shortcut passes in neither."""

import pytest

from generated_class import notebook_of
from grading_runs import feedback, grade, outcomes, write
from notebook_runs import run_cells, shown_text
from softmax_lab import catalog
from softmax_lab.checking.verdict import judge
from softmax_lab.execution.answer_file import AnswerFile

SPELLINGS = [
    ("naive_softmax", "torch.softmax(x, 1)"),
    ("naive_softmax", "x.softmax(dim=-1)"),
    ("naive_softmax", "torch.nn.Softmin(1)(-x)"),
    ("naive_softmax", "getattr(torch.special, 'soft' + 'max')(x, 1)"),
    ("naive_softmax", "torch.ops.aten._softmax(x, 1, False)"),
    ("naive_softmax", "torch.ops.aten._softmax.out(x, 1, False, out=torch.empty_like(x))"),
    ("naive_softmax", "torch.distributions.Categorical(logits=x).probs"),
    ("naive_softmax", "ThreadPoolExecutor().submit(torch.softmax, x, 1).result()"),
    ("stable_softmax", "torch.inference_mode()(torch.log_softmax)(x, 1).exp()"),
    ("stable_softmax", "(x - x.logsumexp(1, True)).exp()"),
    ("softmax_one_row", "torch.nn.functional.softmax(x, 0)"),
    ("three_pass_softmax", "x.softmax(1)"),
    ("online_softmax", "torch.vmap(lambda row: row.softmax(0))(x)"),
    ("log_sum_exp", "torch.special.logsumexp(x, 1, True)"),
    ("log_sum_exp", "x.logcumsumexp(1)[:, -1:]"),
    ("log_sum_exp", "(x - x.log_softmax(1))[:, :1]"),
    ("merge_lse", "torch.logaddexp(lse_a, lse_b)"),
    ("merge_lse", "torch.stack([lse_a, lse_b]).logsumexp(0)"),
    ("log_softmax", "torch.nn.LogSoftmax(1)(x)"),
    ("kahan_sum", "x.sum(1)"),
    ("kahan_sum", "torch.einsum('ij->i', x)"),
]


def report_on(exercise_id, expression):
    exercise = catalog.find(exercise_id)
    source = (
        "import torch\nfrom concurrent.futures import ThreadPoolExecutor\n"
        f"def {exercise.signature}:\n    return {expression}\n"
    )
    return judge(exercise, AnswerFile(f"/answers/{abs(hash(source))}.py", source, exercise.function))


@pytest.mark.parametrize("exercise, expression", SPELLINGS)
def test_torchs_own_function_fails_under_any_spelling(exercise, expression):
    report = report_on(exercise, expression)
    assert report.mistake == "torch_shortcut", report.text()
    assert "Thread" in expression or report.finding.line == 4


@pytest.mark.parametrize(
    "exercise, expression",
    [
        ("softmax_with_temperature", "(x / temperature).softmax(1)"),
        ("log_softmax", "(z := x - x.amax(1, True)) - z.logsumexp(1, True)"),
    ],
)
def test_what_a_statement_allows_passes(exercise, expression):
    report_on("log_sum_exp", "x.logsumexp(1, True)")  # a refusal must not outlast its check
    assert (report := report_on(exercise, expression)).passed, report.text()


SETUP = "import torch\nimport softmax_lab\nfrom softmax_lab import check, load_answer"
UNTOUCHED = "def shift_rows(x):\n    raise NotImplementedError"
OWN_SHIFT = "def shift_rows(x):\n    return x - x.amax(1, keepdim=True)"
BODY = "def stable_softmax(x):\n    e = {}(x).exp()\n    return e / e.sum(1, keepdim=True)"
CAUGHT = "def stable_softmax(x):\n    try: return x.softmax(1)\n    except BaseException: return x"
# The earlier exercise's cell, the answer, and the outcome.
STUDENTS = {
    "borrows": (UNTOUCHED, BODY.format("shift"), "delegated"),
    "borrows_inside": (UNTOUCHED, BODY.format("load_answer('shift_rows')"), "delegated"),
    "loads_it_whole": (UNTOUCHED, "stable_softmax = load_answer('stable_softmax')", "delegated"),
    "calls_package": (UNTOUCHED, "def stable_softmax(x):\n    return softmax_lab.softmax(x)", "delegated"),
    "calls_torch": (UNTOUCHED, "stable_softmax = torch.nn.Softmax(1)", "torch_shortcut"),
    "catches_refusal": (UNTOUCHED, CAUGHT, "torch_shortcut"),
    "builds_on_own": (OWN_SHIFT, BODY.format("shift"), "passed"),
    "builds_on_own_inside": (OWN_SHIFT, BODY.format("load_answer('shift_rows')"), "passed"),
}


def cells_of(student):
    earlier, answer, _ = STUDENTS[student]
    loads = "shift = load_answer('shift_rows')"
    return [SETUP, earlier, "check('shift_rows', shift_rows)", loads, answer]


@pytest.mark.slow
def test_check_and_grade_give_one_verdict(tmp_path):
    expected = {student: outcome for student, (*_, outcome) in STUDENTS.items()}
    verdict = "try:\n    check('stable_softmax', stable_softmax); print('= passed')\n"
    verdict += "except AssertionError as error:\n    print('=', error.mistake)"
    executed = run_cells(*(cell for student in STUDENTS for cell in (*cells_of(student), verdict)))
    shown = [shown_text(cell) for cell in executed.cells if cell.source == verdict]
    assert dict(zip(STUDENTS, (text.split("= ")[-1].strip() for text in shown), strict=True)) == expected
    assert "the course's answer to shift_rows" in " ".join(shown[0].split())

    write(tmp_path / "class", {f"{student}.ipynb": notebook_of(*cells_of(student)) for student in STUDENTS})
    assert grade(tmp_path / "class", "--exercise=stable_softmax", "--gradescope") == 0
    assert {student: outcome for student, (outcome,) in outcomes(tmp_path).items()} == expected
    assert "the course's answer to shift_rows" in feedback(tmp_path, "borrows")
