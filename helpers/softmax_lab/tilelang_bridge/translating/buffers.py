"""Names, types, buffers and places in them."""

import linecache
import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from ...simulator import program as ir
from ...simulator.checks import Checks
from ...simulator.number_types import bit_width, numpy_type
from .. import cuda_names
from ..options import semantics
from ..thread_values import kind_of
from ..tracing import Traced

_SCOPES: dict[str, Any] = {
    "global": "global",
    **dict.fromkeys(("shared", "shared.dyn", "shared.tmem"), "shared"),
    **dict.fromkeys(("local.fragment", "local.reducer"), "fragment"),
    **dict.fromkeys(("local", "local.var"), "thread"),
}
_RENAMED_TYPES = {"custom[tfloat32]": "tfloat32", "custom[float4_e2m1_unpacked]": "float4_e2m1fn"}


def callee(call: Any) -> str:
    """An external function goes by its own name."""
    name = str(call.op.name).rpartition(".")[2]
    return str(call.args[0].value) if name.endswith("_extern") else name


def formula(name: str, *args: ir.Expr | int) -> ir.Expr:
    """Of indices."""
    parts = tuple(ir.Const(each) if isinstance(each, int) else each for each in args)
    if name == "add" and ir.Const(0) in parts:
        return parts[parts[0] == ir.Const(0)]
    return ir.Op(name, parts, "bool" if name in ("eq", "ne", "lt", "ge", "and") else parts[0].dtype)


