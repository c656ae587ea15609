"""From TileLang's IR to the simulator's. Whatever is not listed here is refused by name."""

import contextlib
import linecache
import math
from functools import cache, cached_property
from typing import Any

from ..simulator import program as ir
from ..simulator.arithmetic import ACROSS_THREADS, CONTROL, OPERATIONS, numpy_type
from ..simulator.checks import Checks
from . import cuda_names
from .arguments import strided_inputs
from .compiling import CompileError, can_lower, lower_to_cuda, parallel_loop_layouts
from .copies import Copies
from .folding import Folder
from .options import semantics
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
_RENAMED = {"if_then_else": "select", "likely": "cast", "ieee_fmaf": "fma"}
_ATOMICS = {"atomic_add_elem_op": "sum", "atomic_max_elem_op": "max", "atomic_min_elem_op": "min"}
# Lanes run in lockstep, so barriers within a block change nothing; the rest are hints to the compiler.
_WITHOUT_EFFECT = {"tvm_storage_sync", "sync_warp", "prefetch_l2", "no_set_max_nreg"}
_HINTS = {"threadblock_swizzle_pattern", "tl.min_blocks_per_sm"}
_PARALLEL, _THREAD_BINDING = 1, 4


def to_program(traced: Traced, arch: str = "sm_90") -> ir.Program:
    return _Translator(traced, arch).program()


def _kind(node: Any) -> str:
    return type(node).__name__


def _callee(call: Any) -> str:
    return str(call.op.name).rpartition(".")[2]


