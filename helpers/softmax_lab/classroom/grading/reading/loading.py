"""In the answer's process: runs the statements that an answer needs, and gives its function."""

import __future__

import ast
import builtins
import difflib
import os
import sys
import types
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ....errors import AnswerRaised
from ....execution import shipping
from ....execution.explaining import explain
from ....execution.shortcuts import Shortcut
from ....ninetoothed_bridge import library as ninetoothed
from .documents import CellStatement, CodeCell
from .names import IMPORTS, names_in


@dataclass(frozen=True)
class Answer:
    exercise: str
    function: str
    statements: list[CellStatement]
    modules: dict[str, str]  # the .py files beside it, by their path from its folder
    earlier: dict[str, "Answer"] = field(default_factory=dict)  # the student's own, for `load_answer`
    other_readings: tuple["Answer", ...] = ()  # what else the student's check may have seen


class _Failures(dict[str, Any]):
    """Serves as the builtins, so that using a name which a failed statement left unbound gives the real error."""

    def __init__(self) -> None:
        super().__init__(vars(builtins))
        self._errors: dict[str, Exception] = {}
        self._imports: set[str] = set()

    def note(self, statement: CellStatement, error: Exception) -> None:
        names = names_in(statement)
        self._errors.update(dict.fromkeys(names.binds | names.changes, explain(error)))
        if isinstance(statement.node, IMPORTS):
            self._imports |= names.binds

    def cause(self, name: str) -> Exception | None:
        suspects = (name, *difflib.get_close_matches(name, self._imports, 1), "*")
        return next((self._errors[each] for each in suspects if each in self._errors), None)

    def __missing__(self, name: str) -> Any:
        raise self.cause(name) or KeyError(name)


def _filenames(answer: Answer, folder: Path) -> dict[CodeCell, str]:
    cells = dict.fromkeys(statement.cell for statement in answer.statements)
    return {cell: str(folder / f"<{answer.exercise} {number}>.py") for number, cell in enumerate(cells)}


def _module_paths(answer: Answer, folder: Path) -> dict[Path, str]:
    paths = {(folder / name).resolve(): source for name, source in answer.modules.items()}
    return {
        path: source
        for path, source in paths.items()
        if path.is_relative_to(folder) and all(len(os.fsencode(part)) < 256 for part in path.parts)
    }


def remember_sources(answer: Answer, folder: Path) -> None:
    """So that a line of the answer can be shown, in the judge's process too."""
    for each in (answer, *answer.earlier.values()):
        cells = {filename: cell.source for cell, filename in _filenames(each, folder).items()}
        for filename, source in (*cells.items(), *_module_paths(each, folder).items()):
            shipping.remember_source(str(filename), [line + "\n" for line in source.split("\n")])


def load(answer: Answer, folder: Path) -> Any:
    for path, source in _module_paths(answer, folder).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source, encoding="utf-8")
    sys.path.append(str(folder))  # last, so that a file named torch.py shadows nothing
    if any("ninetoothed" in cell.source for cell in _filenames(answer, folder)):
        ninetoothed.available()  # the answer's own import will say so, if it needs the library and lacks it
    try:
        return _run(answer, folder, None)
    except Shortcut:
        raise
    except Exception:
        pass
    # A notebook goes on after a failed cell. This starts anew, as a function keeps the builtins it was made with.
    return _run(answer, folder, _Failures())


def _run(answer: Answer, folder: Path, failures: _Failures | None) -> Any:
    module = sys.modules[f"submission_{answer.exercise}"] = types.ModuleType(f"submission_{answer.exercise}")
    if failures is not None:
        vars(module)["__builtins__"] = failures
    filenames = _filenames(answer, folder)
    postponing = {cell for cell in filenames if "from __future__ import annotations" in cell.source}
    for statement in answer.statements:
        assert statement.node
        filename = module.__file__ = filenames[statement.cell]
        flags = __future__.annotations.compiler_flag if statement.cell in postponing else 0
        try:
            exec(compile(ast.Module([statement.node], []), filename, "exec", flags, True), vars(module))
        except Exception as error:
            if failures is None or isinstance(error, Shortcut):
                raise
            failures.note(statement, error)
    if answer.function not in vars(module):
        cause = failures.cause(answer.function) if failures else None
        raise cause or AnswerRaised(
            f"The code that should define `{answer.function}` ran, and did not define it."
        )
    return vars(module)[answer.function]
