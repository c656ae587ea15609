"""TileLang's simplifier takes floats for real numbers: `x - x` is 0, `x != x` is false, `not x < y` is `y <= x`.

So a formula is simulated as the simplifier leaves it. Where only its index arithmetic would change, the learner's own
is kept, for the sake of the diagnoses.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from ...simulator import program as ir
from ...simulator.checks import Checks

_INDEX_TYPES = ("int32", "int64")
_MIRRORED = {"GT": "LT", "GE": "LE"}
_COMPARISONS = {"EQ", "NE", "LT", "LE", "GT", "GE"}
_LEAVES = ("Var", "SizeVar", "BufferLoad", "IntImm", "FloatImm")


class Folder:
    """`analyzer` knows the range of each loop variable."""

    def __init__(self, analyzer: Any, checks: Checks) -> None:
        self.analyzer, self.checks = analyzer, checks
        self.formulas: dict[Any, Any] = {}  # of the names whose value reads no memory
        self.loaded: set[Any] = set()  # the integer names whose value does
        self.replaced: set[str] = set()
        self.facts = 0  # the open branches whose condition is on values

    def may_fold(self, formula: ir.Expr) -> bool:
        """The simplifier is slow. Its rules need an operand twice, a `not`, a hidden constant or a known fact."""
        parts = list(self._parts(formula))
        operands = [
            part.buffer if isinstance(part, ir.Load) else part
            for part in parts
            if not isinstance(part, ir.Op)
        ]
        return (
            self.facts > 0
            or len(set(operands)) < len(operands)
            or any(isinstance(part, ir.Var) and part.name in self.replaced for part in parts)
            or any(isinstance(part, ir.Op) and _may_rewrite(part) for part in parts)
        )

    def _parts(self, formula: ir.Expr) -> Iterator[ir.Expr]:
        """Those that are not indices."""
        if isinstance(formula, ir.Op):
            yield formula
            for operand in formula.args:
                yield from self._parts(operand)
        elif formula.dtype not in _INDEX_TYPES or self.checks.is_unbounded(formula):
            yield formula

    def folded(self, node: Any) -> Any:
        simplified = self.analyzer.simplify(node)
        same = simplified.same_as(node) or self._outline(simplified) == self._outline(node)
        return node if same else simplified

    def decided(self, condition: Any) -> Any:
        """A condition, or its value if that follows from what its names stand for."""
        from tilelang import tvm

        if self.formulas and self._outline(condition) is not None:
            spelled_out = tvm.tirx.stmt_functor.substitute(condition, self.formulas)
            if type(value := self.analyzer.rewrite_simplify(spelled_out)).__name__ == "IntImm":
                return value
        return condition

    def name(self, var: Any, value: Any) -> None:
        """TileLang puts a constant, or another name, in a name's place."""
        if _reads_memory(value):
            if str(var.dtype) in _INDEX_TYPES:
                self.loaded.add(var)
                self.analyzer.update(var, self.analyzer.const_int_bound(value))
        elif str(var.dtype) in _INDEX_TYPES:
            self.analyzer.bind(var, value)
        else:
            self.formulas[var] = value
            if type(value).__name__ in _LEAVES:
                self.analyzer.bind(var, value)
                self.replaced.add(str(var.name))

    @contextlib.contextmanager
    def given(self, condition: Any, holds: bool) -> Iterator[None]:
        """For the statements of one branch."""
        from tilelang import tvm

        if _reads_memory(condition) or self._outline(condition) is None:
            yield
            return
        self.facts += 1
        with self.analyzer.constraint_scope(condition if holds else tvm.tirx.Not(condition)):
            yield
        self.facts -= 1

    def _outline(self, node: Any) -> Any:
        """The formula's shape, with None for index arithmetic and for conditions on indices alone."""
        kind = type(node).__name__
        if kind in ("FloatImm", "BufferLoad", "Var") and node.dtype != "bool":
            return None if kind == "Var" and node.dtype in _INDEX_TYPES and node not in self.loaded else kind
        if kind in _COMPARISONS:
            parts = self._outline(node.a), self._outline(node.b)
            if parts == (None, None):
                return None
            return (_MIRRORED[kind], parts[::-1]) if kind in _MIRRORED else (kind, parts)
        operands = _operands(node, kind)
        outlines = [self._outline(each) for each in operands]
        chooses = kind == "Select" or (kind == "Call" and node.op.name.endswith("if_then_else"))
        if chooses and outlines[0] is None:
            known = self.analyzer.rewrite_simplify(operands[0])
            if type(known).__name__ == "IntImm":
                return outlines[1 if known.value else 2]
        if not any(outlines) and str(node.dtype) in (*_INDEX_TYPES, "bool"):
            return None
        return kind, *outlines


def _operands(node: Any, kind: str) -> list[Any]:
    if kind == "Call":
        return list(node.args)
    if kind == "Select":
        return [node.condition, node.true_value, node.false_value]
    if kind == "Cast":
        return [node.value]
    return [] if kind in _LEAVES else [getattr(node, side) for side in "ab" if hasattr(node, side)]


def _reads_memory(node: Any) -> bool:
    kind = type(node).__name__
    return kind == "BufferLoad" or any(map(_reads_memory, _operands(node, kind)))


def _may_rewrite(operation: ir.Op) -> bool:
    if operation.name == "cast":
        return operation.args[0].dtype in _INDEX_TYPES
    if operation.name in ("mul", "div"):
        return any(isinstance(each, ir.Op) and each.name == "select" for each in operation.args)
    return operation.name == "not"
