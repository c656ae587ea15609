"""`softmax-lab release`: what it writes, and what it keeps."""

import subprocess
import sys

import nbformat
import pytest

from generated_class import NOTEBOOKS
from places import TESTS
from softmax_lab import cli
from softmax_lab.classroom.regions import with_answers, without_answers

LESSON = "05_two_pass_kernel"
RELEASED = TESTS / "released"


def read(path):
    return nbformat.read(path, as_version=4)


def by_id(notebook):
    return {cell.id: cell for cell in notebook.cells}


def test_released_notebooks_have_no_solution_lines_and_turn_solution_off(tmp_path):
    assert cli.main(["release", str(tmp_path)]) == 0
    assert {path.name for path in tmp_path.iterdir()} == {
        path.name for path in NOTEBOOKS.glob("[0-9]*.ipynb")
    }
    for path in tmp_path.iterdir():
        code = "\n".join(cell.source for cell in read(path).cells if cell.cell_type == "code")
        assert "solution(" not in code and "# hint(" in code and code.count("SOFTMAX_LAB_SOLUTIONS") == 1
    setup = next(
        cell.source for cell in read(tmp_path / "01_naive_softmax.ipynb").cells if cell.cell_type == "code"
    )
    shown = subprocess.check_output([sys.executable, "-c", setup + "\nsolution('naive_softmax')"], text=True)
    assert "turned solutions off" in shown and "def " not in shown


def test_release_keeps_an_edited_file_and_names_a_missing_lesson(tmp_path, capsys):
    assert cli.main(["release", str(tmp_path), "5"]) == cli.main(["release", str(tmp_path), "05"]) == 0
    (tmp_path / f"{LESSON}.ipynb").write_text("edited")
    assert cli.main(["release", str(tmp_path), "05"]) == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["edited"]
    assert cli.main(["release", str(tmp_path), "99"]) == 2 and "no lesson 99" in capsys.readouterr().err


def test_every_nbgrader_source_holds_the_lessons_skeletons_and_answers(tmp_path):
    assert cli.main(["release", str(tmp_path), "--nbgrader"]) == 0
    for path in NOTEBOOKS.glob("[0-9]*.ipynb"):
        source, learner = by_id(read(tmp_path / "source" / path.stem / path.name)), read(path)
        solved = by_id(read(NOTEBOOKS / "solutions" / path.name))
        for name in learner.metadata.softmax_lab.exercises:
            assert without_answers(source[name].source) == by_id(learner)[name].source
            assert with_answers(source[name].source) == solved[name].source
            assert source[f"grade-{name}"].metadata.nbgrader.points == 1


def test_releasing_for_nbgrader_again_keeps_the_seed_which_only_the_config_holds(tmp_path):
    assert cli.main(["release", str(tmp_path), "05", "--nbgrader", "--seed=918273"]) == 0
    assert cli.main(["release", str(tmp_path), "05", "02", "--nbgrader"]) == 0
    holding = [path.name for path in tmp_path.rglob("*.*") if "918273" in path.read_text(encoding="utf-8")]
    assert holding == ["nbgrader_config.py"]


def test_release_says_when_the_config_that_it_keeps_is_unsafe(tmp_path, capsys):
    config, command = tmp_path / "nbgrader_config.py", ["release", str(tmp_path), "05", "--nbgrader"]
    assert cli.main(command) == 0
    config.write_text(config.read_text() + "c.CourseDirectory.course_id = 'mine'\n")
    assert cli.main(command) == 1 and "NOT SAFE" not in capsys.readouterr().err
    old = (RELEASED / "nbgrader_course" / config.name).read_text()
    config.write_text(old)
    assert cli.main(command) == 1 and "NOT SAFE" in capsys.readouterr().err
    assert config.read_text() == old


@pytest.mark.parametrize(
    "options", [["--gradescope"], ["05", "--seed=1"], ["05", "--gradescope", "--seed=-1"]]
)
def test_options_that_make_no_sense_write_nothing(tmp_path, options):
    assert cli.main(["release", str(tmp_path), *options]) == 2 and not any(tmp_path.iterdir())
