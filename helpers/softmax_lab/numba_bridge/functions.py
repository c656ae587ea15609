"""Copies of a learner's function in which the global names stand for something else."""

import types
from collections.abc import Callable
from typing import Any

_LIBRARIES = ("numpy", "numba", "torch")


def undecorated(function: Any) -> Any:
    """The Python function under `@njit`; anything else as it is."""
    return getattr(function, "py_func", function)


def _names(code: types.CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, types.CodeType))
    return set(code.co_names).union(*inner)


def rebuilt(
    function: Any,
    substitute: Callable[[Any], Any] = lambda value: value,
    decorate: Callable[[Any], Any] = lambda helper: helper,
) -> Any:
    """An undecorated copy that sees `substitute(value)` for each outside value that it names.

    The learner's helper functions are copied in the same way, and passed through `decorate`.
    """
    helpers: dict[Any, Any] = {}

    def seen_as(value: Any) -> Any:
        plain = undecorated(value)
        if not isinstance(plain, types.FunctionType) or (plain.__module__ or "").startswith(_LIBRARIES):
            return substitute(value)
        if plain not in helpers:
            copy(plain)
        return helpers[plain]

    def copy(plain: types.FunctionType) -> types.FunctionType:
        cells = tuple(types.CellType() for _ in plain.__closure__ or ())
        made = types.FunctionType(plain.__code__, dict(plain.__globals__), None, plain.__defaults__, cells)
        made.__module__ = None  # type: ignore[assignment]  # or Numba would import the learner's file
        helpers[plain] = decorate(made)  # first, since a function may name itself
        for name in sorted(_names(plain.__code__) & plain.__globals__.keys()):
            made.__globals__[name] = seen_as(plain.__globals__[name])
        for cell, original in zip(cells, plain.__closure__ or (), strict=True):
            cell.cell_contents = seen_as(original.cell_contents)
        return made

    plain = undecorated(function)
    if not isinstance(plain, types.FunctionType):
        raise TypeError(f"Numba compiles functions written with `def`, not a {type(plain).__name__}.")
    return copy(plain)


def contents(function: Any) -> tuple[Any, ...]:
    """Equal for two copies of a function whose code, helpers and outside values are the same."""
    parts: list[Any] = []

    def note_value(value: Any) -> Any:
        parts.append((value, repr(value)))  # the text tells 1 from 1.0
        return value

    def note_function(each: types.FunctionType) -> Any:
        parts.append((each.__code__, each.__code__.co_filename, each.__defaults__, repr(each.__defaults__)))
        return each

    rebuilt(function, note_value, note_function)
    return tuple(parts)
