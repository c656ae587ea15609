"""A slip in a Python function gets its name and its line, and the search for them harms nothing."""

import linecache

import pytest
import torch

from edited_answers import edited
from grading_runs import WRONG, doing, feedback, outcome_of_each
from softmax_lab import catalog
from softmax_lab.checking.verdict import judge
from softmax_lab.execution.answer_file import AnswerFile
from softmax_lab.execution.tasks.variants import ninetoothed_model
from softmax_lab.execution.tasks.variants.own_code import OwnCode
from softmax_lab.ninetoothed_bridge import library as ninetoothed


def report_on(exercise_id, source):
    exercise = catalog.find(exercise_id)
    return judge(exercise, AnswerFile(f"/answers/{hash(source)}.py", source, exercise.function))


def from_a_cell(exercise_id, source):
    filename, namespace = f"<cell {hash(source)}>", {"__name__": "__main__"}
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    exec(compile(source, filename, "exec"), namespace)
    exercise = catalog.find(exercise_id)
    return judge(exercise, namespace[exercise.function])


def with_slip(exercise_id, old, new):
    return edited(catalog.solution_path(exercise_id).read_text(encoding="utf-8"), [(old, new)])


# (exercise, the name, the course's text, the slip). The line with the slip is to be blamed.
SLIPS = [
    ("shares", "wrong_function", "x.sum()", "x.mean()"),
    ("shares", "missing_term", "x / x.sum()", "x + 0"),
    ("shares", "changed_in_place", "x / x.sum()", "x.div_(x.sum())"),
    ("row_sums", "missing_keepdim", ", keepdim=True", ""),
    ("softmax_with_temperature", "wrong_operator", "exp(x / temperature)", "exp(x * temperature)"),
    ("log_sum_exp", "wrong_sign", "x - m", "x + m"),
    ("log_sum_exp", "wrong_axis", "amax(dim=1", "amax(dim=2"),
    ("log_sum_exp", "wrong_function", "x.amax(dim=1, keepdim=True)", "x.max(dim=1, keepdim=True)"),
    ("log_sum_exp", "undefined_name", "torch.log(s)", "torch.log(total)"),
    ("merge_stats", "wrong_variable", "return m, s", "return max_a, s"),
    ("merge_stats", "inverted_factor", "max_b - m", "m - max_b"),
    ("merge_stats", "missing_rescale", "sum_b * torch.exp(max_b - m)", "sum_b"),
    ("merge_masked", "wrong_comparison", "m == -math.inf", "m != -math.inf"),
    ("blocks_and_steps", "wrong_rounding", "math.ceil(N / BLOCK_N)", "N // BLOCK_N"),
    ("least_time", "wrong_constant", "1e6", "2e6"),
    ("least_time", "inverted_factor", "(terabytes_per_second * 1e6)", "(terabytes_per_second) * 1e6"),
    ("tree_sum", "wrong_function", "zeros_like", "ones_like"),
    ("merge_slices", "swapped_operands", "m[:, None]", "m[None, :]"),
    ("blocked_matmul", "wrong_index", "b[d, j]", "b[d0, j]"),
    ("blocked_matmul", "off_by_one", "span(d0, ", "span(d0 + 1, "),
    ("blocked_matmul", "missing_offset", "min(i0 + tile, N)", "min(tile, N)"),
    ("causal_tiles", "wrong_constant", "seen_by_all // BLOCK_M", "seen_by_all // 4"),
    # A probe alone takes these for a missing shift, a missing rescaling and a masked tile.
    ("merge_stats", "wrong_function", "torch.maximum", "torch.minimum"),
    ("merge_stats", "wrong_operator", "sum_a * torch", "sum_a + torch"),
    ("merge_lse", "wrong_operator", "larger + torch.log", "larger * torch.log"),
]


@pytest.mark.parametrize("exercise_id, mistake, old, new", SLIPS, ids=[f"{row[0]}-{row[1]}" for row in SLIPS])
def test_a_slip_gets_its_name_and_its_line_but_not_its_fix(exercise_id, mistake, old, new):
    report = report_on(exercise_id, with_slip(exercise_id, old, new))
    assert (report.status, report.mistake) == ("wrong", mistake), report.text()
    assert new in report.finding.line.text
    assert old in new or old not in " ".join(report.text().split())


