"""What is known, so far, of the launch that is being translated."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from ...simulator import program as ir

NAMED_BARRIERS = 16  # they take the first slots


class LaunchState:
    def __init__(
        self,
        block_vars: tuple[ir.Var, ...] = (),
        thread_nodes: list[Any] | None = None,
        thread_vars: tuple[ir.Var, ...] = (),
        threads: tuple[int, ...] = (1, 1, 1),
        cluster: tuple[int, ...] = (1, 1, 1),
    ) -> None:
        self.block_vars, self.thread_nodes, self.thread_vars = block_vars, thread_nodes or [], thread_vars
        self.threads, self.cluster = threads, cluster
        self.restricted: set[ir.Allocation] = set()  # the tensors that it declares __restrict__
        self.stored: set[ir.Allocation] = set()
        self.reducers: dict[ir.Allocation, str] = {}
        self.finalized: set[ir.Allocation] = set()
        self.combiner: Any = None  # of T.tvm_thread_allreduce
        self.barriers = [0] * NAMED_BARRIERS
        self.slots: dict[Any, range] = {}  # by a barrier buffer's data
        self.scheduled = self.meets = self.starts_products = False
        self.blocks_signal = False
        self.has_arrived_in_cluster = False
        self.assigns_to_fragment = False  # outside T.Parallel
        self.cautions: dict[str, ir.Line] = {}
        self.generators: list[ir.Allocation] = []  # of random numbers
        self.atomic_loads = self.draws = self.parallel_depth = 0
        self.team = range(threads[0])
        self._by_thread = set(thread_vars[:1])  # the names that are made from threadIdx.x
        self._formulas: dict[Any, Any] = {}  # theirs
        self._aliases: dict[Any, Any] = {}

    def add_barriers(self, data: Any, counts: list[int]) -> None:
        self.slots[data], self.scheduled = range(len(self.barriers), len(self.barriers) + len(counts)), True
        self.barriers += counts

    @cached_property
    def _analyzer(self) -> Any:
        from tilelang import tvm

        analyzer = tvm.arith.Analyzer()
        analyzer.bind(self.thread_nodes[0], tvm.ir.Range.from_min_extent(0, self.threads[0]))
        return analyzer

    def _depends_on_thread(self, expr: ir.Expr) -> bool:
        return any(isinstance(node, ir.Var) and node in self._by_thread for node in ir.walk(expr))

    def _spelled_out(self, node: Any) -> Any:
        from tilelang import tvm

        return tvm.tirx.stmt_functor.substitute(node, self._formulas)

    def name(self, var: Any, value: Any, let: ir.Let) -> None:
        if isinstance(let.value, ir.Var):
            self._aliases[var] = self._aliases.get(value, value)
        if self._depends_on_thread(let.value) and not any(isinstance(each, ir.Load) for each in ir.walk(let)):
            self._by_thread.add(let.var)
            self._formulas[var] = self._spelled_out(value)

    def axis_of(self, node: Any) -> int | None:
        """Which thread index this is, under whatever name."""
        node = self._aliases.get(node, node)
        return next((axis for axis, each in enumerate(self.thread_nodes) if each.same_as(node)), None)

    @contextmanager
    def given(self, node: Any, condition: ir.Expr, holds: bool) -> Iterator[None]:
        """TileLang shares a branch's tile operations among the range of threads that it can tell get there."""
        from tilelang import tvm

        if not self._depends_on_thread(condition):
            yield
            return
        node, outer = self._spelled_out(node), self.team
        with self._analyzer.constraint_scope(self._analyzer.simplify(node if holds else tvm.tirx.Not(node))):
            bound = self._analyzer.const_int_bound(self.thread_nodes[0])
            self.team = range(bound.min_value, bound.max_value + 1)
            yield
        self.team = outer
