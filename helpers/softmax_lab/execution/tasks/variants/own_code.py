"""The text of a learner's function and its helpers, from which an edited copy can be made."""

import __future__

import ast
import copy
import inspect
import itertools
import linecache
import math
import re
import types
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple

import torch

from ....numba_bridge.functions import undecorated
from ....simulator.program import Line
from ...explaining import is_learners
from ...function_source import definition_of, global_names
from . import purity
from .ninetoothed_model import model_of

FILENAME = "<variant>"  # followed by the piece's number
_ANSWER = "<answer>"
# Fresh memory may still hold an earlier variant's right result.
_UNINITIALISED = re.compile(r"(?<=\.)(new_)?empty(?=(_like)?\()")


class Edit(NamedTuple):
    """Replaces the text from `start` to `end` of one piece's file."""

    piece: int
    start: int
    end: int
    text: str
    kind: str
    rank: int  # lower for a likelier slip
    line: Line
    expression: str  # the learner's own words around the edit


class SourceFile:
    def __init__(self, filename: str) -> None:
        self.lines = linecache.getlines(filename)
        self.text = "".join(self.lines)
        self._starts = [0, *itertools.accumulate(map(len, self.lines))]

    def _offset(self, line: int, column_in_bytes: int) -> int:
        return self._starts[line - 1] + len(self.lines[line - 1].encode()[:column_in_bytes].decode())

    def span(self, node: Any) -> tuple[int, int]:
        return self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno, node.end_col_offset)

    def of(self, node: ast.AST) -> str:
        return self.text[slice(*self.span(node))]

    def line_at(self, offset: int) -> Line:
        number = self.text.count("\n", 0, offset) + 1
        return Line(number, self.lines[number - 1].strip())


@dataclass
class Piece:
    """A function without its decorators, a class, or the expression that gives a global number."""

    node: Any
    file: SourceFile
    names: set[str] = field(default_factory=set)  # by which the other pieces know it

    def text(self, edit: Edit | None) -> str:
        start, end = self.file.span(self.node)
        whole = self.file.text
        text = whole[start : edit.start] + edit.text + whole[edit.end : end] if edit else whole[start:end]
        text = _UNINITIALISED.sub(r"\1ones", text)
        return "\n" * (self.node.lineno - 1) + (
            f"made = ({text})" if isinstance(self.node, ast.expr) else text
        )


@lru_cache(maxsize=512)
def _compiled(text: str, number: int) -> types.CodeType:
    return compile(text, f"{FILENAME}{number}", "exec", __future__.annotations.compiler_flag, True)


