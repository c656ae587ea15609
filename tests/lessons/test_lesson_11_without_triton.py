"""Lesson 11 as macOS and Windows have it, with neither Triton nor NineToothed."""

import os

import pytest

from notebook_runs import answers_in, shown_text
from places import TESTS
from softmax_lab.classroom.execute import execute, problems
from softmax_lab.classroom.lesson import Course, read_lesson
from softmax_lab.classroom.notebooks import learner_notebook, solution_notebook

# This one makes its kernel as its cell runs.
EAGER_ADD = """\
def cut(*vectors):
    return tuple(each.tile((BLOCK_SIZE,)) for each in vectors)

def add_tiles(lhs, rhs, output):
    output = lhs + rhs

kernel = ninetoothed.make(cut, add_tiles, (Tensor(1), Tensor(1), Tensor(1)))

def nt_add_1d(lhs, rhs):
    output = torch.empty_like(lhs)
    kernel(lhs, rhs, output)
    return output
"""


def in_other_styles(lesson):
    notebook = learner_notebook(lesson)
    answers = answers_in(TESTS / "other_styles" / "11_a.py") | {"ninetoothed_add": EAGER_ADD}
    for cell in notebook.cells:
        cell.source = answers.get(cell.id, cell.source)
    return notebook


def shown(cell):
    return " ".join(shown_text(cell).split())


@pytest.mark.slow
@pytest.mark.parametrize("edition", [learner_notebook, solution_notebook, in_other_styles])
def test_it_runs_to_its_end_and_names_what_it_skipped(edition, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nsys.modules.update(triton=None, ninetoothed=None)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    (source,) = Course().sources(["11"])
    lesson = read_lesson(source)

    executed = execute(edition(lesson))

    cells = {cell.id: cell for cell in executed.cells if cell.cell_type == "code"}
    assert all(cell.execution_count for cell in cells.values())
    for name in lesson.exercises:
        assert f"{name}: could not be checked" in shown(cells[f"check-{name}"])
    executed.cells = [cell for cell in executed.cells if not cell.id.startswith("check-")]
    assert problems(executed) == []
    everything = " ".join(map(shown, cells.values()))
    assert "✗" not in everything and "✓" not in everything
    for line in ("import ninetoothed", "double(numbers, doubled)", "tile_explorer()", "side_by_side("):
        assert f"since it needs NineToothed: {line}" in everything
    assert "kernels run in" not in everything and "row sums" not in everything
    assert "The course's kernels, recorded on" in everything
    assert any("image/png" in each.get("data", {}) for cell in cells.values() for each in cell.outputs)
