"""Values are checked on small inputs, and counts at full size. Both must be of the same code."""

from collections.abc import Iterable
from typing import Any

from ..simulator import program as ir
from .report import Finding


def _formulas(program: ir.Program) -> list[tuple[ir.Line, tuple[Any, ...]]]:
    """Each assignment's line, with the variables that it uses, in order. Its constants change with the sizes."""
    return [
        (each.line, tuple(node.name for node in ir.walk(each) if isinstance(node, ir.Var)))
        for each in ir.walk(program.body)
        if isinstance(each, ir.Let | ir.Store)
    ]


def untried_code(at_full_size: ir.Program, checked: Iterable[ir.Program], size: str) -> Finding | None:
    tried = {formula for program in checked for formula in _formulas(program)}
    untried = [line for line, names in _formulas(at_full_size) if (line, names) not in tried]
    if not untried:
        return None
    return Finding(
        "differs_at_full_size",
        "At full size the kernel runs code whose values were never checked.",
        f"At {size} this line does something that it does on none of the small inputs.",
        "Could the same lines serve every size?",
        untried[-1],  # TileLang renames a variable after its alias, which also changes the lines above
    )
