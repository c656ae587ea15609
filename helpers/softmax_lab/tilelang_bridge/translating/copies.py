"""T.copy and T.fill as the loops that they stand for, with what they give outside a tensor."""

from functools import cached_property
from typing import Any

from ...simulator import program as ir
from ...simulator.checks import Checks
from ..bulk_copies import BulkCopies, bulk_copies
from ..tracing import Traced
from .buffers import formula

_NEARNESS = {"global": 0, "shared": 1, "fragment": 2, "thread": 2}


class Copies:
    def __init__(self, traced: Traced, arch: str, guarded: bool, checks: Checks) -> None:
        self.traced, self.arch, self.guarded, self.checks = traced, arch, guarded, checks
        self.safe_values: dict[
            ir.Allocation, ir.Expr
        ] = {}  # for elements, they last into the launches that follow
        self.padded: set[ir.Allocation] = (
            set()
        )  # those that this launch itself gives a safe value other than 0

    def start_launch(self, safe_values: dict[ir.Allocation, ir.Expr]) -> None:
        self.safe_values |= safe_values
        self.padded = {tensor for tensor, value in safe_values.items() if value != ir.Const(0, value.dtype)}

    @cached_property
    def bulk_copies(self) -> BulkCopies:
        return bulk_copies(self.traced, self.arch)

    def padding(self, source: ir.Allocation, target: ir.Allocation, line: ir.Line) -> Any:
        """What a copy gives outside its source."""
        if source not in self.padded:
            return "zero" if source in self.safe_values else "safe"
        is_bulk = target.scope == "shared" and self.bulk_copies.includes(source.name, target.name, line)
        return "bulk" if is_bulk else "safe"

    def unguarded(self, region: ir.Region) -> tuple[int, ...]:
        """T.copy guards its long axes itself, and leaves the others to be guarded as an element's are."""
        if region.buffer.allocation.scope != "global":
            return ()
        pairs = enumerate(zip(region.starts, region.extents, strict=True))
        return tuple(
            axis
            for axis, (start, size) in pairs
            if size == ir.Const(1) and (isinstance(start, ir.Const) or not self.guarded)
        )

    def as_loop(
        self,
        target: ir.Region,
        source: ir.Region | ir.Expr,
        line: ir.Line,
        team: range | None,
        atomic: str | None = None,
        bulk: bool = False,
    ) -> ir.Statement:
        """T.fill, T.copy and an atomic on a tile, as loops. They pair up the axes that are longer than 1."""

        def long(region: ir.Region) -> list[ir.Expr]:
            return [size for size in region.extents if not (isinstance(size, ir.Const) and size.value == 1)]

        def indices(region: ir.Region) -> tuple[ir.Expr, ...]:
            remaining = iter(variables)
            pairs = zip(region.starts, region.extents, strict=True)
            return tuple(
                formula("add", start, next(remaining)) if size in long(region) else start
                for start, size in pairs
            )

        extents = long(target)
        if isinstance(source, ir.Region):
            if len(long(source)) != len(extents):
                raise ir.Unsupported("T.copy between regions of different shapes", line or None)
            # The side that is nearer to the registers decides, even if the other's slice is shorter.
            scopes = source.buffer.allocation.scope, target.buffer.allocation.scope
            if not atomic and _NEARNESS[scopes[0]] >= _NEARNESS[scopes[1]]:
                extents = long(source)
            team = None if scopes[0] == "thread" else team
        variables = tuple(ir.Var(f"axis{axis}") for axis in range(max(len(extents), 1)))
        allocation = target.buffer.allocation
        unguarded = () if bulk else self.unguarded(target)
        if isinstance(source, ir.Region) and bulk:
            source = ir.Load(source.buffer, indices(source), padding="zero")
        elif isinstance(source, ir.Region):
            padding = self.padding(source.buffer.allocation, allocation, line)
            source = ir.Load(source.buffer, indices(source), self.unguarded(source), padding)
        elif allocation.scope == "global" and not self.guarded:
            unguarded = tuple(range(len(target.starts)))
        value = self.checks.stored(source, target.buffer)
        store = ir.Store(line, target.buffer, indices(target), value, atomic, unguarded)
        if target.buffer.allocation.scope == "thread":  # each thread fills its own
            body: ir.Statement = store
            for var, extent in zip(variables, extents, strict=False):
                body = ir.Serial(line, var, ir.Const(0), extent, (body,))
            return body
        return ir.Parallel(line, variables, tuple(extents) or (ir.Const(1),), (store,), team=team)
