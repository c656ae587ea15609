"""Right answers that are not the course's: each passes, is kept, and breaks no later cell and no widget.

tests/other_styles/NN_STYLE.py holds one answer to each exercise of lesson NN, model-written from the exercise's
statement alone.
"""

import nbformat
import pytest

from notebook_runs import STYLES, answers_in
from softmax_lab.classroom.execute import execute, problems
from softmax_lab.classroom.lesson import Course, read_lesson
from softmax_lab.classroom.notebooks import learner_notebook
from softmax_lab.ninetoothed_bridge import library as ninetoothed

# A widget's callback runs outside any cell, so its errors would only be logged.
MOVE_EVERY_CONTROL = """\
import gc as _gc

import ipywidgets as _widgets

for _control in [each for each in _gc.get_objects() if issubclass(type(each), _widgets.ValueWidget)]:
    if isinstance(_control, _widgets.IntSlider | _widgets.FloatSlider):
        _control.value = _control.min
        _control.value = _control.max
    elif hasattr(_control, "options"):
        for _control.index in (0, len(_control.options) - 1):
            pass
    elif isinstance(_control.value, bool):
        _control.value = not _control.value
"""


def test_every_lesson_is_answered_in_other_styles():
    assert {path.name[:2] for path in STYLES} == {path.name[:2] for path in Course().sources()}


@pytest.mark.slow
@pytest.mark.parametrize("path", STYLES, ids=lambda path: path.stem)
def test_a_lesson_runs_on_answers_in_another_style(path):
    (source,) = Course().sources([path.name[:2]])
    if "ninetoothed" in source.stem and not ninetoothed.available():
        pytest.skip("NineToothed needs Triton, and so Linux")
    lesson, answers = read_lesson(source), answers_in(path)
    assert answers.keys() == lesson.exercises.keys()
    notebook = learner_notebook(lesson)
    for cell in notebook.cells:
        cell.source = answers.get(cell.id, cell.source)
    notebook.cells.append(nbformat.v4.new_code_cell(MOVE_EVERY_CONTROL))

    executed = execute(notebook)

    assert problems(executed) == []
    shown = nbformat.writes(executed)
    for name in answers:
        assert f"✓ {name}:" in shown
        assert f"the course's answer to {name}" not in shown
    assert "was not kept" not in shown
