"""Only code that does nothing but compute is varied. An edit to any other could write the wrong file."""

import ast
import math
import re
import types
from typing import Any

import numpy as np
import torch

_LIBRARIES = {"math", "torch", "numpy", "numba", "functools", "itertools", "operator", "typing"}
_LIBRARIES |= {"fractions", "statistics", "collections", "copy"}
# Names, of builtins or within those libraries, that reach files, the process's settings, or a compiler.
_REACHES_OUT = re.compile(
    r"open|exec|eval|input|globals|vars|[gs]etattr|delattr|breakpoint|exit|quit|help|BaseException|os|sys|hub|"
    r"cuda|backends|ctypes\w*|n?jit|compile|\w*vectorize|\w*(save|dump|file|memmap|seed)\w*|load|loadtxt|"
    r"set_\w+|seterr\w*|use_\w+|as_strided|__(?!init__)\w+"
)
_MOST_ELEMENTS = 100_000  # of a global, which is copied for each call


class CannotVary(Exception):
    """The answer could do more than compute, or its text cannot be found, or it uses what has no model."""


def is_data(value: Any) -> bool:
    if isinstance(value, tuple | list | set | dict):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        return len(parts) < 1000 and all(map(is_data, parts))
    if isinstance(value, torch.Tensor | np.ndarray):
        return bool(math.prod(value.shape) <= _MOST_ELEMENTS)
    return value is None or isinstance(value, int | float | str | slice | range | np.generic | np.dtype)


def _is_harmless(dotted_name: str) -> bool:
    parts = dotted_name.split(".")
    return parts[0].lstrip("_") in _LIBRARIES and not any(map(_REACHES_OUT.fullmatch, parts))


def require_of_value(value: Any) -> None:
    if is_data(value) or isinstance(value, torch.dtype | torch.finfo | np.ufunc):
        return
    name = getattr(value, "__name__", "__nameless__")
    if not _is_harmless(
        name if isinstance(value, types.ModuleType) else f"{getattr(value, '__module__', '')}.{name}"
    ):
        raise CannotVary


def require_of_code(definition: Any, scope: dict[str, Any]) -> None:
    decorators = {id(node) for each in getattr(definition, "decorator_list", ()) for node in ast.walk(each)}
    nodes = [node for node in ast.walk(definition) if id(node) not in decorators]
    own = {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    if any(_reaches_out(node, own, scope) for node in nodes):
        raise CannotVary


def _reaches_out(node: ast.AST, own: set[str], scope: dict[str, Any]) -> bool:
    match node:
        case ast.Name(id=name):
            return name not in own and name not in scope and bool(_REACHES_OUT.fullmatch(name))
        case ast.Attribute(value=owner, ctx=ast.Store() | ast.Del()):
            return not (isinstance(owner, ast.Name) and owner.id in own)
        case ast.Attribute(attr=name):
            return bool(_REACHES_OUT.fullmatch(name))
        case ast.Import(names=names):
            return not all(_is_harmless(each.name) for each in names)
        case ast.ImportFrom(module=module, names=names):
            return not all(_is_harmless(f"{module}.{each.name}") for each in names)
        case ast.ExceptHandler(type=None):
            return True  # it would catch what ends an endless loop
    return False
