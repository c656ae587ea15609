"""Rewrites what code imports from modules that have moved. moved.json says where each went."""

import ast
import json
import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from ..shipped import PACKAGE

_ROOT = "softmax_lab"
_MENTION = re.compile(
    rf"(?P<statement>\bfrom +{_ROOT}[\w.]* +import\b *(?:\((?:[^()#]|#.*\n)*\)|(?:\\\r?\n|[\w, *])*[\w*]))"
    rf"|(?<![\w./]){_ROOT}(?:\.\w+)+"
)


@cache
def moves() -> dict[str, Any]:
    """`modules` maps whole modules, and `names` single names that went elsewhere or have a public home."""
    return json.loads(Path(__file__).with_name("moved.json").read_text(encoding="utf-8"))


def _exists(module: str) -> bool:
    path = PACKAGE.joinpath(*module.split(".")[1:])
    return path.with_suffix(".py").is_file() or (path / "__init__.py").is_file()


def _new_path(dotted: str) -> str:
    """For a module, or for something in one."""
    parts = dotted.split(".")
    for length in range(len(parts), 1, -1):
        module = ".".join(parts[:length])
        if module in moves()["modules"]:
            return ".".join([moves()["modules"][module], *parts[length:]])
        if _exists(module):
            break
    return dotted


def _new_home(module: str, name: str, lesson: str) -> tuple[str, str]:
    if name == "*":
        return _new_path(module), name
    dotted = f"{module}.{name}"
    home, _, name = (moves()["names"].get(dotted) or _new_path(dotted)).rpartition(".")
    own = f"{_ROOT}.lessons.{lesson.partition('_')[2]}"
    is_exported = dotted in moves()["names"] and home.startswith(f"{_ROOT}.lessons.")
    if lesson and is_exported and name in import_module(own).__all__:
        return own, name
    return home, name


def _new_statements(node: ast.ImportFrom, lesson: str) -> list[str] | None:
    """None if nothing has moved. The code keeps its own name for what was renamed."""
    by_home: dict[str, list[str]] = {}
    has_moved = False
    for alias in node.names:
        home, name = _new_home(str(node.module), alias.name, lesson)
        has_moved |= (home, name) != (node.module, alias.name)
        used = alias.asname or alias.name
        by_home.setdefault(home, []).append(name if name == used else f"{name} as {used}")
    return (
        [f"from {home} import {', '.join(names)}" for home, names in by_home.items()] if has_moved else None
    )


def with_current_imports(source: str, lesson: str = "") -> str:
    """Goes by the text, since a cell may hold magics or a syntax error. `lesson` is as in 02_max_shift."""

    def rewritten(found: re.Match[str]) -> str:
        if not found["statement"]:
            return _new_mention(found[0])
        try:
            (node,) = ast.parse(found[0]).body
        except (SyntaxError, ValueError):
            return found[0]
        statements = _new_statements(node, lesson) if isinstance(node, ast.ImportFrom) else None
        if statements is None:
            return found[0]
        before = source[source.rfind("\n", 0, found.start()) + 1 : found.start()]
        if before.strip():
            return "; ".join(statements)
        return f"\n{before}".join([*re.findall("#.*", found[0]), *statements])

    return _MENTION.sub(rewritten, source)


def _new_mention(dotted: str) -> str:
    """As in `import softmax_lab.inside` or `softmax_lab.inside.stages(...)`."""
    new = _new_path(dotted)
    target = moves()["names"].get(dotted, dotted)
    is_renamed = target.rpartition(".")[2] != dotted.rpartition(".")[2]
    return target if is_renamed and dotted not in moves()["modules"] else new
