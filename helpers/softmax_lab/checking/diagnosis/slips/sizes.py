"""The sizes that a kernel's Python could have named, as templates. Tracing has folded them into numbers."""

from typing import Any

import torch

from ....simulator import program as ir
from .coverage import value_of
from .listing import Entry, Listing
from .repair import Computed


def _argument(entry: Entry, _old: Any, position: int) -> ir.Const:
    value = entry.listing.case.args[position]
    return ir.Const(value, "float32" if isinstance(value, float) else "int32")


def _dimension(entry: Entry, _old: Any, position: int, axis: int) -> ir.Const:
    return ir.Const(entry.listing.case.args[position].shape[axis])


def _buffer_size(entry: Entry, _old: Any, name: str, axis: int) -> ir.Expr:
    return entry.buffers[name].shape[axis]


def extent_of(entry: Entry, _old: Any, name: str) -> ir.Expr:
    return entry.listing.extents[entry.variables[name]]


def arguments(listing: Listing, kind: type) -> list[Computed]:
    return [Computed(_argument, (n,)) for n, arg in enumerate(listing.case.args) if type(arg) is kind]


def dimensions(listing: Listing) -> list[Computed]:
    """One for each length that an input's axis has."""
    by_length = {
        length: Computed(_dimension, (position, axis))
        for position, arg in reversed(list(enumerate(listing.case.args)))
        if isinstance(arg, torch.Tensor)
        for axis, length in enumerate(arg.shape)
    }
    return list(by_length.values())


def tile_sizes(entry: Entry) -> list[Computed]:
    """The whole-number arguments, and any other size that a block's own buffer has."""
    listing, own = entry.listing, {}
    for name, buffer in entry.buffers.items():
        for axis, size in enumerate(buffer.shape if buffer.allocation.scope != "global" else ()):
            own[value_of(size, listing)] = Computed(_buffer_size, (name, axis))
    known = {1, *(arg for arg in listing.case.args if type(arg) is int)}
    return [*arguments(listing, int), *(size for value, size in own.items() if value not in known)]
