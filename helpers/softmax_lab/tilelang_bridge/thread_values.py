"""The integers and pointers of a lowered kernel, as expressions in the block, the thread and the loops."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..simulator import program as ir
from ..simulator.arithmetic import OPERATIONS
from ..simulator.warps import WARP
from ..thread_program import program as thread
from ..thread_program.program import UNKNOWN, Space

BINARY = {"Add", "Sub", "Mul", "Div", "Mod", "FloorDiv", "FloorMod", "Min", "Max", "And", "Or"}
BINARY |= {"EQ", "NE", "LT", "LE", "GT", "GE"}
_INTEGER_CALLS = {"shift_left", "shift_right", "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not"}
AXES = ("x", "y", "z")


class Pointer(NamedTuple):
    space: Space
    buffer: str
    address: ir.Expr
    bits: int  # of an element

    @property
    def itemsize(self) -> int:
        return max(1, self.bits // 8)


def kind_of(node: Any) -> str:
    return type(node).__name__


def callee(call: Any) -> str:
    name = str(getattr(call.op, "name", "")).rpartition(".")[2]
    return str(call.args[0].value) if name.endswith("_extern") else name.removeprefix("__")


def _bits_of(dtype: Any) -> int:
    return (8 if str(dtype).startswith("bool") else int(dtype.bits)) * int(dtype.lanes)


def bytes_of(dtype: Any, elements: int = 1) -> int:
    return -(-_bits_of(dtype) * elements // 8)


def is_integer(node: Any) -> bool:
    return str(node.dtype).startswith(("int", "uint", "bool"))


def operation(name: str, *args: ir.Expr) -> ir.Expr:
    if name not in ("and", "or") and any(arg is UNKNOWN for arg in args):
        return UNKNOWN
    if name in OPERATIONS and all(isinstance(arg, ir.Const) for arg in args):
        with np.errstate(all="ignore"):
            return ir.Const(int(OPERATIONS[name](*(np.int64(arg.value) for arg in args))))  # type: ignore[union-attr]
    return ir.Op(name, args, "int64")


def _advanced(address: ir.Expr, index: ir.Expr, itemsize: int) -> ir.Expr:
    offset = operation("mul", index, ir.Const(itemsize))
    return offset if address == ir.Const(0) else operation("add", address, offset)


class ThreadValues:
    """`numbers` gives the sizes and integer arguments by name."""

    def __init__(self, numbers: Mapping[str, int]) -> None:
        self.numbers = numbers
        self.variables: dict[Any, ir.Expr] = {}
        self.pointers: dict[Any, tuple[Space, ir.Expr]] = {}
        self.scalars: dict[Any, ir.Var] = {}  # a thread's own integers
        self.read_only: set[Any] = set()
        self.axes = {
            f"{index}Idx.{axis}": (ir.Var(axis), 1) for index in ("block", "thread") for axis in AXES
        }
        self.line = ir.Line(0)

    def number(self, node: Any) -> int:
        value = self.value(node)
        if not isinstance(value, ir.Const):
            raise ir.Unsupported(f"the size `{node}`, which no input's shape gives", self.line or None)
        return int(value.value)

    def value(self, node: Any, lane: int = 0) -> ir.Expr:
        """An integer's value, in one lane of a vector."""
        kind = kind_of(node)
        if not is_integer(node):
            return UNKNOWN
        if kind in ("Var", "SizeVar"):
            known = self.variables.get(node)
            return known or (ir.Const(self.numbers[node.name]) if node.name in self.numbers else UNKNOWN)
        if kind == "IntImm":
            return ir.Const((node.value + 2**63) % 2**64 - 2**63)
        if kind in BINARY:
            return operation(kind.lower(), self.value(node.a, lane), self.value(node.b, lane))
        if kind == "Not":
            return operation("not", self.value(node.a, lane))
        if kind in ("Cast", "Broadcast"):
            return self.value(node.value, lane)
        if kind == "Ramp":
            base = self.value(node.base)
            return _advanced(base, self.value(node.stride), lane) if lane else base
        if kind == "Select":
            parts = (node.condition, node.true_value, node.false_value)
            return operation("select", *(self.value(each, lane) for each in parts))
        if kind == "BufferLoad":
            if (data := node.buffer.data) in self.read_only:
                return thread.Element(
                    "element", (self.value(node.indices[0], lane),), "int64", str(data.name)
                )
            return self.scalars.get(data, UNKNOWN)
        return self.call_value(node, lane) if kind == "Call" else UNKNOWN

    def call_value(self, call: Any, lane: int) -> ir.Expr:
        name, own = callee(call), self.axes["threadIdx.x"][0]
        if name in _INTEGER_CALLS or name == "if_then_else":
            return operation(
                name.replace("if_then_else", "select"), *(self.value(each, lane) for each in call.args)
            )
        if name == "likely":
            return self.value(call.args[0], lane)
        if name == "tl_shuffle_elect":
            return operation(
                "eq", operation("floormod", own, ir.Const(int(call.args[0]) or 2**20)), ir.Const(0)
            )
        if name in ("get_lane_idx", "get_warp_idx", "get_warp_idx_sync"):
            return operation("floormod" if "lane" in name else "floordiv", own, ir.Const(WARP))
        return UNKNOWN

    def pointer(self, node: Any, lane: int = 0) -> Pointer | None:
        """Where an element or a pointer is, unless that is in a thread's own memory."""
        name = callee(node) if kind_of(node) == "Call" else kind_of(node)
        if name in ("BufferLoad", "BufferStore"):
            data, bits, index = node.buffer.data, _bits_of(node.buffer.dtype), node.indices[0]
        elif name == "tvm_access_ptr":
            data, bits, index = node.args[1], _bits_of(node.args[0].dtype), node.args[2]
        elif name == "handle_add_byte_offset":
            data, bits, index = node.args[0], 8, node.args[1]
        else:
            return self.pointer(node.args[0]) if name == "address_of" else None
        if data not in self.pointers:
            return None
        space, start = self.pointers[data]
        place = self.value(index, lane)
        if bits < 8:
            place = operation("floordiv", place, ir.Const(8 // bits))
        return Pointer(space, str(data.name), _advanced(start, place, max(1, bits // 8)), bits)