class Buffers(ABC):
    def __init__(self, traced: Traced) -> None:
        from tilelang import tvm

        self.variables: dict[Any, ir.Expr] = {}
        self.allocations: dict[Any, ir.Allocation] = {}
        self.views: dict[Any, ir.Buffer] = {}
        self.pointers: dict[Any, ir.Load] = {}  # those that have a name
        self.laid_out: set[ir.Allocation] = set()  # the global tensors with a layout
        self.line = ir.Line(0)
        self.analyzer = tvm.arith.Analyzer()  # knows the range of each loop variable
        self.checks, self.semantics = Checks(), semantics(traced)
        self.suspect_names: dict[str, ir.Line] = {}

    @abstractmethod
    def expr(self, node: Any) -> ir.Expr: ...

    def exprs(self, nodes: Any) -> tuple[ir.Expr, ...]:
        return tuple(self.expr(node) for node in nodes)

    def refuse(self, construct: str) -> ir.Unsupported:
        return ir.Unsupported(construct, self.line or None)

    def dtype(self, node: Any) -> str:
        """Of a vector, that of one lane."""
        name = str(node.dtype)
        name = name.rpartition("x")[0] if node.dtype.lanes > 1 and kind_of(node) != "Buffer" else name
        name = _RENAMED_TYPES.get(name, name)
        try:
            numpy_type(name)
        except ir.Unsupported:
            raise self.refuse(f"the type {name}") from None
        return name

    def name(self, node: Any) -> str:
        if cuda_names.is_suspect(name := str(node.name)):
            self.suspect_names.setdefault(
                name, self.line_of(node) if kind_of(node) == "Buffer" else self.line
            )
        return name

    def var(self, node: Any) -> Any:
        return self.variables.setdefault(node, ir.Var(self.name(node), self.dtype(node)))

    def allocate(self, buffer: Any) -> Any:
        if (scope := buffer.scope()) not in _SCOPES:
            raise self.refuse(f"{buffer.name}'s kind of memory, {scope}")
        allocation = ir.Allocation(
            self.name(buffer),
            _SCOPES[scope],
            self.dtype(buffer),
            self.exprs(buffer.shape),
            scope == "local.var",
            line=self.line_of(buffer) or None,
            strides=self.own_strides(buffer),
        )
        self.views[buffer] = ir.Buffer(allocation, allocation.shape)
        return self.allocations.setdefault(buffer.data, allocation)

    def own_strides(self, buffer: Any) -> tuple[ir.Expr, ...]:
        """None for a dense buffer."""
        if not self.are_equal(buffer.elem_offset, 0):
            raise self.refuse(f"{buffer.name}'s own offset")
        shape = [size.value if kind_of(size) == "IntImm" else size for size in buffer.shape]
        dense = (math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return () if all(map(self.are_equal, buffer.strides, dense)) else self.exprs(buffer.strides)

    def new_view(self, buffer: Any) -> ir.Buffer:
        if (allocation := self.allocations.get(buffer.data)) is None:
            raise self.refuse(f"{buffer.name}, a view of memory through a pointer")
        if allocation.strides:
            raise self.refuse(f"a view of {allocation.name}, which has its own strides")
        dtype = self.dtype(buffer)
        sizes = [each.value for each in allocation.shape if isinstance(each, ir.Const)]
        bits = math.prod(sizes) * bit_width(numpy_type(allocation.dtype))
        if allocation.scope != "global" and bits % bit_width(
            numpy_type(dtype)
        ):  # TileLang may round its size down
            raise self.refuse(
                f"a view of {allocation.name} as {dtype}, whose size does not divide the buffer's"
            )
        other_type = None if dtype == allocation.dtype else dtype
        return ir.Buffer(allocation, self.exprs(buffer.shape), self.own_strides(buffer), other_type)

    def are_equal(self, node: Any, other: Any) -> bool:
        number = node if kind_of(node) == "IntImm" else self.analyzer.rewrite_simplify(node)
        if isinstance(other, int) and kind_of(number) == "IntImm":
            return bool(number.value == other)
        return bool(self.analyzer.can_prove(node == other))

    def view(self, buffer: Any) -> ir.Buffer:
        if buffer not in self.views:
            self.views[buffer] = self.new_view(buffer)
        return self.views[buffer]

    def load(self, access: Any) -> ir.Load:
        """An index that is always negative counts from the end; one that only can be is out of bounds."""
        buffer = self.view(access.buffer)
        is_global, indices, unguarded = buffer.allocation.scope == "global", [], []
        for axis, index in enumerate(access.indices):
            first = index.base if kind_of(index) == "Ramp" else index
            bound = self.analyzer.const_int_bound(first) if is_global or kind_of(index) != "Var" else None
            if bound is not None and bound.max_value < 0:
                index = index + access.buffer.shape[axis]
            indices.append(self.expr(index))
            if bound is not None and is_global:
                is_constant = bound.min_value == bound.max_value
                is_slice = index.dtype.lanes > 1  # whose lanes are not guarded one by one
                if (
                    is_constant
                    or is_slice
                    or not self.semantics.guarded
                    or self.checks.has_remainder(indices[-1])
                ):
                    unguarded.append(axis)
        return ir.Load(buffer, tuple(indices), tuple(unguarded))

    def pointee(self, pointer: Any) -> ir.Load:
        if pointer in self.pointers:
            return self.pointers[pointer]
        if kind_of(pointer) == "Call" and callee(pointer) in ("access_ptr", "address_of"):
            return self.load(pointer.args[0])
        if kind_of(pointer) == "Call" and callee(pointer) == "tvm_access_ptr":
            return ir.Load(self.flat(pointer.args[1]), (self.expr(pointer.args[2]),))
        raise self.refuse("an address that does not come from T.access_ptr, as in T.make_tensor")

    def flat(self, data: Any) -> ir.Buffer:
        if (allocation := self.allocations.get(data)) is None or allocation.strides:
            raise self.refuse("a pointer to something other than a dense buffer")
        return flattened(ir.Load(ir.Buffer(allocation, allocation.shape), allocation.shape)).buffer

    def run_from(self, first: ir.Load, count: int) -> list[ir.Load]:
        """So many elements that lie one after another. Only the first is guarded, which does for whole rows of runs."""
        row = first.buffer.shape[-1]
        whole = first.buffer.allocation
        if first.buffer.strides or whole.strides or whole in self.laid_out or whole.scope == "fragment":
            raise self.refuse(
                f"a pointer to several elements of {whole.name}, which need not lie side by side"
            )
        if not (isinstance(row, ir.Const) and row.value % count == 0):
            first = flattened(first)
        *outer, last = first.indices
        return [replace(first, indices=(*outer, formula("add", last, place))) for place in range(count)]

    def aligned(self, first: ir.Load, count: int) -> ir.Require:
        rest = formula("floormod", flattened(first).indices[0], count)
        deed = (
            f"takes {count} elements of {first.buffer.allocation.name} at once, from no multiple of {count}"
        )
        return ir.Require(self.line, formula("eq", rest, 0), deed)

    def region(self, node: Any) -> ir.Region:
        if kind_of(node) == "BufferRegion":
            starts, extents = [each.min for each in node.region], [each.extent for each in node.region]
            return ir.Region(self.view(node.buffer), self.exprs(starts), self.exprs(extents))
        if kind_of(node) != "Call" or callee(node) != "region":
            raise self.refuse("a tile operation on something other than a buffer or a slice of one")
        corner, _, *extents = node.args
        start = self.load(corner)
        sizes = (size if kind_of(size) == "IntImm" else self.analyzer.simplify(size) for size in extents)
        return ir.Region(start.buffer, start.indices, self.exprs(sizes))

    def line_of(self, node: Any) -> ir.Line:
        import tilelang

        span = (tilelang.ir.get_buffer_span if kind_of(node) == "Buffer" else tilelang.ir.get_stmt_span)(node)
        if span is None:
            return self.line
        return ir.Line(span.line, linecache.getline(span.source_name.name, span.line).strip())


def flattened(place: ir.Load) -> ir.Load:
    """The same element, by one unguarded index."""
    index, size = place.indices[0], place.buffer.shape[0]
    for inner, extent in zip(place.indices[1:], place.buffer.shape[1:], strict=True):
        index, size = formula("add", formula("mul", index, extent), inner), formula("mul", size, extent)
    is_global = place.buffer.allocation.scope == "global"
    return ir.Load(replace(place.buffer, shape=(size,)), (index,), (0,) if is_global else ())
