"""The global names that a cell defines, and those that it needs from the cells above it."""

import ast
import re
import warnings
from dataclasses import dataclass, field

from ...execution.function_source import global_names
from .fingerprints import Cell, text_of

_TIMING_MAGIC = re.compile(r"^([ \t]*)%time(?:it)? +", re.MULTILINE)
_MAGIC = re.compile(r"^([ \t]*)(?:%[%a-z]|![^=]).*", re.MULTILINE)


@dataclass
class CellNames:
    binds: set[str] = field(default_factory=set)
    needs: set[str] = field(default_factory=set)
    imports: dict[str, str] = field(default_factory=dict)  # a name -> a statement that imports it alone


def names_in(cell: Cell) -> CellNames:
    if cell["cell_type"] != "code":
        return CellNames()
    try:
        with warnings.catch_warnings(action="ignore"):
            return _names(ast.parse(_MAGIC.sub(r"\1pass", _TIMING_MAGIC.sub(r"\1", text_of(cell)))))
    except (SyntaxError, ValueError, RecursionError):  # half written: it may need any of its words
        return CellNames(needs=set(re.findall(r"\w+", text_of(cell))))


def _names(tree: ast.Module) -> CellNames:
    names = CellNames()
    for node in tree.body:
        found = global_names(ast.unparse(node))
        bound, read = found.binds, found.needs
        if isinstance(node, ast.AugAssign):
            read |= bound
        own = bound if hasattr(node, "body") else set()  # such as a loop's variable
        names.needs |= read - names.binds - own
        names.binds |= bound
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"from {node.module} import" if isinstance(node, ast.ImportFrom) else "import"
            for alias in node.names:
                names.imports[alias.asname or alias.name.partition(".")[0]] = f"{start} {ast.unparse(alias)}"
    return names
