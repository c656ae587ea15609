"""Where NineToothed cannot run, a notebook skips each cell that needs it, says so, and goes on.

A skipped cell leaves a stand-in under each name that it did not get to define. A cell that uses one is skipped in
its turn, so the lesson's cells need no guards, and nor do the learner's.
"""

import ast
import linecache
from dataclasses import dataclass
from types import TracebackType
from typing import Any, NoReturn

from .library import Unavailable, prepare_ninetoothed

_GUARDED_CELL = f"""\
import {__name__} as _skipping
_shown = None
with _skipping.Guard(globals(), {{names!r}}):
    pass
_shown
"""


def refuse(*_args: Any, **_options: Any) -> NoReturn:
    raise Unavailable("This needs NineToothed, which cannot run here.")


class Skipped:
    """Stands for a value that a skipped cell would have made."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.endswith("_") and name != "__code__":  # pickle and IPython ask any object for such names
            raise AttributeError(name)
        refuse()

    __call__ = __getitem__ = __iter__ = __len__ = __format__ = refuse


@dataclass(frozen=True)
class Guard:
    namespace: dict[str, Any]
    names: list[str]  # that the cell defines

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, place: TracebackType | None) -> bool:
        if not isinstance(error, Unavailable) or place is None:
            return False
        for name in self.names:
            self.namespace.setdefault(name, Skipped())
        line = linecache.getline(place.tb_frame.f_code.co_filename, place.tb_lineno).strip()
        print(f"Skipped from this line on, since it needs NineToothed:\n    {line}")
        return True


def _imports_it(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Import):
        modules = [each.name for each in statement.names]
    else:
        modules = [statement.module or ""] if isinstance(statement, ast.ImportFrom) else []
    return any(module.partition(".")[0] in ("ninetoothed", "triton") for module in modules)


def _defined_by(node: ast.AST) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return {node.id}
    return set().union(*map(_defined_by, ast.iter_child_nodes(node)))


def _at(place: ast.stmt, source: str) -> list[Any]:
    """New statements, which a traceback finds on the line of `place`."""
    module = ast.parse(source)
    for node in ast.walk(module):
        ast.copy_location(node, place)
    return module.body


class _GuardEachCell(ast.NodeTransformer):
    def visit_Module(self, cell: ast.Module) -> ast.Module:
        if not cell.body or getattr(cell.body[0], "module", None) == "__future__":
            return cell
        *before, guard, shown = _at(cell.body[0], _GUARDED_CELL.format(names=sorted(_defined_by(cell))))
        guard.body = [_at(each, "_skipping.refuse()")[0] if _imports_it(each) else each for each in cell.body]
        if isinstance(last := guard.body[-1], ast.Expr):  # a cell shows its last expression
            (guard.body[-1],) = _at(last, "_shown = None")
            guard.body[-1].value = last.value
        return ast.Module([*before, guard, shown], [])


def prepare_or_skip() -> None:
    """As `prepare_ninetoothed`. But in a notebook that cannot have it, later cells that need it are skipped."""
    try:
        prepare_ninetoothed()
    except Unavailable as error:
        from IPython.core.getipython import get_ipython

        if (shell := get_ipython()) is None:
            raise
        if not any(isinstance(each, _GuardEachCell) for each in shell.ast_transformers):
            shell.ast_transformers.append(_GuardEachCell())
        print(f"{error}\nEach cell that needs it will say so and be skipped. The others run as usual.")
