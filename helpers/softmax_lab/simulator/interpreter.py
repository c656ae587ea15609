"""Executes a kernel's statements, with all blocks and all iterations of a T.Parallel loop in lockstep."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import arithmetic, atomics, fusing, hand_overs, loop_batching, tiles
from . import program as ir
from .access import Access, Mask, both
from .conflicts import Touch
from .conversions import convert
from .executor import Executor, Options, Watcher
from .expressions import Value
from .in_flight import InFlight
from .launch_sizes import require_sizes
from .memory import differ
from .number_types import is_float, numpy_type
from .parallel_loops import ParallelLoops
from .printing import Printout
from .record import Marks, merge
from .scheduling import Scheduler
from .storage import Storage, require_size
from .teams import Teams
from .undefined import Undefined
from .warps import Exchange

__all__ = ["Interpreter", "Options", "Watcher"]

_LANES_PER_STATEMENT = 4096  # so many lanes take about as long as starting a statement does


class Interpreter(Executor):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.blocks = 0
        self.stopped: Mask = None  # lanes that met `break` or `continue` in this iteration
        self.broken: Mask = None
        self.outlines: dict[ir.Serial, loop_batching.LoopOutline | None] = {}
        self.turned: dict[ir.Serial, ir.Parallel | None] = {}
        self.may_batch = options.batch_loops and not options.watcher and not options.follow_nans
        self.parallel_loops, self.teams = ParallelLoops(self), Teams(self)
        self.in_flight, self.printout = InFlight(self), Printout()

    def across_threads(self, expr: ir.Op) -> Value:
        return Exchange(self, expr).result()

    def execute(self, body: ir.Body) -> None:
        outer = self.mask
        self.work += len(body) * (1 + self.iteration.size * self.memory.block.size / _LANES_PER_STATEMENT)
        if self.work > self.options.most_work:
            raise ir.TooSlow("The kernel did more work than it was allowed.", self.memory.line)
        for statement in body:
            self.memory.line = statement.line
            getattr(self, f"_{type(statement).__name__.lower()}")(statement)
            if self.options.watcher and not self.in_parallel:
                self._show(statement, self.options.watcher)
            if self.stopped is not None:
                self.mask = both(outer, ~self.stopped)
                if self.mask is not None and not self.mask.any():
                    break
        self.mask = outer

    def _show(self, statement: ir.Statement, watcher: Watcher) -> None:
        if isinstance(statement, ir.Parallel | ir.Store):
            stored = [node.buffer.allocation for node in ir.walk(statement) if isinstance(node, ir.Store)]
        elif isinstance(statement, ir.TileOperation):
            stored = [statement.target.buffer.allocation]
        else:
            return
        watcher(
            statement, dict(self.counters), [self.memory.storages[each] for each in dict.fromkeys(stored)]
        )

    def _bind_unravelled(
        self, variables: tuple[ir.Var, ...], sizes: Any, flat: np.ndarray
    ) -> list[np.ndarray]:
        coordinates = list(np.unravel_index(flat.ravel(), sizes, order="F"))
        for var, values in zip(variables, coordinates, strict=False):
            self.variables[var] = values.reshape(flat.shape).astype(var.dtype), None
        return coordinates

    def _launch(self, launch: ir.Launch) -> None:
        grid = [self.number(size) for size in launch.grid]
        blocks, memory = math.prod(grid), self.memory
        if min(grid) <= 0:
            return
        require_sizes(grid, launch.threads, launch.cluster, launch.line)
        require_size(blocks, "The grid", launch.line)
        nodes = list(ir.walk(launch.body))
        sees_threads = launch.scheduled or any(_sees_threads(node, launch) for node in nodes)
        self.launch, self.blocks, self.rank = launch, self.blocks + blocks, 2 + _axes_needed(launch.body)
        threads = math.prod(launch.threads) if sees_threads else 1
        require_size(blocks * threads, "The grid, counted in threads,", launch.line)
        memory.block, self.thread = self.along(0, blocks), self.along(1, threads)
        coordinates = self._bind_unravelled(launch.block_vars, grid, memory.block)
        self._bind_unravelled(launch.thread_vars, launch.threads, self.thread)
        self._form_clusters(coordinates, grid)
        memory.epoch = memory.launch_epoch = memory.epoch + 1
        for allocation in launch.allocations:
            owner = memory.block * threads + self.thread if allocation.scope == "thread" else memory.block
            memory.storages[allocation] = Storage(
                allocation, tuple(map(self.number, allocation.shape)), owner
            )
        self.fast_math, self.unrounded = launch.fast_math, fusing.unrounded_names(nodes)
        safe_values = {
            allocation: convert(self.evaluate(value)[0], numpy_type(allocation.dtype))
            for allocation, value in launch.safe_values
        }
        for allocation, storage in memory.storages.items():
            storage.safe_value = safe_values.get(allocation, 0)
            if self.options.outside_value is not None and is_float(allocation.dtype):
                storage.safe_value = self.options.outside_value
        if any(isinstance(node, ir.Barrier) for node in nodes):
            for hazard in hand_overs.early_reads(launch):
                memory.log.note(hazard)
        memory.blocks_signal = launch.blocks_signal
        for line, deed in launch.cautions:
            memory.log.note(Undefined("undefined", "", (), line, 1, deed=deed, is_caution=True))
        self.in_flight = InFlight(self)
        if launch.scheduled:
            Scheduler(self).run()
        else:
            self.execute(launch.body)

    def _form_clusters(self, coordinates: list[np.ndarray], grid: list[int]) -> None:
        sizes = self.launch.cluster[: len(grid)]
        clusters, places = zip(*map(np.divmod, coordinates, sizes), strict=True)
        cluster_of = self.memory.cluster_of = np.ravel_multi_index(clusters, grid, order="F")
        self.cluster_ranks = np.ravel_multi_index(places, sizes, order="F")
        members = np.lexsort((self.cluster_ranks, cluster_of)).reshape(-1, math.prod(sizes))
        self.cluster_blocks = members[np.unique(cluster_of, return_inverse=True)[1]]

    def _barrier(self, _: ir.Barrier) -> None:
        pass

    def _clusterarrive(self, _: ir.ClusterArrive) -> None:
        self.memory.epoch += 1

    def _clustersync(self, sync: ir.ClusterSync) -> None:
        self.memory.epoch += sync.arrives
        self.memory.cluster_epoch = self.memory.epoch
        if sync.whole_grid:
            self.memory.launch_epoch = self.memory.epoch

    def _let(self, let: ir.Let) -> None:
        values, marks = self.evaluate_let(let)
        self.variables[let.var] = values, self.follow_nans(values, marks, let.var.name, [], self.mask)

    def _store(self, store: ir.Store) -> None:
        values, marks = self.evaluate(store.value)
        access, index_marks = self.locate(store.buffer, store.indices)
        if store.rank is not None:
            access = access.in_blocks(self.blocks_of_rank(self.evaluate(store.rank)[0]))
        allocation, marks = store.buffer.allocation, merge(marks, index_marks)
        if access.outside is not None:
            self.strays(access, store, "wrote")
        if store.atomic:
            values = atomics.update(self, store, access, values, marks)
        else:
            values = self.write(access, values, marks)
        self.in_flight.note(access)
        if allocation in self.suspects:
            self.touches.append(Touch(access, store.line, values))
        if (
            store.atomic
            or allocation.scope == "thread"
            or (self.in_parallel and allocation.scope != "global")
        ):
            return
        if allocation not in self.suspects:
            self.memory.flag_race(access, differ(access.gather(access.storage.values), values))
        if not self.in_parallel and allocation.scope != "fragment":
            self._flag_update_by_every_thread(store, access, values)

    def _flag_update_by_every_thread(self, store: ir.Store, access: Access, values: Any) -> None:
        """Outside T.Parallel every thread runs `shared[0] += x`, and may see another thread's result."""
        allocation = store.buffer.allocation
        if not any(
            isinstance(node, ir.Load) and node.buffer.allocation is allocation
            for node in ir.walk(store.value)
        ):
            return
        addresses = access.of_live(self.along(1, math.prod(self.launch.threads)))[0]
        if np.unique(addresses).size < addresses.size:
            self.memory.counting = False
            again = self.evaluate(store.value)[0].astype(values.dtype)
            self.memory.counting = True
            self.memory.flag_race(access, differ(again, values))

    def _if(self, branch: ir.If) -> None:
        condition, marks = self.evaluate(branch.condition)
        condition = condition.astype(bool)
        for chosen, body in ((condition, branch.then), (~condition, branch.otherwise)):
            if body and chosen.any():
                with self.only(chosen, marks) as any_lane:
                    if any_lane:
                        self.execute(body)

    def _jump(self, jump: ir.Jump) -> None:
        lanes: Any = np.True_ if self.mask is None else self.mask
        self.stopped = lanes if self.stopped is None else self.stopped | lanes
        if jump.kind == "break":
            self.broken = lanes if self.broken is None else self.broken | lanes

    def _repeat(
        self,
        loop: ir.Serial | ir.While,
        goes_on: Callable[[int], tuple[Any, Marks]],
        batcher: loop_batching.LoopBatcher | None = None,
    ) -> None:
        outer = self.stopped, self.broken, self.counters
        self.broken, self.counters = None, dict(self.counters)
        count = 0
        while True:
            self.require_time(loop.line)
            self.memory.line, self.stopped = loop.line, None
            condition, marks = goes_on(count)
            with self.only(condition if self.broken is None else condition & ~self.broken, marks) as any_lane:
                if not any_lane:
                    break
                self.counters[loop.var.name if isinstance(loop, ir.Serial) else "while"] = count
                self.execute(loop.body)
            # A plain step comes first, since it tends to be the one that marks what the loop carries.
            count += 1 + (batcher.run_batch(count + 1) if batcher else 0)
        self.stopped, self.broken, self.counters = outer

    def _serial(self, loop: ir.Serial) -> None:
        if loop not in self.turned:
            self.turned[loop] = loop_batching.turned_inside_out(loop) if self.may_batch else None
        if turned := self.turned[loop]:
            self._parallel(turned)
            return
        start, (extent, marks) = self.evaluate(loop.start)[0], self.evaluate(loop.extent)

        def goes_on(count: int) -> tuple[Any, Marks]:
            self.variables[loop.var] = start + count, None
            return extent > count, marks

        outline = self._outline_for_batching(loop)
        batcher = loop_batching.LoopBatcher(self, loop, outline, start, extent, marks) if outline else None
        self._repeat(loop, goes_on, batcher)
        if batcher and batcher.given_up:
            self.outlines[loop] = None

    def _outline_for_batching(self, loop: ir.Serial) -> loop_batching.LoopOutline | None:
        if not self.may_batch or self.open_axes == self.rank:
            return None
        if loop not in self.outlines:
            self.outlines[loop] = loop_batching.outline(loop)
        outline = self.outlines[loop]
        return None if outline is None or outline.used & self.suspects else outline

    def _while(self, loop: ir.While) -> None:
        self._repeat(loop, lambda _: self.evaluate(loop.condition))

    def _parallel(self, loop: ir.Parallel) -> None:
        with self.teams.as_one(loop):
            self.parallel_loops.run(loop)

    def _reduce(self, reduce: ir.Reduce) -> None:
        with self.teams.as_one(reduce):
            tiles.reduce(self, reduce)

    def _scan(self, scan: ir.Scan) -> None:
        with self.teams.as_one(scan):
            tiles.scan(self, scan)

    def _gemm(self, gemm: ir.Gemm) -> None:
        with self.teams.as_one(gemm):
            self.in_flight.note(tiles.gemm(self, gemm))

    def _warpgemm(self, gemm: ir.WarpGemm) -> None:
        tiles.warp_gemm(self, gemm)

    def _asynchronous(self, work: ir.Asynchronous) -> None:
        with self.in_flight.starting(work.engine):
            self.execute(work.body)

    def _commit(self, commit: ir.Commit) -> None:
        self.in_flight.commit(commit.engine)

    def _await(self, wait: ir.Await) -> None:
        self.in_flight.finish(wait.engine, wait.pending)

    def _print(self, statement: ir.Print) -> None:
        if self.memory.counting:
            self.printout.add(self, statement, self.parallel_loops.thread() if self.in_parallel else None)

    def _require(self, require: ir.Require) -> None:
        if both(self.mask, ~self.evaluate(require.condition)[0].astype(bool)).any():
            raise ir.SimulationError(
                f"A GPU would stop this kernel. Line {require.line} {require.deed}.", require.line
            )


def _sees_threads(node: Any, launch: ir.Launch) -> bool:
    if isinstance(node, ir.Var):
        return node in launch.thread_vars
    if isinstance(node, ir.Store):
        return node.previous is not None
    return isinstance(node, ir.WarpGemm) or (
        isinstance(node, ir.Op) and node.name in arithmetic.ACROSS_THREADS
    )


def _axes_needed(body: ir.Body) -> int:
    needed = 0
    for statement in body:
        if isinstance(statement, ir.TileOperation):
            regions = (part for part in vars(statement).values() if isinstance(part, ir.Region))
            needed = max(needed, *(len(region.starts) for region in regions))
        if isinstance(statement, ir.Serial):
            statement = loop_batching.turned_inside_out(statement) or statement
        if isinstance(statement, ir.Serial) and loop_batching.outline(statement):
            needed = max(needed, 1)
        for part in ("body", "then", "otherwise"):
            needed = max(
                needed, _axes_needed(getattr(statement, part, ())) + len(getattr(statement, "vars", ()))
            )
    return needed
