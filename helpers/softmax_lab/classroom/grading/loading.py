"""In the answer's process: runs the statements that an answer needs, and gives its function."""

import __future__

import ast
import os
import sys
import types
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...execution import shipping
from ...execution.errors import AnswerRaised
from ...ninetoothed_bridge import library as ninetoothed
from .documents import Cell, Statement


@dataclass(frozen=True)
class Answer:
    exercise: str
    function: str
    statements: list[Statement]
    modules: dict[str, str]  # the .py files beside it, by their path from its folder
    earlier: dict[str, "Answer"] = field(default_factory=dict)  # the student's own, for `load_answer`


def _filenames(answer: Answer, folder: Path) -> dict[Cell, str]:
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
    if any("ninetoothed" in statement.cell.source for statement in answer.statements):
        ninetoothed.available()  # the answer's own import will say so, if it needs the library and lacks it
    module = sys.modules[f"submission_{answer.exercise}"] = types.ModuleType(f"submission_{answer.exercise}")
    filenames = _filenames(answer, folder)
    for statement in answer.statements:
        assert statement.node
        filename = module.__file__ = filenames[statement.cell]
        postponed = "from __future__ import annotations" in statement.cell.source
        flags = __future__.annotations.compiler_flag if postponed else 0
        exec(compile(ast.Module([statement.node], []), filename, "exec", flags, True), vars(module))
    if answer.function not in vars(module):
        raise AnswerRaised(f"The code that should define `{answer.function}` ran, and did not define it.")
    return vars(module)[answer.function]
