"""Launches that are too large to simulate, refused before they take any memory or time."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import torch

from ..simulator import program as ir
from ..simulator.storage import require_size

LAUNCH_SECONDS = 120  # for what the count of stores misses, such as a `while` loop
MOST_STORES = 2**32  # about a minute's worth

_OPERATIONS: dict[str, Any] = {"min": min, "max": max, "cast": int, "div": operator.floordiv}
_OPERATIONS |= {name: getattr(operator, name) for name in ("add", "sub", "mul", "floordiv")}


def require_small_tensors(args: Sequence[Any]) -> None:
    for position, each in enumerate(args):
        if isinstance(each, torch.Tensor):
            require_size(each.numel(), f"Argument {position + 1}, of shape {tuple(each.shape)},")


def require_little_work(program: ir.Program, inputs: Sequence[Any]) -> None:
    known: dict[Any, int] = {}
    for parameter, value in zip(program.inputs, inputs, strict=True):
        if isinstance(parameter, ir.Allocation):
            known |= {
                size: n
                for size, n in zip(parameter.shape, value.shape, strict=True)
                if isinstance(size, ir.Var)
            }
        elif isinstance(value, int):
            known[parameter] = value
    for launch in (each for each in ir.walk(program.body) if isinstance(each, ir.Launch)):
        if (stores := _least_stores((launch,), known)) > MOST_STORES:
            raise ir.TooLarge(
                f"This launch stores at least {stores:,} values, its tiles included, and the simulator's limit is "
                f"{MOST_STORES:,}. Try smaller sizes.",
                launch.line,
            )


def _least_stores(body: ir.Body, known: dict[Any, int]) -> int:
    """A loop whose length depends on data counts once, and a branch as its shorter side."""

    def count(*sizes: ir.Expr) -> int:
        return math.prod(1 if (value := _value(size, known)) is None else max(value, 0) for size in sizes)

    def stores(statement: Any) -> int:
        match statement:
            case ir.Launch():
                return count(*statement.grid) * _least_stores(statement.body, known)
            case ir.Parallel():
                return count(*statement.extents) * max(_least_stores(statement.body, known), 1)
            case ir.Serial() if not any(isinstance(each, ir.Jump) for each in ir.walk(statement)):
                return count(statement.extent) * _least_stores(statement.body, known)
            case ir.If():
                return min(_least_stores(side, known) for side in (statement.then, statement.otherwise))
            case ir.Gemm():
                return count(*statement.target.extents)
        return int(isinstance(statement, ir.Store))

    return sum(map(stores, body))


def _value(expr: ir.Expr, known: dict[Any, int]) -> int | None:
    if isinstance(expr, ir.Const):
        return expr.value if isinstance(expr.value, int) else None
    if isinstance(expr, ir.Op) and expr.name in _OPERATIONS:
        values = [_value(each, known) for each in expr.args]
        is_known = None not in values and (values[-1] or "div" not in expr.name)
        return _OPERATIONS[expr.name](*values) if is_known else None
    return known.get(expr) if isinstance(expr, ir.Var) else None
