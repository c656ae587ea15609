"""The course, installed from a wheel and from a git URL, runs a lesson outside the checkout."""

import os
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from softmax_lab.classroom.lesson import Course, read_lesson
from softmax_lab.classroom.notebooks import solution_notebook

ROOT = Course().root


def a_wheel(folder):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    return str(next(folder.glob("*.whl")))


def a_git_url(_folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git clone")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("origin", [a_wheel, a_git_url])
def test_a_lesson_runs_outside_the_checkout(origin, tmp_path, monkeypatch):
    site, course = tmp_path / "site", tmp_path / "my course"
    # The dependencies are this environment's; only the course itself is installed anew.
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        site,
    ]
    subprocess.run([*pip, origin(tmp_path)], check=True)
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.delenv("SOFTMAX_LAB_HOME")
    command = site / "bin" / ("softmax-lab.exe" if os.name == "nt" else "softmax-lab")
    subprocess.run([command, "start", course, "--no-launch"], cwd=tmp_path, check=True)

    notebook = nbformat.read(course / "05_two_pass_kernel.ipynb", 4)
    answers = {
        cell.id: cell.source for cell in solution_notebook(read_lesson(*Course().sources(["05"]))).cells
    }
    for cell in notebook.cells:
        if "raise NotImplementedError" in cell.source:
            cell.source = answers[cell.id]
    last = "import softmax_lab; print(softmax_lab.__file__, softmax_lab.progress())"
    notebook.cells.append(nbformat.v4.new_code_cell(last))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": course}}).execute()

    printed = notebook.cells[-1].outputs[0].text
    assert printed.startswith(str(site)) and "✓ two_pass_kernel" in printed
    assert (course / ".softmax_lab" / "progress.jsonl").exists()
