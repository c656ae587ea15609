"""Reads what an executed notebook shows."""

import jupytext
import nbformat

from places import TESTS
from softmax_lab.classroom.execute import COLOUR_CODE, execute, problems
from softmax_lab.classroom.notebooks import learner_notebook

STYLES = sorted((TESTS / "other_styles").glob("*.py"))


def answers_in(path):
    cells = jupytext.reads(path.read_text(encoding="utf-8"), fmt="py:percent").cells
    return {cell.metadata["exercise"]: cell.source for cell in cells if "exercise" in cell.metadata}


def shown_text(*cells):
    parts = []
    for output in (output for cell in cells for output in cell.get("outputs", [])):
        parts += [output.get("text", ""), output.get("data", {}).get("text/plain", "")]
        parts += output.get("traceback", [])
    return COLOUR_CODE.sub("", "\n".join(parts))


def run_cells(*sources, **options):
    return execute(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources))), **options)


def assert_runs_untouched(lesson):
    notebook = learner_notebook(lesson)
    notebook.cells.append(nbformat.v4.new_code_cell("import softmax_lab; softmax_lab.progress()"))
    executed = execute(notebook)

    assert "0 passed, ✗ 0 tried" in shown_text(executed.cells[-1])
    checks = {name: next(c for c in executed.cells if c.id == f"check-{name}") for name in lesson.exercises}
    for name, cell in checks.items():
        message = shown_text(cell)
        assert f"○ {name}: not attempted" in message and f'hint("{name}")' in message
        assert "Traceback" not in message and "softmax_lab/" not in message
        assert cell.outputs[-1].output_type == "error", "without it, nbgrader would give the point"
    executed.cells = [cell for cell in executed.cells if cell not in checks.values()]
    assert problems(executed) == []
