"""A value that one thread stores in a global tensor, and others of its block read after a barrier.

nvcc may move such a read before the barrier. This finds the candidates, and `generated_code` asks the compiler.
"""

from collections.abc import Iterator
from typing import Any

from . import program as ir
from .undefined import Undefined

_Use = tuple[Any, ir.Line, tuple[ir.Statement, ...]]  # with the loops and branches around it


class HandOver(Undefined):
    def __str__(self) -> str:
        return (
            f"Line {self.line} reads what another thread stored in {self.buffer}. nvcc "
            f"{'moves' if self.always_fatal else 'may move'} that read before the barrier, unless the kernel has "
            f"`T.annotate_restrict_buffers({self.buffer})`."
        )


def early_reads(launch: ir.Launch) -> Iterator[HandOver]:
    stores: list[ir.Store] = []
    handed_over: list[ir.Store] = []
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
                name = node.buffer.allocation.name
                yield HandOver("undefined", name, (), line, 1, is_caution=True)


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
