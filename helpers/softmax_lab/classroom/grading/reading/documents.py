"""Reads a submitted notebook or Python file into top-level statements. Nothing is run."""

import ast
import codecs
import json
import re
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..students.submissions import Unreadable

MARKER = re.compile(r"^# Exercise: (\w+)\s*$", re.MULTILINE)
_PYTHON_CELL_MAGIC = re.compile(r"\s*%%(time|capture|prun)\b")
_TIMED_LINE = re.compile(r"^([ \t]*)%time[ \t]+", re.MULTILINE)
_MAGIC_LINE = re.compile(
    r"^([ \t]*)(?:%[A-Za-z%].*|![^=\n].*|\?.*|[\w.]+\?\??[ \t]*|\w+[ \t]*=[ \t]*[!%].*|pip3? install .*)$",
    re.MULTILINE,
)
_STATEMENT_START = re.compile(r"@|(def|class|import|from|for|while|with|if|try)\b|[A-Za-z_][\w., ]*[=(]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_FAILING_LINE = re.compile(r"^-*> *(\d{1,9}) (.*)", re.MULTILINE)
_PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)


@dataclass(frozen=True)
class CodeCell:
    place: str  # as in "lesson.ipynb, cell 7"
    source: str  # valid Python where possible, with the line numbers that the student saw
    exercise: str | None = None  # the one that it is marked with
    count: int | None = None  # its execution count
    error_line: int | None = None  # where its saved error arose; 0 if the output does not tell


@dataclass(frozen=True)
class CellStatement:
    cell: CodeCell
    node: ast.stmt | None  # None where the text is not Python
    text: str = ""  # these two describe such a statement
    error: str = ""


@dataclass(frozen=True)
class Document:
    name: str
    statements: tuple[CellStatement, ...]
    marked: frozenset[str]  # the exercises that its metadata and marker comments name
    module_source: str | None  # a .py file's text, which the student's other files may import


def read_document(name: str, content: bytes) -> Document:
    text = _decode(content)
    if not text.strip():
        raise Unreadable("is empty")
    if "\0" in text:
        raise Unreadable("is not text")
    is_notebook = ".ipynb" in name.lower() and not name.lower().endswith(".py")
    if is_notebook or re.match(r'\s*\{\s*"(cells|metadata|nbformat)', text):
        cells, marked = _notebook_cells(name, text)
        module_source = None
    else:
        module_source = _as_python(text)
        cells, marked = [CodeCell(name, module_source)], set()
    marked.update(exercise for cell in cells for exercise in MARKER.findall(cell.source))
    statements = tuple(statement for cell in cells for statement in _statements(cell))
    return Document(name, statements, frozenset(marked), module_source)


def _decode(content: bytes) -> str:
    # A statistical guess, such as charset-normalizer's, misreads some valid UTF-8 and UTF-16 files.
    encoding = json.detect_encoding(content)
    try:
        return content.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError:
        # A local encoding, unless it is damaged UTF-16. Outside ASCII it holds little that a grade depends on.
        fallback = "cp1252" if encoding.startswith("utf-8") else encoding
        return content.removeprefix(codecs.BOM_UTF8).decode(fallback, errors="replace")


def _notebook_cells(name: str, text: str) -> tuple[list[CodeCell], set[str]]:
    try:
        notebook = json.loads(text.rstrip("\x1a"), strict=False)
    except (ValueError, RecursionError) as error:
        if text.lstrip().startswith("<"):
            raise Unreadable("is a web page, not a notebook: download the .ipynb itself") from None
        raise Unreadable(f"is not a whole notebook: its JSON is damaged or cut short ({error})") from None
    if not isinstance(_field(notebook, "cells"), list):
        raise Unreadable("is JSON without a list of cells, so it is not a version 4 notebook")
    cells = []
    for number, cell in enumerate(notebook["cells"], 1):
        source = _field(cell, "source")
        if _field(cell, "cell_type") == "code" and isinstance(source, str | list):
            source = _as_python("".join(map(str, source)) if isinstance(source, list) else source)
            exercise, count = next(iter(MARKER.findall(source)), None), _field(cell, "execution_count")
            count = count if isinstance(count, int) else None
            cells.append(
                CodeCell(f"{name}, cell {number}", source, exercise, count, _error_line(cell, source))
            )
    listed = _field(notebook, "metadata", "softmax_lab", "exercises")
    return cells, set(map(str, listed)) if isinstance(listed, list) else set()


def _error_line(cell: Any, source: str) -> int | None:
    outputs = _field(cell, "outputs")
    for output in outputs if isinstance(outputs, list) else ():
        if _field(output, "output_type") == "error":
            frames = _field(output, "traceback")
            text = "\n".join(map(str, frames)) if isinstance(frames, list) else ""
            arrow = _FAILING_LINE.search(_COLOUR.sub("", text))  # the first frame is the cell's own
            number, shown = (int(arrow[1]), arrow[2].strip()) if arrow else (0, "")
            # The cell may have been edited since.
            return (
                number if [line.strip() for line in source.split("\n")[number - 1 : number]] == [shown] else 0
            )
    return None


def _field(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _parse(source: str) -> list[ast.stmt] | Exception:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(source).body
        except _PARSE_ERRORS as error:
            return error


def _as_python(source: str) -> str:
    """Without what only IPython understands."""
    source = re.sub(r"\r+\n?", "\n", source).lstrip("\ufeff").encode(errors="replace").decode()
    if isinstance(_parse(source), list):
        return source
    if source.lstrip().startswith("%%") and not _PYTHON_CELL_MAGIC.match(source):
        return ""
    return _MAGIC_LINE.sub(r"\1pass", _TIMED_LINE.sub(r"\1", textwrap.dedent(source)))


def _statements(cell: CodeCell) -> Iterator[CellStatement]:
    whole = _parse(cell.source)
    if isinstance(whole, list):
        yield from (CellStatement(cell, node) for node in whole)
        return
    for first_line, text in _pieces(cell.source):
        parsed = _parse(text)
        if isinstance(parsed, list):
            yield from (CellStatement(cell, ast.increment_lineno(node, first_line)) for node in parsed)
        else:
            line = first_line + (getattr(parsed, "lineno", None) or 1)
            cause = parsed.msg if isinstance(parsed, SyntaxError) else "it is nested too deeply"
            yield CellStatement(cell, None, text, f"{cell.place}, line {line} is not valid Python: {cause}.")


def _pieces(source: str) -> Iterator[tuple[int, str]]:
    """Cut at each unindented statement, so that one syntax error leaves the others usable."""
    lines, start, decorated = source.split("\n"), 0, False
    for number, line in enumerate(lines):
        if _STATEMENT_START.match(line):
            if not decorated:
                yield start, "\n".join(lines[start:number])
                start = number
            decorated = line.startswith("@")
    yield start, "\n".join(lines[start:])
