"""From TileLang's IR to the simulator's. Whatever is not listed here is refused by name."""

import linecache
import math
from functools import cache, cached_property
from typing import Any

from ..simulator import program as ir
from ..simulator.arithmetic import ACROSS_THREADS, CONTROL, OPERATIONS, numpy_type
from .compiling import can_lower, parallel_loop_layouts
from .tracing import Traced, output_positions

_SCOPES: dict[str, Any] = {
    "global": "global",
    "shared": "shared",
    "shared.dyn": "shared",
    "local.fragment": "fragment",
    "local": "thread",
    "local.var": "thread",
}
_BINARY = {"Add", "Sub", "Mul", "Div", "Mod", "FloorDiv", "FloorMod", "Min", "Max", "And", "Or"}
_BINARY |= {"EQ", "NE", "LT", "LE", "GT", "GE"}
_RENAMED = {"if_then_else": "select", "pow_of_int": "pow", "likely": "cast", "ieee_fmaf": "fma"}
_ATOMICS = {"atomic_add_elem_op": "sum", "atomic_max_elem_op": "max", "atomic_min_elem_op": "min"}
# Lanes run in lockstep, so barriers within a block change nothing; the rest are hints to the compiler.
_WITHOUT_EFFECT = {"tvm_storage_sync", "sync_warp", "assume", "prefetch_l2", "no_set_max_nreg"}
_HINTS = {"threadblock_swizzle_pattern", "tl.assume", "tl.min_blocks_per_sm"}
_PARALLEL, _THREAD_BINDING = 1, 4


def to_program(traced: Traced, arch: str = "sm_90") -> ir.Program:
    return _Translator(traced, arch).program()


def _kind(node: Any) -> str:
    return type(node).__name__


def _callee(call: Any) -> str:
    return str(call.op.name).rpartition(".")[2]


def _plus(a: ir.Expr, b: ir.Expr) -> ir.Expr:
    return b if a == ir.Const(0) else ir.Op("add", (a, b), a.dtype)


