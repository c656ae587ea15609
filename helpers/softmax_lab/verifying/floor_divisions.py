"""A `//` that Python works out leaves no trace in the IR, so its line is read from the source."""

import ast
import inspect
import textwrap
from typing import Any

from ..simulator.program import Line


def _rounds_down(node: ast.AST) -> bool:
    """`(n + tile - 1) // tile` rounds up."""
    is_floor = isinstance(node, ast.BinOp) and isinstance(node.op, ast.FloorDiv)
    return is_floor and not isinstance(getattr(node, "left", None), ast.BinOp | ast.UnaryOp)


def only_floor_division(function: Any) -> Line | None:
    try:
        lines, first = inspect.getsourcelines(function)
        tree = ast.parse(textwrap.dedent("".join(lines)))
    except (OSError, TypeError, SyntaxError):
        return None
    found = {node.lineno - 1 for node in ast.walk(tree) if isinstance(node, ast.expr) and _rounds_down(node)}
    return next(Line(first + n, lines[n].strip()) for n in found) if len(found) == 1 else None
