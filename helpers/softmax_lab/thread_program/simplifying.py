"""Rewrites that let more of a program's loops be taken all at once, instead of step by step."""

from dataclasses import replace
from typing import Any

from ..simulator.program import Body, Const, Expr, If, Jump, Let, Op, Statement, Var, While, walk
from .program import UNKNOWN, Assign, Loop, inner_bodies, pruned, statements


def variables_in(node: Any) -> set[Var]:
    return {each for each in walk(node) if isinstance(each, Var)}


def simplified(body: Body) -> Body:
    return _with_counted_loops(_without_idle_variables(body))


def _own_expressions(statement: Statement) -> tuple[Any, ...]:
    names = ("condition", "start", "extent", "address", "corner")
    return tuple(getattr(statement, name) for name in names if hasattr(statement, name))


def _without_idle_variables(body: Body) -> Body:
    """Keep the variables that decide an address, a branch or a loop."""
    everything = statements(body)
    needed = {var for each in everything for var in variables_in(_own_expressions(each))}
    definitions = [
        (each.var, variables_in(each.value)) for each in everything if isinstance(each, Let | Assign)
    ]
    while more := {source for var, sources in definitions if var in needed for source in sources} - needed:
        needed |= more
    return pruned(body, lambda each: not isinstance(each, Let | Assign) or each.var in needed)


def _with_counted_loops(body: Body) -> Body:
    rewritten: list[Statement] = []
    for each in body:
        if isinstance(each, If):
            then, otherwise = map(_with_counted_loops, inner_bodies(each))
            each = replace(each, then=then, otherwise=otherwise)
        elif isinstance(each, Loop | While):
            each = replace(each, body=_with_counted_loops(each.body))
        rewritten += _counted(each) if isinstance(each, While) else (each,)
    return tuple(rewritten)


def _counted(loop: While) -> Body:
    """`while i < end: ...; i += step`, the usual grid-stride loop, as a loop of a known length."""
    last, condition = loop.body[-1], loop.condition
    inside = statements(loop.body)
    if not isinstance(last, Assign) or sum(isinstance(each, Assign | Jump) for each in inside) > 1:
        return (loop,)
    counter, value = last.var, last.value
    if not (isinstance(condition, Op) and condition.name == "lt" and condition.args[0] is counter):
        return (loop,)
    if not (isinstance(value, Op) and value.name == "add" and value.args[0] is counter):
        return (loop,)
    end, step = condition.args[1], value.args[1]
    if not (isinstance(step, Const) and step.value > 0) or end == UNKNOWN or counter in variables_in(end):
        return (loop,)

    def op(name: str, *args: Expr) -> Op:
        return Op(name, args, "int64")

    first, count, turn, line = Var("first"), Var("count"), Var("turn"), loop.line
    span = op("add", op("sub", end, first), Const(step.value - 1))
    counter_now = Let(line, counter, op("add", first, op("mul", turn, step)))
    return (
        Let(line, first, counter),
        Let(line, count, op("max", op("floordiv", span, step), Const(0))),
        Loop(line, turn, Const(0), count, (counter_now, *loop.body[:-1]), unrolled=False),
        Assign(line, counter, op("add", first, op("mul", count, step))),
    )
