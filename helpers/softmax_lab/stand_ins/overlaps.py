"""Arguments that share memory, as in `add(x, y, x)`. The simulator would give each its own copy."""

import itertools
from dataclasses import replace
from typing import Any

import torch

from ..execution.writing_back import share_a_byte
from ..simulator import program as ir


def overlaps(args: tuple[Any, ...]) -> list[tuple[int, int, bool]]:
    """The positions of two tensors that share a byte, and whether they are the same view."""
    tensors = [(at, each) for at, each in enumerate(args) if isinstance(each, torch.Tensor) and each.numel()]
    return [
        (first, second, is_same)
        for (first, a), (second, b) in itertools.combinations(tensors, 2)
        if ((is_same := a.dtype == b.dtype and a.is_set_to(b)) or share_a_byte(a, b))
    ]


def with_aliases_merged(program: ir.Program, args: tuple[Any, ...]) -> tuple[ir.Program, list[int]]:
    """A program that takes a tensor once if it stores to it, and the positions of the arguments that it takes."""
    stored = {each.buffer.allocation for each in ir.walk(program.body) if isinstance(each, ir.Store)}
    merged: dict[Any, Any] = {}
    for first, second, is_same in overlaps(args):
        one, other = program.inputs[first], program.inputs[second]
        if one not in stored and other not in stored:
            continue
        if not is_same:
            raise ir.Unsupported(
                f"a store to memory that {one.name} and {other.name} share in different views"
            )
        merged.setdefault(other, merged.get(one, one))
    positions = [position for position, each in enumerate(program.inputs) if each not in merged]
    if not merged:
        return program, positions

    def merge(node: Any) -> Any:
        if isinstance(node, ir.Buffer) and node.allocation in merged:
            return replace(node, allocation=merged[node.allocation])
        return merged.get(node, node) if isinstance(node, ir.Allocation) else node

    inputs = tuple(program.inputs[position] for position in positions)
    return replace(program, inputs=inputs, body=ir.rewrite(program.body, merge)), positions
