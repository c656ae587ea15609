"""Which copies TileLang gives to the card's copy engine. That pads with 0, whatever `T.annotate_safe_value` says."""

import contextlib
from dataclasses import dataclass
from typing import Any

from .compiling import CompileError, _lower, can_lower
from .tracing import Traced


@dataclass(frozen=True)
class BulkCopies:
    routes: frozenset[tuple[str, str]]  # the names of the source and the target
    # TileLang drops the line of a copy that it turns into a bulk one, but keeps those of the others.
    plain: frozenset[tuple[tuple[str, str], int]]

    def includes(self, source: str, target: str, line: int) -> bool:
        return (source, target) in self.routes and ((source, target), line) not in self.plain


def bulk_copies(traced: Traced, arch: str) -> BulkCopies:
    """From TileLang's first passes, which take some 20 ms. There are none where it cannot lower."""
    import tilelang
    from tilelang import tvm

    routes, plain = set(), set()

    def sort(node: Any) -> None:
        call = node.value if isinstance(node, tvm.tirx.Evaluate) else None
        if not isinstance(call, tvm.tirx.Call) or not call.op.name.endswith((".copy", ".tma_copy")):
            return
        source, target = (str(region.args[0].buffer.name) for region in call.args[:2])
        if call.annotations.get("is_tma_copy") or call.annotations.get("prefer_instruction") == "tma":
            routes.add((source, target))
        elif span := tilelang.ir.get_stmt_span(node):
            plain.add(((source, target), span.line))

    @tvm.ir.instrument.pass_instrument
    class StopBeforeLayouts:
        def run_before_pass(self, module: Any, info: Any) -> None:
            if info.name == "tl.LayoutInference":
                for function in module.functions.values():
                    tvm.tirx.stmt_functor.post_order_visit(function.body, sort)
                raise CompileError("the later passes are not needed")

    if can_lower():
        with contextlib.suppress(
            Exception
        ):  # a kernel that fails here does not compile, which a check reports
            _lower(
                traced, arch, lambda function, target: tilelang.lower(function, target), StopBeforeLayouts()
            )
    return BulkCopies(frozenset(routes), frozenset(plain))
