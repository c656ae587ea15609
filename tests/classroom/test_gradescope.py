"""The autograder that `release --gradescope` writes, run with its root folder redirected."""

import json
import os
import subprocess
import sys
import zipfile
from importlib import metadata

import pytest

from generated_class import lesson, notebook_of
from grading_runs import RIGHT, doing, write
from softmax_lab import cli
from softmax_lab.classroom.recipes import course_copy

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Gradescope's containers run Linux")

SEED = "918273"
NO_SANDBOX = """
from softmax_lab.execution import sandbox

def require():
    raise sandbox.NoSandbox("this kernel is too old")

sandbox.require = require
"""


def release(folder, *options):
    return cli.main(["release", str(folder), *options, "--gradescope"])


def unpacked(tmp_path, number):
    """As after setup.sh, with this environment's libraries and the zip's copy of the course."""
    assert release(tmp_path / "out", number, f"--seed={SEED}") == 0
    root = tmp_path / "root"
    zipfile.ZipFile(tmp_path / "out/autograder.zip").extractall(root / "source")
    zipfile.ZipFile(root / "source/course.zip").extractall(root / "course")
    write(root, {"venv/bin/python": f'#!/bin/sh\nPYTHONPATH="{root}/course" exec "{sys.executable}" "$@"\n'})
    (root / "venv/bin/python").chmod(0o755)
    return root


def run(root):
    """What the student sees, and what the instructor does."""
    environment = {**os.environ, "AUTOGRADER_ROOT": str(root)}
    script = root.parent / "out/autograder/run_autograder"
    log = subprocess.check_output([script], cwd=root, env=environment, text=True)
    return json.loads((root / "results/results.json").read_text()), log


def test_the_handout_lies_apart_from_the_seed_and_the_answers(tmp_path):
    assert release(tmp_path, "05") == release(tmp_path, "05") == 0
    assert [path.name for path in (tmp_path / "handout").iterdir()] == ["05_two_pass_kernel.ipynb"]
    archive = zipfile.ZipFile(tmp_path / "autograder.zip")
    assert {name: archive.read(name) for name in archive.namelist()} == {
        path.name: path.read_bytes() for path in (tmp_path / "autograder").iterdir()
    }
    assert release(tmp_path / "other", "05") == 0
    assert int(archive.read("seed")) != int((tmp_path / "other/autograder/seed").read_text())
    for name in ("setup.sh", "run_autograder"):
        assert archive.getinfo(name).external_attr >> 16 & 0o111
        assert subprocess.call(["bash", "-n", tmp_path / "autograder" / name]) == 0


def test_the_libraries_are_pinned_to_those_installed_with_torch_for_the_cpu(tmp_path):
    assert release(tmp_path, "05") == 0
    pins = dict(line.split("==") for line in (tmp_path / "autograder/constraints.txt").read_text().split())
    assert pins["torch"] == metadata.version("torch").partition("+")[0] + "+cpu"
    assert pins["llvmlite"] == metadata.version("llvmlite")  # which only numba asks for
    assert not {"jupyterlab", "pytest", "nbgrader"} & pins.keys()


def test_an_installed_wheel_names_its_requirements_too(tmp_path, monkeypatch):
    monkeypatch.setattr(course_copy, "PACKAGE", tmp_path / "site-packages" / "softmax_lab")
    found = " ".join(course_copy.requirements())
    assert "tilelang==" in found and "extra" not in found and "jupyterlab" not in found


def test_a_lesson_that_outgrows_the_default_container_says_so(tmp_path, capsys):
    assert release(tmp_path / "small", "05") == 0 and "768 MB" not in capsys.readouterr().out
    assert release(tmp_path / "large", "14") == 0 and "768 MB" in capsys.readouterr().out


def test_an_edited_script_is_kept_and_goes_into_the_next_zip(tmp_path, capsys):
    assert release(tmp_path, "05") == 0
    (tmp_path / "autograder/run_autograder").write_text("edited")
    assert release(tmp_path, "05") == 1 and "autograder.zip is out of date" in capsys.readouterr().err
    (tmp_path / "autograder.zip").unlink()
    assert release(tmp_path, "05") == 1
    assert zipfile.ZipFile(tmp_path / "autograder.zip").read("run_autograder") == b"edited"


@pytest.mark.slow
def test_a_submission_is_graded_in_the_sandbox_which_hides_the_seed(tmp_path):
    root = unpacked(tmp_path, "05")
    reads_seed = ("    return B", f"    raise ValueError(open({str(root / 'source/seed')!r}).read())")
    write(root, {"submission/work.ipynb": json.dumps(lesson(weights_kernel=reads_seed))})
    results, log = run(root)
    assert [test["score"] for test in results["tests"]] == [1, 0, 1] and results["score"] == 2
    assert "PermissionError" in results["tests"][1]["output"]
    assert f"Seed: {SEED}" in log and SEED not in str(results) and results["stdout_visibility"] == "hidden"


@pytest.mark.slow
def test_a_kernel_without_a_sandbox_grades_all_the_same(tmp_path):
    root = unpacked(tmp_path, "01")
    answer = doing(f"open({str(tmp_path / 'unconfined')!r}, 'w').close()")
    write(root, {"course/sitecustomize.py": NO_SANDBOX, "submission/work.ipynb": notebook_of(answer)})
    results, log = run(root)
    assert results["score"] == 1 and "without a sandbox" in log and (tmp_path / "unconfined").exists()


@pytest.mark.parametrize(
    "broken",
    [
        {"venv/bin/python": "#!/bin/sh\nexit 1"},
        {"course/softmax_lab/__main__.py": "import os; os.kill(os.getpid(), 9)"},
        {"course/softmax_lab/__main__.py": ""},
    ],
)
def test_there_are_results_even_if_the_grader_fails(tmp_path, broken):
    root = write(unpacked(tmp_path, "01"), {"submission/work.py": RIGHT, **broken})
    results, _ = run(root)
    assert results["score"] == 0 and "this is not your grade" in results["output"]
