"""Repairs of what a statement works on: where it stores, a reduction's or a T.gemm's settings, a buffer's type."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

from ....simulator import program as ir
from .coverage import value_of
from .listing import Entry, Listing
from .loose_ends import LooseEnds, names_read, written_by
from .repair import Computed, Old, Repair, Site, borrowed, buffer_named, filled
from .sizes import arguments, dimensions

_REDUCTIONS = ("sum", "max", "min")


def _doubt_of_target(entry: Entry, new: ir.Allocation, ends: LooseEnds) -> float:
    old = written_by(entry.statement)
    misplaced = entry in ends.idle_stores or old in ends.inputs or (old in ends.unread and new in ends.unfed)
    return 3.2 - 1.3 * misplaced - 1.4 * (new in ends.unfed)


def _stored_at(entry: Entry, old: ir.Store, template: Any) -> ir.Store:
    element = filled(template, None, entry)
    return replace(old, buffer=element.buffer, indices=element.indices)


def _updating(entry: Entry, old: ir.Store, name: str) -> ir.Store:
    """`a[i] += x` names its buffer once, and the IR has it twice."""
    own, new = ir.Load(old.buffer, old.indices), ir.Load(entry.buffers[name], old.indices)
    return replace(
        old, buffer=new.buffer, value=ir.rewrite(old.value, lambda node: new if node == own else node)
    )


def _reversed_copy(_entry: Entry, old: ir.Store) -> ir.Store:
    assert isinstance(old.value, ir.Load)
    return replace(
        old, buffer=old.value.buffer, indices=old.value.indices, value=ir.Load(old.buffer, old.indices)
    )


def store_repairs(entry: Entry, elements: dict[Any, Any], ends: LooseEnds) -> Iterator[Repair]:
    store, whole = entry.statement, Site(entry.key, ())
    updates = ir.Load(store.buffer, store.indices) == getattr(store.value, "args", (None,))[0]
    for name, buffer in entry.buffers.items():
        if buffer == store.buffer or buffer.allocation in ends.inputs:
            continue
        doubt = _doubt_of_target(entry, buffer.allocation, ends)
        if len(buffer.shape) == len(store.indices):
            doubt += 0.0 if buffer.shape == store.buffer.shape else 0.4
            change = Site(entry.key, ("buffer",)), Computed(buffer_named, (name,))
            yield Repair("wrong_variable", doubt, (change,))
            if updates:
                yield Repair("wrong_variable", doubt, ((whole, Computed(_updating, (name,))),))
        if (
            entry.in_tile_operation
            and isinstance(store.value, ir.Const)
            and buffer.allocation.scope != "global"
        ):
            yield Repair("wrong_variable", doubt + 0.1, ((_loop_site(entry), Computed(_filling, (name,))),))
        for element, template in elements.items():
            if isinstance(element, ir.Load) and element.buffer == buffer and element.indices != store.indices:
                yield Repair("wrong_variable", doubt + 0.8, ((whole, Computed(_stored_at, (template,))),))
    if isinstance(store.value, ir.Load):
        source = store.value.buffer.allocation
        doubt = _doubt_of_target(entry, source, ends) - 0.6
        yield Repair("swapped_operands", doubt, ((whole, Computed(_reversed_copy)),))
    for kind in _REDUCTIONS if store.atomic else ():
        yield Repair("wrong_function", 1.5, ((Site(entry.key, ("atomic",)), kind),))


def _loop_site(entry: Entry) -> Site:
    loop = next(each for each in entry.listing.entries.values() if each.statement is entry.around[-1])
    return Site(loop.key, ())


def _filling(entry: Entry, loop: ir.Parallel, name: str) -> ir.Parallel:
    """T.fill on the whole of another buffer."""
    buffer = entry.buffers[name]
    axes = tuple(ir.Var(f"axis{axis}") for axis in range(len(buffer.shape)))
    store: Any = loop.body[0]
    return ir.Parallel(loop.line, axes, buffer.shape, (replace(store, buffer=buffer, indices=axes),))


def _whole_region(entry: Entry, _old: Any, name: str) -> ir.Region:
    buffer = entry.buffers[name]
    return ir.Region(buffer, (ir.Const(0),) * len(buffer.shape), buffer.shape)


def _negated(_entry: Entry, old: Any) -> Any:
    return not old if isinstance(old, bool) else ir.Op("not", (old,), "bool")


def tile_operation_repairs(entry: Entry, ends: LooseEnds) -> Iterator[Repair]:
    """For a reduction or a T.gemm."""
    statement = entry.statement

    def setting(field: str, template: Any) -> tuple[tuple[Site, Any], ...]:
        return ((Site(entry.key, (field,)), template),)

    is_loose = written_by(statement) in ends.unfed | ends.unread
    yield Repair(
        "wrong_option",
        0.5 if is_loose else 1.6,
        setting("clear", Computed(_negated)),
        ("uninitialised_read",),
    )
    if isinstance(statement, ir.Reduce):
        regions = ("source", "target")
        doubt = 1.7 if statement.kind in ("sum", "max") else 0.7
        yield from (Repair("wrong_function", doubt, setting("kind", kind)) for kind in _REDUCTIONS)
        for axis in range(len(statement.source.starts)):
            yield Repair(
                "wrong_axis", 1.0 if axis > statement.axis else 3.0, setting("axis", axis), ("wrong_axis",)
            )
    else:
        regions = ("left", "right", "target")  # type: ignore[assignment]
        for field in ("transpose_left", "transpose_right"):
            yield Repair("wrong_option", 1.6, setting(field, Computed(_negated)))
    for field in regions:
        old = getattr(statement, field)
        for name, buffer in entry.buffers.items():
            allocation = buffer.allocation
            if buffer == old.buffer or allocation.scope == "global":
                continue
            unlike = 0.0 if buffer.shape == old.buffer.shape else 0.8
            if field == "target":
                doubt = _doubt_of_target(entry, allocation, ends) - 0.4
            elif ends.is_ready(allocation, entry):
                doubt = 2.4 + ends.doubt(old, _whole_region(entry, old, name))
            else:
                continue
            yield Repair("wrong_variable", doubt + unlike, setting(field, Computed(_whole_region, (name,))))
    for a, b in combinations(regions, 2):
        changes = [setting(x, Computed(borrowed, (Site(entry.key, (y,)),)))[0] for x, y in ((a, b), (b, a))]
        yield Repair("swapped_operands", 1.9, tuple(changes))


def _in_fp32(_entry: Entry, launch: ir.Launch, name: str) -> Any:
    """With this buffer in fp32, and so also the arithmetic on its elements."""
    old = next(each for each in launch.allocations if each.name == name)
    new = replace(old, dtype="float32")

    def retyped(node: Any) -> Any:
        match node:
            case ir.Allocation() if node is old:
                return new
            case ir.Buffer() if node.allocation is old:
                return ir.Buffer(new, node.shape)
            case ir.Store(value=ir.Op(name="cast", args=(uncast,))) if node.buffer.allocation is new:
                return replace(node, value=uncast)
            case ir.Op() if node.name != "cast" and node.dtype == old.dtype:
                widened = any(arg.dtype == "float32" for arg in node.args)
                return replace(node, dtype="float32") if widened else node
        return node

    return ir.rewrite(launch, retyped)


def _walked_length(listing: Listing, allocation: ir.Allocation, axis: int) -> list[ir.Expr]:
    """The extents of the kernel's own loops that index this axis."""
    return [
        listing.extents[access.indices[axis]]
        for entry, _, access in listing.accesses
        if access.buffer.allocation is allocation and not entry.in_tile_operation
        if len(access.indices) == len(allocation.shape) and access.indices[axis] in listing.extents
    ]


