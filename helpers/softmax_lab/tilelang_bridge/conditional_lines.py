"""TileLang gives a statement with `and`, `or`, `not` or `a if c else b` in it the line of the loop around it."""

from functools import cache, partialmethod
from typing import Any


def _keeping_the_line(builder: Any, original: Any, /, *args: Any, **keywords: Any) -> Any:
    """Leaving the expression's frame drops the line that waits for the statement."""
    waiting = builder._span_pending
    value = original(builder, *args, **keywords)
    builder._span_pending = builder._span_pending or waiting
    return value


@cache
def keep_lines_of_conditionals() -> None:
    from tilelang.language.eager.builder import Builder

    for name in ("boolop", "ifexp"):
        setattr(Builder, name, partialmethod(_keeping_the_line, getattr(Builder, name)))
