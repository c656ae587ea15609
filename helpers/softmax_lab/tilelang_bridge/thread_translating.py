"""From the IR that TileLang turns into CUDA to a `ThreadLaunch`."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from ..simulator import program as ir
from ..thread_program import program as thread
from ..thread_program.program import UNKNOWN, Space, TensorMap
from ..thread_program.simplifying import simplified, variables_in
from .source_lines import SourceLines, loaded_in, nodes, own_line
from .thread_effects import ThreadEffects
from .thread_values import (
    AXES,
    bytes_of,
    is_integer,
    kind_of,
)

_UNROLLED = 3


class ThreadTranslator(ThreadEffects):
    """Translates one kernel function. `tensors` gives its global tensors by name."""

    def __init__(
        self,
        numbers: Mapping[str, int],
        tensors: Mapping[str, Space],
        tensor_maps: Mapping[str, TensorMap],
        lines: SourceLines,
    ) -> None:
        super().__init__(numbers, tensor_maps, lines)
        self.tensors = tensors
        self.allocated: Counter[str] = Counter()
        self.producers = 0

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
            zip(*(self.axes[f"{index}Idx.{axis}"] for axis in AXES), strict=True)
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
            self.blocks_meet,
        )

    def body(self, node: Any) -> ir.Body:
        return () if node is None else self.collect(lambda: self.statement(node))

    def statement(self, node: Any) -> None:
        kind = kind_of(node)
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
        if kind_of(node) == "BufferStore":
            return self.lines.guess({str(node.buffer.data.name)}, loaded_in(node), self.line)
        if kind_of(node) == "Evaluate":
            named = {str(each.name) for each in nodes(node, "Var")}
            named |= {self.tensor_maps[each].space.name for each in named if each in self.tensor_maps}
            return self.lines.guess(named, named, self.line)
        return self.line

    def control(self, node: Any, line: ir.Line) -> ir.Statement:
        if kind_of(node) == "For":
            self.effects_of_statement(node.extent)
            var = self.variables[node.loop_var] = ir.Var(str(node.loop_var.name))
            start, extent, body = self.value(node.min), self.value(node.extent), self.body(node.body)
            line = own_line(node) or (body[0].line if body else line)
            return thread.Loop(line, var, start, extent, body, int(node.kind) == _UNROLLED)
        self.effects_of_statement(node.condition)
        if kind_of(node) == "While":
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
        self.allocated[scope] += bytes_of(buffer.dtype, elements)
        if scope in ("shared", "shared.dyn"):
            space = Space(str(buffer.name), "shared", bytes_of(buffer.dtype, elements))
            self.pointers[buffer.data] = space, ir.Const(0)
        elif scope in ("local", "local.var") and elements == 1 and is_integer(buffer):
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