def _reshaped(entry: Entry, launch: ir.Launch, name: str, sizes: tuple[Any, ...]) -> Any:
    """With this buffer in another shape, and so also what takes the whole of it."""
    old = next(each for each in launch.allocations if each.name == name)
    inside = next(each for each in entry.listing.entries.values() if launch in each.around)
    shape = tuple(filled(size, old.shape, inside) for size in sizes)
    new = replace(old, shape=shape)
    if shape == old.shape:
        return launch

    def long(extents: tuple[ir.Expr, ...]) -> tuple[ir.Expr, ...]:
        return tuple(size for size in extents if size != ir.Const(1))

    def resized(node: Any) -> Any:
        match node:
            case ir.Allocation() if node is old:
                return new
            case ir.Buffer() if node.allocation is old:
                return ir.Buffer(new, shape)
            case ir.Region() if node.buffer.allocation is new and node.extents == old.shape:
                return replace(node, extents=shape)
            case ir.Parallel(body=(ir.Store() as store,)) if node.vars[0].name == "axis0":
                if new in (store.buffer.allocation, *names_read(store.value)):
                    axes = tuple(ir.Var(f"axis{axis}") for axis in range(len(shape)))
                    if isinstance(store.value, ir.Const):
                        return ir.Parallel(node.line, axes, shape, (replace(store, indices=axes),))
                    return replace(node, extents=long(shape)) if len(long(shape)) == len(node.vars) else node
        return node

    return ir.rewrite(launch, resized)


def _first_walk(entry: Entry, _old: Any, name: str, axis: int) -> ir.Expr:
    return _walked_length(entry.listing, entry.buffers[name].allocation, axis)[0]


def _shape_repairs(entry: Entry, allocation: ir.Allocation) -> Iterator[Repair]:
    listing, name = entry.listing, allocation.name
    kept: list[Any] = [Old((axis,)) for axis in range(len(allocation.shape))]
    for axis, size in enumerate(allocation.shape):
        walks = {value_of(each, listing) for each in _walked_length(listing, allocation, axis)}
        if value_of(size, listing) in walks or allocation.starts_at_zero:
            continue
        options = (
            [Computed(_first_walk, (name, axis))]
            if walks
            else [*arguments(listing, int), *dimensions(listing)]
        )
        for option in options:
            sizes = (*kept[:axis], option, *kept[axis + 1 :])
            change = Site(entry.key, ()), Computed(_reshaped, (name, sizes))
            yield Repair("wrong_size", 0.6 if walks else 3.0, (change,), line=allocation.line)


def allocation_repairs(entry: Entry) -> Iterator[Repair]:
    """For a launch."""
    for allocation in entry.statement.allocations:
        yield from _shape_repairs(entry, allocation) if allocation.line else ()
        if allocation.dtype not in ("float32", "float64", "bool") and allocation.line:
            change = Site(entry.key, ()), Computed(_in_fp32, (allocation.name,))
            yield Repair(
                "wrong_dtype", 1.8, (change,), ("low_precision_sum", "rounded_early"), allocation.line
            )
