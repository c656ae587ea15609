"""While an answer runs, the parts of this package that hold answers are stand-ins that refuse to work.

So `check` and `grade` give one verdict, although under `grade` those files cannot be read at all.
"""

import sys
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from ..tilelang_bridge import plain_function
from .explaining import current_line
from .roles import Role, role_of_file, role_of_module
from .sandbox.policy import PACKAGE
from .shortcuts import Shortcut, refuse

_PUBLIC_THAT_SHOW = (
    "check",
    "hint",
    "solution",
    "progress",
    "profile",
    "stages",
    "step_through",
    "show_cuda",
)

OwnAnswer = Callable[[str], Any]  # an exercise's ID -> the learner's answer to it, or None


class Delegated(Shortcut):
    mistake = "delegated"


def stand_in(what: str) -> Callable[..., Any]:
    def course_code(*_args: Any, **_options: Any) -> Any:
        refuse(Delegated(f"It calls {what}", current_line()))

    return course_code


def is_stand_in(value: Any) -> bool:
    return getattr(value, "__code__", None) is stand_in("").__code__


def _for_function(name: str) -> str:
    return f"`{name}` from the course's package. The work must be your own."


def _for_answer(exercise: str) -> str:
    return (
        f"the course's answer to {exercise}, which `load_answer` gives when it finds none of yours. Answer "
        f"{exercise} and run the cell that loads it again, or write that step here."
    )


def course_code_in(value: Any) -> str | None:
    """What `stand_in` is to say, if this function or kernel is one of the course's answers."""
    function = plain_function(value)
    if not isinstance(function, types.FunctionType):
        return None
    path = Path(function.__code__.co_filename)
    if role_of_file(path) is not Role.HOLDS_ANSWERS:
        return None
    is_answer = path.parent.name == "solutions"
    return _for_answer(path.name.partition(".")[0]) if is_answer else _for_function(function.__name__)


def _nothing(*_args: Any, **_options: Any) -> None:
    pass


def _is_closed(module: str) -> bool:
    return role_of_module(module) is not Role.OPEN


class _StandIns:
    """Finds and makes the closed modules."""

    def __init__(self, public: dict[str, Any]) -> None:
        self.public = public

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if _is_closed(name) else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> types.ModuleType:
        def attribute(name: str) -> Any:
            if name.startswith("__"):
                raise AttributeError(name)
            usual = _nothing if role_of_module(spec.name) is Role.SHOWS else stand_in(_for_function(name))
            return self.public.get(name, usual)

        module = types.ModuleType(spec.name)
        vars(module)["__getattr__"] = attribute
        return module

    exec_module = staticmethod(_nothing)


def _swap_closed_modules(incoming: dict[str, types.ModuleType]) -> dict[str, types.ModuleType]:
    """Gives those that were there. An open package holds a closed module as an attribute, too."""
    package = PACKAGE.name  # once, and not for each of thousands of modules
    names = [name for name in sys.modules if name.startswith(package) and _is_closed(name)]
    outgoing = {name: sys.modules.pop(name) for name in names}
    sys.modules.update(incoming)
    for name in outgoing.keys() | incoming.keys():
        parent, _, child = name.rpartition(".")
        if not _is_closed(parent):
            vars(sys.modules[parent]).pop(child, None)
            vars(sys.modules[parent]).update({child: incoming[name]} if name in incoming else {})
    return outgoing


@contextmanager
def closed_course(own_answer: OwnAnswer) -> Iterator[None]:
    public = {
        **dict.fromkeys(_PUBLIC_THAT_SHOW, _nothing),
        "CheckFailed": AssertionError,
        **{name: stand_in(_for_function(name)) for name in ("softmax", "log_softmax", "cross_entropy")},
        "load_answer": lambda exercise: own_answer(exercise) or stand_in(_for_answer(exercise)),
    }
    package, finder = vars(sys.modules[PACKAGE.name]), _StandIns(public)
    real = {name: package.pop(name) for name in public if name in package}
    modules = _swap_closed_modules({})
    package.update(public)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        _swap_closed_modules(modules)
        for name in public:
            package.pop(name, None)
        package.update(real)
