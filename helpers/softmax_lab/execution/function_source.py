"""Where a function was written, and which global names that text reads."""

import ast
import linecache
import symtable
import textwrap
import types
from dataclasses import dataclass
from typing import Any

Node = ast.FunctionDef | ast.Lambda


@dataclass(frozen=True)
class Definition:
    node: Node
    text: str  # a `def` with its decorators, or a lambda's expression


def definition_of(function: types.FunctionType) -> Definition | None:
    """None where the text is gone, or where two lambdas on one line leave it in doubt."""
    code = function.__code__
    lines = linecache.getlines(code.co_filename)
    try:
        tree = ast.parse("".join(lines))
    except SyntaxError:
        return None
    found = [
        node
        for node in ast.walk(tree)
        if isinstance(node, Node)
        and (getattr(node, "name", "<lambda>"), _first_line(node)) == (code.co_name, code.co_firstlineno)
    ]
    if len(found) != 1:
        return None
    (node,) = found
    if isinstance(node, ast.Lambda):
        return Definition(node, f"({ast.get_source_segment(''.join(lines), node)})")
    return Definition(node, textwrap.dedent("".join(lines[code.co_firstlineno - 1 : node.end_lineno])))


def _first_line(node: Node) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def global_names(source: str) -> tuple[set[str], set[str]]:
    """The global names that this code binds, and those that it reads."""
    top = symtable.symtable(source, "<cell>", "exec")
    bound = {each.get_name() for each in top.get_symbols() if each.is_assigned() or each.is_imported()}
    read: set[str] = set()
    scopes = [top]
    while scopes:
        scope = scopes.pop()
        read |= {each.get_name() for each in scope.get_symbols() if each.is_global() and each.is_referenced()}
        scopes += scope.get_children()
    return bound, {name for name in read if not name.startswith(("__", "."))}


def globals_named_by(function: types.FunctionType) -> dict[str, Any]:
    """From the source, because Python compiles nothing for `A: T.Tensor(shape, dtype)`, which TileLang reads."""
    definition = definition_of(function)
    if definition is None:
        raise OSError(f"the source of {function.__name__} cannot be found")
    names = global_names(ast.unparse(definition.node))[1] - {*function.__code__.co_freevars}
    return {name: function.__globals__[name] for name in sorted(names) if name in function.__globals__}
