"""Memory that is seen as several types. It is kept in the narrowest, and a wider element is made of its parts.

So every hazard is followed through a view as it is through the buffer itself.
"""

from dataclasses import replace
from typing import Any

from . import program as ir
from .number_types import bit_width, numpy_type


def _width(dtype: str) -> int:
    return bit_width(numpy_type(dtype))


def with_one_type_each(program: ir.Program) -> ir.Program:
    uses = (node for node in ir.walk(program.body) if isinstance(node, ir.Load | ir.Store | ir.Region))
    kept: dict[ir.Allocation, ir.Allocation] = {}
    for view in (each.buffer for each in uses if each.buffer.viewed_as):
        whole = view.allocation
        if _width(view.dtype) < _width(kept.setdefault(whole, whole).dtype):
            parts = ir.Const(_width(whole.dtype) // _width(view.dtype))
            kept[whole] = replace(
                whole, dtype=view.dtype, shape=(*whole.shape, parts), declared_dtype=whole.dtype
            )
    rewritten: ir.Program = ir.rewrite(program, _Rewriter(kept).change)
    return rewritten


class _Rewriter:
    def __init__(self, kept: dict[ir.Allocation, ir.Allocation]) -> None:
        self.kept = kept
        self.scratch: list[ir.Allocation] = []

    def change(self, node: Any) -> Any:
        match node:
            case ir.Allocation():
                return self.kept.get(node, node)
            case ir.Buffer() if node.allocation in self.kept:
                whole = self.kept[node.allocation]
                return replace(
                    node, allocation=whole, viewed_as=None if node.dtype == whole.dtype else node.dtype
                )
            case ir.Load() if node.buffer.viewed_as:
                parts = (replace(node, buffer=buffer, indices=indices) for buffer, indices in _parts(node))
                return ir.Op("reinterpret", tuple(parts), node.dtype)
            case ir.Store() if node.buffer.viewed_as:
                return _store_by_parts(node)
            case ir.TileOperation():
                return self._by_way_of_fragments(node)
            case ir.Barrier():
                return replace(node, tensors=frozenset(self.kept.get(each, each) for each in node.tensors))
            case ir.Launch():
                if padded := [each for each, _ in node.safe_values if each in self.kept.values()]:
                    raise ir.Unsupported(
                        f"a safe value for {padded[0].name}, which is seen as two types", node.line
                    )
                scratch, self.scratch = self.scratch, []
                return replace(node, allocations=(*node.allocations, *scratch))
        return node

    def _by_way_of_fragments(self, operation: ir.TileOperation) -> ir.Statement:
        before, after, line = [], [], operation.line
        for name, region in vars(operation).items():
            if not (isinstance(region, ir.Region) and region.buffer.viewed_as):
                continue
            view, sizes = region.buffer, region.extents
            self.scratch.append(ir.Allocation(view.allocation.name, "fragment", view.dtype, sizes))
            copy, axes = ir.Buffer(self.scratch[-1], sizes), tuple(ir.Var("axis") for _ in sizes)
            indices = tuple(ir.Op("add", pair, "int32") for pair in zip(region.starts, axes, strict=True))
            fetch = ir.Store(line, copy, axes, self.change(ir.Load(view, indices)))
            before.append(ir.Parallel(line, axes, sizes, (fetch,), team=operation.team))
            if name == "target":
                store = _store_by_parts(ir.Store(line, view, indices, ir.Load(copy, axes)))
                after.append(ir.Parallel(line, axes, sizes, (store,), team=operation.team))
            changed: dict[str, Any] = {name: ir.Region(copy, (ir.Const(0),) * len(sizes), sizes)}
            operation = replace(operation, **changed)
        return _as_one(line, (*before, operation, *after)) if before else operation


def _as_one(line: ir.Line, body: ir.Body) -> ir.Statement:
    return ir.If(line, ir.Const(True, "bool"), body, ())


def _parts(access: ir.Load | ir.Store) -> list[tuple[ir.Buffer, tuple[ir.Expr, ...]]]:
    view = access.buffer
    count = ir.Const(_width(view.dtype) // _width(view.allocation.dtype))
    strides = [ir.Op("mul", (each, count), each.dtype) for each in view.strides]
    buffer = ir.Buffer(view.allocation, (*view.shape, count), (*strides, ir.Const(1)) if strides else ())
    return [(buffer, (*access.indices, ir.Const(place))) for place in range(int(count.value))]


def _store_by_parts(store: ir.Store) -> ir.Statement:
    view, line = store.buffer, store.line
    if store.atomic:
        raise ir.Unsupported(f"an atomic on {view.allocation.name}, which is seen as two types", line)
    # Named first, since the first part's store may change what they read.
    values = (ir.Op("cast", (store.value,), view.dtype), *store.indices)
    names = [ir.Let(line, ir.Var(view.allocation.name, each.dtype), each) for each in values]
    value, *indices = (each.var for each in names)
    stores = [
        replace(
            store,
            buffer=buffer,
            indices=its_indices,
            value=ir.Op("bit_field", (value, its_indices[-1]), buffer.dtype),
        )
        for buffer, its_indices in _parts(replace(store, indices=tuple(indices)))
    ]
    return _as_one(line, (*names, *stores))
