"""A value that one thread stores in a global tensor, and others of its block read after a barrier.

TileLang declares each tensor `__restrict__`. Where nvcc sees that the store and the read have one address, it moves the
read before the barrier. It always sees that for a constant address; for others it depends on the layout.
"""

from collections.abc import Iterator
from typing import Any

from . import program as ir
from .undefined import Undefined

_Use = tuple[Any, ir.Line, tuple[ir.Statement, ...]]  # with the loops and branches around it


def early_reads(launch: ir.Launch) -> Iterator[Undefined]:
    stores: list[ir.Store] = []
    handed_over: list[ir.Store] = []
    zeros = _always_zero(launch)
    for node, line, around in _in_order(launch.body, ()):
        if isinstance(node, ir.Store) and any(isinstance(each, ir.Parallel | ir.If) for each in around):
            stores.append(node)
        elif isinstance(node, ir.Barrier):
            handed_over = [
                each for each in stores if each.buffer.allocation in node.tensors and not each.atomic
            ]
        elif isinstance(node, ir.Load):
            sources = [each for each in handed_over if each.buffer == node.buffer]
            if sources and _is_shared_by_threads(node, around, launch):
                address = _constant_address(node, zeros)
                is_certain = address is not None and address in [
                    _constant_address(each, zeros) for each in sources
                ]
                yield _hazard(node.buffer.allocation.name, line, is_certain)


def _hazard(name: str, line: ir.Line, is_certain: bool) -> Undefined:
    deed = (
        f"reads what another thread stored in {name}. nvcc {'moves' if is_certain else 'may move'} that read before "
        f"the barrier, unless the kernel has `T.annotate_restrict_buffers({name})`"
    )
    return Undefined("undefined", name, (), line, 1, deed=deed, always_fatal=is_certain, is_caution=True)


def _in_order(body: ir.Body, around: tuple[ir.Statement, ...]) -> Iterator[_Use]:
    for statement in body:
        inner = [
            getattr(statement, part) for part in ("body", "then", "otherwise") if hasattr(statement, part)
        ]
        own = tuple(getattr(statement, part) for part in ("value", "condition") if hasattr(statement, part))
        for node in (*ir.walk(own), statement):
            yield node, statement.line, around
        for part in inner:
            yield from _in_order(part, (*around, statement))


def _is_shared_by_threads(load: ir.Load, around: tuple[ir.Statement, ...], launch: ir.Launch) -> bool:
    """An element that depends on the thread, or on every variable of T.Parallel, is taken to be one thread's own."""
    loop_vars = {var for each in around if isinstance(each, ir.Parallel) for var in each.vars}
    formulas = {node.var: node.value for node in ir.walk(launch.body) if isinstance(node, ir.Let)}
    used: set[ir.Var] = set()
    waiting = list(load.indices)
    while waiting:
        names = {node for node in ir.walk(waiting.pop()) if isinstance(node, ir.Var)} - used
        used |= names
        waiting += [formulas[name] for name in names if name in formulas]
    return not (loop_vars or set(launch.thread_vars[:1])) <= used


def _always_zero(launch: ir.Launch) -> set[ir.Var]:
    ranges = list(zip(launch.block_vars, launch.grid, strict=True))
    for loop in (node for node in ir.walk(launch.body) if isinstance(node, ir.Parallel)):
        ranges += zip(loop.vars, loop.extents, strict=True)
    return {var for var, extent in ranges if extent == ir.Const(1)}


def _constant_address(use: ir.Load | ir.Store, zeros: set[ir.Var]) -> tuple[ir.Expr, ...] | None:
    indices = tuple(ir.Const(0) if index in zeros else index for index in use.indices)
    return indices if all(isinstance(index, ir.Const) for index in indices) else None
