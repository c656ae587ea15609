"""A kernel's statements and loops."""

import contextlib
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

from ...simulator import program as ir
from ...simulator.views import with_one_type_each
from .. import cuda_names
from ..compiling import CompileError, can_lower, lower_to_cuda, parallel_loop_layouts
from ..thread_values import kind_of
from ..tracing import Traced, output_positions
from . import atomics, barriers, debugging, instructions, products, random_numbers, tiles
from .buffers import callee
from .launches import launch
from .layouts import require_in_every_launch
from .values import Values

EFFECTS = {
    **tiles.EFFECTS,
    **products.EFFECTS,
    **atomics.EFFECTS,
    **barriers.EFFECTS,
    **instructions.EFFECTS,
    **debugging.EFFECTS,
    **random_numbers.EFFECTS,
}
_HINTS = {
    "threadblock_swizzle_pattern",
    "tl.min_blocks_per_sm",
    "warp_specialize",
    "pragma_import_c",
    "tl.ws_pipeline_depth",
    "tl.ws_op_id",
}
_THREAD_AXES = ("threadIdx.x", "threadIdx.y", "threadIdx.z")
_PARALLEL, _THREAD_BINDING = 1, 4


class Translator(Values):
    def __init__(self, traced: Traced, arch: str) -> None:
        super().__init__(traced, arch)
        self.workspaces: list[ir.Allocation] = []

    def atomic_value(self, call: Any) -> list[ir.Expr]:
        return atomics.value_of(self, call)

    def random_number(self) -> ir.Expr:
        return random_numbers.draw(self)

    def program(self) -> ir.Program:
        function = self.traced.function
        parameters = [
            self.allocate(function.buffer_map[each]) if each in function.buffer_map else self.var(each)
            for each in function.params
        ]
        outputs = output_positions(self.traced)
        inputs = tuple(each for position, each in enumerate(parameters) if position not in outputs)
        body = self.body(function.body)
        if self.laid_out:
            require_in_every_launch(body, self.laid_out)
        if self.suspect_names and can_lower():
            with contextlib.suppress(CompileError):
                cuda_names.require_usable_names(lower_to_cuda(self.traced, self.arch), self.suspect_names)
        program = ir.Program(
            inputs, tuple(parameters[position] for position in outputs), body, tuple(self.workspaces)
        )
        return with_one_type_each(program) if any(each.viewed_as for each in self.views.values()) else program

    def body(self, node: Any) -> ir.Body:
        if node is None:
            return ()
        if kind_of(node) == "SeqStmt":
            return tuple(statement for each in node.seq for statement in self.body(each))
        self.line, outer, self.hoisted = self.line_of(node), self.hoisted, []
        self.previous_values = {}
        own = self.statement(node, self.line)
        hoisted, self.hoisted = self.hoisted, outer
        return (*hoisted, *own)

    def statement(self, node: Any, line: ir.Line) -> ir.Body:
        match kind_of(node):
            case "SBlockRealize":
                self.workspaces += [self.allocate(each) for each in node.block.alloc_buffers]
                return self.body(node.block.body)
            case "AllocBuffer" if node.buffer.scope() == "global":
                self.workspaces.append(self.allocate(node.buffer))
                return ()
            case "AttrStmt" if node.attr_key in _HINTS:
                return self.body(node.body)
            case "AttrStmt" if node.attr_key == "tl.assume":
                return (debugging.assumption(self, node.node), *self.body(node.body))
            case "AttrStmt" if node.attr_key == "reduce_scope":
                self.launch_state.combiner = node.node
                return self.body(node.body)
            case "AssertStmt":
                return (ir.Require(line, self.value(node.condition), "fails its assertion"),)
            case "DeclBuffer":
                return ()
            case "Bind":
                return self.binding(node.var, node.value)
            case "BufferStore":
                return self.assignment(node)
            case "IfThenElse":
                return (self.branch(node, line),)
            case "While":
                return (self.while_loop(node, line),)
            case "For" if int(node.kind) == _THREAD_BINDING and self.in_launch:
                return self.thread_loop(node, line)
            case "For":
                return (self.loop(node, line),)
            case "Evaluate":
                return self.effect(node.value) if kind_of(node.value) == "Call" else ()
        raise self.refuse(f"the statement {getattr(node, 'attr_key', kind_of(node))}")

    def binding(self, var: Any, node: Any) -> ir.Body:
        if var.dtype == "handle":
            place = self.pointee(node)
            names = tuple(
                ir.Let(self.line, ir.Var(str(var.name), each.dtype), each) for each in place.indices
            )
            self.pointers[var] = replace(place, indices=tuple(each.var for each in names))
            return names
        if var.dtype.lanes > 1:
            lanes = self.named_lanes(node, str(var.name))
            self.vectors[var] = [each.var for each in lanes]
            return lanes
        value, formula = self.folded(node)
        # T.Persistent names its tile above the loop whose counter it needs.
        if self.undefined and self.undefined & ir.free_variables(list(ir.walk(formula))):
            self.variables[var] = formula
            return ()
        let = ir.Let(self.line, self.var(var), formula)
        self.folder.name(var, value)
        self.checks.name(let.var, let.value)
        self.launch_state.name(var, node, let)
        return (let,)

    def named_lanes(self, vector: Any, name: str) -> tuple[ir.Let, ...]:
        values = [self.in_lane(lane, self.expr, vector) for lane in range(vector.dtype.lanes)]
        return tuple(ir.Let(self.line, ir.Var(name, each.dtype), each) for each in values)

    def assignment(self, node: Any) -> ir.Body:
        if node.value.dtype.lanes > 1:
            lanes = self.named_lanes(node.value, str(node.buffer.name))
            stores = [
                self.store(self.in_lane(lane, self.load, node), each.var) for lane, each in enumerate(lanes)
            ]
            return (*lanes, *stores)
        place = self.load(node)
        if place.buffer.allocation in self.launch_state.reducers:
            return (atomics.assignment_to_reducer(self, place, node.value),)
        if place.buffer.allocation.scope == "fragment" and not self.launch_state.parallel_depth:
            self.launch_state.assigns_to_fragment = True
        return (self.store(place, self.value(node.value)),)

    def while_loop(self, node: Any, line: ir.Line) -> ir.While:
        state, loads = self.launch_state, self.launch_state.atomic_loads
        condition, body = self.unconditional(self.value, node.condition), self.body(node.body)
        spins = state.atomic_loads > loads
        state.scheduled |= spins
        return ir.While(line, condition, body, spins)

    def thread_loop(self, node: Any, line: ir.Line) -> ir.Body:
        """Each thread takes one turn."""
        state, tag = self.launch_state, str(node.thread_binding.thread_tag)
        axis = _THREAD_AXES.index(tag) if tag in _THREAD_AXES else None
        if axis is None or not (
            self.are_equal(node.min, 0) and self.are_equal(node.extent, state.threads[axis])
        ):
            raise self.refuse(f"a T.thread_binding to {tag} with another size than T.Kernel's")
        let = ir.Let(line, self.loop_var(node), state.thread_vars[axis])
        state.name(node.loop_var, state.thread_nodes[axis], let)
        return (let, *self.body(node.body))

    def branch(self, node: Any, line: ir.Line) -> ir.If:
        condition, bodies = self.value(self.folder.decided(node.condition)), []
        for holds, body in ((True, node.then_case), (False, node.else_case)):
            with (
                self.folder.given(node.condition, holds),
                self.launch_state.given(node.condition, condition, holds),
            ):
                bodies.append(self.body(body))
        return ir.If(line, condition, bodies[0], bodies[1])

    def loop_var(self, loop: Any) -> ir.Var:
        from tilelang import tvm

        if loop.step is not None and not self.analyzer.can_prove(loop.step == 1):
            raise self.refuse("this loop's step")
        self.analyzer.bind(loop.loop_var, tvm.ir.Range.from_min_extent(loop.min, loop.extent))
        var: ir.Var = self.var(loop.loop_var)
        self.undefined.discard(var)
        return var

    def serial(self, node: Any, line: ir.Line) -> ir.Serial:
        var, (start, extent) = self.loop_var(node), self.unconditional(self.exprs, (node.min, node.extent))
        loop = ir.Serial(line, var, start, extent, self.body(node.body))
        read = {each.buffer for each in ir.walk((loop.start, loop.extent)) if isinstance(each, ir.Load)}
        if read and any(isinstance(each, ir.Store) and each.buffer in read for each in ir.walk(loop.body)):
            raise ir.Unsupported("a `for` loop that changes its own bound", line)
        return loop

    def loop(self, node: Any, line: ir.Line) -> ir.Statement:
        kind = int(node.kind)
        if kind not in (_PARALLEL, _THREAD_BINDING):
            return self.serial(node, line)
        nest = [node]
        while kind_of(nest[-1].body) == "For" and int(nest[-1].body.kind) == kind:
            nest.append(nest[-1].body)
        variables, extents = tuple(map(self.loop_var, nest)), self.exprs(each.extent for each in nest)
        if kind == _THREAD_BINDING:
            return launch(self, self.body, nest[-1].body, variables, extents)
        state, draws = self.launch_state, self.launch_state.draws
        state.parallel_depth += 1
        body = self.body(nest[-1].body)
        state.parallel_depth -= 1
        if state.draws > draws:  # its one thread draws them in order
            for var, extent in zip(variables[::-1], extents[::-1], strict=True):
                body = (ir.Serial(line, var, ir.Const(0, var.dtype), extent, body),)
            return body[0]
        return ir.Parallel(
            line, variables, extents, body, cache(lambda: self.thread_of(nest, line)), team=state.team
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

    def effect(self, call: Any) -> ir.Body:
        if handler := EFFECTS.get(callee(call)):
            return handler(self, call)
        self.expr(call)  # a value that nothing uses, or a call to refuse
        return ()
