"""One folder a lesson, with all that this lesson alone uses. Its `__init__` lists what its notebook imports."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def exports(lesson: str, homes: dict[str, list[str]]) -> tuple[Callable[[str], Any], list[str]]:
    """A lesson's `__getattr__` and `__all__`, from its names by module.

    A name loads on first use, because a check imports every lesson's exercises and needs none of their figures.
    lazy_loader cannot serve here: it reaches only a package's own submodules.
    """
    home_of = {name: home for home, names in homes.items() for name in names}

    def load(name: str) -> Any:
        if name not in home_of:
            raise AttributeError(f"module {lesson!r} has no attribute {name!r}")
        return getattr(import_module(home_of[name], lesson), name)

    return load, sorted(home_of)
