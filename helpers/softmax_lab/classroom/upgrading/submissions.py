"""Lets the grader load an answer that was written for an earlier release."""

import ast
import copy
from dataclasses import replace
from typing import Any

from .imports import with_current_imports

Statement = Any  # the grader's own class; the grader imports this package, and not the other way round


class _CurrentImports(ast.NodeTransformer):
    """Keeps line numbers, which reports show and TileLang reads a kernel's source by."""

    def _rewritten(self, node: ast.AST) -> list[ast.stmt] | None:
        old = ast.unparse(node)
        if (new := with_current_imports(old)) == old:
            return None
        tree = ast.parse(new)
        for each in ast.walk(tree):
            ast.copy_location(each, node)
        return tree.body

    def visit_Import(self, node: ast.stmt) -> list[ast.stmt]:
        return self._rewritten(node) or [node]

    visit_ImportFrom = visit_Import

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        is_dotted_name = all(map(str.isidentifier, ast.unparse(node).split(".")))
        if not is_dotted_name or not isinstance(node.ctx, ast.Load):
            return self.generic_visit(node)
        match self._rewritten(node):
            case [ast.Expr(value)]:
                return value
        return node


def _current(statement: Statement) -> list[Statement]:
    if statement.node is None or with_current_imports(statement.cell.source) == statement.cell.source:
        return [statement]
    try:
        module = _CurrentImports().visit(ast.Module([copy.deepcopy(statement.node)], []))
    except (RecursionError, SyntaxError, ValueError):
        return [statement]
    return [replace(statement, node=node) for node in module.body]


def for_this_release(
    statements: list[Statement], modules: dict[str, str]
) -> tuple[list[Statement], dict[str, str]]:
    """An answer's statements, and the .py files beside it."""
    return (
        [new for statement in statements for new in _current(statement)],
        {name: with_current_imports(source) for name, source in modules.items()},
    )
