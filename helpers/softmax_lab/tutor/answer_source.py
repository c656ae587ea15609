"""Writes an answer, and all that it uses, as plain Python that a learner can read."""

import ast
import enum
import sys
import types
from typing import Any

import torch

from ..execution.function_source import Definition, definition_of, globals_named_by
from ..execution.public_names import public_module
from ..execution.shipping import is_cached_function
from ..ninetoothed_bridge import library as ninetoothed
from ..tilelang_bridge import plain_function

LARGEST_SPELLED_TENSOR = 256


class NotPlain(Exception):
    """Running the text again would not surely give this answer."""


def plain_source(name: str, answer: Any) -> str:
    writer = _Writer(getattr(_undecorated(answer), "__globals__", {}))
    writer.define(name, answer)
    return "\n".join(writer.statements)


def _undecorated(value: Any) -> Any:
    return value.__wrapped__ if is_cached_function(value) else plain_function(value)


class _Writer:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.values: dict[str, Any] = {}
        self.statements: list[str] = []

    def define(self, name: str, value: Any) -> None:
        """Add the statement that gives `name` this value, after those of all that it uses."""
        if not self._claim(name, value):
            return
        function = _undecorated(value)
        if isinstance(function, types.FunctionType) and function.__globals__ is self.namespace:
            self._define_function(name, value, function)
        else:
            self.statements.append(_binding(name, value))

    def _claim(self, name: str, value: Any) -> bool:
        is_new = name not in self.values
        if self.values.setdefault(name, value) is not value:
            raise NotPlain(f"{name} stands for two things")
        return is_new

    def _define_function(self, name: str, value: Any, function: types.FunctionType) -> None:
        definition = definition_of(function)
        if definition is None or not _is_all_in_its_text(definition, function, value is not function):
            raise NotPlain(f"{name} is more than its text")
        own_name = getattr(definition.node, "name", name)
        if own_name != name:
            self.define(own_name, value)
            self.statements.append(f"{name} = {own_name}")
            return
        for used, its_value in globals_named_by(function).items():
            self.define(used, its_value)
        is_lambda = isinstance(definition.node, ast.Lambda)
        self.statements.append(f"{name} = {definition.text}" if is_lambda else f"\n{definition.text}")


def _is_all_in_its_text(definition: Definition, function: types.FunctionType, decorated: bool) -> bool:
    """A closure, an attribute, a default and a decorator that was called later all live outside it."""
    node = definition.node
    defaults = filter(None, [*node.args.defaults, *node.args.kw_defaults])
    in_defaults = {
        each.id for default in defaults for each in ast.walk(default) if isinstance(each, ast.Name)
    }
    return (
        not function.__closure__
        and not vars(function)
        and all(isinstance(function.__globals__.get(name), types.ModuleType) for name in in_defaults)
        and decorated == bool(getattr(node, "decorator_list", ()))
    )


def _binding(name: str, value: Any) -> str:
    if isinstance(value, types.ModuleType):
        return f"import {value.__name__}" + (f" as {name}" if name != value.__name__ else "")
    module = getattr(value, "__module__", None) or "__main__"
    home = sys.modules.get(module) if module != "__main__" else None
    if home and getattr(home, own_name := getattr(value, "__name__", ""), None) is value:
        return f"from {public_module(value) or module} import {own_name} as {name}"
    if home and isinstance(value, enum.Enum):
        return f"{name} = __import__({module!r}, fromlist=['_']).{type(value).__name__}.{value.name}"
    return ninetoothed.as_code(name, value) or f"{name} = {_expression(value)}"


def _expression(value: Any) -> str:
    if value is None or type(value) in (bool, int, str):
        return repr(value)
    if type(value) is float:
        return repr(value) if value - value == 0 else f'float("{value}")'
    if type(value) in (tuple, list):
        items = ", ".join(map(_expression, value))
        return f"[{items}]" if type(value) is list else f"({items}{',' * (len(value) == 1)})"
    if type(value) is dict:
        return "{" + ", ".join(f"{_expression(key)}: {_expression(value[key])}" for key in value) + "}"
    if isinstance(value, torch.dtype):
        return f'__import__("torch").{str(value).removeprefix("torch.")}'
    if type(value).__name__ == "dtype" and type(value).__module__.startswith(("tvm", "tilelang")):
        return f'__import__("tilelang").language.{str(value)}'
    if type(value) is torch.Tensor and 0 < value.numel() <= LARGEST_SPELLED_TENSOR:
        return f'__import__("torch").tensor({_expression(value.tolist())}, dtype={_expression(value.dtype)})'
    raise NotPlain(f"a {type(value).__name__} has no spelling")
