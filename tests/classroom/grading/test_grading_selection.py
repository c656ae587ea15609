"""`grade` ends up with the function that the student's own check saw."""

import ast
import io
import json
import sys

import pytest

from generated_class import NOTEBOOKS, notebook_of
from grading_runs import feedback, grade, outcomes, write
from notebook_replay import SCORES, cleared, is_softmax, replay, saved
from notebook_runs import STYLES, answers_in
from softmax_lab import catalog
from softmax_lab.classroom.grading.processes import retrying
from softmax_lab.classroom.grading.reading.answers import Work
from softmax_lab.classroom.grading.reading.loading import Answer, load, remember_sources
from softmax_lab.classroom.grading.reading.selection import MOST_READINGS, Reading
from softmax_lab.classroom.grading.students.submissions import File, Submission
from softmax_lab.errors import RunFailed
from softmax_lab.execution.closed_course import closed_course
from softmax_lab.execution.shortcuts import SOFTMAX, Shortcut, refusing
from softmax_lab.ninetoothed_bridge import library as ninetoothed
from student_notebooks import (
    CHECK,
    PLACEHOLDER,
    RIGHT,
    SESSIONS,
    SETUP,
    TOP,
    WITH_DIM,
    WITH_EXP,
    WITH_T,
    WITH_TOP,
    WRONG,
    WRONG_TOP,
    answer,
    session,
)

SHORTCUT = answer("return torch.softmax(x, dim=1)")
LESSONS = sorted(NOTEBOOKS.glob("*.ipynb"))


