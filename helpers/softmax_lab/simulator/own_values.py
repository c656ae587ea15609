"""A T.Parallel loop that uses a thread's own values. Each iteration then sees those of the one thread that takes it."""

from typing import Any

import numpy as np

from . import program as ir
from .conflicts import LoopFacts
from .expressions import Evaluator
from .memory import differ


def _varies_by_thread(values: Any) -> bool:
    return np.ndim(values) > 1 and values.shape[1] > 1 and bool(differ(values, values[:, :1]).any())


def taken_by(loop: ir.Parallel, facts: LoopFacts, machine: Evaluator) -> Any:
    """The lanes whose thread takes their iteration; all of them where it makes no difference."""
    if machine.thread.size == 1:
        return np.True_
    nodes, storages = list(ir.walk(loop.body)), machine.memory.storages
    own = {
        node.buffer.allocation
        for node in nodes
        if isinstance(node, ir.Load) and node.buffer.allocation.scope == "thread"
    } - facts.private
    outer = ir.free_variables(nodes) - set(loop.vars)
    values = [machine.variables[var][0] for var in outer if var in machine.variables]
    values += [storages[each].values.reshape(-1, machine.thread.size, storages[each].size) for each in own]
    if not any(map(_varies_by_thread, values)):
        return np.True_
    thread = loop.thread()
    if thread is None and any(storages[each].size > 1 for each in own):
        return np.True_  # `T.copy` from a thread's own array, which each thread does for itself
    if thread is None or _varies_by_thread(machine.mask):
        construct = (
            "a thread's own value in a tile operation, or in a T.Parallel loop that only some threads get to"
        )
        raise ir.Unsupported(construct, loop.line)
    return machine.thread == machine.evaluate(thread)[0]
