"""Which of a kernel's tensors stands for which of the reference's results."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch

from ..checking.diagnosis.slips.loose_ends import written_by
from ..errors import AnswerRaised
from ..simulator import program as ir
from .reference import ReferenceRun


@dataclass(frozen=True)
class Pair:
    """Both positions count what is returned first, and then the tensors that were passed in."""

    name: str
    in_kernel: int
    in_reference: int
    is_result: bool  # or else an input, which must end as the reference leaves it


def tensor_inputs(program: ir.Program) -> list[ir.Allocation]:
    return [each for each in program.inputs if isinstance(each, ir.Allocation)]


@dataclass(frozen=True)
class Roles:
    """Of the tensors that are passed in, by their position among those."""

    count: int
    written: frozenset[int]
    only_written: frozenset[int]
    only_read: frozenset[int]

    @classmethod
    def of(cls, program: ir.Program) -> "Roles":
        nodes, inputs = list(ir.walk(program.body)), tensor_inputs(program)
        stored = set(map(written_by, nodes))
        targets = {id(node.target) for node in nodes if isinstance(node, ir.TileOperation)}
        sources = (
            node for node in nodes if isinstance(node, ir.Load | ir.Region) and id(node) not in targets
        )
        read = {node.buffer.allocation for node in sources}
        written = frozenset(position for position, each in enumerate(inputs) if each in stored)
        loaded = frozenset(position for position, each in enumerate(inputs) if each in read)
        return cls(len(inputs), written, written - loaded, loaded - written)

    @property
    def choices(self) -> list[list[int]]:
        """The tensors that a reference may want, fewest first. Outputs tend to come last."""
        optional = sorted(self.written, key=lambda each: (each in self.only_written, each))
        left_out = (optional[count:] for count in range(len(optional) + 1))
        kept = ([each for each in range(self.count) if each not in out] for out in left_out)
        return [each for each in kept if each] or [[]]


def same_shape(a: torch.Tensor, b: torch.Tensor) -> bool:
    """A `keepdim` more or less changes no value."""
    return a.squeeze().shape == b.squeeze().shape


def _distance(got: torch.Tensor, expected: torch.Tensor) -> float:
    if not same_shape(got, expected):
        return 2.0
    close = torch.isclose(got.double().squeeze(), expected.double().squeeze(), 0.05, 1e-3, equal_nan=True)
    return 1 - float(close.double().mean())


def pairs(
    program: ir.Program, roles: Roles, given: Collection[int], got: Sequence[torch.Tensor], run: ReferenceRun
) -> list[Pair]:
    """`got` is what the kernel returned, and then its inputs as it left them."""
    names = [each.name for each in (*program.outputs, *tensor_inputs(program))]
    count, first_input = len(run.returned), len(program.outputs)
    outputs, written = list(range(first_input)), [first_input + each for each in sorted(roles.written)]
    if not outputs and not written:
        raise AnswerRaised("The kernel returns nothing, and stores nothing in the tensors that it gets.")
    if count > len(outputs) + len(written):
        stored = ", ".join(names[each] for each in (*outputs, *written))
        raise AnswerRaised(f"The reference gives {count} results, and the kernel stores only in {stored}.")
    if not count and (outputs or not roles.written & set(given)):
        raise AnswerRaised("The reference returns nothing. Is a `return` missing?")
    # A kernel's returned tensors come first or last, and each kind keeps its order.
    orders = [outputs] if count <= len(outputs) else [outputs + written, written + outputs]
    choices = [
        choice
        for order in orders
        for choice in itertools.combinations(order, count)
        if count <= len(outputs) or set(outputs) <= set(choice)
    ]
    best = min(
        reversed(choices), key=lambda choice: sum(map(_distance, (got[n] for n in choice), run.returned))
    )
    results = [Pair(names[each], each, position, True) for position, each in enumerate(best)]
    # A tensor that the reference does not get, and whose values it does not give, is a workspace.
    others = (each for each in written if each not in best and each - first_input in given)
    return results + [Pair(names[each], each, count + each - first_input, not count) for each in others]
