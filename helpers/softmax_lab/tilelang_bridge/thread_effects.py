"""What a lowered expression does: its accesses to memory, its barriers and its arithmetic."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, Literal

from ..simulator import program as ir
from ..simulator.warps import WARP
from ..thread_program import program as thread
from ..thread_program.program import TensorMap
from .source_lines import SourceLines
from .thread_values import (
    BINARY,
    Pointer,
    ThreadValues,
    bytes_of,
    callee,
    kind_of,
    operation,
)

Kind = Literal["load", "store", "atomic"]

_BLOCK_BARRIERS = ("cluster_sync", "cluster_wait", "sync_grid", "syncthreads_")
_HANDOVERS = (
    "mbarrier_wait_parity",
    "ptx_arrive_barrier",
    "ptx_cp_async_barrier_noinc",
    "named_barrier_arrive",
)
_WITHIN_WARP = ("shfl", "tvm_warp_shuffle", "warp_reduce", "ballot", "any_sync", "all_sync")
_NOT_FOLLOWED = ("tma_load_", "tma_store_scatter")
_WIDEST_ACCESS = 16
_OPERANDS = {
    "Not": ("a",),
    "Cast": ("value",),
    "Broadcast": ("value",),
    "Ramp": ("base", "stride"),
    "Let": ("value", "body"),
}


def _has_memory_order(name: str, args: list[Any]) -> bool:
    """Whether it is an atomic by which blocks may hand data on."""
    return name.startswith(("atomic_load", "atomic_store")) or (
        name.startswith("atomic_") and len(args) > 2 and bool(getattr(args[2], "value", 0))
    )


class ThreadEffects(ThreadValues):
    def __init__(
        self, numbers: Mapping[str, int], tensor_maps: Mapping[str, TensorMap], lines: SourceLines
    ) -> None:
        super().__init__(numbers)
        self.tensor_maps, self.lines = tensor_maps, lines
        self.emitted: list[ir.Statement] = []
        self.blocks_meet = False
        self.work: Counter[tuple[str, str]] = Counter()

    def collect(self, translate: Callable[[], None]) -> ir.Body:
        outer, self.emitted = self.emitted, []
        translate()
        body, self.emitted = tuple(self.emitted), outer
        return body

    def access(self, at: Pointer | None, kind: Kind, width: int, route: Any = "plain") -> None:
        for offset in range(0, width, _WIDEST_ACCESS) if at else ():
            assert at
            address = operation("add", at.address, ir.Const(offset)) if offset else at.address
            part = min(width, _WIDEST_ACCESS)
            self.emitted.append(
                thread.Access(self.line, at.space, at.buffer, kind, address, part, at.itemsize, route)
            )

    def element_access(self, node: Any, kind: Kind) -> None:
        index, itemsize = node.indices[0], bytes_of(node.buffer.dtype)
        self.effects(index, counted=False)
        if kind_of(index) == "Ramp" and self.value(index.stride) == ir.Const(1):
            self.access(self.pointer(node), kind, bytes_of(node.buffer.dtype, index.dtype.lanes))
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
            if (
                store.value.dtype.bits * store.value.dtype.lanes == 4
            ):  # half a byte is stored by changing the whole
                self.element_access(store, "load")
            self.element_access(store, "store")

    def count(self, name: str, node: Any, times: float = 1) -> None:
        self.work[name, re.sub(r"x\d+$", "", str(node.dtype))] += times * node.dtype.lanes

    def effects(self, node: Any, counted: bool = True) -> None:
        """Emit an expression's accesses and barriers, and count its arithmetic unless it is an index's."""
        kind = kind_of(node)
        if kind == "BufferLoad":
            self.element_access(node, "load")
        elif kind == "Call":
            self.call_effects(node, counted)
        elif kind == "Select":
            self.choice(node, node.condition, node.true_value, node.false_value, counted)
        elif kind in ("And", "Or") and node.dtype.lanes == 1:
            self.short_circuit(node, counted)
        else:
            parts = ("a", "b") if kind in BINARY else _OPERANDS.get(kind, ())
            for part in parts:
                self.effects(getattr(node, part), counted)
            if counted and kind in ("Add", "Sub") and "Mul" in (kind_of(node.a), kind_of(node.b)):
                self.count("mul", node, -1)  # nvcc makes one instruction of the two
                self.count("fma", node)
            elif counted and (kind in BINARY or kind == "Cast"):
                self.count(kind.lower(), node)

    def short_circuit(self, node: Any, counted: bool) -> None:
        self.effects(node.a, counted)
        self.count(kind_of(node).lower(), node, counted)
        if second := self.collect(lambda: self.effects(node.b, counted)):
            sides = (second, ()) if kind_of(node) == "And" else ((), second)
            self.emitted.append(ir.If(self.line, self.value(node.a), *sides))

    def choice(self, node: Any, condition: Any, yes: Any, no: Any, counted: bool) -> None:
        self.effects(condition, counted=False)
        self.count("select", node, counted)
        then, otherwise = (self.collect(lambda side=side: self.effects(side, counted)) for side in (yes, no))  # type: ignore[misc]
        if then or otherwise:
            self.emitted.append(ir.If(self.line, self.value(condition), then, otherwise))

    def call_effects(self, call: Any, counted: bool) -> None:
        name, args = callee(call), list(call.args)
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
        self.blocks_meet |= name == "sync_grid" or _has_memory_order(name, args)
        if self.lines.has_own_barriers and (
            name in _HANDOVERS or (name == "tvm_storage_sync" and len(args) > 1)
        ):
            self.emitted.append(thread.Barrier(self.line, "handover"))
        elif name == "tvm_storage_sync" or name == "sync_warp" or name.startswith(_BLOCK_BARRIERS):
            within_warp = name == "sync_warp" or (name == "tvm_storage_sync" and args[0].value == "warp")
            # `T.sync_threads()` names the scope "shared", and the barriers that TileLang adds mostly "shared.dyn".
            plain = name == "tvm_storage_sync" and [str(getattr(each, "value", "")) for each in args] == [
                "shared"
            ]
            written = self.lines.barrier_from(self.line) if plain else None
            self.emitted.append(
                thread.Barrier(written or self.line, "warp" if within_warp else "block", bool(written))
            )
        elif name in ("loop_break", "break_loop", "continue_loop"):
            self.emitted.append(ir.Jump(self.line, "continue" if name == "continue_loop" else "break"))
        elif found := re.match(r"tl::AllReduce<[^,]+, (\d+), (\d+)", name):
            self.across_threads(call, int(found[1]), int(found[2]))
        elif name.startswith(_WITHIN_WARP):
            self.across_threads(call, WARP if name.startswith("warp_reduce") else 2, 1)
        elif found := re.match(r"atomic_[a-z]+?(?:x(\d))?_", name):
            if target := self.pointer(args[0]):
                self.access(target, "atomic", target.itemsize * int(found[1] or 1))
        elif name == "ptx_cp_async":
            self.asynchronous_copy(call, args)
        elif name in ("ptx_ldmatrix", "ptx_stmatrix"):
            rows = self.collect(
                lambda: self.access(self.pointer(args[2]), "load" if "ld" in name else "store", 16, "matrix")
            )
            lane = operation("floormod", self.axes["threadIdx.x"][0], ir.Const(WARP))
            self.emitted.append(ir.If(self.line, operation("lt", lane, ir.Const(8 * int(args[1]))), rows, ()))
        elif name in ("tma_load", "tma_store"):
            self.bulk_copy(name, args)
        elif name.startswith(("ptx_mma", "ptx_wgmma")):
            self.matrix_product(name, args)
        elif name.startswith(_NOT_FOLLOWED) or (
            call.op.name.endswith("_extern") and any(str(each.dtype) == "handle" for each in args[1:])
        ):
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
        width = self.number(args[2]) * (source.bits if call.op.name.startswith("tl.") else 8) // 8
        load = self.collect(lambda: self.access(source, "load", width, "async"))
        self.emitted += (ir.If(self.line, self.value(args[3]), load, ()),) if len(args) > 3 else load
        self.access(target, "store", width, "async")

    def bulk_copy(self, name: str, args: list[Any]) -> None:
        kind: Kind = "load" if name == "tma_load" else "atomic" if int(args[-2]) else "store"
        if kind_of(args[0]) == "Var":
            tensor, first = self.tensor_maps[args[0].name], 3 if kind == "load" else 2
            corner = tuple(self.value(each) for each in args[first : first + len(tensor.box)])
        else:  # one run of bytes, which needs no tensor map
            start, length = (args[1], args[3]) if kind == "load" else (args[0], args[2])
            at = self.pointer(start)
            assert at
            shape, box = (at.space.size or 2**62) // at.itemsize, self.number(length) // at.itemsize
            tensor = TensorMap(at.space, (shape,), (at.itemsize,), (box,))
            corner = (operation("floordiv", at.address, ir.Const(at.itemsize)),)
        self.emitted.append(thread.BulkCopy(self.line, tensor.space, tensor.space.name, kind, tensor, corner))

    def matrix_product(self, name: str, args: list[Any]) -> None:
        words = [str(each.value) for each in args if kind_of(each) == "StringImm"]
        shape = next(found for word in words if (found := re.fullmatch(r"m(\d+)n(\d+)k(\d+)", word)))
        operand = next(word for word in words[words.index(shape[0]) + 1 :] if word not in ("row", "col"))
        threads = 4 * WARP if "wgmma" in name else WARP
        self.work["multiply_add", operand] += math.prod(map(int, shape.groups())) // threads
