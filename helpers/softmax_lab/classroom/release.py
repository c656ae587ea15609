"""Turns a learner's notebook into one to hand out for credit, or into nbgrader's source for it."""

import copy
import re

import nbformat
from nbformat import NotebookNode

from .. import catalog
from .regions import BEGIN, END, STUB

SOLUTIONS_OFF = 'import os\n\nos.environ["SOFTMAX_LAB_SOLUTIONS"] = "off"  # this notebook is graded\n\n'
_SOLUTION_LINE = re.compile(r"^(# )?solution\(.*\)\n?", re.MULTILINE)
_STUB = re.compile(rf"^( *){re.escape(STUB[0])}\n *{re.escape(STUB[1])}$", re.MULTILINE)

# `nbgrader autograde` does not run this: `recipes.nbgrader_step` writes its output. `nbgrader validate` does.
_GRADED_CELL = """\
# {exercise} is graded here, on other inputs than the check above.
### BEGIN HIDDEN TESTS
check("{exercise}", {function}, remember=False)
### END HIDDEN TESTS"""


class ReleaseError(Exception):
    pass


def released(learner: NotebookNode) -> NotebookNode:
    """With `solution()` off and its lines gone."""
    notebook = copy.deepcopy(learner)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.source = _SOLUTION_LINE.sub("", cell.source)
    notebook.cells = [cell for cell in notebook.cells if cell.source.strip()]
    setup = next(cell for cell in notebook.cells if _role(cell, "setup"))
    setup.source = SOLUTIONS_OFF + setup.source
    return notebook


def nbgrader_source(learner: NotebookNode) -> NotebookNode:
    """Answered, and with the points moved from each check to a locked cell below it."""
    notebook, cells = released(learner), []
    for cell in notebook.cells:
        cells.append(cell)
        if exercise := _role(cell, "exercise"):
            cell.source = _with_regions(cell.source, exercise)
        elif exercise := _role(cell, "check"):
            # nbgrader makes a graded cell read-only, and students need this one for its hint line.
            metadata = {
                "nbgrader": {**cell.metadata.pop("nbgrader"), "grade_id": graded_cell_id(exercise)},
                "slideshow": {"slide_type": "skip"},
            }
            source = _GRADED_CELL.format(exercise=exercise, function=catalog.find(exercise).function)
            cells.append(nbformat.v4.new_code_cell(source, id=graded_cell_id(exercise), metadata=metadata))
    notebook.cells = cells
    return notebook


def graded_cell_id(exercise: str) -> str:
    """Instructors' sources and gradebooks hold these."""
    return f"grade-{exercise}"


def _role(cell: NotebookNode, name: str) -> str:
    return str(cell.metadata.get("softmax_lab", {}).get(name, ""))


def _with_regions(skeleton: str, exercise: str) -> str:
    """A wheel has no lesson sources, so each region is what the reference has in a placeholder's place."""
    marker, _, body = skeleton.partition("\n")
    given = _STUB.split(body)[::2]
    reference = catalog.solution_path(exercise).read_text(encoding="utf-8").rstrip("\n")
    match = re.search("(.*?)".join(map(re.escape, given)) + r"\Z", reference, re.DOTALL)
    if not match:
        raise ReleaseError(
            f"The notebook's {exercise} does not fit its reference answer: rebuild the lessons."
        )
    answers = iter(match.groups())
    return f"{marker}\n" + _STUB.sub(lambda stub: f"{stub[1]}{BEGIN}\n{next(answers)}\n{stub[1]}{END}", body)
