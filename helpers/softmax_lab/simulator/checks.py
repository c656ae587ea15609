"""Marks the operations whose result may be undefined, so that plain index arithmetic pays for no test."""

from dataclasses import replace

from . import undefined
from .number_types import is_float, numpy_type
from .program import Buffer, Const, Expr, Load, Op, Unsupported, Var

_LARGEST_SIZE = 2**20  # a larger constant is no part of an index, but may be of a hash
_SHORT_FLOATS = ("float16", "bfloat16", "float32")


class Checks:
    def __init__(self) -> None:
        self.unbounded: set[Var] = set()
        self.remainders: set[Var] = set()
        self.never_negative: set[Var] = set()

    def name(self, var: Var, value: Expr) -> None:
        if self.is_unbounded(value):
            self.unbounded.add(var)
        if self.has_remainder(value):
            self.remainders.add(var)
        if self._is_never_negative(value):
            self.never_negative.add(var)

    def has_remainder(self, expr: Expr) -> bool:
        """TileLang takes T.truncmod to be never negative, and so leaves out the guard of an index."""
        if isinstance(expr, Op):
            return expr.name == "mod" or any(map(self.has_remainder, expr.args))
        return isinstance(expr, Var) and expr in self.remainders

    def operation(self, name: str, args: tuple[Expr, ...], dtype: str, is_fast: bool = False) -> Op:
        if name in undefined.DIVISIONS and dtype in ("uint32", "uint64") and isinstance(args[1], Const):
            args = _unwrapped(args[0]), args[1]  # TileLang makes x + y // 4 of (4 * x + y) // 4
        if name == "bitwise_and":
            args = _masked(args[0], args[1]), _masked(args[1], args[0])
        if name == "cast" and dtype == "float8_e8m0fnu" != args[0].dtype:
            raise Unsupported("a conversion to float8_e8m0fnu")
        if name == "cast" and args[0].dtype == "tfloat32" != dtype:
            args = (Op("from_tf32", args, "float32"),)
        elif name == "cast" and args[0].dtype != "tfloat32" == dtype:
            return Op("to_tf32", (Op("cast", args, "float32"),), dtype)
        return Op(name, args, dtype, checked=self._needs_check(name, args, dtype, is_fast))

    def stored(self, value: Expr, target: Buffer) -> Expr:
        """A store converts its value, and keeps only the low bits of an integer."""
        if isinstance(value, Const) and target.dtype == "bool" and abs(value.value) < 1:
            return Const(False, "bool")  # TileLang makes an integer of it first
        is_plain = target.dtype in _SHORT_FLOATS and value.dtype not in ("float64", "tfloat32")
        if value.dtype != target.dtype and not is_plain:
            return self.operation("cast", (value,), target.dtype)
        if "int" not in target.dtype:
            return value
        # nvcc follows a value through registers, and there it may reason that a signed sum cannot have wrapped.
        is_cut_short = target.allocation.scope == "global" or numpy_type(target.dtype).itemsize < 4
        return _wrapping(value) if is_cut_short else value

    def _needs_check(self, name: str, args: tuple[Expr, ...], dtype: str, is_fast: bool) -> bool:
        if name in undefined.ORDERINGS:
            low, high = args if name == "le" else args[::-1]
            return is_float(low.dtype) and low == Const(0, low.dtype) and self._is_never_negative(high)
        if name == "ne":
            return args[0].dtype.endswith("float16")
        if "int" not in dtype:
            return name in undefined.WAVES and is_fast and dtype != "float64"
        kind, last = numpy_type(dtype), args[-1]
        if name == "cast":
            return is_float(last.dtype) and kind.itemsize < 4
        if name in undefined.DIVISIONS:
            return not (isinstance(last, Const) and last.value > 0)
        if name in undefined.SHIFTS and not (isinstance(last, Const) and 0 <= last.value < 8 * kind.itemsize):
            return True
        return undefined.may_overflow(name, kind) and (kind.itemsize < 4 or any(map(self.is_unbounded, args)))

    def _is_never_negative(self, expr: Expr) -> bool:
        if isinstance(expr, Op):
            return expr.name.startswith("exp") or (expr.name == "mul" and expr.args[0] == expr.args[1])
        return isinstance(expr, Var) and expr in self.never_negative

    def is_unbounded(self, expr: Expr) -> bool:
        """Whether it is data, and not an index or a size."""
        if isinstance(expr, Op):
            return expr.name == "shift_left" or any(map(self.is_unbounded, expr.args))
        if isinstance(expr, Const):
            return abs(expr.value) > _LARGEST_SIZE
        return isinstance(expr, Load) or expr in self.unbounded


def _unwrapped(expr: Expr) -> Expr:
    if isinstance(expr, Op) and expr.name in undefined.RING:
        return replace(expr, args=tuple(map(_unwrapped, expr.args)), checked=True)
    return expr


def _masked(expr: Expr, mask: Expr) -> Expr:
    """A short integer may overflow, if a mask then drops the bits that it has no room for."""
    if not (isinstance(expr, Op) and isinstance(mask, Const)):
        return expr
    if expr.name == "cast" and "int" in expr.args[0].dtype:
        return replace(expr, args=(_masked(expr.args[0], mask),))
    bits = 8 * numpy_type(expr.dtype).itemsize
    return _wrapping(expr) if bits < 32 and 0 <= mask.value < 2**bits else expr


def _wrapping(expr: Expr) -> Expr:
    if isinstance(expr, Op) and expr.checked and expr.name in ("shift_left", "bitwise_not"):
        return replace(expr, wraps=True)
    if isinstance(expr, Op) and expr.name in undefined.RING:
        return replace(expr, args=tuple(map(_wrapping, expr.args)), checked=False)
    return expr
