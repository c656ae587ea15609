"""Where a function was written, and which global names that text reads."""

import ast
import linecache
import symtable
import textwrap
import types
from dataclasses import dataclass, field
from typing import Any

Node = ast.FunctionDef | ast.Lambda
_COMPREHENSIONS = ("listcomp", "setcomp", "dictcomp", "genexpr")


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


@dataclass(frozen=True)
class GlobalNames:
    """The global names that some code binds and reads: as it runs, and when its functions are called."""

    binds: set[str] = field(default_factory=set)
    reads_now: set[str] = field(default_factory=set)
    binds_later: set[str] = field(default_factory=set)
    reads_later: set[str] = field(default_factory=set)

    @property
    def needs(self) -> set[str]:
        """All that it reads, but for the names that Python itself supplies."""
        return {name for name in self.reads_now | self.reads_later if not name.startswith(("__", "."))}


def global_names(source: str) -> GlobalNames:
    names, top = GlobalNames(), symtable.symtable(source, "<cell>", "exec")
    scopes = [(top, False)]
    while scopes:
        scope, later = scopes.pop()
        for symbol in scope.get_symbols():
            # symtable takes any function named `top` for the module, and calls its locals global too.
            if scope is top or symbol.is_declared_global() or (symbol.is_global() and not symbol.is_local()):
                if symbol.is_assigned() or symbol.is_imported():
                    (names.binds_later if later else names.binds).add(symbol.get_name())
                if symbol.is_referenced():
                    (names.reads_later if later else names.reads_now).add(symbol.get_name())
        scopes += [(child, later or _is_function(child)) for child in scope.get_children()]
    return names


def _is_function(scope: symtable.SymbolTable) -> bool:
    return isinstance(scope, symtable.Function) and scope.get_name() not in _COMPREHENSIONS


def globals_named_by(function: types.FunctionType) -> dict[str, Any]:
    """From the source, because Python compiles nothing for `A: T.Tensor(shape, dtype)`, which TileLang reads."""
    definition = definition_of(function)
    if definition is None:
        raise OSError(f"the source of {function.__name__} cannot be found")
    names = global_names(ast.unparse(definition.node)).needs - {*function.__code__.co_freevars}
    return {name: function.__globals__[name] for name in sorted(names) if name in function.__globals__}
