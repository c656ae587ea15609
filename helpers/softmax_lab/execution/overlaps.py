"""Arguments that share memory, as in `add(x, y, x)`. The simulator would give each its own copy."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from ..simulator import program as ir


def _share_a_byte(one: torch.Tensor, other: torch.Tensor) -> bool:
    storage = one.untyped_storage()
    if storage.data_ptr() != other.untyped_storage().data_ptr():
        return False
    marks = torch.zeros(storage.nbytes(), dtype=torch.bool)

    def marks_of(tensor: torch.Tensor) -> torch.Tensor:
        size = tensor.itemsize
        strides = [stride * size for stride in tensor.stride()]
        return marks.as_strided((*tensor.shape, size), (*strides, 1), tensor.storage_offset() * size)

    marks_of(one).fill_(True)
    return bool(marks_of(other).any())


def _pairs(args: Sequence[Any]) -> list[tuple[int, int]]:
    tensors = [at for at, each in enumerate(args) if isinstance(each, torch.Tensor) and each.numel()]
    return list(itertools.combinations(tensors, 2))


def same_views(args: Sequence[Any]) -> list[tuple[int, int]]:
    """The positions of two tensors that are the same view. Unlike `overlaps`, it looks at no bytes."""
    return [(a, b) for a, b in _pairs(args) if args[a].dtype == args[b].dtype and args[a].is_set_to(args[b])]


def overlaps(args: Sequence[Any]) -> list[tuple[int, int, bool]]:
    """The positions of two tensors that share a byte, and whether they are the same view."""
    same = same_views(args)
    return [
        (a, b, (a, b) in same) for a, b in _pairs(args) if (a, b) in same or _share_a_byte(args[a], args[b])
    ]


def with_aliases_merged(program: ir.Program, args: tuple[Any, ...]) -> tuple[ir.Program, list[int]]:
    """A program that takes a tensor once if it stores to it, and the positions of the arguments that it takes."""
    stored: set[Any] = ir.stored_to(program.body)
    pairs = [(program.inputs[first], program.inputs[second], same) for first, second, same in overlaps(args)]
    # Of three names for one view, two may be only read, and must still see the store.
    stored |= {each for *pair, is_same in pairs if is_same and stored & set(pair) for each in pair}
    merged: dict[Any, Any] = {}
    for one, other, is_same in pairs:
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
