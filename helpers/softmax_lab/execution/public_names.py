"""Finds the public name of something in this package. Stored answers use those, since inner modules move."""

import pkgutil
from importlib import import_module
from typing import Any

PACKAGE = __name__.partition(".")[0]


def public_module(value: Any) -> str | None:
    """`softmax_lab` or `softmax_lab.lessons.NAME`, whichever first has this function or class by its name."""
    if not str(getattr(value, "__module__", "")).startswith(f"{PACKAGE}."):
        return None
    name, lessons = getattr(value, "__name__", ""), import_module(f"{PACKAGE}.lessons")
    homes = [
        each.name for each in pkgutil.iter_modules(lessons.__path__, f"{lessons.__name__}.") if each.ispkg
    ]
    for home in map(import_module, [PACKAGE, *homes]):
        if name in getattr(home, "__all__", ()) and getattr(home, name) is value:
            return home.__name__
    return None
