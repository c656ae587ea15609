"""Edits that add what was left out, or take out what is too much."""

import ast
import itertools
import math
from collections.abc import Iterator

from .observation import Sort
from .own_code import Edit
from .sites import Site, called_name

_REDUCTIONS = ("sum", "mean", "amax", "amin", "max", "min", "logsumexp")


def removals(site: Site) -> Iterator[Edit]:
    match site.node:
        case ast.UnaryOp(op=op, operand=operand) if not isinstance(operand, ast.Constant):
            yield site.edit("sign" if isinstance(op, ast.USub) else "comparison", 0, f"({site.of(operand)})")
        case ast.BinOp(left=left, op=op, right=right):
            for kept, dropped in ((left, right), (right, left)):
                by_one = site.of(dropped) == "1" and isinstance(op, ast.Add | ast.Sub)
                kind = "one_off" if by_one and site.sort is Sort.POSITION else "extra_term"
                yield site.edit(kind, 0 if by_one else 1, f"({site.of(kept)})")
        case ast.Call(func=function, args=args, keywords=keywords):
            is_method = isinstance(function, ast.Attribute) and not site.is_module(function)
            for kept in [function.value] if is_method else args[:2]:  # type: ignore[attr-defined]
                yield site.edit("extra_call", 1, f"({site.of(kept)})")
            for keyword in keywords:
                others = ", ".join(site.of(each) for each in (*args, *keywords) if each is not keyword)
                kind = "axis" if keyword.arg in ("dim", "axis") else "flag"
                yield site.edit(kind, 1, f"{site.of(function)}({others})")
        case ast.Attribute(value=value, attr="T" | "mT"):
            yield site.edit("transpose", 1, f"({site.of(value)})")


def options(site: Site) -> Iterator[Edit]:
    """A reduction without its axis or `keepdim`, or zeros where -inf belongs. NumPy's spellings serve torch too."""
    node = site.node
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
        return
    given = [site.of(each) for each in (*node.args, *node.keywords)]

    def with_more(kind: str, rank: int, *more: str) -> Edit:
        return site.edit(kind, rank, f"{site.of(node.func)}({', '.join([*given, *more])})")

    if node.func.attr in _REDUCTIONS:
        yield with_more("keepdim", 0, "keepdims=True")
        yield site.edit("pair", 1, f"{site.text}.values")
    if node.func.attr in (*_REDUCTIONS, "cat", "stack", "concatenate", "split"):
        for axis in (1, -1, 0):
            yield with_more("missing_axis", 1, f"axis={axis}")
            yield with_more("missing_axis", 1, f"axis={axis}", "keepdims=True")
    if node.func.attr == "pad":
        yield with_more("lowest", 0, "value=-_math.inf")
    if node.func.attr.startswith(("zeros", "ones", "new_zeros")):
        yield site.edit("lowest", 1, f"({site.text} - _math.inf)")


def conditions(site: Site) -> Iterator[Edit]:
    if getattr(site.above, "test", None) is site.node and not isinstance(site.node, ast.Compare):
        yield site.edit("comparison", 0, f"(not ({site.text}))")
    if isinstance(site.node, ast.Name) and site.is_index and Sort.VALUE in site.variables.get(site.text, ()):
        yield site.edit("comparison", 0, f"(~{site.text})")


def missing_steps(site: Site) -> Iterator[Edit]:
    if not site.is_operand:
        return
    text = f"({site.text})"
    yield site.edit("sign", 1, f"(-{text})")
    if isinstance(site.node, ast.BinOp) and isinstance(site.node.op, ast.Div | ast.FloorDiv):
        left, right = site.of(site.node.left), site.of(site.node.right)
        yield site.edit("rounding", 1, f"(-(-({left}) // ({right})))")
    if site.sort is Sort.POSITION:
        yield from (site.edit("one_off", 1, f"({text} {sign} 1)") for sign in "+-")
        yield from (site.edit("missing_factor", 2, f"({text} {symbol} 2)") for symbol in ("*", "//"))
    else:
        yield from (site.edit("transpose", 1, f"{text}.{name}") for name in ("T", "mT"))
        yield site.edit("column", 1, f"{text}[..., None]")
        yield site.edit("dtype", 1, f"{text}.float()")
        for factor in (math.log(2), math.log2(math.e)):
            yield site.edit("base", 1, f"({text} * {factor})")
    if not site.is_position:
        for function in (*site.spellings("exp", "log", "sqrt"), "abs"):
            yield site.edit("missing_call", 1, f"{function}{text}")
    if site.sort is Sort.VALUE:
        for name in ("sum", "max", "item"):
            yield site.edit("missing_call", 2, f"{text}.{name}()")


def brackets(site: Site) -> Iterator[Edit]:
    """`a - b + c` for `a - (b + c)`, and the reverse."""
    node = site.node
    if not isinstance(node, ast.BinOp):
        return
    if isinstance(inner := node.left, ast.BinOp):
        regrouped = ast.BinOp(inner.left, inner.op, ast.BinOp(inner.right, node.op, node.right))
        yield site.edit("brackets", 1, f"({ast.unparse(regrouped)})")
    if isinstance(inner := node.right, ast.BinOp):
        regrouped = ast.BinOp(ast.BinOp(node.left, node.op, inner.left), inner.op, inner.right)
        yield site.edit("brackets", 1, f"({ast.unparse(regrouped)})")


def copies(site: Site) -> Iterator[Edit]:
    """Work on a copy, and not in place."""
    node = site.node
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        yield site.edit(
            "in_place", 0, f"{node.target.id} = {ast.unparse(ast.BinOp(node.target, node.op, node.value))}"
        )
    elif called_name(node).endswith("_") and isinstance(node.func, ast.Attribute):
        yield site.edit("in_place", 0, site.of(node.func)[:-1], node.func)
    elif (
        isinstance(site.above, ast.Assign) and isinstance(node, ast.Name | ast.Subscript) and site.is_operand
    ):
        yield site.edit("in_place", 1, f"({site.text} * 1)")


def statements(site: Site) -> Iterator[Edit]:
    """A statement that comes a step too soon, is indented a step too far or not far enough, or is missing."""
    node, file = site.node, site.around.file
    body = getattr(site.above, "body", None)
    if not isinstance(body, list) or node not in body:
        return
    start, end = file.span(node)
    indent, following = " " * node.col_offset, body[body.index(node) + 1 :]
    if following and isinstance(node, ast.Assign | ast.AugAssign):
        for later in following[:3]:
            stop = file.span(later)[1]
            moved = f"pass{file.text[end:stop]}\n{indent}{site.text}"
            yield site.splice("order", 2, moved, start, stop)
    if not following and isinstance(site.above, ast.For | ast.While | ast.If) and len(body) > 1:
        yield site.edit("indent", 2, f"pass\n{' ' * site.above.col_offset}{site.text}")
    if isinstance(node, ast.For | ast.While):
        inside = " " * node.body[0].col_offset
        names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
        changed = dict.fromkeys(each.id for each in names if isinstance(each.ctx, ast.Store))
        for stale, fresh in itertools.product(dict.fromkeys(each.id for each in names), changed):
            if stale not in changed and Sort.VALUE in site.variables.get(stale, ()):
                yield site.edit("stale", 2, f"{site.text}\n{inside}{stale} = {fresh}")


RULES = (removals, options, conditions, brackets, copies, statements, missing_steps)
