"""What must hold for every lesson in notebooks/source."""

import ast
import re
from importlib import import_module

import pytest

from notebook_runs import assert_runs_untouched
from softmax_lab import catalog
from softmax_lab.classroom.audit import audit
from softmax_lab.classroom.execute import execute, problems
from softmax_lab.classroom.lesson import Course, read_lesson
from softmax_lab.classroom.notebooks import learner_notebook, solution_notebook
from softmax_lab.ninetoothed_bridge import library as ninetoothed

COURSE = Course()
every_lesson = pytest.mark.parametrize("path", COURSE.sources(), ids=lambda path: path.stem)


def contracts(number):
    return catalog.by_lesson().get(number, ())


def skip_unless_it_can_run(path):
    if "ninetoothed" in path.stem and not ninetoothed.available():
        pytest.skip("NineToothed needs Triton, and so Linux")


def test_the_generated_files_are_current_and_leak_no_answer():
    assert audit(COURSE) == [], "rebuild with: python -m softmax_lab.classroom.build"


def test_every_contract_is_taught_in_exactly_one_lesson():
    declared = [(each.id, number) for number, lesson in catalog.by_lesson().items() for each in lesson]
    taught = [(name, path.name[:2]) for path in COURSE.sources() for name in read_lesson(path).exercises]
    assert sorted(taught) == sorted(declared)
    assert len(dict(taught)) == len(taught) >= 18


@every_lesson
def test_each_exercise_has_its_contracts_signature_and_graded_hints(path):
    lesson = read_lesson(path)
    for contract in contracts(path.name[:2]):
        body = ast.parse(lesson.exercises[contract.id].source).body
        functions = {node.name: node for node in body if isinstance(node, ast.FunctionDef)}
        parameters = functions[contract.function].args
        names, passed = tuple(arg.arg for arg in parameters.args), len(contract.parameters)
        assert names[:passed] == contract.parameters
        assert len(names) - passed <= len(parameters.defaults), "one that the check omits needs a default"
        assert len(set(contract.hints)) >= 3, contract.id
        (check,) = (cell for cell in lesson.cells if cell.check == contract.id)
        assert f'check("{contract.id}", {contract.function})' in check.source


@every_lesson
def test_the_commented_help_lines_would_run(path):
    setup = ast.parse("\n".join(cell.source for cell in read_lesson(path).cells if cell.setup))
    assert {"hint", "solution"} <= {node.name for node in ast.walk(setup) if isinstance(node, ast.alias)}


@every_lesson
def test_a_notebook_imports_the_package_and_its_own_lesson_and_nothing_deeper(path):
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    own = import_module(f"softmax_lab.lessons.{path.stem[3:]}")
    assert {name for name in modules if name.startswith("softmax_lab")} == {"softmax_lab", own.__name__}
    imported = {
        each.name for node in nodes if getattr(node, "module", "") == own.__name__ for each in node.names
    }
    assert imported == set(own.__all__)


@every_lesson
def test_relative_links_lead_somewhere(path):
    lesson = read_lesson(path)
    editions = {COURSE.notebooks: learner_notebook(lesson), COURSE.solutions: solution_notebook(lesson)}
    for folder, notebook in editions.items():
        prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        targets = re.findall(r"\]\((?![a-z]+:)([\w./-]+\.\w+)[#)]", prose)
        assert [target for target in targets if not (folder / target).exists()] == []


@pytest.mark.slow
@every_lesson
def test_the_solution_runs_cleanly(path):
    skip_unless_it_can_run(path)
    executed = execute(solution_notebook(read_lesson(path)))
    assert problems(executed) == []
    assert all(cell.execution_count for cell in executed.cells if cell.cell_type == "code")


@pytest.mark.slow
@every_lesson
def test_run_all_gets_to_the_end_of_an_untouched_notebook(path):
    skip_unless_it_can_run(path)
    assert_runs_untouched(read_lesson(path))
