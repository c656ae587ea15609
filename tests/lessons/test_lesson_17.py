import re
import subprocess
import sys

import pytest

from edited_answers import judge_edited
from softmax_lab.classroom.lesson import Course, read_lesson

LESSON = read_lesson(Course().sources(["17"])[0])
MENDED = "T.rsqrt(s[i] / M + EPS)"
CENTRED = "T.if_then_else(j < M, kept[j] - total[0] / M, 0.0)"
CASTS = "T.cast(G[row, column], T.float32), T.cast(U[row, column], T.float32)"

# (exercise, mistake, part of the line shown, edits)
WRONG = [
    ("rms_norm_kernel", "padded_count", "T.rsqrt", [(MENDED, "T.rsqrt(s[i] / (steps * BLOCK_M))")]),
    ("rms_norm_kernel", "padded_count", "T.rsqrt", [(MENDED, "T.rsqrt(s[i] / (steps * BLOCK_M) + EPS)")]),
    ("rms_norm_kernel", "missing_epsilon", "T.rsqrt", [(MENDED, "T.rsqrt(s[i] / M)")]),
    ("rms_norm_kernel", "epsilon_outside_root", "T.sqrt", [(f"* {MENDED}", "/ (T.sqrt(s[i] / M) + EPS)")]),
    ("swiglu_kernel", "exp_overflow", "T.exp", [("g / (1 + T.exp(-g))", "g * T.exp(g) / (1 + T.exp(g))")]),
    ("swiglu_kernel", "rounded_early", "T.exp", [(CASTS, "G[row, column], U[row, column]")]),
    ("swiglu_kernel", "wrong_size", "T.Kernel", [("T.ceildiv(M, 256)", "M // 256")]),
    ("layer_norm_kernel", "padding_in_variance", "total[0] / M", [(CENTRED, "kept[j] - total[0] / M")]),
    (
        "layer_norm_kernel",
        "padded_count",
        "total[0] / BLOCK_M",
        [(CENTRED, "kept[j] - total[0] / BLOCK_M"), ("s[0] / M", "s[0] / BLOCK_M")],
    ),
    ("layer_norm_kernel", "missing_epsilon", "T.rsqrt", [(" + EPS", "")]),
    (
        "layer_norm_kernel",
        "cancellation",
        "T.rsqrt",
        [
            (f"kept[j] = {CENTRED}", "pass"),
            (
                "kept[j] * T.rsqrt(s[0] / M",
                "(kept[j] - total[0] / M) * T.rsqrt(s[0] / M - (total[0] / M) * (total[0] / M)",
            ),
        ],
    ),
    (
        "layer_norm_kernel",
        "repeated_reads",
        "A[row, j] - total",
        [("kept[j] - total[0] / M", "A[row, j] - total[0] / M")],
    ),
    (
        "entropy_kernel",
        "padding_nan",
        "tile[j] * terms[j]",
        [("T.if_then_else(k * BLOCK_M + j < M, tile[j] * terms[j], 0.0)", "tile[j] * terms[j]")],
    ),
    ("entropy_kernel", "wrong_option", "terms, s", [("s, dim=0, clear=False", "s, dim=0")]),
    (
        "entropy_kernel",
        "last_tile_only",
        "terms, t",
        [("s, dim=0, clear=False", "s, dim=0"), ("t, dim=0, clear=False", "t, dim=0")],
    ),
    ("entropy_kernel", "missing_rescale", "terms, t", [("t[0] *= T.exp(m[0] - new_m[0])", "pass")]),
    (
        "entropy_kernel",
        "wrong_constant",
        "T.fill(m",
        [("T.fill(m, -T.infinity(T.float32))", "T.fill(m, 0)")],
    ),
    (
        "entropy_kernel",
        "zero_padding",
        "A[row",
        [("A[row, k * BLOCK_M + j], -T.infinity(T.float32)", "A[row, k * BLOCK_M + j], 0.0")],
    ),
]


@pytest.mark.parametrize(("exercise_id", "mistake", "line", "edits"), WRONG)
def test_a_mistake_is_named_with_its_line(exercise_id, mistake, line, edits, tmp_path):
    report = judge_edited(tmp_path, exercise_id, *edits)
    assert (report.status, report.mistake) == ("wrong", mistake), report.text()
    assert line in report.finding.line.text, report.text()


def cell_with(text):
    (source,) = (each.source for each in LESSON.cells if text in each.source)
    return source


def run_in(folder, *command):
    done = subprocess.run([sys.executable, *command], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_the_lessons_answers_pass_the_calls_that_it_suggests(tmp_path):
    wanted = ("import tilelang", "def ", "WEIGHTS =")
    code = [each.source for each in LESSON.cells if each.kind == "code"]
    calls = re.findall(r"^# ((?:verify|profile)\(.+)", "\n".join(code), re.MULTILINE)
    script = [*(each for each in code if any(part in each for part in wanted)), *calls]
    (tmp_path / "briefs.py").write_text("\n".join(script), encoding="utf-8")
    assert run_in(tmp_path, "-X", "utf8", "briefs.py").count("✓ tl_") == len(LESSON.exercises)


@pytest.mark.slow
def test_the_project_that_the_lesson_prints_passes_its_tests(tmp_path):
    prose = "\n".join(each.source for each in LESSON.cells if each.kind == "markdown")
    heading, operator, gradients, tests = re.findall(r"```python\n(.*?)```", prose, re.DOTALL)
    files = {
        "kernels.py": heading + cell_with("def tl_row_rms_norm"),
        "norms.py": operator + gradients,
        "test_norms.py": tests,
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    assert "2 passed" in run_in(tmp_path, "-m", "softmax_lab", "simulate", "-m", "pytest", "-q")
