"""Turns each answered exercise into a module of its own, with just the set-up that it needs."""

import ast
import builtins
import sys
from dataclasses import dataclass

from ..execution.function_source import global_names
from .lesson import Lesson, LessonError
from .regions import with_answers

HEADER = "# Generated from notebooks/source/{}.py"


@dataclass(frozen=True)
class SetupStatement:
    node: ast.stmt
    text: str  # with its comments

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)


def answer_modules(lesson: Lesson) -> dict[str, str]:
    """The text of lessons/NAME/solutions/ID.py, by exercise."""
    modules = {}
    setup: list[SetupStatement] = []
    for cell in lesson.cells:
        if cell.setup:
            setup += _statements(cell.source)
        if cell.exercise:
            modules[cell.exercise] = _module(lesson.name, cell.exercise, setup, with_answers(cell.source))
    return modules


def _module(lesson: str, exercise: str, setup: list[SetupStatement], answer: str) -> str:
    names = global_names(answer)
    defined, needed = set(names.binds), names.needs - names.binds
    kept: list[SetupStatement] = []
    for statement in reversed(setup):
        names = global_names(statement.text)
        if (names.binds | _changed_in_place(statement.node)) & needed:
            kept.insert(0, statement)
            defined |= names.binds
            needed |= names.needs
    if missing := sorted(needed - defined - set(dir(builtins))):
        raise LessonError(
            f"{lesson}: {exercise} uses {', '.join(missing)}, which no setup=true cell above it defines."
        )
    text = HEADER.format(lesson) + "\n" + _imports([s.node for s in kept if s.is_import], needed)
    after_definition = True
    for statement in (s for s in kept if not s.is_import):
        is_definition = isinstance(statement.node, ast.FunctionDef | ast.ClassDef)
        text += ("\n\n\n" if is_definition else "\n\n" if after_definition else "\n") + statement.text
        after_definition = is_definition
    return f"{text.rstrip()}\n\n\n{answer}\n"


def _statements(source: str) -> list[SetupStatement]:
    lines = ["" if line.startswith(("%", "!")) else line for line in source.splitlines()]
    statements, start = [], 0
    for node in ast.parse("\n".join(lines)).body:
        end = node.end_lineno or node.lineno
        statements.append(SetupStatement(node, "\n".join(lines[start:end]).strip("\n")))
        start = end
    return statements


def _changed_in_place(node: ast.stmt) -> set[str]:
    """`table`, for `table[0] = 1`."""
    targets = node.targets if isinstance(node, ast.Assign) else []
    return {t.value.id for t in targets if isinstance(t, ast.Subscript) and isinstance(t.value, ast.Name)}


def _imports(nodes: list[ast.stmt], needed: set[str]) -> str:
    standard: list[str] = []
    others: list[str] = []
    for node in nodes:
        assert isinstance(node, ast.Import | ast.ImportFrom)
        names = [alias for alias in node.names if (alias.asname or alias.name.partition(".")[0]) in needed]
        trimmed: ast.stmt = ast.Import(names)
        module = names[0].name
        if isinstance(node, ast.ImportFrom):
            trimmed, module = ast.ImportFrom(node.module, names, node.level), node.module or ""
        is_standard = module.partition(".")[0] in sys.stdlib_module_names
        (standard if is_standard else others).append(ast.unparse(trimmed))
    return "\n\n".join("\n".join(group) for group in (standard, others) if group)
