"""Which global names a top-level statement binds, changes and reads, by its text alone."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ....execution.function_source import global_names
from .documents import CellStatement

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
_CHANGING_METHOD = re.compile(
    r"append|extend|insert|update|add|setdefault|pop|remove|discard|clear|sort|reverse|\w*[a-z0-9]_"
)
_BOUND_BY_BROKEN_TEXT = re.compile(r"^[ \t]*(?:def|class)\s+(\w+)|^(\w+)\s*=", re.MULTILINE)
_MOST_EFFECTS = 32  # of one function, so that a long chain of calls takes linear work


@dataclass(frozen=True)
class Names:
    binds: frozenset[str] = frozenset()
    changes: frozenset[str] = frozenset()  # `table`, in `table[0] = 1` or `table.append(1)`
    reads_now: frozenset[str] = frozenset()
    reads_when_called: frozenset[str] = frozenset()
    sets_when_called: frozenset[str] = frozenset()
    calls: bool = False  # whether running it can run a function


def names_in(statement: CellStatement) -> Names:
    node = statement.node
    if node is None:
        return Names(frozenset(map("".join, _BOUND_BY_BROKEN_TEXT.findall(statement.text))))
    if isinstance(node, IMPORTS):
        return Names(frozenset(alias.asname or alias.name.partition(".")[0] for alias in node.names))
    try:
        with warnings.catch_warnings(action="ignore"):
            found = global_names(ast.unparse(node))
    except (SyntaxError, ValueError, RecursionError):  # compiling it will name the error
        return Names(frozenset([node.name] if isinstance(node, DEFINITIONS) else []))
    running = list(run_now(node))
    now = found.reads_now.union(_roots(each.target for each in running if isinstance(each, ast.AugAssign)))
    return Names(
        frozenset(found.binds.union(_set_through_globals(running))),
        frozenset(now.intersection(_changed_by(running))),
        frozenset(now),
        frozenset(found.reads_later),
        frozenset(found.binds_later | found.reads_later.intersection(_changed_by(ast.walk(node)))),
        any(isinstance(each, ast.Call) or getattr(each, "decorator_list", None) for each in running),
    )


def with_effects_of_calls(statements: list[CellStatement], names: list[Names]) -> list[Names]:
    """Adds what a statement changes by calling the student's functions, as `configure()` or `fill(table)` do."""
    effects: dict[str, frozenset[str]] = {}
    for each in names * 2:  # twice, for a function that calls one defined below it
        reached = each.sets_when_called.union(*(effects.get(name, ()) for name in each.reads_when_called))
        for name in each.binds if reached else ():
            effects[name] = frozenset(sorted(reached.union(effects.get(name, ())))[:_MOST_EFFECTS])
    changing = {"setattr"} | {
        node.name
        for statement in statements
        if isinstance(statement.node, DEFINITIONS)
        for node in (statement.node, *statement.node.body)
        if isinstance(node, ast.FunctionDef)
        and {argument.arg for argument in node.args.args}.intersection(_changed_by(ast.walk(node)))
    }
    completed = []
    for statement, each in zip(statements, names, strict=True):
        changes = set(each.changes)
        for callee, arguments in _outermost_calls(statement.node) if each.calls else ():
            changes.update(*(effects.get(name, ()) for name in _roots([callee])))
            if name_of(callee) in changing:
                changes.update(
                    _roots([callee, *arguments] if isinstance(callee, ast.Attribute) else arguments)
                )
        completed.append(replace(each, changes=frozenset(changes)))
    return completed


def run_now(statement: ast.AST) -> Iterator[ast.AST]:
    """Its nodes, without the bodies of the functions that it defines."""
    pending = [statement]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            pending += [node.args, *getattr(node, "decorator_list", ())]
        else:
            pending += ast.iter_child_nodes(node)


def name_of(callee: ast.expr) -> str:
    """`check`, for both `check` and `softmax_lab.check`."""
    return str(getattr(callee, "id", None) or getattr(callee, "attr", ""))


def _outermost_calls(statement: ast.stmt | None) -> Iterator[tuple[ast.expr, list[ast.expr]]]:
    """A call inside `print(...)` is made to be looked at, not for what it changes."""
    for node in run_now(statement) if statement else ():
        if isinstance(node, ast.Expr | ast.Assign) and isinstance(node.value, ast.Call):
            yield node.value.func, node.value.args
        for decorator in getattr(node, "decorator_list", ()):
            yield getattr(decorator, "func", decorator), []


def _roots(targets: Iterable[ast.expr]) -> Iterator[str]:
    for target in targets:
        while isinstance(target, ast.Subscript | ast.Attribute):
            target = target.value
        if isinstance(target, ast.Name):
            yield target.id


def _changed_by(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load):
            yield from _roots([node])
        elif isinstance(node, ast.Call) and _CHANGING_METHOD.fullmatch(getattr(node.func, "attr", "")):
            yield from _roots([node.func])


def _set_through_globals(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.Subscript(ast.Call(ast.Name("globals")), ast.Constant(str(name)), ast.Store()):
                yield name
            case ast.Call(ast.Attribute(ast.Call(ast.Name("globals")), "update"), _, keywords):
                yield from (keyword.arg for keyword in keywords if keyword.arg)