@pytest.fixture(autouse=True)
def loading_leaves_the_path_alone(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def work(*notebooks):
    files = [File((f"{n}.ipynb",), lambda t=text: io.BytesIO(t.encode())) for n, text in enumerate(notebooks)]
    return Work(Submission("ada", files))


def readings(notebook):
    found = work(notebook).answer("stable_softmax", [])
    return [found, *found.other_readings]


def call(reading, folder):
    remember_sources(reading, folder)
    with closed_course(lambda name: load(reading.earlier[name], folder)), refusing(SOFTMAX):
        return load(reading, folder)(SCORES.clone())


def passes(reading, folder):
    try:
        result = call(reading, folder)
    except Shortcut:
        raise
    except Exception:
        return False
    return is_softmax(lambda _: result)


@pytest.mark.parametrize("name", SESSIONS)
def test_counts_and_outputs_lead_to_what_the_check_saw(name, tmp_path):
    assert replay(SESSIONS[name])[1]
    first, *others = readings(saved(SESSIONS[name]))
    if name in ("fix_below_run_once_more_after_the_check", "checks_in_a_loop"):  # the file cannot tell
        first = others[0]
    assert passes(first, tmp_path)


@pytest.mark.parametrize("name", SESSIONS)
def test_without_them_one_of_a_few_readings_passes(name, tmp_path):
    assert any(passes(reading, tmp_path) for reading in readings(cleared(SESSIONS[name])))


@pytest.mark.parametrize(
    "left",
    [
        session(SETUP, WRONG_TOP, WITH_TOP, CHECK, TOP),
        session(SETUP, TOP, WRONG_TOP, WITH_TOP, CHECK),
        session(SETUP, TOP, WITH_TOP, CHECK, WRONG_TOP, order=(0, 1, 2, 4, 3)),
    ],
)
def test_nothing_is_guessed_where_the_counts_tell(left, tmp_path):
    assert [passes(reading, tmp_path) for reading in readings(saved(left))] == [False]


def test_a_later_definition_that_was_never_checked_gets_its_turn(tmp_path):
    left = session(SETUP, WRONG, CHECK, RIGHT.partition("\n")[2])
    assert [passes(reading, tmp_path) for reading in readings(saved(left))] == [False, True]


def test_an_error_saved_before_the_cell_was_mended_is_not_believed(tmp_path):
    cells, _ = replay(session(SETUP, "DIM = 0", "DIM = one", WITH_DIM, CHECK))
    cells[2]["source"] = "DIM = 1"
    assert passes(readings(json.dumps({"cells": cells}))[0], tmp_path)


@pytest.mark.parametrize("outputs", [3, [3], [{"output_type": "error", "traceback": [None, "--> 99 x"]}]])
def test_damaged_outputs_and_counts_are_ignored(outputs, tmp_path):
    cells = [
        {"cell_type": "code", "source": source, "outputs": outputs, "execution_count": "*"}
        for source in (SETUP, RIGHT, CHECK)
    ]
    assert passes(readings(json.dumps({"cells": cells}))[0], tmp_path)


def test_a_cleared_copy_beside_the_saved_notebook_is_not_ambiguous(tmp_path):
    left = SESSIONS["helper_fixed_below_and_checked_again"]
    found = work(cleared(left), saved(left)).answer("stable_softmax", [])
    assert any(passes(reading, tmp_path) for reading in (found, *found.other_readings))


@pytest.mark.parametrize("form", [saved, cleared])
@pytest.mark.parametrize(
    "cells, cause, line",
    [
        (["import troch as T", WITH_T], "No module named 'troch'", "import troch as T"),
        ([WITH_T, "import troch as T"], "No module named 'troch'", "import troch as T"),
        (["import troch", RIGHT], "No module named 'troch'", "import troch"),
        (["from troch import *", WITH_EXP], "No module named 'troch'", "from troch import *"),
        ([SETUP, "K = {}['dim']", "DIM = K", WITH_DIM], "KeyError", "K = {}['dim']"),
        ([SETUP, answer("pass", above="@torch.no_grade()\n")], "no_grade", "@torch.no_grade()"),
    ],
)
def test_a_name_that_a_failed_statement_left_unbound_gives_the_real_error(cells, cause, line, form, tmp_path):
    with pytest.raises(RunFailed) as raised:
        call(readings(form(session(*cells, CHECK)))[0], tmp_path)
    assert cause in raised.value.original and raised.value.line.text == line


def test_a_typo_in_the_answer_is_not_blamed_on_a_failed_import(tmp_path):
    with pytest.raises(NameError, match="exp"):
        call(readings(notebook_of(SETUP, "import pytorch as torch", WITH_EXP, CHECK))[0], tmp_path)


def test_a_shortcut_while_loading_is_no_failed_cell(tmp_path):
    cells = [
        "import troch as torch",
        SETUP,
        "DIM = 1",
        "DIM *= int(torch.ones(1).softmax(0))",
        WITH_DIM,
        CHECK,
    ]
    with refusing(()), pytest.raises(Shortcut), refusing(SOFTMAX):
        load(readings(notebook_of(*cells))[0], tmp_path)


def test_the_readings_are_bounded():
    helpers = [f"def top(x):\n    return {number}" for number in range(50)]
    tries = [f"{WITH_TOP.replace('x -', f'{number} -')}\n{CHECK}" for number in range(50)]
    assert len(readings(notebook_of(SETUP, *helpers, *tries, *helpers))) == MOST_READINGS


@pytest.mark.parametrize(
    "repeated",
    [
        "DIM += {n}",
        "import torch",
        "DIM = top(DIM)",
        "def f{n}():\n    return f{m}() + DIM\nDIM = f{n}()",
        f"{WITH_DIM}\n{CHECK}",
    ],
)
def test_the_work_grows_linearly_with_the_notebook(repeated):
    def calls_made(size):
        cells = [repeated.format(n=n + 1, m=n) for n in range(size)]
        notebook, calls = notebook_of(SETUP, TOP, "DIM = f0 = 1", *cells, WITH_DIM, CHECK), 0

        def count(*_):
            nonlocal calls
            calls += 1

        sys.setprofile(count)
        try:
            readings(notebook)
        finally:
            sys.setprofile(None)
        return calls

    catalog.all_exercises()
    assert calls_made(120) < 2.5 * calls_made(60)


def of_lesson(path):
    return [exercise.id for exercise in catalog.by_lesson()[path.name[:2]]]


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_has_one_reading_whether_solved_or_untouched(path):
    for source, is_untouched in ((path, True), (NOTEBOOKS / "solutions" / path.name, False)):
        notebook = json.loads(source.read_text(encoding="utf-8"))
        as_shipped = work(json.dumps(notebook))
        for number, cell in enumerate(notebook["cells"]):
            cell["execution_count"] = 2 * number  # as if each had been run twice
        for each in (as_shipped, work(json.dumps(notebook))):
            for exercise in of_lesson(path):
                found = each.answer(exercise, [])
                assert found.other_readings == (), exercise
                assert Reading(found.function, found.statements).is_untouched == is_untouched, exercise


@pytest.mark.parametrize("path", STYLES, ids=lambda path: path.stem)
def test_answers_in_another_style_are_found_and_load(path, tmp_path):
    (lesson,) = NOTEBOOKS.glob(f"{path.name[:2]}_*.ipynb")
    if "ninetoothed" in lesson.stem and not ninetoothed.available():
        pytest.skip("NineToothed needs Triton, and so Linux")
    notebook, answers = json.loads(lesson.read_text(encoding="utf-8")), answers_in(path)
    for cell in notebook["cells"]:
        cell["source"] = answers.get(cell["id"], cell["source"])
    student = work(json.dumps(notebook))
    for exercise, source in answers.items():
        found = student.answer(exercise, [])
        assert isinstance(found, Answer), exercise
        assert source in [statement.cell.source for statement in found.statements]
        remember_sources(found, tmp_path)
        with closed_course(lambda name, found=found: load(found.earlier[name], tmp_path)):
            assert load(found, tmp_path) is not None
        namespace = vars(sys.modules[f"submission_{exercise}"])
        assert type(namespace["__builtins__"]) is dict, "a statement failed"
        bound = student.outlines[0].bound
        for step in student.outlines[0].steps:
            if step.statement in found.statements:
                assert step.names.reads_when_called & bound <= namespace.keys(), ast.unparse(
                    step.statement.node
                )


def test_a_class_gets_the_marks_that_its_checks_gave(tmp_path, monkeypatch):
    runs, run_answers = [], retrying.run_answers

    def counted(*arguments):
        for attempt, mark in run_answers(*arguments):
            runs.append(attempt.key[0].student)
            yield attempt, mark

    monkeypatch.setattr(retrying, "run_answers", counted)
    forged = replay(session(SETUP, RIGHT, CHECK))[0]
    forged[1]["source"] = WRONG
    students = {  # the notebook, its outcome, and how many runs that takes
        "ordinary": (saved(SESSIONS["ordinary"]), "passed", 1),
        "reused": (cleared(SESSIONS["helper_defined_again_below"]), "passed", 1),
        "mistyped": (cleared(SESSIONS["mistyped_import_below"]), "passed", 1),
        "lambda": (cleared(SESSIONS["lambda_handed_to_check"]), "passed", 1),
        "loaded": (cleared(SESSIONS["earlier_answer_loaded"]), "passed", 1),
        "forged": (json.dumps({"cells": forged}), "no_max_shift", 1),
        "untouched": (notebook_of(SETUP, RIGHT, PLACEHOLDER, CHECK), "unfinished", 1),
        "shortcut": (notebook_of(SETUP, SHORTCUT, CHECK, RIGHT), "torch_shortcut", 1),
        "no_import": (notebook_of("import troch as T", WITH_T, CHECK, SHORTCUT, SETUP), "unknown", 2),
        "was_fixed": (cleared(SESSIONS["helper_fixed_below_and_checked_again"]), "passed", 2),
    }
    folder = write(tmp_path / "class", {f"{name}.ipynb": each[0] for name, each in students.items()})
    assert grade(folder, "--exercise=stable_softmax", "--gradescope", "--jobs=1") == 0
    found = {name: (outcome, runs.count(name)) for name, (outcome,) in outcomes(tmp_path).items()}
    assert found == {name: each[1:] for name, each in students.items()}
    report = feedback(tmp_path, "no_import")
    assert "No module named 'troch'" in report and "NameError" not in report


def test_a_kernel_is_traced_after_a_failed_import(tmp_path):
    kernel = catalog.solution_path("exp_kernel").read_text(encoding="utf-8")
    notebook = notebook_of(kernel, "import tilelang.langauge as T", 'check("exp_kernel", tl_exp)')
    assert grade(write(tmp_path / "class", {"ada.ipynb": notebook}), "--exercise=exp_kernel") == 0
    assert outcomes(tmp_path) == {"ada": ("passed",)}
