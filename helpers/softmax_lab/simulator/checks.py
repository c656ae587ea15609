"""Marks the operations whose result may be undefined, so that plain index arithmetic pays for no test."""

from dataclasses import replace

from . import undefined
from .arithmetic import is_float, numpy_type
from .program import Allocation, Const, Expr, Load, Op, Var

_LARGEST_SIZE = 2**20  # a larger constant is no part of an index, but may be of a hash


class Checks:
    def __init__(self) -> None:
        self.unbounded: set[Var] = set()

    def name(self, var: Var, value: Expr) -> None:
        if self._is_unbounded(value):
            self.unbounded.add(var)

    def operation(self, name: str, args: tuple[Expr, ...], dtype: str, is_fast: bool = False) -> Op:
        return Op(name, args, dtype, self._needs_check(name, args, dtype, is_fast))

    def stored(self, value: Expr, target: Allocation) -> Expr:
        """A store converts its value, and keeps only the low bits of an integer."""
        if "int" not in target.dtype:
            return value
        if value.dtype != target.dtype:
            return self.operation("cast", (value,), target.dtype)
        # nvcc follows a value through registers, and there it may reason that a signed sum cannot have wrapped.
        return (
            _wrapping(value) if target.scope == "global" or numpy_type(target.dtype).itemsize < 4 else value
        )

    def _needs_check(self, name: str, args: tuple[Expr, ...], dtype: str, is_fast: bool) -> bool:
        if "int" not in dtype:
            return name in undefined.WAVES and is_fast and dtype != "float64"
        kind, last = numpy_type(dtype), args[-1]
        if name == "cast":
            return is_float(last.dtype) and kind.itemsize < 4
        if name in undefined.DIVISIONS:
            return not (isinstance(last, Const) and last.value > 0)
        if name in undefined.SHIFTS and not (isinstance(last, Const) and 0 <= last.value < 8 * kind.itemsize):
            return True
        return undefined.may_overflow(name, kind) and (
            kind.itemsize < 4 or any(map(self._is_unbounded, args))
        )

    def _is_unbounded(self, expr: Expr) -> bool:
        if isinstance(expr, Op):
            return expr.name == "shift_left" or any(map(self._is_unbounded, expr.args))
        if isinstance(expr, Const):
            return abs(expr.value) > _LARGEST_SIZE
        return isinstance(expr, Load) or expr in self.unbounded


def _wrapping(expr: Expr) -> Expr:
    if isinstance(expr, Op) and expr.checked and expr.name in ("shift_left", "bitwise_not"):
        return replace(expr, wraps=True)
    if isinstance(expr, Op) and expr.name in undefined.RING:
        return replace(expr, args=tuple(map(_wrapping, expr.args)), checked=False)
    return expr