ONLINE = """
import math
import torch

def merged(m, s, tile):
    new_m = torch.maximum(m, tile.amax(1, keepdim=True))
    s = s * torch.exp(m - new_m) + torch.exp(tile - new_m).sum(1, keepdim=True)
    return new_m, s

def online_softmax(x, BLOCK_M):
    m, s = torch.full((len(x), 1), -math.inf), 0.0
    start = 0
    while start < x.shape[1]:
        m, s = merged(m, s, x[:, start : start + BLOCK_M])
        start += BLOCK_M
    return torch.exp(x - m) / s
"""


@pytest.mark.parametrize(
    "mistake, old, new",
    [
        ("missing_rescale", "s * torch.exp(m - new_m) + torch.exp(tile", "s + torch.exp(tile"),
        ("finite_sentinel", "-math.inf", "0.0"),
        ("wrong_variable", "return new_m, s", "return m, s"),
        ("wrong_constant", "start = 0", "start = 1"),
    ],
)
def test_a_cell_and_a_file_get_one_report_though_some_variants_never_end(mistake, old, new):
    source = edited(ONLINE, [(old, new)])
    report = from_a_cell("online_softmax", source)
    assert report.mistake == mistake and new in report.finding.line.text, report.text()
    assert report.text() == report_on("online_softmax", source).text()


def test_a_constant_beside_the_function_can_be_the_line():
    report = report_on(
        "least_time", "BYTES = 4\ndef least_time(N, M, speed):\n    return BYTES * N * M / speed / 1e6"
    )
    assert (report.mistake, report.finding.line) == ("wrong_constant", 1), report.text()


MUCH_SYNTAX = """
import functools
import torch

class Tally:
    def __init__(self, start=0.0, *, größe=1):
        self.total = start * größe

    def add(self, *values: float) -> None:
        for value in values:
            self.total += value

@functools.cache
def nothing(depth=2):
    return 0 if not depth else nothing(depth - 1)

@torch.no_grad()
def shares(x, scale=1.0, **options):
    '''Each value ÷ the total.'''
    tally, names = Tally(), {place: f"{place:d}" for place in range(len(x)) if place >= 0}
    tally.add(*x.tolist())
    try:
        first, *_ = x[::1]
    except ValueError as error:
        raise TypeError(names) from error
    match x.ndim:
        case 1 | 2 if (count := len(names)) > 0:
            del first
    with torch.no_grad():
        half: float = (lambda whole: whole / 2)(count); assert 0 < half <= count, "empty"
    return (
        x  # ÷, or * by the reciprocal
        * scale
        * (tally.total + nothing())
    )
"""


def test_any_syntax_can_be_searched():
    report = report_on("shares", MUCH_SYNTAX)
    assert report.mistake == "wrong_operator" and "tally.total" in report.finding.line.text, report.text()


def test_an_endless_recursion_gets_the_line_of_its_cause():
    source = """
def tree_sum(x):
    if x.shape[1] == 0:
        return x[:, 0]
    return tree_sum(x[:, x.shape[1] // 2 :]) + tree_sum(x[:, : x.shape[1] // 2])
"""
    report = report_on("tree_sum", source)
    assert report.finding.line == 3 and "RecursionError" in report.text(), report.text()


def test_missing_brackets_are_named():
    source = "def least_time(N, M, speed):\n    return 4 * N * M + 4 * M * N / (speed * 1e6)"
    assert report_on("least_time", source).mistake == "wrong_order"


def test_a_condition_that_never_holds_is_no_missing_return():
    source = "def row_sums(x):\n    if x.ndim != 2:\n        return x.sum(1, keepdim=True)"
    report = report_on("row_sums", source)
    assert (report.status, report.mistake, report.finding.line) == ("wrong", "wrong_comparison", 2)


