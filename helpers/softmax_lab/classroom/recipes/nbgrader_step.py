"""Takes the place of Execute in `nbgrader autograde`: the course's grader marks the notebook, and no cell is run.

Users' nbgrader_config.py files name this module and its class.
"""

import io
import json
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

from nbformat import NotebookNode
from nbformat.v4 import new_output
from nbgrader.preprocessors import NbGraderPreprocessor
from nbgrader.utils import is_grade, is_solution
from traitlets import Bool, Integer

from ... import catalog
from ...execution import sandbox
from ..grading.batch import grade_class
from ..grading.journal import Journal
from ..grading.marking import report_of
from ..grading.marks import GradingError, Mark, Settings, StudentResult
from ..grading.reports.feedback import to_look_at
from ..grading.students.submissions import File, Submission
from ..release import graded_cell_id

_NOT_RUN = "This test is not one of the course's, so it was not run. Your instructor marks it by hand."


class SandboxedGrading(NbGraderPreprocessor):
    seed = Integer(None, allow_none=True, min=0, max=2**63 - 1, help="Of the random inputs.").tag(config=True)
    timeout = Integer(int(Settings.seconds), min=1, help="Seconds for one answer.").tag(config=True)
    memory = Integer(Settings.memory_mib, min=1, help="MiB for one answer.").tag(config=True)
    no_sandbox = Bool(False, help="Run answers with your rights: only on a throwaway machine.").tag(
        config=True
    )

    def __call__(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        """Whatever `enabled` says: nbgrader gives full marks to a test cell that has no output."""
        return self.preprocess(nb, resources)

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        settings = self._settings()
        known = {graded_cell_id(name): name for name in catalog.all_exercises()}
        tests = {cell.metadata.nbgrader.grade_id: cell for cell in nb.cells if _is_test(cell)}
        graded = [name for cell_id, name in known.items() if cell_id in tests]
        result = _grade(_submission(nb, resources), graded, settings)
        for cell_id, cell in tests.items():
            if cell_id in known:
                cell.outputs = _outputs(known[cell_id], result.marks[known[cell_id]])
            else:
                self.log.warning("Test cell %s is not the course's. It was not run, and gets 0.", cell_id)
                cell.outputs = [_error("NotRun", _NOT_RUN)]
        for doubt in to_look_at([result]):
            self.log.warning("Look at this zero: %s", "".join(filter(str.isprintable, doubt)))
        return nb, resources

    def _settings(self) -> Settings:
        if self.seed is None:
            raise GradingError("Set c.SandboxedGrading.seed in nbgrader_config.py, to a number of your own.")
        if not self.no_sandbox:
            _require_sandbox()
        return Settings(self.seed, float(self.timeout), self.memory, not self.no_sandbox)


@cache
def _require_sandbox() -> None:
    try:
        sandbox.require()
    except sandbox.NoSandbox as cause:
        raise GradingError(
            f"Submissions are code, and there is no sandbox to run them in: {cause}. Nothing was run. On a "
            "throwaway machine, set c.SandboxedGrading.no_sandbox = True in nbgrader_config.py."
        ) from None


def _is_test(cell: NotebookNode) -> bool:
    """A cell that nbgrader scores by its output."""
    return bool(cell.cell_type == "code" and is_grade(cell) and not is_solution(cell))


def _submission(notebook: NotebookNode, resources: Any) -> Submission:
    """The notebook without its tests, which the student did not write, and the .py files beside it."""
    cells = [
        {"cell_type": cell.cell_type, "source": "" if _is_test(cell) else cell.source}
        for cell in notebook.cells
    ]
    content = json.dumps({"cells": cells, "metadata": notebook.metadata}).encode()
    files = [File((f"{resources['nbgrader']['notebook']}.ipynb",), partial(io.BytesIO, content))]
    folder = Path(resources["metadata"]["path"])
    for path in sorted(folder.rglob("*.py")):
        parts = path.relative_to(folder).parts
        if path.is_file() and not any(part.startswith(".") or part == "site-packages" for part in parts):
            files.append(File(parts, partial(_open, path)))
    return Submission(resources["nbgrader"]["student"], files)


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _grade(submission: Submission, graded: list[str], settings: Settings) -> StudentResult:
    with tempfile.TemporaryDirectory() as folder:  # nbgrader keeps its own record of who is done
        (result,), _ = grade_class([submission], graded, settings, Journal(Path(folder)), 1)
    return result


def _outputs(exercise: str, mark: Mark) -> list[NotebookNode]:
    report = report_of(exercise, mark)
    shown = new_output(
        "display_data", {"text/plain": report.text_to_send(), "text/html": report.html(hint=False)}
    )
    if mark.points:
        return [shown]
    return [
        shown,
        _error("CheckFailed", f"No point for {exercise} ({mark.outcome}). The report above says why."),
    ]


def _error(name: str, message: str) -> NotebookNode:
    return new_output("error", ename=name, evalue=message, traceback=[message])
