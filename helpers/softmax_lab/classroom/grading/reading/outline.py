"""A document's statements with their names, its checks, and the statements that an error kept from running."""

import ast
import builtins
import copy
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from .documents import CellStatement, CodeCell, Document
from .history import Step
from .names import DEFINITIONS, IMPORTS, name_of, names_in, run_now, with_effects_of_calls

_ALWAYS_THERE = {*dir(builtins), "display", "get_ipython", "check", "hint", "__file__"}
_BLOCKS = (ast.For, ast.While, ast.With, ast.If, ast.Try)


@dataclass(frozen=True)
class Check:
    position: int  # how many of the document's steps stand before it
    cell: CodeCell
    subject: ast.expr | None = None  # what was handed to `check`
    failed: bool = False  # by the saved output


class Outline:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.is_notebook = document.module_source is None
        # A kernel runs what stands under a main guard. The import of a file does not.
        as_main = self.is_notebook and any(any(calls_of("check", each.node)) for each in document.statements)
        written = [part for each in document.statements for part in _parts(each, as_main)]
        statements = list(map(_without_prints, written))
        names = with_effects_of_calls(statements, list(map(names_in, statements)))
        self.steps = list(map(Step, statements, names))
        self.bound = {name for each in names for name in each.binds}
        self.cells: dict[CodeCell, list[Step]] = {}
        for step in self.steps:
            self.cells.setdefault(step.statement.cell, []).append(step)
        self.checks: dict[str, list[Check]] = defaultdict(list)  # by exercise
        for position, statement in enumerate(written):
            self._note_checks(position, statement)
        self._known = self.bound.union(_ALWAYS_THERE, *(each.changes for each in names))
        self.not_run = {step for cell in self.cells for step in self._not_run(cell)}

    def _note_checks(self, position: int, statement: CellStatement) -> None:
        node, cell = statement.node, statement.cell
        for exercise, call in calls_of("check", node):
            options = {keyword.arg: keyword.value for keyword in call.keywords}
            if getattr(options.get("remember"), "value", True) is False:  # a lesson's demonstration
                continue
            subject = call.args[1] if len(call.args) > 1 else options.get("answer")
            failed = cell.error_line is not None and cell.error_line <= (call.end_lineno or 0)
            match node, subject:
                case ast.For(ast.Name(variable), ast.Tuple(items) | ast.List(items)), ast.Name(name) if (
                    name == variable
                ):
                    self.checks[exercise] += [Check(position, cell, item, failed) for item in items]
                case _:
                    made_here = isinstance(node, _BLOCKS) and bool(self.steps[position].names.binds)
                    self.checks[exercise].append(Check(position + made_here, cell, subject, failed))

    def _not_run(self, cell: CodeCell) -> list[Step]:
        """As far as the saved error, a syntax error or an unknown name shows."""
        steps = self.cells[cell]
        broken = [step for step in steps if step.statement.node is None]
        if not self.is_notebook:
            return broken
        if broken:
            return steps
        for position, step in enumerate(steps):
            node = step.statement.node
            assert node
            if cell.error_line:
                # An import or a block may have done part of its work, and loading finds out which.
                last_line = (
                    node.lineno if isinstance(node, (*IMPORTS, *_BLOCKS)) else (node.end_lineno or 0) + 1
                )
                if last_line > cell.error_line:
                    return steps[position:]
            elif (cell.count is None or cell.error_line == 0) and self._reads_unknown_name(step):
                return steps[position:]
        return []

    def _reads_unknown_name(self, step: Step) -> bool:
        if not self.checks or "*" in self.bound or isinstance(step.statement.node, _BLOCKS):
            return False
        return not step.names.reads_now <= self._known


def calls_of(function: str, node: ast.AST | None) -> Iterator[tuple[str, ast.Call]]:
    """Each call to `check` or `load_answer` that runs with this node, and the exercise that it names."""
    for call in run_now(node) if node and not isinstance(node, DEFINITIONS) else ():
        if isinstance(call, ast.Call) and name_of(call.func) == function:
            given = [*call.args[:1], *(each.value for each in call.keywords if each.arg == "exercise")]
            if given and isinstance(given[0], ast.Constant):
                yield str(given[0].value), call


def _parts(statement: CellStatement, as_main: bool) -> Iterator[CellStatement]:
    """One import for each name: an answer should not pay for its neighbours."""
    match node := statement.node:
        case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()])):
            for each in node.body if as_main else node.orelse:
                yield from _parts(replace(statement, node=each), as_main)
        case ast.Import(aliases):
            for alias in aliases:
                yield replace(statement, node=ast.copy_location(ast.Import([alias]), node))
        case ast.ImportFrom(module, aliases, level):
            for alias in aliases:
                yield replace(statement, node=ast.copy_location(ast.ImportFrom(module, [alias], level), node))
        case _:
            yield statement


def _without_prints(statement: CellStatement) -> CellStatement:
    """A loop that binds a name may also show a comparison with `torch.softmax`, which is no shortcut."""
    try:
        return (
            replace(statement, node=_quiet(statement.node))
            if isinstance(statement.node, _BLOCKS)
            else statement
        )
    except RecursionError:
        return statement


def _quiet(node: ast.stmt) -> ast.stmt:
    match node:
        case ast.Expr(ast.Call(ast.Name("print" | "display" | "check"))) | ast.Assert():
            if not any(isinstance(each, ast.NamedExpr) for each in ast.walk(node)):
                return ast.copy_location(ast.Pass(), node)
        case ast.For() | ast.While() | ast.With() | ast.If():  # under `try`, failing may be a line's purpose
            node = copy.copy(node)
            node.body = list(map(_quiet, node.body))
            if not isinstance(node, ast.With):
                node.orelse = list(map(_quiet, node.orelse))
    return node