class _Translator:
    def __init__(self, traced: Traced, arch: str) -> None:
        from tilelang import tvm

        self.traced, self.arch = traced, arch
        self.variables: dict[Any, ir.Expr] = {}
        self.allocations: dict[Any, ir.Allocation] = {}
        self.workspaces: list[ir.Allocation] = []
        self.line = ir.Line(0)
        self.analyzer = tvm.arith.Analyzer()  # knows the range of each loop variable
        self.checks = Checks()
        self.folder, self.semantics = Folder(self.analyzer, self.checks), semantics(traced)
        self.suspect_names: dict[str, ir.Line] = {}
        self.copies = Copies(traced, arch, self.semantics.guarded, self.checks)
        self.restricted: set[ir.Allocation] = set()  # the tensors that this launch declares __restrict__
        self.stored: set[ir.Allocation] = set()  # by this launch, so far
        self.views: dict[Any, ir.Buffer] = {}
        self.strided = {each.data: each for each in strided_inputs(traced.function)}

    def program(self) -> ir.Program:
        function = self.traced.function
        parameters = [
            self.allocate(function.buffer_map[each]) if each in function.buffer_map else self.var(each)
            for each in function.params
        ]
        outputs = output_positions(self.traced)
        inputs = tuple(each for position, each in enumerate(parameters) if position not in outputs)
        body = self.body(function.body)
        if self.suspect_names and can_lower():
            with contextlib.suppress(CompileError):
                cuda_names.require_usable_names(lower_to_cuda(self.traced, self.arch), self.suspect_names)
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

    def name(self, node: Any) -> str:
        if cuda_names.is_suspect(name := str(node.name)):
            self.suspect_names.setdefault(name, self.line_of(node) if _kind(node) == "Buffer" else self.line)
        return name

    def var(self, node: Any) -> Any:
        return self.variables.setdefault(node, ir.Var(self.name(node), self.dtype(node)))

    def allocate(self, buffer: Any) -> Any:
        if buffer.scope() not in _SCOPES:
            raise self.refuse(f"{buffer.name}'s kind of memory, {buffer.scope()}")
        shape, scope = self.exprs(buffer.shape), buffer.scope()
        line = self.line_of(buffer) or None
        allocation = ir.Allocation(
            self.name(buffer), _SCOPES[scope], self.dtype(buffer), shape, scope == "local.var", line=line
        )
        return self.allocations.setdefault(buffer.data, allocation)

    def new_view(self, buffer: Any) -> ir.Buffer:
        allocation = self.allocations.get(buffer.data)
        if allocation is None or allocation.dtype != str(buffer.dtype):
            raise self.refuse(f"{buffer.name}, a view of memory through a pointer or as another type")
        if buffer.data in self.strided:  # the simulator has such an input without its gaps
            if not buffer.same_as(self.strided[buffer.data]):
                raise self.refuse(f"{buffer.name}, another view of a strided tensor")
            return ir.Buffer(allocation, self.exprs(buffer.shape))
        shape = [size.value if _kind(size) == "IntImm" else size for size in buffer.shape]
        dense = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        strides = zip([*buffer.strides, buffer.elem_offset], [*dense[: len(buffer.strides)], 0], strict=True)
        if not all(self.are_equal(given, usual) for given, usual in strides):
            raise self.refuse(f"{buffer.name}'s own strides or offset")
        return ir.Buffer(allocation, self.exprs(buffer.shape))

    def are_equal(self, node: Any, other: Any) -> bool:
        number = node if _kind(node) == "IntImm" else self.analyzer.rewrite_simplify(node)
        if isinstance(other, int) and _kind(number) == "IntImm":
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
            bound = self.analyzer.const_int_bound(index) if is_global or _kind(index) != "Var" else None
            if bound is not None and bound.max_value < 0:
                index = index + access.buffer.shape[axis]
            indices.append(self.expr(index))
            if bound is not None and is_global:
                is_constant = bound.min_value == bound.max_value
                if is_constant or not self.semantics.guarded or self.checks.has_remainder(indices[-1]):
                    unguarded.append(axis)
        return ir.Load(buffer, tuple(indices), tuple(unguarded))

    def store(self, access: Any, value: Any, line: ir.Line, atomic: str | None = None) -> ir.Store:
        place = self.load(access)
        self.stored.add(place.buffer.allocation)
        stored = self.checks.stored(self.value(value), place.buffer.allocation)
        return ir.Store(line, place.buffer, place.indices, stored, atomic, place.unguarded)

    def value(self, node: Any) -> ir.Expr:
        return self.folded(node)[1]

    def folded(self, node: Any) -> tuple[Any, ir.Expr]:
        formula = self.expr(node)
        if self.folder.may_fold(formula) and (simpler := self.folder.folded(node)) is not node:
            return simpler, self.expr(simpler)
        return node, formula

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
            return self.load(node)
        if kind in _BINARY:
            args = self.exprs((node.a, node.b))
            if kind == "Mul" and args == (ir.Const(math.inf, args[0].dtype), ir.Const(-1, args[0].dtype)):
                return ir.Const(-math.inf, self.dtype(node))
            if kind in ("Add", "Sub", "Mul") and node.dtype == "bool":
                raise self.refuse("arithmetic on bool")
            divisor = (
                args[1].value if kind in ("FloorDiv", "FloorMod") and isinstance(args[1], ir.Const) else 0
            )
            if divisor < 0 and not self.checks.is_unbounded(args[0]):
                raise self.refuse(
                    "// or % of an index by a negative number, which TileLang simplifies wrongly"
                )
            return self.checks.operation(kind.lower(), args, self.dtype(node))
        if kind == "Not":
            return ir.Op("not", (self.expr(node.a),), "bool")
        if kind == "Cast":
            if node.annotations:
                raise self.refuse("a cast with its own rounding or saturation")
            return self.checks.operation("cast", (self.expr(node.value),), self.dtype(node))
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
        if name == "if_then_else" and _kind(known := self.folder.decided(args[0])) == "IntImm":
            return self.expr(args[1 if known.value else 2])
        if name == "ieee_fmaf" and (rounding := args.pop().value) != "rn":
            raise self.refuse(f"T.ieee_fmaf with the rounding {rounding}")
        is_fast = name.startswith("__") or self.semantics.fast_math
        name = _RENAMED.get(name, name.removeprefix("__"))
        if name not in OPERATIONS.keys() | CONTROL | ACROSS_THREADS:
            raise self.refuse(self.spelling(node))
        return self.checks.operation(name, self.exprs(args), self.dtype(node), is_fast)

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
        start = self.load(corner)
        sizes = (size if _kind(size) == "IntImm" else self.analyzer.simplify(size) for size in extents)
        return ir.Region(start.buffer, start.indices, self.exprs(sizes))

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
            case "AttrStmt" if node.attr_key == "tl.assume":
                return (self.assumption(node.node, line), *self.body(node.body))
            case "DeclBuffer":
                return ()
            case "Bind":
                value, formula = self.folded(node.value)
                let = ir.Let(line, self.var(node.var), formula)
                self.folder.name(node.var, value)
                self.checks.name(let.var, let.value)
                return (let,)
            case "BufferStore":
                return (self.store(node, node.value, line),)
            case "IfThenElse":
                return (self.branch(node, line),)
            case "While":
                return (ir.While(line, self.value(node.condition), self.body(node.body)),)
            case "For":
                return (self.loop(node, line),)
            case "Evaluate":
                return self.effect(node.value, line) if _kind(node.value) == "Call" else ()
        raise self.refuse(f"the statement {getattr(node, 'attr_key', _kind(node))}")

    def branch(self, node: Any, line: ir.Line) -> ir.If:
        condition, bodies = self.value(self.folder.decided(node.condition)), []
        for holds, body in ((True, node.then_case), (False, node.else_case)):
            with self.folder.given(node.condition, holds):
                bodies.append(self.body(body))
        return ir.If(line, condition, bodies[0], bodies[1])

    def loop_var(self, loop: Any) -> ir.Var:
        from tilelang import tvm

        if loop.step is not None and not self.analyzer.can_prove(loop.step == 1):
            raise self.refuse("this loop's step")
        self.analyzer.bind(loop.loop_var, tvm.ir.Range.from_min_extent(loop.min, loop.extent))
        var: ir.Var = self.var(loop.loop_var)
        return var

    def serial(self, node: Any, line: ir.Line) -> ir.Serial:
        loop = ir.Serial(
            line, self.loop_var(node), self.expr(node.min), self.expr(node.extent), self.body(node.body)
        )
        read = {each.buffer for each in ir.walk((loop.start, loop.extent)) if isinstance(each, ir.Load)}
        if read and any(isinstance(each, ir.Store) and each.buffer in read for each in ir.walk(loop.body)):
            raise ir.Unsupported("a `for` loop that changes its own bound", line)
        return loop

    def assumption(self, condition: Any, line: ir.Line) -> ir.Statement:
        return ir.Let(
            line, ir.Var("assumed", "bool"), ir.Op("assume", (self.expr(condition),), "bool", checked=True)
        )

    def loop(self, node: Any, line: ir.Line) -> ir.Statement:
        kind = int(node.kind)
        if kind not in (_PARALLEL, _THREAD_BINDING):
            return self.serial(node, line)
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
        allocations = tuple(self.allocate(each) for each in realize.block.alloc_buffers)
        for data in notes.get("layout_map", {}):
            if (tensor := self.allocations[data]).scope == "global":
                raise self.refuse(f"T.annotate_layout on {tensor.name}, a tensor in global memory")
        own = {
            self.allocations[data]: self.expr(value)
            for data, value in notes.get("safe_value_map", {}).items()
        }
        self.copies.start_launch(own)
        aliased = {self.allocations[data] for data in notes.get("tl.non_restrict_params", ())}
        self.restricted = {each for each in self.allocations.values() if each.scope == "global"} - aliased
        self.stored = set()
        return ir.Launch(
            line,
            block_vars,
            grid,
            tuple(self.var(bind.var) for bind in thread_binds),
            tuple(int(size) for size in notes.get("tl.launch_threads", (128, 1, 1))),
            tuple(int(size) for size in notes.get("cluster_dims", (1, 1, 1))),
            allocations,
            tuple(self.copies.safe_values.items()),
            self.body(realize.block.body),
            self.semantics.fast_math,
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
        if name == "tvm_storage_sync" and (tensors := self.stored & self.restricted):
            return (ir.Barrier(line, frozenset(tensors)),)
        if name in _WITHOUT_EFFECT:
            return ()
        if name == "assume":
            return (self.assumption(args[0], line),)
        if name == "cluster_sync":
            return (ir.ClusterSync(line),)
        if name in ("break_loop", "loop_break", "continue_loop"):
            return (ir.Jump(line, "continue" if name == "continue_loop" else "break"),)
        if name in _ATOMICS:
            return (self.store(args[0].args[0], args[1], line, _ATOMICS[name]),)
        if name == "fill":
            return (self.elementwise(self.region(args[0]), self.value(args[1]), line),)
        if name == "copy" and not {"dst_block", "cluster_mask"} & set(call.annotations.keys()):
            return (self.elementwise(self.region(args[1]), self.region(args[0]), line),)
        if name == "reduce":
            kind = str(args[2].value)
            if kind.startswith("bit") or call.annotations.get("nan_propagate"):
                raise self.refuse(
                    f"T.reduce_{kind}" + ("" if kind.startswith("bit") else " with nan_propagate")
                )
            source, target = self.region(args[0]), self.region(args[1])
            if kind == "absmax" and target.buffer.allocation.dtype.startswith("int"):
                raise self.refuse("T.reduce_absmax on signed integers, which comes out wrong on Hopper cards")
            return (ir.Reduce(line, source, target, kind, int(args[3]), bool(int(args[4]))),)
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
        self.stored.add(target.buffer.allocation)
        return self.copies.as_loop(target, source, line)
