"""The layouts that change a result: one on a global tensor, and none at all on a fragment."""

from dataclasses import replace
from typing import Any

from ...simulator import program as ir
from .buffers import Buffers, formula


class GlobalLayout:
    """T.annotate_layout moves the tensor's elements."""

    def __init__(self, translator: Buffers, tensor: ir.Allocation, layout: Any) -> None:
        if tensor.strides:
            raise translator.refuse(f"T.annotate_layout on {tensor.name}, which has its own strides")
        self.tensor, self.guarded = tensor, translator.semantics.guarded
        self.axes = [ir.Var("axis") for _ in tensor.shape]
        translator.variables.update(zip(layout.get_forward_vars(), self.axes, strict=True))
        self.places, shape = (
            translator.exprs(layout.get_forward_index()),
            translator.exprs(layout.get_output_shape()),
        )
        strides: list[ir.Expr] = [ir.Const(1)]
        for size in shape[:0:-1]:
            strides.insert(0, formula("mul", strides[0], size))
        # TileLang guards the new indices. The written ones follow them, with strides of 0, to show where they stray.
        self.buffer = ir.Buffer(
            tensor, (*shape, *tensor.shape), (*strides, *[ir.Const(0)] * len(tensor.shape))
        )

    def applied(self, body: ir.Body) -> ir.Body:
        changed: ir.Body = ir.rewrite(body, self._move)
        return changed

    def _move(self, node: Any) -> Any:
        if not isinstance(node, ir.Load | ir.Store | ir.Region) or node.buffer.allocation is not self.tensor:
            return node
        if isinstance(node, ir.Region) or node.buffer != ir.Buffer(self.tensor, self.tensor.shape):
            raise ir.Unsupported(
                f"T.annotate_layout on {self.tensor.name} together with a view of it", self.tensor.line
            )
        given = dict(zip(self.axes, node.indices, strict=True))
        places = ir.rewrite(
            self.places, lambda each: given.get(each, each) if isinstance(each, ir.Var) else each
        )
        unguarded = range(len(places) if self.guarded else 0, len(self.buffer.shape))
        return replace(node, buffer=self.buffer, indices=(*places, *node.indices), unguarded=tuple(unguarded))


def require_in_every_launch(body: ir.Body, tensors: set[ir.Allocation]) -> None:
    for node in ir.walk(body):
        if (
            isinstance(node, ir.Load | ir.Store)
            and node.buffer.allocation in tensors
            and not node.buffer.strides
        ):
            raise ir.Unsupported(
                f"T.annotate_layout on {node.buffer.allocation.name} in only some of the launches that use it"
            )


def with_own_fragments(launch: ir.Launch) -> ir.Launch:
    """Of a fragment that no tile operation or T.Parallel loop shares out, each thread has a whole one of its own."""
    nodes = list(ir.walk(launch.body))
    shared_out = {
        node.buffer.allocation
        for node in ir.walk(tuple(each for each in nodes if isinstance(each, ir.Collective)))
        if isinstance(node, ir.Load | ir.Store | ir.Region)
    }
    fragments = {each for each in launch.allocations if each.scope == "fragment"} - shared_out
    if not fragments or not any(isinstance(node, ir.Var) and node in launch.thread_vars for node in nodes):
        return launch
    own = {each: replace(each, scope="thread") for each in fragments}

    def change(node: Any) -> Any:
        if isinstance(node, ir.Buffer):
            return replace(node, allocation=change(node.allocation))
        return own.get(node, node) if isinstance(node, ir.Allocation) else node

    changed: ir.Launch = ir.rewrite(launch, change)
    return changed
