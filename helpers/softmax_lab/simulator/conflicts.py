"""Do the iterations of a T.Parallel loop depend on each other?"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from .access import Access
from .memory import differ
from .program import Allocation, Expr, Let, Line, Load, Op, Parallel, Store, Var, walk


@dataclass(frozen=True)
class LoopFacts:
    stored: frozenset[Allocation]
    private: frozenset[Allocation]  # thread-local variables, of which each iteration gets its own
    suspects: frozenset[Allocation]  # the indices alone do not prove the iterations independent


def _is_shifted(index: Expr, var: Var, varying: set[Var]) -> bool:
    """Whether `index` is `var` plus something that is the same in every iteration."""
    if index is var:
        return True
    if not (isinstance(index, Op) and index.name == "add"):
        return False
    return any(
        _is_shifted(one, var, varying)
        and not any(
            isinstance(node, Load) or (isinstance(node, Var) and node in varying) for node in walk(other)
        )
        for one, other in (index.args, index.args[::-1])
    )


@lru_cache(maxsize=64)  # the repairs that a diagnosis tries share most of their loops
def study(loop: Parallel) -> LoopFacts:
    nodes = list(walk(loop.body))
    stored = {node.buffer.allocation for node in nodes if isinstance(node, Store)}
    private = {allocation for allocation in stored if allocation.scope == "thread"}
    varying = {*loop.vars, *(node.var for node in nodes if hasattr(node, "var"))}
    varying |= {var for node in nodes if isinstance(node, Parallel) for var in node.vars}
    varying |= {node.previous for node in nodes if isinstance(node, Store) and node.previous}
    aliases = {node.var: node.value for node in nodes if isinstance(node, Let)}
    suspects = set()
    for allocation in stored - private:
        uses = [
            node for node in nodes if isinstance(node, Load | Store) and node.buffer.allocation is allocation
        ]
        if all(isinstance(use, Store) and use.atomic for use in uses):
            continue
        indices = [
            aliases.get(index, index) if isinstance(index, Var) else index for index in uses[0].indices
        ]
        one_each = all(any(_is_shifted(index, var, varying) for index in indices) for var in loop.vars)
        if not one_each or any(
            (use.buffer, use.indices) != (uses[0].buffer, uses[0].indices) for use in uses
        ):
            suspects.add(allocation)
    return LoopFacts(frozenset(stored), frozenset(private), frozenset(suspects))


@dataclass
class Touch:
    access: Access
    line: Line
    written: Any = None  # the values, for a store


def clash(touches: list[Touch], actor: np.ndarray, block: Any) -> tuple[Touch, Any] | None:
    """A store whose elements another actor of the block reads, or overwrites with something else."""
    for store in (touch for touch in touches if touch.written is not None):
        storage = store.access.storage
        last_actor = np.full(storage.values.size, -1, np.int64)
        last_block, last_value = np.zeros_like(last_actor), np.zeros_like(storage.values)
        addresses, actors, blocks, values = store.access.of_live(actor, block, store.written)
        last_actor[addresses], last_block[addresses], last_value[addresses] = actors, blocks, values
        for other in (touch for touch in touches if touch.access.storage is storage):
            written = last_value.dtype.type(0) if other.written is None else other.written
            addresses, actors, blocks, values = other.access.of_live(actor, block, written)
            foreign = (last_actor[addresses] >= 0) & (last_actor[addresses] != actors)
            foreign &= last_block[addresses] == blocks
            if other.written is not None:
                foreign &= differ(last_value[addresses], values)
            if foreign.any():
                return store, np.isin(store.access.addresses, addresses[foreign])
    return None
