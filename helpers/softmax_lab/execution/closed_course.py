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
from .sandbox.policy import PACKAGE
from .shortcuts import Shortcut, refuse

HOLDS_ANSWERS = ("checking", "exercises", "kernels", "timing", "notebooks")
# These import the parts above. An answer's result cannot depend on them, so here they do nothing.
ONLY_SHOWS = ("figures", "widgets", "inside", "progress_log", "tutor")
_PUBLIC_THAT_SHOW = ("check", "hint", "solution", "progress", "stages", "step_through", "show_cuda")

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
    if not any(path.is_relative_to(PACKAGE / part) for part in HOLDS_ANSWERS):
        return None
    is_answer = path.parent.name == "solutions"
    return _for_answer(path.name.partition(".")[0]) if is_answer else _for_function(function.__name__)


def _nothing(*_args: Any, **_options: Any) -> None:
    pass


def _part_of(module: str) -> str | None:
    package, _, rest = module.partition(".")
    part = rest.partition(".")[0] if package == PACKAGE.name else None
    return part if part in (*HOLDS_ANSWERS, *ONLY_SHOWS) else None


class _StandIns:
    """Finds and makes the closed modules."""

    def __init__(self, public: dict[str, Any]) -> None:
        self.public = public

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if _part_of(name) else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> types.ModuleType:
        def attribute(name: str) -> Any:
            if name.startswith("__"):
                raise AttributeError(name)
            usual = stand_in(_for_function(name)) if _part_of(spec.name) in HOLDS_ANSWERS else _nothing
            return self.public.get(name, usual)

        module = types.ModuleType(spec.name)
        vars(module)["__getattr__"] = attribute
        return module

    exec_module = staticmethod(_nothing)


def _take_out_modules() -> dict[str, types.ModuleType]:
    names = [name for name in sys.modules if name.startswith(PACKAGE.name) and _part_of(name)]
    return {name: sys.modules.pop(name) for name in names}


@contextmanager
def closed_course(own_answer: OwnAnswer) -> Iterator[None]:
    public = {
        **dict.fromkeys(_PUBLIC_THAT_SHOW, _nothing),
        "CheckFailed": AssertionError,
        "softmax": stand_in(_for_function("softmax")),
        "load_answer": lambda exercise: own_answer(exercise) or stand_in(_for_answer(exercise)),
    }
    package, finder = vars(sys.modules[PACKAGE.name]), _StandIns(public)
    replaced = {
        **public,
        **{part: finder.create_module(ModuleSpec(f"{PACKAGE.name}.{part}", None)) for part in HOLDS_ANSWERS},
    }
    real = {name: package.pop(name) for name in (*replaced, *ONLY_SHOWS) if name in package}
    modules = _take_out_modules()
    package.update(replaced)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        _take_out_modules()
        sys.modules.update(modules)
        for name in (*replaced, *ONLY_SHOWS):
            package.pop(name, None)
        package.update(real)