@pytest.mark.parametrize(
    "mistake, body",
    [
        ("unknown", "x.cos() + x.sin()"),
        ("shape_mismatch", "x.cos() + torch.ones(11).sin() + torch.ones(13)"),
        ("out_of_bounds", "x[40].cos() + x[50].sin()"),
        ("undefined_name", "cos(x) + sin(x)"),
    ],
)
def test_an_answer_that_no_edit_mends_is_told_only_what_its_error_shows(mistake, body):
    report = report_on("shares", f"import torch\ndef shares(x):\n    return {body}")
    assert report.mistake == mistake and "would pass" not in report.text(), report.text()


def test_a_function_without_a_running_state_has_no_sentinel():
    source = with_slip(
        "log_sum_exp", "x.amax(dim=1, keepdim=True)", "x.abs().amax(dim=1, keepdim=True).relu()"
    )
    assert report_on("log_sum_exp", source).mistake == "unknown"


REMEMBERS = "seen = []\ndef remembers(x):\n    seen.append(x)\n    return seen"


def test_each_variant_starts_from_its_own_copy_of_the_globals():
    code = OwnCode(AnswerFile("/answers/remembers.py", REMEMBERS, "remembers").load())
    assert [code.build()("x") for _ in range(2)] == [["x"], ["x"]]


def test_a_variant_cannot_pass_on_what_another_left_in_memory():
    source = "import torch\ndef blank(x):\n    return torch.empty_like(x)"
    blank = OwnCode(AnswerFile("/answers/blank.py", source, "blank").load()).build()
    assert blank(torch.zeros(50)).eq(1).all()


def test_an_answer_that_writes_files_is_not_varied(tmp_path):
    log, notes = tmp_path / "log", tmp_path / "notes"
    source = f"""
def shares(x):
    log, notes = {str(log)!r}, {str(notes)!r}
    open(log, "w").close()
    return x / x.mean()
"""
    assert report_on("shares", source).mistake == "unknown"
    assert log.exists() and not notes.exists()


HUNGRY = """
import torch
def shares(x):
    side = 300_000
    scratch = torch.ones(side // side, side)
    return x / x.mean()
"""
DIES_IN_THE_SEARCH = doing(
    "from softmax_lab.execution.tasks.variants import trials",
    "trials.OwnCode = lambda _: __import__('os')._exit(1)",
    answer=WRONG,
)


def test_variants_that_ask_for_too_much_memory_are_passed_over():
    assert report_on("shares", HUNGRY).mistake == "wrong_function"


def test_the_verdict_stands_if_the_search_ends_the_process():
    report = report_on("naive_softmax", DIES_IN_THE_SEARCH)
    assert report.mistake == "wrong_axis" and "cases pass" in report.summary


def test_grade_gives_the_same_names_and_lines(tmp_path):
    answers = {"slips": WRONG.replace("sum(dim=0", "mean(dim=1"), "dies": DIES_IN_THE_SEARCH}
    assert outcome_of_each(tmp_path, answers, "--gradescope") == {
        "slips": "wrong_function",
        "dies": "wrong_axis",
    }
    assert "line 5: return x.exp() / x.exp().mean" in feedback(tmp_path, "slips")


@pytest.mark.skipif(not ninetoothed.available(), reason="NineToothed needs Triton, and so Linux")
def test_a_ninetoothed_slip_is_found_in_the_model():
    report = report_on("ninetoothed_softmax", with_slip("ninetoothed_softmax", "ntl.max", "ntl.min"))
    assert report.mistake == "wrong_function" and "ntl.min" in report.finding.line.text, report.text()


def test_the_model_pads_and_stores_as_ninetoothed_does():
    def application(lhs, rhs, output):
        output = lhs - rhs + len(lhs)  # noqa: F841

    def arrangement(*vectors):
        return [each.tile((2,)).tile((-1,)) for each in vectors]

    lhs, rhs = torch.arange(5.0), torch.ones(5)
    assert ninetoothed_model.call_application(application, lhs, rhs).equal(lhs - rhs + 1024)
    with pytest.raises(TypeError):  # a tile of tiles is no value
        ninetoothed_model.call_arrangement(arrangement, lhs, rhs)
