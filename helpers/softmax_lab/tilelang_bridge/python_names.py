"""What a kernel's own Python did while it was traced. None of this is left in the IR."""

import inspect
import linecache
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple
from unittest import mock

from ..simulator.program import Line
from .tracing import _TRACING


class NameUse(NamedTuple):
    """A line's use of a number, a folded expression, a second name or a helper that another line defines."""

    name: str
    used: Line
    defined: Line
    value: float | None
    # A number assigned under a run-time `if`, or carried round a run-time loop, is assigned just once, always.
    kind: Literal["value", "alias", "helper", "under_if", "in_loop"]


@dataclass
class _Assignment:
    value: Any
    line: Line
    frames: list[Any]  # the branches and loops that were open
    replaces_another: bool
    last_use: tuple[Line, list[Any]] | None = None


def _line(filename: str, number: int) -> Line:
    return Line(number, linecache.getline(filename, number).strip())


def _of_kind(frames: list[Any], *kinds: str) -> list[Any]:
    return [frame for frame in frames if type(frame).__name__ in kinds]


def _any_missing(frames: list[Any], among: list[Any]) -> bool:
    return any(all(frame is not each for each in among) for frame in frames)


class _Recorder:
    def __init__(self) -> None:
        self.uses: list[NameUse] = []
        self.assignments: dict[str, _Assignment] = {}
        self.variables_read: list[tuple[Line, Any]] = []

    def assigned(self, builder: Any, name: str, value: Any, before: Any) -> None:
        line, frames = _line(builder.current_file, builder.current_line), list(builder.frames)
        is_number = isinstance(value, int | float)
        differs = before is not None and not (
            isinstance(before, int | float) and is_number and before == value
        )
        earlier = self.assignments.pop(name, None)
        if differs and earlier and earlier.last_use and (is_number or isinstance(earlier.value, int | float)):
            loops = _of_kind(earlier.last_use[1], "ForFrame", "WhileFrame")
            still_open = [loop for loop in loops if not _any_missing([loop], frames)]
            if _any_missing(still_open, earlier.frames):
                self.uses.append(NameUse(name, earlier.last_use[0], line, earlier.value, "in_loop"))
        is_alias = any(used == line and var is value for used, var in self.variables_read)
        if (
            is_number
            or is_alias
            or (hasattr(value, "dtype") and type(value).__name__ not in ("Var", "Buffer"))
        ):
            self.assignments[name] = _Assignment(value, line, frames, differs)

    def read(self, builder: Any, name: str, value: Any) -> None:
        line = _line(builder.current_file, builder.current_line)
        is_variable = type(value).__name__ == "Var"
        self.variables_read += [(line, value)] * is_variable
        if inspect.isfunction(value) and not value.__module__.startswith(("tilelang", "tvm")):
            code = value.__code__
            self.uses.append(
                NameUse(name, line, _line(code.co_filename, code.co_firstlineno), None, "helper")
            )
        elif (assignment := self.assignments.get(name)) and assignment.value is value:
            assignment.last_use = line, list(builder.frames)
            number = value if isinstance(value, int | float) else None
            left_branch = _any_missing(_of_kind(assignment.frames, "ThenFrame", "ElseFrame"), builder.frames)
            leaks = number is not None and assignment.replaces_another and left_branch
            kind: Any = "under_if" if leaks else "alias" if is_variable else "value"
            self.uses.append(NameUse(name, line, assignment.line, number, kind))


def name_uses(trace: Callable[[], Any]) -> list[NameUse]:
    from tilelang.language.eager.builder import Builder

    recorder = _Recorder()
    plain_bind, plain_update, plain_read = Builder.bind, Builder.aug_assign, Builder.rval

    def bind(builder: Any, name: str, *rest: Any, **options: Any) -> Any:
        names = sys._getframe(1).f_locals
        builder.get_parent_locals = lambda: names  # it counts frames, and this function is one more
        before, value = names.get(name), plain_bind(builder, name, *rest, **options)
        if name != "_" and name not in builder.eager_jit_subs and not options.get("loop_target"):
            recorder.assigned(builder, name, value, before)
        return value

    def aug_assign(builder: Any, operator: str, before: Any, operand: Any, name: str = "") -> Any:
        recorder.read(builder, name, before)
        value = plain_update(builder, operator, before, operand, name)
        recorder.assigned(builder, name, value, before)
        return value

    def rval(builder: Any, name: str, value: Any) -> Any:
        recorder.read(builder, name, value)
        return plain_read(builder, name, value)

    with _TRACING, mock.patch.multiple(Builder, bind=bind, aug_assign=aug_assign, rval=rval):
        trace()
    return list(dict.fromkeys(recorder.uses))
