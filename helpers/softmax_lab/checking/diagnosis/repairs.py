"""Finds a mistake's line by trying small repairs on the kernel's IR, and seeing which one mends it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ...simulator import program as ir
from .evidence import Evidence

# For one statement: ways to rewrite a node of it.
Repairs = Callable[[Any], Iterator[Callable[[Any], Any]]]


def mended_line(evidence: Evidence, repairs: Repairs) -> ir.Line | None:
    """The one line on which a repair makes the smallest failing cases pass."""
    failures = [outcome.case for outcome in evidence.failures if outcome.simulation]
    if not failures:
        return None
    program = evidence.trial.program(failures[0].args)
    cases = [case for case in failures if evidence.trial.program(case.args) is program][:2]

    def mends(line: ir.Line, repair: Callable[[Any], Any]) -> bool:
        def on_line(node: Any) -> Any:
            return (
                ir.rewrite(node, repair)
                if isinstance(node, ir.Store | ir.Let) and node.line == line
                else node
            )

        repaired = ir.rewrite(program, on_line)
        return all(evidence.trial.attempt(case, repaired).passed for case in cases)

    statements = [node for node in ir.walk(program.body) if isinstance(node, ir.Store | ir.Let)]
    lines = {node.line for node in statements if any(mends(node.line, repair) for repair in repairs(node))}
    return lines.pop() if len(lines) == 1 else None


def change_of_base(statement: Any) -> Iterator[Callable[[Any], Any]]:
    """exp for exp2 or log for log2, or the reverse; each is a factor of log2(e)."""

    def scaling(call: ir.Op, factor: float) -> Callable[[Any], Any]:
        def times(value: ir.Expr) -> ir.Op:
            return ir.Op("mul", (value, ir.Const(factor, call.dtype)), call.dtype)

        scaled = (
            ir.Op(call.name, (times(call.args[0]),), call.dtype)
            if call.name.startswith("exp")
            else times(call)
        )
        return lambda node: scaled if node == call else node

    for call in ir.walk(statement.value):
        if isinstance(call, ir.Op) and call.name in ("exp", "exp2", "log", "log2"):
            yield from (scaling(call, factor) for factor in (math.log(2), 1 / math.log(2)))


def minus_infinity_instead(statement: Any) -> Iterator[Callable[[Any], Any]]:
    """Where a constant is stored, outright or as one side of a choice."""
    value = statement.value
    stored = value.args[1:] if isinstance(value, ir.Op) and value.name == "select" else (value,)
    lowest = ir.Const(-math.inf, "float32")
    if isinstance(statement, ir.Store) and "float" in statement.buffer.allocation.dtype:
        if isinstance(value, ir.Const) and math.isfinite(value.value):
            yield lambda node: replace(node, value=lowest) if isinstance(node, ir.Store) else node
        elif any(isinstance(side, ir.Const) and math.isfinite(side.value) for side in stored):
            sides = tuple(lowest if isinstance(side, ir.Const) else side for side in stored)
            yield lambda node: replace(value, args=(value.args[0], *sides)) if node == value else node
