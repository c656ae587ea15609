import json
import runpy

import nbformat
import pytest

from softmax_lab.classroom import build
from softmax_lab.classroom.audit import audit
from softmax_lab.classroom.lesson import Course

ANSWER = "return math.fsum(value * SCALE for value in values)"
SOURCE = f"""\
# %% [markdown]
# # Totals
# [next](02_more.ipynb) [manual](../docs/a.md#top) [web](https://example.org/a.html)

# %% setup=true
import json
import math

BASE = 2
SCALE = BASE * 5  # why five
values = json.loads("[1]")

# %% exercise="scaled_total"
def scaled_total(values):
    ### BEGIN SOLUTION
    {ANSWER}
    ### END SOLUTION

# %% slide="skip"
def check(name, answer):
    print(name, answer([1, 2]))

# %% check="scaled_total"
check("scaled_total", scaled_total)
"""
LEARNER = "notebooks/01_totals.ipynb"
SOLUTION = "notebooks/solutions/01_totals.ipynb"
MODULE = "helpers/softmax_lab/lessons/totals/solutions/scaled_total.py"


@pytest.fixture
def make(tmp_path):
    def make(*options, source=SOURCE):
        path = tmp_path / "notebooks/source/01_totals.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
        return build.main(["--root", str(tmp_path), *options])

    return make


def cells(path):
    return nbformat.read(path, as_version=4).cells


def findings(root, kind):
    return [finding for finding in audit(Course(root)) if finding.startswith(kind)]


def test_the_learner_gets_a_stub_with_grading_and_slide_metadata(make, tmp_path):
    assert make("--no-execute") == 0
    title, _, exercise, _, check = cells(tmp_path / LEARNER)
    assert exercise.source == (
        "# Exercise: scaled_total\ndef scaled_total(values):\n"
        "    # YOUR CODE HERE\n    raise NotImplementedError"
    )
    assert exercise.metadata.nbgrader.solution and not exercise.metadata.nbgrader.grade
    assert check.metadata.nbgrader.locked and check.metadata.nbgrader.points == 1
    assert '# hint("scaled_total")' in check.source
    slides = [cell.metadata.slideshow.slide_type for cell in cells(tmp_path / LEARNER)]
    assert slides == ["slide", "-", "-", "skip", "-"]
    assert "(../docs/a.md#top)" in title.source


def test_links_in_a_solution_work_from_its_own_folder(make, tmp_path):
    make("--no-execute")
    expected = "[next](02_more.ipynb) [manual](../../docs/a.md#top) [web](https://example.org/a.html)"
    assert expected in cells(tmp_path / SOLUTION)[0].source


def test_the_answer_module_runs_and_holds_only_what_the_answer_needs(make, tmp_path):
    make("--no-execute")
    assert runpy.run_path(str(tmp_path / MODULE))["scaled_total"]([1, 2]) == 30
    text = (tmp_path / MODULE).read_text()
    assert "# why five" in text
    assert "json" not in text and "SOLUTION" not in text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    ### END SOLUTION\n", "", "has no ### END"),
        ("### BEGIN SOLUTION", "## BEGIN SOLUTION", "out of place"),
        (' exercise="scaled_total"', "", "go together"),
        (' check="scaled_total"', "", "then one check cell"),
        ('check("scaled_total", s', 'check("other", s', "must call check"),
        ('slide="skip"', 'slid="skip"', "unknown option 'slid'"),
        ('slide="skip"', 'slide="hide"', "slide is 'hide'"),
        (" setup=true", "", "uses SCALE, math"),
    ],
)
def test_a_slip_in_the_source_is_named(make, tmp_path, capsys, old, new, message):
    assert make("--no-execute", source=SOURCE.replace(old, new)) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / LEARNER).exists()


def test_an_unknown_lesson_is_an_error(make, capsys):
    assert make("07") == 2
    assert "no lesson 07" in capsys.readouterr().err


@pytest.mark.parametrize("path", [LEARNER, SOLUTION, MODULE])
def test_an_edited_or_missing_file_is_found(make, tmp_path, path):
    make("--no-execute")
    assert findings(tmp_path, "stale") == []
    file = tmp_path / path
    file.write_text(file.read_text().replace("(values)", "(numbers)"))
    assert [path in finding for finding in findings(tmp_path, "stale")] == [True]
    file.unlink()
    assert findings(tmp_path, "missing") == [f"missing: {path}"]


