"""How a kernel walks the axes of its inputs, read from its IR for one shape."""

from collections.abc import Collection, Iterator
from typing import Any

from ..checking.diagnosis.slips.coverage import terms_of, value_of
from ..checking.diagnosis.slips.listing import Listing
from ..simulator import program as ir
from .pairing import tensor_inputs

Axis = tuple[int, int]  # which tensor, and which of its axes


def lengths(listing: Listing) -> dict[Axis, int]:
    return {(n, axis): size for n, x in enumerate(listing.case.tensors) for axis, size in enumerate(x.shape)}


def buffer_sizes(listing: Listing) -> list[Any]:
    launches = (each for each in ir.walk(listing.program.body) if isinstance(each, ir.Launch))
    return [(launch.threads, [each.shape for each in launch.allocations]) for launch in launches]


def changed_counters(a: Listing, b: Listing) -> set[str]:
    """The names of the loops and grids whose extent differs."""
    before, after = ({(var.name, value_of(n, each)) for var, n in each.extents.items()} for each in (a, b))
    return {name for name, _ in before ^ after}


def has_open_ended_loop(listing: Listing) -> bool:
    is_unknown = any(value_of(each, listing) is None for each in listing.extents.values())
    return is_unknown or any(isinstance(each, ir.While) for each in ir.walk(listing.program.body))


def _indices(listing: Listing, axes: Collection[Axis]) -> list[ir.Expr]:
    inputs = tensor_inputs(listing.program)
    wanted = {(inputs[n], axis) for n, axis in axes}
    return [
        index
        for _, _, access in listing.accesses
        for axis, index in enumerate(access.indices)
        if (access.buffer.allocation, axis) in wanted
    ]


def _parts(listing: Listing, expressions: Collection[ir.Expr]) -> Iterator[Any]:
    """Also of what their names stand for."""
    for node in ir.walk(tuple(expressions)):
        yield node
        if isinstance(node, ir.Var) and node in listing.definitions:
            yield from _parts(listing, [listing.definitions[node]])


def counters(listing: Listing, axes: Collection[Axis]) -> set[str]:
    parts = _parts(listing, _indices(listing, axes))
    return {each.name for each in parts if isinstance(each, ir.Var) and each in listing.extents}


def is_gathered(listing: Listing, axes: Collection[Axis]) -> bool:
    return any(isinstance(each, ir.Load) for each in _parts(listing, _indices(listing, axes)))


def divisors(listing: Listing, axes: Collection[Axis]) -> set[int]:
    """The `G` of each `k // G` in an index."""
    parts = _parts(listing, _indices(listing, axes))
    quotients = (each for each in parts if isinstance(each, ir.Op) and each.name in ("floordiv", "div"))
    return set(filter(None, (value_of(each.args[1], listing) for each in quotients)))


def tile(listing: Listing, axes: Collection[Axis]) -> int:
    """The longest stride."""
    sums = (terms_of(index, listing.definitions) or {} for index in _indices(listing, axes))
    return max((abs(stride) for terms in sums for var, stride in terms.items() if var), default=1)


def reach(listing: Listing, axes: Collection[Axis]) -> int:
    """How far along the axes its indices get."""
    sums = (terms_of(index, listing.definitions) or {} for index in _indices(listing, axes))

    def span(var: ir.Var | None, stride: int) -> int:
        return stride * ((value_of(listing.extents.get(var), listing) or 1) - 1) if var else stride

    return 1 + max((sum(span(*term) for term in terms.items()) for terms in sums), default=0)