class OwnCode:
    """Raises CannotVary where no safe copy can be made."""

    def __init__(self, answer: Any) -> None:
        self.pieces: list[Piece] = []  # each after those that it needs
        self.outside: dict[str, Any] = {}  # the libraries and the data that they name
        self._meanings: dict[str, Any] = {}
        self._piece_of: dict[int, Piece] = {}
        self._partials: dict[str, tuple[list[str], dict[str, Any]]] = {}
        self._add(_ANSWER, answer)
        if not self.pieces:
            raise purity.CannotVary

    def build(self, edit: Edit | None = None) -> Any:
        """The answer, with its own copy of every global, so that no call leaves a trace for the next."""
        namespace: dict[str, Any] = {"_torch": torch, "_math": math}  # for an edit that needs one
        for name, value in self.outside.items():
            namespace[name] = copy.deepcopy(value) if purity.is_data(value) else value
        namespace.update(__name__=FILENAME, print=lambda *_, **__: None)
        for number, piece in enumerate(self.pieces):
            made: dict[str, Any] = {}
            exec(
                _compiled(piece.text(edit if edit and edit.piece == number else None), number),
                namespace,
                made,
            )
            namespace.update(dict.fromkeys(piece.names, made.popitem()[1]))
        for name, (parts, keywords) in self._partials.items():
            function, *given = (namespace[part] for part in parts)
            namespace[name] = partial(function, *given, **copy.deepcopy(keywords))
        return namespace[_ANSWER]

    def _add(self, name: str, value: Any, named_in: SourceFile | None = None) -> None:
        if name in self._meanings:
            if self._meanings[name] is not value:
                raise purity.CannotVary  # one name for two things, in two modules
            return
        self._meanings[name] = value
        plain = _unwrapped(value)
        if id(plain) in self._piece_of:
            self._piece_of[id(plain)].names.add(name)
        elif functions := _own_functions(plain):
            self._add_code(name, plain, functions)
        elif isinstance(value, partial):
            self._add_partial(name, value)
        elif (model := model_of(value)) is not None:
            self.outside[name] = model
        elif named_in and (expression := _expression_for(name, value, named_in)):
            self._add("math", math)
            self.pieces.append(Piece(expression, named_in, {name}))
        else:
            purity.require_of_value(value)
            self.outside[name] = value

    def _add_partial(self, name: str, value: partial[Any]) -> None:
        purity.require_of_value(value.keywords)
        parts = {f"{name}.{place}": part for place, part in enumerate((value.func, *value.args))}
        for each, part in parts.items():
            self._add(each, part)
        self._partials[name] = [*parts], value.keywords

    def _add_code(self, name: str, value: Any, functions: list[types.FunctionType]) -> None:
        file = SourceFile(functions[0].__code__.co_filename)
        node = _node_of(value, file)
        piece = self._piece_of[id(value)] = Piece(node, file, {name})
        scope = {each: found for function in functions for each, found in _scope_of(function, node).items()}
        try:
            names = global_names(piece.text(None))
        except SyntaxError:  # it says `nonlocal`
            raise purity.CannotVary from None
        purity.require_of_code(node, scope)
        for each in sorted(names.needs & scope.keys()):
            self._add(each, scope[each], file)
        self.pieces.append(piece)


def _unwrapped(value: Any) -> Any:
    """Without a library's decorator, such as `njit` or `cache`."""
    if isinstance(value, types.ModuleType) or not callable(value):
        return value
    return inspect.unwrap(undecorated(value), stop=lambda each: bool(_own_functions(each)))


_is_own_file = lru_cache(is_learners)


def _own_functions(value: Any) -> list[types.FunctionType]:
    members = vars(value).values() if isinstance(value, type) else (value,)
    functions = (each for each in members if isinstance(each, types.FunctionType))
    return [each for each in functions if _is_own_file(each.__code__.co_filename)]


def _node_of(value: Any, file: SourceFile) -> Any:
    found: list[Any] = []
    if isinstance(value, type):
        classes = (node for node in ast.walk(ast.parse(file.text)) if isinstance(node, ast.ClassDef))
        found = [node for node in classes if node.name == value.__name__ and not node.decorator_list]
    elif definition := definition_of(value):
        found = [definition.node]
    if len(found) != 1:
        raise purity.CannotVary
    return found[0]


def _scope_of(function: types.FunctionType, node: Any) -> dict[str, Any]:
    """A name that serves only as a default does not travel with a function, but the default does."""
    written = getattr(getattr(node, "args", None), "defaults", ())
    defaults = zip(written, function.__defaults__ or (), strict=False)
    named = {each.id: value for each, value in defaults if isinstance(each, ast.Name)}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {**function.__globals__, **{name: cell.cell_contents for name, cell in cells}, **named}


def _expression_for(name: str, value: Any, file: SourceFile) -> ast.expr | None:
    """What a global number was computed from, if that is in this file and needs only `math`."""
    if type(value) not in (int, float):
        return None
    found = [
        node.value
        for node in ast.parse(file.text).body
        if isinstance(node, ast.Assign) and [ast.unparse(target) for target in node.targets] == [name]
    ]
    if len(found) != 1 or not global_names(ast.unparse(found[0])).needs <= {"math", "float"}:
        return None
    return found[0] if eval(ast.unparse(found[0]), {"math": math}) == value else None
