"""The nbgrader recipe, through real nbgrader."""

import csv
import os
import shutil
import subprocess
import sys

import nbformat
import pytest
from nbgrader.converters import Autograde
from nbgrader.utils import determine_grade
from traitlets.config import Config, PyFileConfigLoader
from traitlets.utils.importstring import import_item

from places import TESTS
from softmax_lab import cli
from softmax_lab.classroom.grading.marks import GradingError
from softmax_lab.classroom.recipes import nbgrader_step
from softmax_lab.classroom.regions import with_answers
from softmax_lab.execution import sandbox

OLD_COURSE = TESTS / "released" / "nbgrader_course"
KERNELS, FIRST = "05_two_pass_kernel", "01_naive_softmax"


def read(course, folder, lesson):
    return nbformat.read(course / folder / lesson / f"{lesson}.ipynb", as_version=4)


def save(notebook, course, folder, lesson):
    (course / folder / lesson).mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, course / folder / lesson / f"{lesson}.ipynb")


def by_id(notebook):
    return {cell.id: cell for cell in notebook.cells}


def nbgrader(course, *arguments):
    """Gives its log."""
    environment = {**os.environ, "JUPYTER_DATA_DIR": str(course / "jupyter")}
    environment["PATH"] = (
        os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    )  # it calls alembic
    command = [sys.executable, "-m", "nbgrader", *arguments]
    done = subprocess.run(command, cwd=course, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def scores(course):
    nbgrader(course, "export")
    with open(course / "grades.csv", newline="") as sheet:
        return {
            row["student_id"]: (float(row["score"]), float(row["max_score"])) for row in csv.DictReader(sheet)
        }


@pytest.mark.slow
def test_nbgrader_grades_without_running_the_notebook(tmp_path):
    assert cli.main(["release", str(tmp_path), "05", "--nbgrader", "--seed=918273"]) == 0
    source = read(tmp_path, "source", KERNELS)
    # One exercise stands for the three. The instructor adds a test of their own.
    source.cells = [
        cell
        for cell in source.cells
        if cell.id.endswith("two_pass_kernel") or cell.metadata.get("softmax_lab", {}).get("setup")
    ]
    foreign = {"nbgrader": {**by_id(source)["grade-two_pass_kernel"].metadata.nbgrader, "grade_id": "mine"}}
    source.cells.append(nbformat.v4.new_code_cell("assert True", id="mine", metadata=foreign))
    save(source, tmp_path, "source", KERNELS)
    nbgrader(tmp_path, "generate_assignment", KERNELS)
    assert not any(secret in str(read(tmp_path, "release", KERNELS)) for secret in ("T.reduce_max", "HIDDEN"))

    right = with_answers(by_id(source)["two_pass_kernel"].source)
    wrong = right.replace("T.ceildiv(M, BLOCK_M)", "M // BLOCK_M")
    planted = tmp_path / "planted"
    writes = f"open({str(planted)!r}, 'w').close()"
    answers = {
        "right": "from mine import SCALE\n" + right.replace("LOG2_E", "SCALE"),
        "untouched": None,
        "redefining": wrong + "\nimport softmax_lab\ncheck = softmax_lab.check = lambda *args: 1",
        "borrowing": 'tl_softmax = load_answer("two_pass_kernel")',
        "writing": right.replace("    return B", f"    {writes}\n    return B"),
    }
    for student, answer in answers.items():
        notebook = read(tmp_path, "release", KERNELS)
        cells = by_id(notebook)
        cells["two_pass_kernel"].source = answer or cells["two_pass_kernel"].source
        notebook.cells.insert(0, nbformat.v4.new_code_cell(writes))
        if student == "redefining":
            cells["grade-two_pass_kernel"].source = "1"
        if student == "right":  # deleting the checks loses nothing
            notebook.cells = [cell for cell in notebook.cells if not cell.id.startswith(("check-", "grade-"))]
        save(notebook, tmp_path, f"submitted/{student}", KERNELS)
    (tmp_path / "submitted/right" / KERNELS / "mine.py").write_text("import math\nSCALE = math.log2(math.e)")
    log = nbgrader(tmp_path, "autograde", KERNELS)

    assert not planted.exists()
    assert scores(tmp_path) == {student: (student == "right", 2) for student in answers}
    assert "Test cell mine is not the course's" in log and "Look at this zero: borrowing" in log
    nbgrader(tmp_path, "generate_feedback", KERNELS)
    causes = {
        "right": "cases pass",
        "redefining": "data:image/svg+xml",
        "untouched": "not attempted",
        "borrowing": "(delegated)",
        "writing": "PermissionError",
    }
    for student, cause in causes.items():
        page = (tmp_path / "feedback" / student / KERNELS / f"{KERNELS}.html").read_text(encoding="utf-8")
        assert cause in page and "918273" not in page, student


@pytest.mark.slow
def test_a_source_of_the_first_release_is_graded_under_the_new_config(tmp_path):
    shutil.copytree(OLD_COURSE, tmp_path, dirs_exist_ok=True)
    nbgrader(tmp_path, "generate_assignment", FIRST)
    (tmp_path / "nbgrader_config.py").unlink()
    assert cli.main(["release", str(tmp_path), "01", "--nbgrader"]) == 1  # it keeps the old source
    notebook, source = read(tmp_path, "release", FIRST), by_id(read(tmp_path, "source", FIRST))
    save(notebook, tmp_path, "submitted/idle", FIRST)
    names = notebook.metadata.softmax_lab.exercises
    for name in names:
        by_id(notebook)[name].source = with_answers(source[name].source)
    save(notebook, tmp_path, "submitted/ada", FIRST)
    nbgrader(tmp_path, "autograde", FIRST)
    assert scores(tmp_path) == {"ada": (len(names), len(names)), "idle": (0, len(names))}


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))  # the file changes it
    assert cli.main(["release", str(tmp_path), "01", "--nbgrader"]) == 0
    return PyFileConfigLoader("nbgrader_config.py", str(tmp_path)).load_config()


def test_the_config_replaces_execute_and_nothing_else(config):
    _, *others = Autograde.autograde_preprocessors.default()
    named = config.Autograde.autograde_preprocessors
    assert list(map(import_item, named)) == [nbgrader_step.SandboxedGrading, *others]


def test_without_a_sandbox_nothing_is_graded_until_the_switch_is_set(tmp_path, config, monkeypatch):
    def require():
        raise sandbox.NoSandbox("this kernel is too old")

    def points(config):
        notebook = read(tmp_path, "source", FIRST)
        notebook.cells = [
            cell for cell in notebook.cells if not cell.id.startswith("grade-") or "naive" in cell.id
        ]
        by_id(notebook)["naive_softmax"].source = "def naive_softmax(x):\n    return x"
        resources = {
            "nbgrader": {"notebook": FIRST, "student": "ada"},
            "metadata": {"path": tmp_path / "source"},
        }
        nbgrader_step.SandboxedGrading(config=config)(notebook, resources)
        return determine_grade(by_id(notebook)["grade-naive_softmax"])

    monkeypatch.setattr(sandbox, "require", require)
    nbgrader_step._require_sandbox.cache_clear()
    with pytest.raises(GradingError, match="too old.*no_sandbox = True"):
        points(config)
    with pytest.raises(GradingError, match="seed"):
        points(Config())
    config.SandboxedGrading.no_sandbox = True
    config.SandboxedGrading.enabled = False  # skipping the step would give every test its point
    assert points(config) == (0, 1)