class _Translator:
    def __init__(self, traced: Traced, arch: str) -> None:
        from tilelang import tvm

        self.traced, self.arch = traced, arch
        self.variables: dict[Any, ir.Expr] = {}
        self.allocations: dict[Any, ir.Allocation] = {}
        self.workspaces: list[ir.Allocation] = []
        self.line = ir.Line(0)
        self.analyzer = tvm.arith.Analyzer()  # knows the range of each loop variable
        self.cancelling = tvm.arith.Analyzer()  # knows nothing, so it only rearranges
        self.views: dict[Any, ir.Buffer] = {}

    def program(self) -> ir.Program:
        function = self.traced.function
        parameters = [
            self.allocate(function.buffer_map[each]) if each in function.buffer_map else self.var(each)
            for each in function.params
        ]
        outputs = output_positions(self.traced)
        inputs = tuple(each for position, each in enumerate(parameters) if position not in outputs)
        body = self.body(function.body)
        return ir.Program(
            inputs, tuple(parameters[position] for position in outputs), body, tuple(self.workspaces)
        )

    def refuse(self, construct: str) -> ir.Unsupported:
        return ir.Unsupported(construct, self.line or None)

    def dtype(self, node: Any) -> str:
        try:
            numpy_type(str(node.dtype))
        except ir.Unsupported:
            raise self.refuse(f"the type {str(node.dtype)}") from None
        return str(node.dtype)

    def var(self, node: Any) -> Any:
        return self.variables.setdefault(node, ir.Var(str(node.name), self.dtype(node)))

    def allocate(self, buffer: Any) -> Any:
        if buffer.scope() not in _SCOPES:
            raise self.refuse(f"{buffer.name}'s kind of memory, {buffer.scope()}")
        shape, scope = self.exprs(buffer.shape), buffer.scope()
        line = self.line_of(buffer) or None
        allocation = ir.Allocation(
            str(buffer.name), _SCOPES[scope], self.dtype(buffer), shape, scope == "local.var", line=line
        )
        return self.allocations.setdefault(buffer.data, allocation)

    def new_view(self, buffer: Any) -> ir.Buffer:
        allocation = self.allocations.get(buffer.data)
        if allocation is None or allocation.dtype != str(buffer.dtype):
            raise self.refuse(f"{buffer.name}, a view of memory through a pointer or as another type")
        dense = [math.prod(list(buffer.shape)[axis + 1 :]) for axis in range(len(buffer.shape))]
        strides = zip([*buffer.strides, buffer.elem_offset], [*dense[: len(buffer.strides)], 0], strict=True)
        if not all(self.analyzer.can_prove(given == usual) for given, usual in strides):
            raise self.refuse(f"{buffer.name}'s own strides or offset")
        return ir.Buffer(allocation, self.exprs(buffer.shape))

    def view(self, buffer: Any) -> ir.Buffer:
        if buffer not in self.views:
            self.views[buffer] = self.new_view(buffer)
        return self.views[buffer]

    def indices(self, access: Any) -> tuple[ir.Expr, ...]:
        """An index that is always negative counts from the end; one that only can be is out of bounds."""
        indices = []
        for index, size in zip(access.indices, access.buffer.shape, strict=True):
            if _kind(index) != "Var" and self.analyzer.const_int_bound(index).max_value < 0:
                index = index + size
            indices.append(self.expr(index))
        return tuple(indices)

    def exprs(self, nodes: Any) -> tuple[ir.Expr, ...]:
        return tuple(self.expr(node) for node in nodes)

    def expr(self, node: Any) -> ir.Expr:
        kind = _kind(node)
        if kind in ("Var", "SizeVar"):
            return self.variables.get(node) or self.var(node)
        if isinstance(node, int | float):  # annotations hold plain numbers
            return ir.Const(node, "float64")
        if kind in ("IntImm", "FloatImm"):
            return ir.Const(node.value, self.dtype(node))
        if kind == "BufferLoad":
            return ir.Load(self.view(node.buffer), self.indices(node))
        if kind == "Sub" and "float" in str(node.dtype):
            # TileLang cancels x - x and (x + y) - x, which is not what floating point would give.
            cancelled = self.cancelling.rewrite_simplify(node)
            if _kind(cancelled) != "Sub":
                return self.expr(cancelled)
        if kind in _BINARY:
            args = self.exprs((node.a, node.b))
            if kind == "Mul" and isinstance(args[0], ir.Const) and isinstance(args[1], ir.Const):
                return ir.Const(args[0].value * args[1].value, self.dtype(node))  # how -inf is spelled
            return ir.Op(kind.lower(), args, self.dtype(node))
        if kind == "Not":
            return ir.Op("not", (self.expr(node.a),), "bool")
        if kind == "Cast":
            return ir.Op("cast", (self.expr(node.value),), self.dtype(node))
        if kind == "Select":
            return ir.Op(
                "select", self.exprs((node.condition, node.true_value, node.false_value)), self.dtype(node)
            )
        if kind == "Call":
            return self.call(node)
        raise self.refuse("a slice used as one value" if kind == "Ramp" else f"the expression {kind}")

    def call(self, node: Any) -> ir.Expr:
        name, args = _callee(node), list(node.args)
        if name == "infinity":
            return ir.Const(math.inf, self.dtype(node))
        if name.startswith("shfl") and name.removesuffix("_sync") in ACROSS_THREADS:
            name, args = name.removesuffix("_sync"), args[1:]
        name = _RENAMED.get(name, name.removeprefix("__"))
        if name not in OPERATIONS.keys() | CONTROL | ACROSS_THREADS:
            raise self.refuse(self.spelling(node))
        return ir.Op(name, self.exprs(args), self.dtype(node))

    def spelling(self, call: Any) -> str:
        if "extern" not in _callee(call):
            return f"T.{_callee(call)}"
        name = str(call.args[0].value)
        return "T.print" if name.startswith("debug_print") else f"the external function {name}"

    def region(self, node: Any) -> ir.Region:
        if _kind(node) == "BufferRegion":
            starts, extents = [each.min for each in node.region], [each.extent for each in node.region]
            return ir.Region(self.view(node.buffer), self.exprs(starts), self.exprs(extents))
        if _kind(node) != "Call" or _callee(node) != "region":
            raise self.refuse("a tile operation on something other than a buffer or a slice of one")
        corner, _, *extents = node.args
        return ir.Region(
            self.view(corner.buffer), self.indices(corner), self.exprs(map(self.analyzer.simplify, extents))
        )

    def line_of(self, node: Any) -> ir.Line:
        import tilelang

        span = (tilelang.ir.get_buffer_span if _kind(node) == "Buffer" else tilelang.ir.get_stmt_span)(node)
        if span is None:
            return self.line
        return ir.Line(span.line, linecache.getline(span.source_name.name, span.line).strip())

    def body(self, node: Any) -> ir.Body:
        if node is None:
            return ()
        if _kind(node) == "SeqStmt":
            return tuple(statement for each in node.seq for statement in self.body(each))
        line = self.line = self.line_of(node)
        match _kind(node):
            case "SBlockRealize":
                self.workspaces += [self.allocate(each) for each in node.block.alloc_buffers]
                return self.body(node.block.body)
            case "AllocBuffer" if node.buffer.scope() == "global":
                self.workspaces.append(self.allocate(node.buffer))
                return ()
            case "AttrStmt" if node.attr_key in _HINTS:
                return self.body(node.body)
            case "DeclBuffer":
                return ()
            case "Bind":
                if "int" in str(node.var.dtype):
                    self.analyzer.bind(node.var, node.value)
                return (ir.Let(line, self.var(node.var), self.expr(node.value)),)
            case "BufferStore":
                return (ir.Store(line, self.view(node.buffer), self.indices(node), self.expr(node.value)),)
            case "IfThenElse":
                return (
                    ir.If(
                        line, self.expr(node.condition), self.body(node.then_case), self.body(node.else_case)
                    ),
                )
            case "While":
                return (ir.While(line, self.expr(node.condition), self.body(node.body)),)
            case "For":
                return (self.loop(node, line),)
            case "Evaluate":
                return self.effect(node.value, line) if _kind(node.value) == "Call" else ()
        raise self.refuse(f"the statement {getattr(node, 'attr_key', _kind(node))}")

    def loop_var(self, loop: Any) -> ir.Var:
        from tilelang import tvm

        if loop.step is not None and not self.analyzer.can_prove(loop.step == 1):
            raise self.refuse("this loop's step")
        self.analyzer.bind(loop.loop_var, tvm.ir.Range.from_min_extent(loop.min, loop.extent))
        var: ir.Var = self.var(loop.loop_var)
        return var

    def loop(self, node: Any, line: ir.Line) -> ir.Statement:
        kind = int(node.kind)
        if kind not in (_PARALLEL, _THREAD_BINDING):
            return ir.Serial(
                line, self.loop_var(node), self.expr(node.min), self.expr(node.extent), self.body(node.body)
            )
        nest = [node]
        while _kind(nest[-1].body) == "For" and int(nest[-1].body.kind) == kind:
            nest.append(nest[-1].body)
        variables, extents = tuple(map(self.loop_var, nest)), self.exprs(each.extent for each in nest)
        if kind == _THREAD_BINDING:
            return self.launch(nest[-1].body, variables, extents, line)
        return ir.Parallel(
            line, variables, extents, self.body(nest[-1].body), cache(lambda: self.thread_of(nest, line))
        )

    def launch(
        self, node: Any, block_vars: tuple[ir.Var, ...], grid: tuple[ir.Expr, ...], line: ir.Line
    ) -> ir.Launch:
        if _kind(node) != "SeqStmt" or _kind(node.seq[-1]) != "SBlockRealize":
            raise self.refuse("a thread binding other than T.Kernel's")
        *thread_binds, realize = node.seq
        notes = realize.block.annotations
        return ir.Launch(
            line,
            block_vars,
            grid,
            tuple(self.var(bind.var) for bind in thread_binds),
            tuple(int(size) for size in notes.get("tl.launch_threads", (128, 1, 1))),
            tuple(int(size) for size in notes.get("cluster_dims", (1, 1, 1))),
            tuple(self.allocate(each) for each in realize.block.alloc_buffers),
            tuple(
                (self.allocations[data], self.expr(value))
                for data, value in notes.get("safe_value_map", {}).items()
            ),
            self.body(realize.block.body),
        )

    @cached_property
    def layouts(self) -> list[Any]:
        return parallel_loop_layouts(self.traced, self.arch)

    def thread_of(self, nest: list[Any], line: ir.Line) -> ir.Expr | None:
        if not self.layouts and not can_lower():
            raise ir.SimulationError(
                "Steps of this `T.Parallel` loop depend on each other. That is safe only if one thread takes them "
                "all, and TileLang's build for this platform cannot tell whether it would.",
                line,
            )
        for loop in self.layouts:
            layout = loop.annotations["parallel_loop_layout"]
            inputs = list(layout.get_forward_vars())
            if self.line_of(loop) != line or len(layout.get_input_shape()) > len(nest):
                continue
            # TileLang drops loops of one iteration, and puts the number of the replica first.
            kept = [each for each in nest if not self.analyzer.can_prove(each.extent == 1)]
            kept = nest if len(layout.get_input_shape()) == len(nest) else kept
            values = [ir.Const(0)] * (len(inputs) - len(kept)) + [self.var(each.loop_var) for each in kept]
            self.variables.update(zip(inputs, values, strict=True))
            return self.expr(layout.forward_thread)
        return None

    def effect(self, call: Any, line: ir.Line) -> ir.Body:
        name, args = _callee(call), list(call.args)
        if name in _WITHOUT_EFFECT:
            return ()
        if name == "cluster_sync":
            return (ir.ClusterSync(line),)
        if name in ("break_loop", "loop_break", "continue_loop"):
            return (ir.Jump(line, "continue" if name == "continue_loop" else "break"),)
        if name in _ATOMICS:
            element = args[0].args[0]
            return (
                ir.Store(
                    line, self.view(element.buffer), self.indices(element), self.expr(args[1]), _ATOMICS[name]
                ),
            )
        if name == "fill":
            return (self.elementwise(self.region(args[0]), self.expr(args[1]), line),)
        if name == "copy" and not {"dst_block", "cluster_mask"} & set(call.annotations.keys()):
            return (self.elementwise(self.region(args[1]), self.region(args[0]), line),)
        if name == "reduce":
            kind = str(args[2].value)
            if kind.startswith("bit") or call.annotations.get("nan_propagate"):
                raise self.refuse(
                    f"T.reduce_{kind}" + ("" if kind.startswith("bit") else " with nan_propagate")
                )
            return (
                ir.Reduce(
                    line, self.region(args[0]), self.region(args[1]), kind, int(args[3]), bool(int(args[4]))
                ),
            )
        if name == "gemm":
            left, right, target = map(self.region, args[:3])
            return (
                ir.Gemm(
                    line, left, right, target, bool(int(args[3])), bool(int(args[4])), self.expr(args[9])
                ),
            )
        self.expr(call)  # a value that nothing uses, or a call to refuse
        return ()

    def elementwise(self, target: ir.Region, source: ir.Region | ir.Expr, line: ir.Line) -> ir.Statement:
        """T.fill and T.copy as loops. A copy pairs up the axes that are longer than 1."""

        def long(region: ir.Region) -> list[ir.Expr]:
            return [size for size in region.extents if not (isinstance(size, ir.Const) and size.value == 1)]

        def indices(region: ir.Region) -> tuple[ir.Expr, ...]:
            remaining = iter(variables)
            pairs = zip(region.starts, region.extents, strict=True)
            return tuple(
                _plus(start, next(remaining)) if size in long(region) else start for start, size in pairs
            )

        extents = long(target)
        if isinstance(source, ir.Region):
            if len(long(source)) != len(extents):
                raise self.refuse("T.copy between regions of different shapes")
            extents = [
                a if a == b else ir.Op("min", (a, b), a.dtype)
                for a, b in zip(extents, long(source), strict=True)
            ]
        variables = tuple(ir.Var(f"axis{axis}") for axis in range(max(len(extents), 1)))
        value = ir.Load(source.buffer, indices(source)) if isinstance(source, ir.Region) else source
        store = ir.Store(line, target.buffer, indices(target), value)
        if target.buffer.allocation.scope == "thread":  # each thread fills its own
            body: ir.Statement = store
            for var, extent in zip(variables, extents, strict=False):
                body = ir.Serial(line, var, ir.Const(0), extent, (body,))
            return body
        return ir.Parallel(line, variables, tuple(extents) or (ir.Const(1),), (store,))
