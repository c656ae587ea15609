"""Edits that put back a whole term. There are many of them, so they are tried last, at rank 2."""

import ast
import itertools
import re
from collections.abc import Iterator
from typing import Any

from .observation import Sort
from .own_code import Edit
from .sites import Site, called_name

_TWINS = ({"a", "b"}, {"1", "2"})  # how the names of a merge's two sides end


def _takes_a_term(site: Site) -> bool:
    return site.is_operand or (type(getattr(site.node, "value", None)) in (int, float) and not site.is_index)


def _with_variable(site: Site, name: str, rank: int) -> Iterator[Edit]:
    text = f"({site.text})"
    yield site.edit("offset" if site.is_position else "missing_term", rank, f"({text} + {name})")
    yield site.edit("missing_term", rank, f"({text} - {name})")
    for symbol in ("*", "/", "//", "%") if site.sort is Sort.POSITION else "*/":
        yield site.edit("missing_factor", rank, f"({text} {symbol} {name})")
    if site.sort is Sort.POSITION:
        yield site.edit("limit", rank, f"min({text}, {name})")
    if not isinstance(site.above, ast.BinOp):
        yield site.edit("missing_term", rank, f"({name} - {text})")


def _values(site: Site) -> list[str]:
    return [name for name, sorts in site.variables.items() if Sort.VALUE in sorts]


def _made_from(site: Site, name: str) -> Iterator[str]:
    """The variable, and its elements at the indices that this code uses."""
    yield name
    yield from (f"{name}[{index}]" for index in site.around.indices[:4])


def unused_variables(site: Site) -> Iterator[Edit]:
    """A value that is made and never used shows what is missing, so these come a round sooner."""
    if not _takes_a_term(site):
        return
    for name, sorts in site.variables.items():
        if site.is_unused(name) and Sort.COLLECTION not in sorts:
            for term in _made_from(site, name) if Sort.VALUE in sorts else (name,):
                yield from _with_variable(site, term, 1)
            if site.sort is Sort.VALUE:
                for function in site.spellings("log", "exp", "sqrt"):
                    yield from _with_variable(site, f"{function}({name})", 1)


def _mirrored(site: Site, node: Any) -> str:
    def twin(found: re.Match[str]) -> str:
        stem, ending = found[0][:-1], found[0][-1]
        others = (stem + other for pair in _TWINS if ending in pair for other in pair - {ending})
        return next((name for name in others if name in site.variables), found[0])

    return re.sub(r"\w+", twin, site.of(node))


def symmetry(site: Site) -> Iterator[Edit]:
    """A merge treats its two sides alike. What one side has, the other may lack."""
    if not site.is_operand or (mirrored := _mirrored(site, site.node)) == site.text:
        return
    yield site.edit("missing_term", 1, f"({site.text} + {mirrored})")
    for model in site.around.operations:
        kind = "missing_factor" if isinstance(model.op, ast.Mult | ast.Div) else "missing_term"
        if mirrored in (site.of(model.left), site.of(model.right)):
            yield site.edit(kind, 1, f"({_mirrored(site, model)})")


def variables(site: Site) -> Iterator[Edit]:
    if not _takes_a_term(site):
        return
    for name, sorts in site.variables.items():
        if site.sort in sorts and not site.is_unused(name):
            yield from _with_variable(site, name, 2)


def _positions(site: Site, counters: bool) -> list[str]:
    names = (name for name, sorts in site.variables.items() if Sort.POSITION in sorts)
    fits = _takes_a_term(site) and site.sort is Sort.POSITION
    return [name for name in names if fits and (name in site.around.counters) == counters]


def offsets(site: Site) -> Iterator[Edit]:
    """Among many loops, these and the next are the likeliest of `variables`, so they go before it."""
    for name in _positions(site, counters=True):
        yield site.edit("offset", 2, f"(({site.text}) + {name})")


def strides_and_limits(site: Site) -> Iterator[Edit]:
    for name in _positions(site, counters=False):
        if site.text in site.around.counters or isinstance(site.above, ast.BinOp):
            yield site.edit("missing_factor", 2, f"(({site.text}) * {name})")
        if isinstance(site.node, ast.BinOp):
            yield site.edit("limit", 2, f"min(({site.text}), {name})")


def elements(site: Site) -> Iterator[Edit]:
    if site.is_operand and site.sort is Sort.VALUE and "[" in site.around.file.lines[site.node.lineno - 1]:
        for name, index in itertools.product(_values(site), site.around.indices):
            yield from _with_variable(site, f"{name}[{index}]", 2)


def numbers(site: Site) -> Iterator[Edit]:
    if site.is_operand and not site.is_position and not isinstance(site.above, ast.BinOp):
        yield from (
            site.edit("missing_term", 2, form.format(site.text)) for form in ("(1 - ({}))", "(({}) + 1)")
        )
        for symbol, factor in itertools.product("*/", (2, 4, 8, 1e3, 1e6, 1e12)):
            yield site.edit("missing_factor", 2, f"(({site.text}) {symbol} {factor})")


def statistics(site: Site) -> Iterator[Edit]:
    """A division by a total, or a shift by a maximum."""
    if not site.is_operand or site.sort is not Sort.VALUE or isinstance(site.above, ast.BinOp):
        return
    text = f"({site.text})"
    for whole in (text, *_values(site)):
        for along in ("", "axis=-1, keepdims=True", "axis=0"):
            yield site.edit("missing_factor", 2, f"({text} / {whole}.sum({along}))")
            if whole == text:
                yield from (
                    site.edit("missing_term", 2, f"({text} - {text}.{top}({along}))")
                    for top in ("max", "amax")
                )
    for helper, name in itertools.product(site.around.helpers, _values(site)):
        yield from _with_variable(site, f"{helper}({name})", 2)
    for name, sorts in site.variables.items():
        size = name if Sort.POSITION in sorts else f"{name}.shape[-1]"
        if "@" in text:
            yield site.edit("missing_factor", 2, f"({text} / {size} ** 0.5)")


def rescaling(site: Site) -> Iterator[Edit]:
    """An old sum that is added to as it is."""
    node, above = site.node, site.above
    is_added = isinstance(getattr(above, "op", None), ast.Add) and isinstance(node, ast.Name | ast.Subscript)
    if not is_added or site.sort is not Sort.VALUE or called_name(above):
        return
    for exp, (old, new) in itertools.product(site.spellings("exp"), itertools.permutations(_values(site), 2)):
        rescaled = f"{site.text} * {exp}({old} - {new})"
        if not isinstance(above, ast.AugAssign):
            yield site.edit("missing_factor", 2, rescaled)
        elif node is above.target:
            yield site.edit(
                "missing_factor", 2, f"{site.text} = {rescaled} + ({site.of(above.value)})", above
            )


EARLY_RULES = (unused_variables, symmetry)
RULES = (rescaling, offsets, strides_and_limits, statistics, variables, numbers, elements)
