"""What nvcc does to TileLang's loads: it drops those that repeat, and joins neighbours in shared memory."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..simulator.program import Body, Const, If, Op, Serial, Statement, Var, While, rewrite
from ..thread_program.program import Access, Assign, Barrier, Loop, Space, Touch, statements
from ..thread_program.simplifying import variables_in
from ..thread_program.walking import Visit, Walk

_ALWAYS_UNROLLED = 16  # nvcc writes out a loop this short without being asked
_MOST_TURNS = 4096
_MOST_HELD = 64  # loads that are kept in registers across a whole loop
_WIDEST = 16


def stored_spaces(body: Body) -> set[Space]:
    return {each.space for each in statements(body) if isinstance(each, Touch) and each.kind != "load"}


def is_unrolled(statement: Statement) -> bool:
    if not (isinstance(statement, Loop) and isinstance(statement.extent, Const)):
        return False
    return statement.unrolled or (
        statement.extent.value <= _ALWAYS_UNROLLED
        and not any(isinstance(each, Loop | While | Barrier) for each in statements(statement.body))
    )


def without_repeated_loads(body: Body) -> Body:
    """Less each load of an address that was loaded above it, and that nothing can have changed since."""
    return _new_loads(body, frozenset(), {})[0]


def _new_loads(body: Body, made: frozenset[Any], turns: dict[Var, Op]) -> tuple[Body, frozenset[Any]]:
    """`turns` gives unrolled loops of one depth and length one name, so that a second such loop repeats the first."""
    kept: list[Statement] = []
    for each in body:
        if isinstance(each, Access) and each.kind == "load" and each.route == "plain":
            address = rewrite(
                each.address, lambda node: turns.get(node, node) if isinstance(node, Var) else node
            )
            if (key := (each.space, address, each.width)) in made:
                continue
            made |= {key}
        elif isinstance(each, If):
            then, otherwise = (_new_loads(part, made, turns)[0] for part in (each.then, each.otherwise))
            each = replace(each, then=then, otherwise=otherwise)
        elif isinstance(each, Loop) and is_unrolled(each):
            turn = Op("turn", (Const(len(turns)), each.start, each.extent), "int64")
            inner, made = _new_loads(each.body, _still_valid(made, each), turns | {each.var: turn})
            each = replace(each, body=inner)
        elif isinstance(each, Serial | While):
            each = replace(each, body=_new_loads(each.body, _still_valid(made, each), turns)[0])
        made = _still_valid(made, each)
        kept.append(each)
    return tuple(kept), made


def _still_valid(made: frozenset[Any], statement: Statement) -> frozenset[Any]:
    inside, stored = statements((statement,)), stored_spaces((statement,))
    if any(isinstance(each, Assign) for each in inside):
        return frozenset()
    waits = any(isinstance(each, Barrier) for each in inside)
    return frozenset(key for key in made if key[0] not in stored and not (waits and key[0].scope == "shared"))


def surviving_share(walk: Walk, visit: Visit, around: Body) -> float:
    """Of a load's turns in the loops around it, the share that ask for something new."""
    access = visit.statement
    assert isinstance(access, Access)
    used, loops = variables_in(access.address), [each for each in around if isinstance(each, Loop)]
    if used - {*walk.launch.block_vars, *walk.launch.thread_vars, *(each.var for each in loops)}:
        return 1.0
    written_out: list[Loop] = []
    guards, hoisted = set(), 1.0
    for outer in reversed(around):
        if isinstance(outer, If):
            guards |= variables_in(outer.condition)
        elif not isinstance(outer, Loop) or outer.var in guards or _spoils(outer, access):
            break
        elif is_unrolled(outer):
            written_out.append(outer)
        elif outer.var in used or not isinstance(outer.extent, Const) or turns_of(written_out) > _MOST_HELD:
            break
        else:
            hoisted *= max(outer.extent.value, 1)
    if not 1 < turns_of(written_out) <= _MOST_TURNS:
        return 1 / hoisted
    turns = np.indices([turns_of([each]) for each in written_out])
    variables = _of_one_lane(visit) | {each.var: turn for each, turn in zip(written_out, turns, strict=True)}
    addresses = walk.value(access.address, variables)
    return 1.0 if addresses is None else np.unique(addresses).size / turns_of(written_out) / hoisted


def _spoils(loop: Loop, access: Access) -> bool:
    return not _still_valid(frozenset({(access.space,)}), loop)


def turns_of(loops: list[Loop]) -> int:
    return math.prod(int(each.extent.value) for each in loops if isinstance(each.extent, Const))


def _of_one_lane(visit: Visit) -> dict[Any, Any]:
    active = visit.lanes.active
    row, column = np.unravel_index(np.argmax(active), active.shape)
    return {
        var: value[min(row, len(value) - 1), min(column, value.shape[1] - 1)] if np.ndim(value) else value
        for var, value in visit.lanes.variables.items()
    }


def joined_width(walk: Walk, visit: Visit, around: Body) -> int:
    """The bytes of one instruction, where a thread's loads of shared memory in a loop lie side by side."""
    access = visit.statement
    assert isinstance(access, Access)
    loop = around[-1] if around else None
    if not (isinstance(loop, Loop) and isinstance(loop.extent, Const)) or _spoils(loop, access):
        return access.width
    variables = visit.lanes.variables
    first, second = (walk.value(access.address, variables | {loop.var: np.int64(turn)}) for turn in (0, 1))
    if first is None or not np.all(second - first == access.width):
        return access.width
    alignment = int(np.gcd.reduce(np.ravel(first), initial=0))
    return max(access.width, math.gcd(_WIDEST, alignment, int(loop.extent.value) * access.width))
