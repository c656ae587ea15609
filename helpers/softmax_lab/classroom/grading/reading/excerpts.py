"""The lines of a student's code that their feedback shows, and which of them is blamed."""

import ast
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from ....simulator.program import Line
from ..marks import Excerpt
from .documents import CellStatement, CodeCell
from .loading import Answer

MOST_LINES, LONGEST_LINE, MOST_EXCERPTS = 200, 200, 12  # for one exercise
_CONTEXT = 8  # lines on each side of a blamed one that lies outside the answer


def excerpts(answer: Answer, line: Line | None = None) -> list[Excerpt]:
    """What was run, without the imports, unless they are blamed or are all there is."""
    everything = list(_of_statements(answer.statements))
    own = [each for each in answer.statements if not isinstance(each.node, ast.Import | ast.ImportFrom)]
    imported = _imported_names(answer.statements)
    modules = {name: _whole(name, source) for name, source in answer.modules.items()}
    shown = [module for name, module in modules.items() if PurePosixPath(name).stem in imported]
    shown += list(_of_statements(own)) or everything
    if line and not _blame(shown, line):
        earlier = [each for other in answer.earlier.values() for each in _of_statements(other.statements)]
        if elsewhere := _blame([*modules.values(), *earlier, *everything], line):
            shown.insert(0, _cut(elsewhere, 2 * _CONTEXT + 1))
    return _bounded(shown)


def broken_excerpt(statement: CellStatement) -> Excerpt:
    """Of a statement that is not Python, blaming the line that Python does."""
    source = statement.cell.source
    first = source[: max(0, source.find(statement.text))].count("\n") + 1
    lines, blamed = statement.text.rstrip().split("\n"), None
    with warnings.catch_warnings(action="ignore"), suppress(ValueError, RecursionError, MemoryError):
        try:
            ast.parse(statement.text)
        except SyntaxError as error:
            blamed = first + min(error.lineno or 1, len(lines)) - 1
    return _cut(Excerpt(place=statement.cell.place, first=first, lines=lines, blamed=blamed), MOST_LINES)


def _whole(place: str, source: str) -> Excerpt:
    return Excerpt(place=place, first=1, lines=source.rstrip().split("\n"), blamed=None)


def _of_statements(statements: list[CellStatement]) -> Iterator[Excerpt]:
    """Statements with only comments and empty lines between them stay together."""
    nodes: dict[CodeCell, list[ast.stmt]] = {}
    for statement in statements:
        if statement.node:
            nodes.setdefault(statement.cell, []).append(statement.node)
    for cell, members in nodes.items():
        lines = cell.source.split("\n")
        spans: list[list[int]] = []
        for node in sorted(members, key=lambda node: (node.lineno, node.col_offset)):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            if not spans or any(
                text.strip()[:1] not in ("", "#") for text in lines[spans[-1][1] : first - 1]
            ):
                spans.append([first, first])
            spans[-1][1] = node.end_lineno or first
        yield from (
            Excerpt(place=cell.place, first=first, lines=lines[first - 1 : last], blamed=None)
            for first, last in spans
        )


def _imported_names(statements: list[CellStatement]) -> set[str]:
    nodes = [each.node for each in statements if isinstance(each.node, ast.Import | ast.ImportFrom)]
    dotted = [alias.name for node in nodes for alias in node.names]
    dotted += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    return {part for name in dotted for part in name.split(".")}


def _blame(candidates: list[Excerpt], line: Line) -> Excerpt | None:
    """A report's line has a number and a text, but no file. The answer itself comes last, and is tried first."""
    for each in reversed(candidates):
        at = line - each["first"]
        if line.text and 0 <= at < len(each["lines"]) and each["lines"][at].strip() == line.text.strip():
            each["blamed"] = int(line)
            return each
    return None


def _cut(excerpt: Excerpt, most: int) -> Excerpt:
    """Around the blamed line, if there is one."""
    lines, blamed = excerpt["lines"], excerpt["blamed"]
    start = max(0, min(blamed - excerpt["first"] - most // 2, len(lines) - most)) if blamed else 0
    kept = [
        text if len(text) <= LONGEST_LINE else f"{text[:LONGEST_LINE]}…"
        for text in lines[start : start + most]
    ]
    more = ["…"] if start + most < len(lines) else []
    place = excerpt["place"][-LONGEST_LINE:]
    return Excerpt(place=place, first=excerpt["first"] + start, lines=kept + more, blamed=blamed)


def _bounded(shown: list[Excerpt]) -> list[Excerpt]:
    """The room goes to the blamed excerpt first, then to the answer, then to what the answer uses."""
    by_need = sorted(range(len(shown)), key=lambda at: (not shown[at]["blamed"], -at))
    kept, room = {}, MOST_LINES
    for at in by_need[:MOST_EXCERPTS]:
        if room > 0:
            kept[at] = _cut(shown[at], room)
            room -= len(kept[at]["lines"])
    return [kept[at] for at in sorted(kept)]
