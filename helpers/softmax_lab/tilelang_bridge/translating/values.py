"""Expressions. A vector is translated once for each of its lanes."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

from ...simulator import program as ir
from ...simulator.arithmetic import ACROSS_THREADS, OPERATIONS
from ...simulator.number_types import NARROW, bit_width, numpy_type
from ..thread_values import BINARY, kind_of
from ..tracing import Traced
from . import threads
from .buffers import Buffers, callee, flattened, formula
from .copies import Copies
from .folding import Folder
from .launch_state import LaunchState

Result = TypeVar("Result")

_RENAMED = {"likely": "cast", "__ldg": "cast", "ieee_fmaf": "fma", "fmul": "ieee_mul", "abs2": "fabs"}
_RENAMED |= {
    "add2": "ieee_add",
    "sub2": "ieee_sub",
    "mul2": "ieee_mul",
    "fma2": "fma",
    "max2": "max",
    "min2": "min",
}
_ON_ANY_TYPE = {"cast", "select", "eq", "ne", "lt", "le", "gt", "ge"}
_MOST_TESTED = 1024  # elements, by T.any_of and T.all_of


class Values(Buffers):
    def __init__(self, traced: Traced, arch: str) -> None:
        super().__init__(traced)
        self.traced, self.arch = traced, arch
        self.folder = Folder(self.analyzer, self.checks)
        self.copies = Copies(traced, arch, self.semantics.guarded, self.checks)
        self.launch_state = LaunchState()
        self.in_launch = False
        self.undefined: set[ir.Var] = set()  # used in a launch before anything gave them a value
        self.lane: int | None = None
        self.vectors: dict[Any, list[ir.Expr]] = {}
        # What has to run before this statement, for its values: atomics, and draws of random numbers.
        self.hoisted: list[ir.Statement] = []
        self.previous_values: dict[Any, list[ir.Expr]] = {}  # theirs, by call and by lane

    @abstractmethod
    def atomic_value(self, call: Any) -> list[ir.Expr]: ...

    @abstractmethod
    def random_number(self) -> ir.Expr: ...

    def store(
        self, place: ir.Load, value: ir.Expr, atomic: str | None = None, previous: ir.Var | None = None
    ) -> ir.Store:
        self.launch_state.stored.add(place.buffer.allocation)
        if atomic:
            self.require_arithmetic(place.dtype)
        stored = self.checks.stored(value, place.buffer)
        return ir.Store(self.line, place.buffer, place.indices, stored, atomic, place.unguarded, previous)

    def value(self, node: Any) -> ir.Expr:
        return self.folded(node)[1]

    def folded(self, node: Any) -> tuple[Any, ir.Expr]:
        written = self.expr(node)
        if (
            not self.hoisted
            and self.folder.may_fold(written)
            and (simpler := self.folder.folded(node)) is not node
        ):
            return simpler, self.expr(simpler)
        return node, written

    def in_lane(self, lane: int, translate: Callable[[Any], Result], node: Any) -> Result:
        outer, self.lane = self.lane, lane
        result, self.lane = translate(node), outer
        return result

    def unconditional(self, translate: Callable[[Any], Result], node: Any) -> Result:
        """For what may not be evaluated, or more than once: nothing can be hoisted out of it."""
        before, result = len(self.hoisted), translate(node)
        if len(self.hoisted) > before:
            raise self.refuse(
                "an atomic or a random number in a loop's head, or in one side of a choice between values"
            )
        return result

    def operation(self, name: str, args: tuple[ir.Expr, ...], node: Any, is_fast: bool = False) -> ir.Op:
        node_type = self.dtype(node)
        if name not in _ON_ANY_TYPE and args[0].dtype == node_type == "tfloat32":
            wide = tuple(self.checks.operation("cast", (each,), "float32") for each in args)
            return self.checks.operation(
                "cast", (self.checks.operation(name, wide, "float32", is_fast),), node_type
            )
        if name not in _ON_ANY_TYPE:
            self.require_arithmetic(args[0].dtype)
        return self.checks.operation(name, args, node_type, is_fast)

    def require_arithmetic(self, dtype: str) -> None:
        """The narrow types are for storing and for T.gemm."""
        if dtype == "tfloat32" or numpy_type(dtype) in NARROW:
            raise self.refuse(f"arithmetic in {dtype}")

    def expr(self, node: Any) -> ir.Expr:
        kind = kind_of(node)
        if isinstance(node, int | float):  # annotations hold plain numbers
            return ir.Const(node, "float64")
        if kind in ("Var", "SizeVar") and node not in self.vectors:
            if node not in self.variables and self.in_launch:
                self.undefined.add(self.var(node))
            return self.variables.get(node) or self.var(node)
        if kind in ("IntImm", "FloatImm"):
            return ir.Const(node.value, self.dtype(node))
        if kind == "BufferLoad":
            return self.load(node)
        if kind in BINARY:
            return self.binary(kind, node)
        if kind == "Not":
            return ir.Op("not", (self.expr(node.a),), "bool")
        if kind == "Cast":
            if node.annotations:
                raise self.refuse("a cast with its own rounding or saturation")
            return self.operation("cast", (self.expr(node.value),), node)
        if kind == "Select":
            return self.choice(node, node.condition, node.true_value, node.false_value)
        if kind == "Call":
            return self.call(node)
        return self.of_vector(kind, node)

    def binary(self, kind: str, node: Any) -> ir.Expr:
        first = self.expr(node.a)
        args = first, self.unconditional(self.expr, node.b) if kind in ("And", "Or") else self.expr(node.b)
        if kind == "Mul" and args == (ir.Const(math.inf, first.dtype), ir.Const(-1, first.dtype)):
            return ir.Const(-math.inf, self.dtype(node))
        if kind in ("Add", "Sub", "Mul") and node.dtype == "bool":
            raise self.refuse("arithmetic on bool")
        divisor = args[1].value if kind in ("FloorDiv", "FloorMod") and isinstance(args[1], ir.Const) else 0
        if divisor < 0 and not self.checks.is_unbounded(first):
            raise self.refuse("// or % of an index by a negative number, which TileLang simplifies wrongly")
        return self.operation(kind.lower(), args, node)

    def choice(self, node: Any, condition: Any, *sides: Any) -> ir.Expr:
        return ir.Op(
            "select", (self.expr(condition), *self.unconditional(self.exprs, sides)), self.dtype(node)
        )

    def of_vector(self, kind: str, node: Any) -> ir.Expr:
        if kind == "Shuffle":
            lanes = [(each, lane) for each in node.vectors for lane in range(each.dtype.lanes)]
            vector, lane = lanes[int(node.indices[self.own_lane(node)])]
            return self.in_lane(lane, self.expr, vector)
        if kind == "Broadcast":
            return self.expr(node.value)
        if kind == "Ramp":
            return formula(
                "add", self.expr(node.base), formula("mul", self.expr(node.stride), self.own_lane(node))
            )
        if node in self.vectors:
            return self.vectors[node][self.own_lane(node)]
        raise self.refuse(f"the expression {kind}")

    def own_lane(self, node: Any) -> int:
        if node.dtype.lanes == 1:
            return 0
        if self.lane is None:
            raise self.refuse("a slice used as one value")
        return self.lane

    def call(self, node: Any) -> ir.Expr:
        name, args = callee(node), list(node.args)
        if node.op.name.endswith("_extern"):
            raise self.refuse(f"the external function {name}")
        if name == "infinity":
            return ir.Const(math.inf, self.dtype(node))
        if name == "large_uint_imm":
            return ir.Const(int(args[1]) << 32 | int(args[0]), self.dtype(node))
        if name == "if_then_else":
            if kind_of(known := self.folder.decided(args[0])) == "IntImm":
                return self.expr(args[1 if known.value else 2])
            return self.choice(node, *args)
        if name == "reinterpret":
            return self.reinterpreted(node, args[0])
        if name in ("any_of", "all_of"):
            return self.any_or_all(name, *args)
        if name.startswith("atomic_"):
            if node not in self.previous_values:
                self.previous_values[node] = self.atomic_value(node)
            return self.previous_values[node][self.own_lane(node)]
        if name == "rng_rand":
            if node not in self.previous_values:
                self.previous_values[node] = [self.random_number()]
            return self.previous_values[node][0]
        if name.startswith("clc_"):
            return ir.Const(0, self.dtype(node))  # no block is ever cancelled; see `barriers`
        if name in threads.VALUES:
            return threads.VALUES[name](self.launch_state, self.expr, node, self.dtype(node))
        if (
            name.startswith("ieee_")
            and kind_of(args[-1]) == "StringImm"
            and (rounding := args.pop().value) != "rn"
        ):
            raise self.refuse(f"T.{name} with the rounding {rounding}")
        is_fast = name.startswith("__") or self.semantics.fast_math
        own_name = _RENAMED.get(name, name.removeprefix("__"))
        if own_name not in OPERATIONS.keys() | ACROSS_THREADS:
            raise self.refuse(f"T.{name}")
        return self.operation(own_name, self.exprs(args), node, is_fast)

    def reinterpreted(self, node: Any, source: Any) -> ir.Expr:
        dtype, lane = self.dtype(node), self.own_lane(node)
        own, other = (bit_width(numpy_type(each)) for each in (dtype, self.dtype(source)))
        if own < other:
            whole, place = divmod(lane, other // own)
            return ir.Op("bit_field", (self.in_lane(whole, self.expr, source), ir.Const(place)), dtype)
        lanes = range(lane * own // other, (lane + 1) * own // other)
        return ir.Op("reinterpret", tuple(self.in_lane(each, self.expr, source) for each in lanes), dtype)

    def any_or_all(self, name: str, pointer: Any, count: Any) -> ir.Expr:
        if kind_of(count := self.analyzer.simplify(count)) != "IntImm" or count.value > _MOST_TESTED:
            raise self.refuse(f"T.{name} over more than {_MOST_TESTED:,} elements, or over no fixed number")
        places = self.run_from(flattened(self.pointee(pointer)), count.value)
        tests = [ir.Op("cast", (each,), "bool") for each in places]
        while len(tests) > 1:  # in pairs, to keep the formula shallow
            tests = [*tests[2:], ir.Op("or" if name == "any_of" else "and", (tests[0], tests[1]), "bool")]
        return tests[0]
