"""The same kernel in wider types. If that is right, its formula is, and what is left is rounding."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import torch

from ..checking.diagnosis.evidence import updates_itself, uses
from ..checking.diagnosis.slips.loose_ends import written_by
from ..checking.softmax_cases import HALVES
from ..execution.launching import SIMULATOR_SECONDS
from ..simulator import program as ir
from ..simulator.interpreter import Options
from ..simulator.record import Simulation
from ..simulator.simulate import simulate_program


def _retyping(wanted: Callable[[Any], bool], dtype: str) -> Callable[[Any], Any]:
    @cache
    def named(node: Any) -> Any:
        return replace(node, dtype=dtype) if wanted(node) else node

    def change(node: Any) -> Any:
        if isinstance(node, ir.Var | ir.Allocation):
            return named(node)
        if isinstance(node, ir.Buffer):
            return replace(node, allocation=named(node.allocation))
        return replace(node, dtype=dtype) if isinstance(node, ir.Op | ir.Const) and wanted(node) else node

    return change


def in_type(dtype: str, program: ir.Program) -> ir.Program:
    wide: ir.Program = ir.rewrite(program, _retyping(lambda node: node.dtype in (*HALVES, "float32"), dtype))
    return wide


def half_sums(program: ir.Program) -> dict[ir.Statement, ir.Allocation]:
    """The statements that add to a 16-bit value, each with its buffer."""

    def adds(node: Any) -> bool:
        if isinstance(node, ir.Store):
            return node.atomic == "sum" or (updates_itself(node) and uses(node, "add"))
        return isinstance(node, ir.Gemm) or getattr(node, "kind", "").endswith("sum")

    targets = ((node, written_by(node)) for node in ir.walk(program.body))
    return {node: target for node, target in targets if target and target.dtype in HALVES and adds(node)}


def with_fp32_sums(program: ir.Program, sums: dict[ir.Statement, ir.Allocation]) -> ir.Program:
    targets, lines = set(sums.values()), {each.line for each in sums}
    arithmetic = _retyping(lambda node: isinstance(node, ir.Op) and node.dtype in HALVES, "float32")

    def in_sums(node: Any) -> Any:
        return ir.rewrite(node, arithmetic) if isinstance(node, ir.Store) and node.line in lines else node

    buffers = _retyping(lambda node: isinstance(node, ir.Allocation) and node in targets, "float32")
    wide: ir.Program = ir.rewrite(ir.rewrite(program, in_sums), buffers)
    return wide


def simulate_widened(program: ir.Program, original: ir.Program, inputs: Sequence[Any]) -> Simulation | None:
    """None for a kernel that depends on its types, as one that reads a float's bits does."""
    converted = [
        value.to(getattr(torch, new.dtype)) if isinstance(value, torch.Tensor) and new is not old else value
        for new, old, value in zip(program.inputs, original.inputs, inputs, strict=True)
    ]
    try:
        return simulate_program(program, converted, Options(SIMULATOR_SECONDS))
    except (ir.SimulationError, ValueError, TypeError):
        return None