@pytest.mark.parametrize("path", [LEARNER, SOLUTION, MODULE])
def test_a_file_without_a_source_is_found(make, tmp_path, path):
    make("--no-execute")
    (tmp_path / path).with_stem("09_gone").write_text("")
    assert len(findings(tmp_path, "orphaned")) == 1


def test_an_answer_saved_into_the_learners_notebook_is_a_leak(make, tmp_path):
    make("--no-execute")
    assert findings(tmp_path, "leaked") == []
    file = tmp_path / LEARNER
    file.write_text(file.read_text().replace("raise NotImplementedError", ANSWER))
    assert findings(tmp_path, "leaked") == [f"leaked: {LEARNER} shows the answer to scaled_total"]


def test_an_answer_in_the_prose_is_a_leak_even_in_a_fresh_build(make, tmp_path):
    make("--no-execute", source=SOURCE.replace("# # Totals", f"# # Totals\n# Try `{ANSWER}`."))
    assert findings(tmp_path, "stale") == []
    assert len(findings(tmp_path, "leaked")) == 1


@pytest.mark.slow
def test_check_passes_only_on_an_executed_and_current_build(make, tmp_path):
    make("--no-execute")
    assert make("--check") == 1
    assert make() == 0
    first = (tmp_path / SOLUTION).read_bytes()
    assert make() == 0 and (tmp_path / SOLUTION).read_bytes() == first
    assert make("--check") == 0

    reworded = SOURCE.replace("Totals", "Sums")
    assert make("--check", source=reworded) == 1
    make("--no-execute", source=reworded)
    assert make("--check", source=reworded) == 0
    assert cells(tmp_path / SOLUTION)[-1].outputs[0].text == "scaled_total 30.0\n"

    recoded = SOURCE.replace("BASE = 2", "BASE = 3")
    make("--no-execute", source=recoded)
    assert make("--check", source=recoded) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("import warnings; warnings.warn('noise')", "wrote to stderr"),
        ("import os; os._exit(1)", "DeadKernelError"),
    ],
)
def test_an_error_or_noise_fails_the_build(make, capsys, code, message):
    source = f"{SOURCE}\n# %%\n{code}\n"
    assert make(source=source) == 1
    assert message in capsys.readouterr().out
    assert make("--check", source=source) == 1


@pytest.mark.slow
def test_a_solution_keeps_a_widgets_picture_and_no_trace_of_the_machine(make, tmp_path):
    source = f"""{SOURCE}
# %%
import os, sys, ipywidgets
view = {{"application/vnd.jupyter.widget-view+json": {{"model_id": "1"}}, "image/png": "AAAA"}}
display(view, raw=True)
display(ipywidgets.IntProgress())
print(os.environ["SOFTMAX_LAB_DEVICE"], os.environ["SOFTMAX_LAB_HOME"])
"""
    assert make(source=source) == 0
    picture, text = cells(tmp_path / SOLUTION)[-1].outputs
    assert picture.data == {"image/png": "AAAA"}
    assert text.text == "cpu notebooks/.softmax_lab\n"
    assert "widgets" not in json.loads((tmp_path / SOLUTION).read_text())["metadata"]


@pytest.mark.slow
def test_run_only_leaves_the_device_and_the_checkout_alone(make, tmp_path, monkeypatch):
    monkeypatch.setenv("SOFTMAX_LAB_DEVICE", "auto")
    source = f"{SOURCE}\n# %%\nimport os\nprint(os.environ['SOFTMAX_LAB_DEVICE'])\n"
    (tmp_path / "notebooks/source").mkdir(parents=True)
    (tmp_path / "notebooks/source/02_more.py").write_text("# %%\nprint(2)\n")
    assert make("--run-only", "--out", str(tmp_path / "out"), "--jobs", "2", source=source) == 0
    assert cells(tmp_path / "out/01_totals.ipynb")[-1].outputs[0].text == "auto\n"
    assert cells(tmp_path / "out/02_more.ipynb")[-1].outputs[0].text == "2\n"
    assert not (tmp_path / LEARNER).exists()


def test_a_rebuild_keeps_a_notebook_that_was_worked_on(make, tmp_path):
    make("--no-execute")
    make("--no-execute")
    assert not list(tmp_path.rglob("*.old*"))
    answered = (tmp_path / LEARNER).read_text().replace("raise NotImplementedError", "return 'mine'")
    (tmp_path / LEARNER).write_text(answered)
    make("--no-execute")
    assert (tmp_path / "notebooks/01_totals.old1.ipynb").read_text() == answered
    assert not findings(tmp_path, "orphaned")
