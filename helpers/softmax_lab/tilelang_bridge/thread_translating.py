"""From the IR that TileLang turns into CUDA to a `ThreadLaunch`."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from ..simulator import program as ir
from ..simulator.arithmetic import OPERATIONS
from ..thread_program import program as thread
from ..thread_program.program import UNKNOWN, WARP, Space, TensorMap
from ..thread_program.simplifying import simplified, variables_in
from .source_lines import SourceLines, loaded_in, nodes, own_line

Kind = Literal["load", "store", "atomic"]

_BINARY = {"Add", "Sub", "Mul", "Div", "Mod", "FloorDiv", "FloorMod", "Min", "Max", "And", "Or"}
_BINARY |= {"EQ", "NE", "LT", "LE", "GT", "GE"}
_INTEGER_CALLS = {"shift_left", "shift_right", "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not"}
_BLOCK_BARRIERS = ("cluster_sync", "cluster_wait", "sync_grid", "syncthreads_")
_WIDEST_ACCESS = 16
_UNROLLED = 3
_AXES = ("x", "y", "z")


class _Pointer(NamedTuple):
    space: Space
    buffer: str
    address: ir.Expr
    itemsize: int


def _kind(node: Any) -> str:
    return type(node).__name__


def _callee(call: Any) -> str:
    name = str(getattr(call.op, "name", "")).rpartition(".")[2]
    return str(call.args[0].value) if name.endswith("_extern") else name.removeprefix("__")


def _bytes(dtype: Any) -> int:
    return max(1, int(dtype.bits) * int(dtype.lanes) // 8)


def _is_integer(node: Any) -> bool:
    return str(node.dtype).startswith(("int", "uint", "bool"))


def _op(name: str, *args: ir.Expr) -> ir.Expr:
    if name not in ("and", "or") and any(arg is UNKNOWN for arg in args):
        return UNKNOWN
    if name in OPERATIONS and all(isinstance(arg, ir.Const) for arg in args):
        with np.errstate(all="ignore"):
            return ir.Const(int(OPERATIONS[name](*(np.int64(arg.value) for arg in args))))  # type: ignore[union-attr]
    return ir.Op(name, args, "int64")


def _advanced(address: ir.Expr, index: ir.Expr, itemsize: int) -> ir.Expr:
    offset = _op("mul", index, ir.Const(itemsize))
    return offset if address == ir.Const(0) else _op("add", address, offset)


class ThreadTranslator:
    """Translates one kernel function. `numbers` and `tensors` give its parameters by name."""

    def __init__(
        self,
        numbers: Mapping[str, int],
        tensors: Mapping[str, Space] | None = None,
        tensor_maps: Mapping[str, TensorMap] | None = None,
        lines: SourceLines | None = None,
    ) -> None:
        self.lines = lines
        self.numbers, self.tensors, self.tensor_maps = numbers, tensors or {}, tensor_maps or {}
        self.variables: dict[Any, ir.Expr] = {}
        self.pointers: dict[Any, tuple[Space, ir.Expr]] = {}
        self.scalars: dict[Any, ir.Var] = {}  # a thread's own integers
        self.read_only: set[Any] = set()
        self.axes = {
            f"{index}Idx.{axis}": (ir.Var(axis), 1) for index in ("block", "thread") for axis in _AXES
        }
        self.allocated: Counter[str] = Counter()
        self.producers = 0
        self.line = ir.Line(0)
        self.emitted: list[ir.Statement] = []
        self.work: Counter[tuple[str, str]] = Counter()

    def launch(self, name: str, function: Any, line: ir.Line) -> thread.ThreadLaunch:
        for parameter in function.params:
            if str(parameter.dtype) == "handle" and parameter.name not in self.tensor_maps:
                unsized = Space(str(parameter.name), "global", None)
                self.pointers[parameter] = self.tensors.get(parameter.name, unsized), ir.Const(0)
        self.read_only = {
            function.params[int(each)] for each in function.attrs.get("tl.readonly_param_indices", ())
        }
        self.line = line
        body = simplified(self.body(function.body))
        (block_vars, grid), (thread_vars, threads) = (
            zip(*(self.axes[f"{index}Idx.{axis}"] for axis in _AXES), strict=True)
            for index in ("block", "thread")
        )
        return thread.ThreadLaunch(
            line,
            name,
            block_vars,
            grid,
            thread_vars,
            threads,
            tuple(int(size) for size in function.attrs.get("cluster_dims", (1, 1, 1))),
            self.producers,
            self.allocated["shared.dyn"],
            self.allocated["shared"] + self.allocated["shared.barrier"],
            self.allocated["local"],
            body,
        )

    def number(self, node: Any) -> int:
        value = self.value(node)
        if not isinstance(value, ir.Const):
            raise ir.Unsupported(f"the size `{node}`, which no input's shape gives", self.line or None)
        return int(value.value)

    def value(self, node: Any, lane: int = 0) -> ir.Expr:
        """An integer's value, in one lane of a vector."""
        kind = _kind(node)
        if not _is_integer(node):
            return UNKNOWN
        if kind in ("Var", "SizeVar"):
            known = self.variables.get(node)
            return known or (ir.Const(self.numbers[node.name]) if node.name in self.numbers else UNKNOWN)
        if kind == "IntImm":
            return ir.Const((node.value + 2**63) % 2**64 - 2**63)
        if kind in _BINARY:
            return _op(kind.lower(), self.value(node.a, lane), self.value(node.b, lane))
        if kind == "Not":
            return _op("not", self.value(node.a, lane))
        if kind in ("Cast", "Broadcast"):
            return self.value(node.value, lane)
        if kind == "Ramp":
            base = self.value(node.base)
            return _advanced(base, self.value(node.stride), lane) if lane else base
        if kind == "Select":
            parts = (node.condition, node.true_value, node.false_value)
            return _op("select", *(self.value(each, lane) for each in parts))
        if kind == "BufferLoad":
            if (data := node.buffer.data) in self.read_only:
                return thread.Element(
                    "element", (self.value(node.indices[0], lane),), "int64", str(data.name)
                )
            return self.scalars.get(data, UNKNOWN)
        return self.call_value(node, lane) if kind == "Call" else UNKNOWN

    def call_value(self, call: Any, lane: int) -> ir.Expr:
        name, own = _callee(call), self.axes["threadIdx.x"][0]
        if name in _INTEGER_CALLS or name == "if_then_else":
            return _op(
                name.replace("if_then_else", "select"), *(self.value(each, lane) for each in call.args)
            )
        if name == "likely":
            return self.value(call.args[0], lane)
        if name == "tl_shuffle_elect":
            return _op("eq", _op("floormod", own, ir.Const(int(call.args[0]) or 2**20)), ir.Const(0))
        if name in ("get_lane_idx", "get_warp_idx", "get_warp_idx_sync"):
            return _op("floormod" if "lane" in name else "floordiv", own, ir.Const(WARP))
        return UNKNOWN

    def collect(self, translate: Callable[[], None]) -> ir.Body:
        outer, self.emitted = self.emitted, []
        translate()
        body, self.emitted = tuple(self.emitted), outer
        return body

    def body(self, node: Any) -> ir.Body:
        return () if node is None else self.collect(lambda: self.statement(node))

    def statement(self, node: Any) -> None:
        kind = _kind(node)
        self.line = own_line(node) or self.likely_line(node)
        if kind == "SeqStmt":
            for each in node.seq:
                self.statement(each)
        elif kind == "AttrStmt":
            self.attribute(node)
            self.statement(node.body)
        elif kind == "AllocBuffer":
            self.allocate(node.buffer)
        elif kind == "Bind":
            self.bind(node.var, node.value)
        elif kind == "BufferStore":
            self.effects_of_statement(node.value, node)
            if node.buffer.data in self.scalars:
                self.emitted.append(
                    thread.Assign(self.line, self.scalars[node.buffer.data], self.value(node.value))
                )
        elif kind == "Evaluate":
            self.effects_of_statement(node.value)
        elif kind in ("IfThenElse", "While", "For"):
            self.emitted.append(self.control(node, self.line))

    def likely_line(self, node: Any) -> ir.Line:
        if self.lines and _kind(node) == "BufferStore":
            return self.lines.guess({str(node.buffer.data.name)}, loaded_in(node), self.line)
        if self.lines and _kind(node) == "Evaluate":
            named = {str(each.name) for each in nodes(node, "Var")}
            named |= {self.tensor_maps[each].space.name for each in named if each in self.tensor_maps}
            return self.lines.guess(named, named, self.line)
        return self.line

    def control(self, node: Any, line: ir.Line) -> ir.Statement:
        if _kind(node) == "For":
            self.effects_of_statement(node.extent)
            var = self.variables[node.loop_var] = ir.Var(str(node.loop_var.name))
            start, extent, body = self.value(node.min), self.value(node.extent), self.body(node.body)
            line = own_line(node) or (body[0].line if body else line)
            return thread.Loop(line, var, start, extent, body, int(node.kind) == _UNROLLED)
        self.effects_of_statement(node.condition)
        if _kind(node) == "While":
            body = self.body(node.body)
            return ir.While(body[0].line if body else line, self.value(node.condition), body)
        return ir.If(line, self.value(node.condition), self.body(node.then_case), self.body(node.else_case))

    def attribute(self, node: Any) -> None:
        if node.attr_key == "thread_extent":
            var = self.variables[node.node.var] = self.axes[node.node.thread_tag][0]
            self.axes[node.node.thread_tag] = var, self.number(node.value)
        elif node.attr_key == "kWarpSpecializationScope":
            self.producers = int(node.node[0])

    def allocate(self, buffer: Any) -> None:
        scope, elements = buffer.scope(), math.prod(map(self.number, buffer.shape))
        self.allocated[scope] += elements * _bytes(buffer.dtype)
        if scope in ("shared", "shared.dyn"):
            space = Space(str(buffer.name), "shared", elements * _bytes(buffer.dtype))
            self.pointers[buffer.data] = space, ir.Const(0)
        elif scope in ("local", "local.var") and elements == 1 and _is_integer(buffer):
            self.scalars[buffer.data] = ir.Var(str(buffer.name))
            self.emitted.append(ir.Let(self.line, self.scalars[buffer.data], ir.Const(0)))

    def bind(self, var: Any, value: Any) -> None:
        if str(var.dtype) == "handle":
            if pointer := self.pointer(value):
                self.pointers[var] = pointer.space, pointer.address
            return
        self.effects_of_statement(value)
        if var.dtype.lanes == 1 and (known := self.value(value)) is not UNKNOWN:
            if variables_in(known) & set(self.scalars.values()):  # those may change before it is used
                self.emitted.append(ir.Let(self.line, named := ir.Var(str(var.name)), known))
                known = named
            self.variables[var] = known

    def pointer(self, node: Any, lane: int = 0) -> _Pointer | None:
        """Where an element or a pointer is, unless that is in a thread's own memory."""
        name = _callee(node) if _kind(node) == "Call" else _kind(node)
        if name in ("BufferLoad", "BufferStore"):
            data, itemsize, index = node.buffer.data, _bytes(node.buffer.dtype), node.indices[0]
        elif name == "tvm_access_ptr":
            data, itemsize, index = node.args[1], _bytes(node.args[0].dtype), node.args[2]
        elif name == "handle_add_byte_offset":
            data, itemsize, index = node.args[0], 1, node.args[1]
        else:
            return self.pointer(node.args[0]) if name == "address_of" else None
        if data not in self.pointers:
            return None
        space, start = self.pointers[data]
        return _Pointer(space, str(data.name), _advanced(start, self.value(index, lane), itemsize), itemsize)

    def access(self, at: _Pointer | None, kind: Kind, width: int, route: Any = "plain") -> None:
        for offset in range(0, width, _WIDEST_ACCESS) if at else ():
            assert at
            address = _op("add", at.address, ir.Const(offset)) if offset else at.address
            part = min(width, _WIDEST_ACCESS)
            self.emitted.append(
                thread.Access(self.line, at.space, at.buffer, kind, address, part, at.itemsize, route)
            )

    def element_access(self, node: Any, kind: Kind) -> None:
        index, itemsize = node.indices[0], _bytes(node.buffer.dtype)
        self.effects(index, counted=False)
        if _kind(index) == "Ramp" and self.value(index.stride) == ir.Const(1):
            self.access(self.pointer(node), kind, itemsize * index.dtype.lanes)
        else:
            for lane in range(index.dtype.lanes):
                self.access(self.pointer(node, lane), kind, itemsize)

    def effects_of_statement(self, value: Any, store: Any = None) -> None:
        self.effects(value)
        if self.work:
            operations = tuple((name, dtype, count) for (name, dtype), count in self.work.items() if count)
            self.emitted.append(thread.Work(self.line, operations))
            self.work = Counter()
        if store is not None:
            self.element_access(store, "store")

    def count(self, name: str, node: Any, times: float = 1) -> None:
        self.work[name, re.sub(r"x\d+$", "", str(node.dtype))] += times * node.dtype.lanes

    def effects(self, node: Any, counted: bool = True) -> None:
        """Emit an expression's accesses and barriers, and count its arithmetic unless it is an index's."""
        kind = _kind(node)
        if kind == "BufferLoad":
            self.element_access(node, "load")
        elif kind == "Call":
            self.call_effects(node, counted)
        elif kind == "Select":
            self.choice(node, node.condition, node.true_value, node.false_value, counted)
        else:
            parts = ("a", "b") if kind in _BINARY else _OPERANDS.get(kind, ())
            for part in parts:
                self.effects(getattr(node, part), counted)
            if counted and kind in ("Add", "Sub") and "Mul" in (_kind(node.a), _kind(node.b)):
                self.count("mul", node, -1)  # nvcc makes one instruction of the two
                self.count("fma", node)
            elif counted and (kind in _BINARY or kind == "Cast"):
                self.count(kind.lower(), node)

    def choice(self, node: Any, condition: Any, yes: Any, no: Any, counted: bool) -> None:
        self.effects(condition, counted=False)
        self.count("select", node, counted)
        then, otherwise = (self.collect(lambda side=side: self.effects(side, counted)) for side in (yes, no))  # type: ignore[misc]
        if then or otherwise:
            self.emitted.append(ir.If(self.line, self.value(condition), then, otherwise))

    def call_effects(self, call: Any, counted: bool) -> None:
        name, args = _callee(call), list(call.args)
        if name == "if_then_else":
            self.choice(call, args[0], args[1], args[2], counted)
            return
        if name == "address_of":
            self.effects(args[0].indices[0], counted=False)
            return
        is_value = str(call.dtype) not in ("handle", "void", "") and name != "infinity"
        for each in args:
            self.effects(each, counted and is_value)
        if not self.instruction(name, call, args) and counted and is_value and args:
            self.count(name, call)

    def instruction(self, name: str, call: Any, args: list[Any]) -> bool:
        """Emit what a call does to memory or to other threads. False for plain arithmetic."""
        if name == "tvm_storage_sync" or name == "sync_warp" or name.startswith(_BLOCK_BARRIERS):
            within_warp = name == "sync_warp" or (name == "tvm_storage_sync" and args[0].value == "warp")
            # `T.sync_threads()` names the scope "shared", and the barriers that TileLang adds mostly "shared.dyn".
            plain = name == "tvm_storage_sync" and [str(getattr(each, "value", "")) for each in args] == [
                "shared"
            ]
            written = self.lines.barrier_from(self.line) if plain and self.lines else None
            self.emitted.append(
                thread.Barrier(written or self.line, "warp" if within_warp else "block", bool(written))
            )
        elif name in ("loop_break", "break_loop", "continue_loop"):
            self.emitted.append(ir.Jump(self.line, "continue" if name == "continue_loop" else "break"))
        elif found := re.match(r"tl::AllReduce<[^,]+, (\d+), (\d+)", name):
            self.across_threads(call, int(found[1]), int(found[2]))
        elif name.startswith(("shfl", "tvm_warp_shuffle", "warp_reduce")):
            self.across_threads(call, WARP if name.startswith("warp_reduce") else 2, 1)
        elif found := re.match(r"atomic_(?!load|store)[a-z]+?(?:x(\d))?_", name):
            if target := self.pointer(args[0]):
                self.access(target, "atomic", target.itemsize * int(found[1] or 1))
        elif name == "ptx_cp_async":
            self.asynchronous_copy(call, args)
        elif name in ("ptx_ldmatrix", "ptx_stmatrix"):
            rows = self.collect(
                lambda: self.access(self.pointer(args[2]), "load" if "ld" in name else "store", 16, "matrix")
            )
            lane = _op("floormod", self.axes["threadIdx.x"][0], ir.Const(WARP))
            self.emitted.append(ir.If(self.line, _op("lt", lane, ir.Const(8 * int(args[1]))), rows, ()))
        elif name in ("tma_load", "tma_store"):
            self.bulk_copy(name, args)
        elif name.startswith(("ptx_mma", "ptx_wgmma")):
            self.matrix_product(name, args)
        elif call.op.name.endswith("_extern") and any(str(each.dtype) == "handle" for each in args[1:]):
            self.work[thread.EXTERNAL, name] += 1
        else:
            return False
        return True

    def across_threads(self, call: Any, span: int, stride: int) -> None:
        """A reduction among every `stride`-th of `span` threads. Past one warp, it has two barriers of its own."""
        self.work["shuffle", "float32"] += round(math.log2(span / stride))
        reaches: tuple[Any, ...] = ("block", "block") if span > WARP else ("warp",)
        self.emitted += [thread.Barrier(self.line, reach) for reach in reaches]

    def asynchronous_copy(self, call: Any, args: list[Any]) -> None:
        target, source = self.pointer(args[0]), self.pointer(args[1])
        if not (target and source):
            return
        width = self.number(args[2]) * (source.itemsize if call.op.name.startswith("tl.") else 1)
        load = self.collect(lambda: self.access(source, "load", width, "async"))
        self.emitted += (ir.If(self.line, self.value(args[3]), load, ()),) if len(args) > 3 else load
        self.access(target, "store", width, "async")

    def bulk_copy(self, name: str, args: list[Any]) -> None:
        kind: Kind = "load" if name == "tma_load" else "atomic" if int(args[-2]) else "store"
        if _kind(args[0]) == "Var":
            tensor, first = self.tensor_maps[args[0].name], 3 if kind == "load" else 2
            corner = tuple(self.value(each) for each in args[first : first + len(tensor.box)])
        else:  # one run of bytes, which needs no tensor map
            start, length = (args[1], args[3]) if kind == "load" else (args[0], args[2])
            at = self.pointer(start)
            assert at
            shape, box = (at.space.size or 2**62) // at.itemsize, self.number(length) // at.itemsize
            tensor = TensorMap(at.space, (shape,), (at.itemsize,), (box,))
            corner = (_op("floordiv", at.address, ir.Const(at.itemsize)),)
        self.emitted.append(thread.BulkCopy(self.line, tensor.space, tensor.space.name, kind, tensor, corner))

    def matrix_product(self, name: str, args: list[Any]) -> None:
        words = [str(each.value) for each in args if _kind(each) == "StringImm"]
        shape = next(found for word in words if (found := re.fullmatch(r"m(\d+)n(\d+)k(\d+)", word)))
        operand = next(word for word in words[words.index(shape[0]) + 1 :] if word not in ("row", "col"))
        threads = 4 * WARP if "wgmma" in name else WARP
        self.work["multiply_add", operand] += math.prod(map(int, shape.groups())) // threads


_OPERANDS = {
    "Not": ("a",),
    "Cast": ("value",),
    "Broadcast": ("value",),
    "Ramp": ("base", "stride"),
    "Let": ("value", "body"),
}
