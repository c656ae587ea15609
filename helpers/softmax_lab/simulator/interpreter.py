"""Executes a kernel's statements, with all blocks and all iterations of a T.Parallel loop in lockstep."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import arithmetic, conflicts, fusing, hand_overs, loop_batching, own_values, tensor_cores
from . import program as ir
from .conflicts import Touch
from .conversions import convert
from .executor import Executor
from .fast_math import flushed
from .launch_sizes import require_sizes
from .memory import Access, Mask, Storage, both, differ, require_size
from .record import Hazard, Marks, mark_where, merge

# Called after each statement outside T.Parallel that stores something: (statement, loop counters, storages).
Watcher = Callable[[ir.Statement, dict[str, int], list[Storage]], None]
_LANES_PER_STATEMENT = 4096  # so many lanes take about as long as starting a statement does


@dataclass(frozen=True)
class Options:
    seconds: float = math.inf
    follow_nans: bool = False
    watcher: Watcher | None = None
    outside_value: float | None = None  # what if out-of-bounds loads gave this instead?
    batch_loops: bool = True  # take long serial loops many steps at a time; see `loop_batching`
    most_work: float = math.inf  # a limit that, unlike `seconds`, is the same on every machine


class Interpreter(Executor):
    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = options
        self.deadline = time.monotonic() + options.seconds
        self.blocks = 0
        self.launch: ir.Launch | None = None
        self.stopped: Mask = None  # lanes that met `break` or `continue` in this iteration
        self.broken: Mask = None
        self.counters: dict[str, int] = {}
        self.facts: dict[ir.Parallel, conflicts.LoopFacts] = {}
        self.outlines: dict[ir.Serial, loop_batching.LoopOutline | None] = {}
        self.turned: dict[ir.Serial, ir.Parallel | None] = {}
        self.may_batch = options.batch_loops and not options.watcher and not options.follow_nans
        self.in_parallel = False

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
        elif isinstance(statement, ir.Reduce | ir.Gemm):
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
        sees_threads = any(
            node in launch.thread_vars
            if isinstance(node, ir.Var)
            else getattr(node, "name", "") in arithmetic.ACROSS_THREADS
            for node in nodes
        )
        self.launch, self.blocks, self.rank = launch, self.blocks + blocks, 2 + _axes_needed(launch.body)
        threads = math.prod(launch.threads) if sees_threads else 1
        require_size(blocks * threads, "The grid, counted in threads,", launch.line)
        memory.block, self.thread = self.along(0, blocks), self.along(1, threads)
        coordinates = self._bind_unravelled(launch.block_vars, grid, memory.block)
        self._bind_unravelled(launch.thread_vars, launch.threads, self.thread)
        clusters = [position // size for position, size in zip(coordinates, launch.cluster, strict=False)]
        memory.cluster_of = np.ravel_multi_index(clusters, grid, order="F")
        memory.epoch = memory.launch_epoch = memory.epoch + 1
        for allocation in launch.allocations:
            owner = memory.block * threads + self.thread if allocation.scope == "thread" else memory.block
            memory.storages[allocation] = Storage(
                allocation, tuple(map(self.number, allocation.shape)), owner
            )
        self.fast_math, self.unrounded = launch.fast_math, fusing.unrounded_names(nodes)
        safe_values = {
            allocation: convert(self.evaluate(value)[0], arithmetic.numpy_type(allocation.dtype))
            for allocation, value in launch.safe_values
        }
        for allocation, storage in memory.storages.items():
            storage.safe_value = safe_values.get(allocation, 0)
            if self.options.outside_value is not None and arithmetic.is_float(allocation.dtype):
                storage.safe_value = self.options.outside_value
        if any(isinstance(node, ir.Barrier) for node in nodes):
            for hazard in hand_overs.early_reads(launch):
                memory.log.note(hazard)
        self.execute(launch.body)

    def _barrier(self, _: ir.Barrier) -> None:
        pass

    def _clustersync(self, _: ir.ClusterSync) -> None:
        self.memory.epoch += 1

    def _let(self, let: ir.Let) -> None:
        values, marks = self.evaluate_let(let)
        self.variables[let.var] = values, self._follow_nans(values, marks, let.var.name, [], self.mask)

    def _follow_nans(self, values: Any, marks: Marks, name: str, indices: list[Any], live: Mask) -> Marks:
        """Keep a NaN's mark only while the value is NaN, and mark those that begin here."""
        if not self.options.follow_nans:
            return marks
        log, is_nan = self.memory.log, values != values
        marks = np.uint64(0) if marks is None else marks & ~mark_where(~is_nan, log.nan_bits)
        fresh, *indices = np.broadcast_arrays(both(live, is_nan & (marks & log.nan_bits == 0)), *indices)
        if not fresh.any():
            return marks
        index = tuple(int(each.flat[np.argmax(fresh)]) for each in indices)
        return marks | mark_where(
            fresh, log.note(Hazard("nan", name, index, self.memory.line, int(fresh.sum())))
        )

    def _write(self, access: Access, values: Any, marks: Marks, atomic: str | None = None) -> Any:
        allocation = access.storage.allocation
        values = convert(values, access.storage.values.dtype)
        marks = self._follow_nans(
            values, merge(marks, self.control_marks), allocation.name, access.indices, access.live
        )
        self.memory.store(access, values, marks, arithmetic.REDUCTIONS[atomic] if atomic else None)
        return values

    def _store(self, store: ir.Store) -> None:
        values, marks = self.evaluate(store.value)
        access, index_marks = self.locate(store.buffer, store.indices)
        allocation = store.buffer.allocation
        if access.outside is not None:
            self.strays(access, store, "wrote")
        if store.atomic:
            values = np.broadcast_to(values, np.broadcast_shapes(np.shape(values), self._atomic_lanes()))
        if store.atomic == "sum" and allocation.scope == "global":
            values = flushed(values)  # by the memory's own adder, with or without fast math
        if store.atomic in ("max", "min"):  # it stores what compares as better, and against NaN nothing does
            old = access.storage.values.take(access.addresses)
            values = np.where(old != old, old, convert(values, old.dtype))
        values = self._write(access, values, merge(marks, index_marks), store.atomic)
        if allocation in self.suspects:
            self.touches.append(Touch(access, store.line, values))
        if (
            store.atomic
            or allocation.scope == "thread"
            or (self.in_parallel and allocation.scope != "global")
        ):
            return
        if allocation not in self.suspects:
            self.memory.flag_race(access, differ(access.storage.values.take(access.addresses), values))
        if not self.in_parallel and allocation.scope != "fragment":
            self._flag_update_by_every_thread(store, access, values)

    def _atomic_lanes(self) -> tuple[int, ...]:
        """An atomic happens once per lane, even where the lanes all hold one value."""
        assert self.launch
        if not self.in_parallel:
            return self.along(1, math.prod(self.launch.threads)).shape
        return self.iteration.shape

    def _flag_update_by_every_thread(self, store: ir.Store, access: Access, values: Any) -> None:
        """Outside T.Parallel every thread runs `shared[0] += x`, and may see another thread's result."""
        assert self.launch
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

    @contextmanager
    def _only(self, condition: Any, marks: Marks = None) -> Iterator[bool]:
        outer = self.mask, self.control_marks
        self.mask = self.mask if condition.all() else both(self.mask, condition)
        self.control_marks = merge(self.control_marks, marks)
        yield self.mask is None or bool(self.mask.any())
        self.mask, self.control_marks = outer

    def _if(self, branch: ir.If) -> None:
        condition, marks = self.evaluate(branch.condition)
        condition = condition.astype(bool)
        for chosen, body in ((condition, branch.then), (~condition, branch.otherwise)):
            if body and chosen.any():
                with self._only(chosen, marks) as any_lane:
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
            if time.monotonic() > self.deadline:
                raise ir.TooSlow(f"This loop was still running after {self.options.seconds:g} s.", loop.line)
            self.memory.line, self.stopped = loop.line, None
            condition, marks = goes_on(count)
            with self._only(
                condition if self.broken is None else condition & ~self.broken, marks
            ) as any_lane:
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
        if loop not in self.facts:
            self.facts[loop] = conflicts.study(loop)
        facts = self.facts[loop]
        outer = self.open_axes, self.in_parallel, self.suspects, self.touches, self.iteration
        limits = [self.evaluate(extent)[0] for extent in loop.extents]
        sizes = [int(limit.max()) for limit in limits]
        if min(sizes) <= 0:
            return
        require_size(math.prod(sizes) * self.iteration.size * self.memory.block.size, "This loop", loop.line)
        inside: Any = np.True_
        for var, size, limit in zip(loop.vars, sizes, limits, strict=True):
            position = self.along(self.open_axes, size)
            self.variables[var] = position.astype(var.dtype), None
            self.iteration = self.iteration * size + position
            self.open_axes += 1
            if np.ndim(limit):
                inside = inside & (position < limit)
        if not self.in_parallel:
            inside = inside & own_values.taken_by(loop, facts, self)
        self.in_parallel, self.suspects, self.touches = True, facts.suspects, []
        with self._only(inside), self._privatised(facts.private, loop):
            before = [
                (self.memory.storages[each], self.memory.storages[each].snapshot())
                for each in facts.stored
                if facts.suspects
            ]
            self.execute(loop.body)
            if conflicts.clash(self.touches, self.iteration, self.memory.block):
                self._settle_conflict(loop, sizes, before)
        self.open_axes, self.in_parallel, self.suspects, self.touches, self.iteration = outer

    def _settle_conflict(
        self, loop: ir.Parallel, sizes: list[int], before: list[tuple[Storage, Any]]
    ) -> None:
        """Iterations that depend on each other are sound only if TileLang gives them to one thread."""
        thread = loop.thread()
        actor = self.iteration if thread is None else self.evaluate(thread)[0]
        if found := conflicts.clash(self.touches, actor, self.memory.block):
            self.memory.line = found[0].line
            self.memory.flag_race(found[0].access, found[1])
            return
        # That thread takes them in order. Keep in lockstep the leading axes that are free of conflict.
        free = max(
            count
            for count in range(len(sizes))
            if not conflicts.clash(
                self.touches, self.iteration // math.prod(sizes[count:]), self.memory.block
            )
        )
        for storage, snapshot in before:
            storage.restore(snapshot)
        body = loop.body
        for var, extent in zip(loop.vars[free:][::-1], loop.extents[free:][::-1], strict=True):
            body = (ir.Serial(loop.line, var, ir.Const(0, var.dtype), extent, body),)
        self.suspects, self.memory.counting = frozenset(), False
        self.execute(body)
        self.memory.counting = True

    @contextmanager
    def _privatised(self, allocations: frozenset[ir.Allocation], loop: ir.Parallel) -> Iterator[None]:
        """A thread's variable is good scratch within one iteration, but carries nothing to the next."""
        storages = self.memory.storages
        originals = {each: storages[each] for each in allocations if np.size(self.iteration) > 1}
        bits = {}
        for allocation, original in originals.items():
            if self.thread.size > 1:
                raise ir.Unsupported(
                    "a thread's variable that changes in T.Parallel, beside thread indices", loop.line
                )
            lanes = self.iteration.size
            private = storages[allocation] = Storage(
                allocation, original.shape, original.owner * lanes + self.iteration
            )
            private.values = np.repeat(original.values.reshape(-1, original.size), lanes, axis=0).ravel()
            bits[allocation] = self.memory.log.note(
                Hazard("data_race", allocation.name, (), loop.line, scope="thread")
            )
            private.marks = np.full(private.values.size, bits[allocation])
        yield
        for allocation, original in originals.items():
            original.marks = np.full(original.values.size, bits[allocation])
            storages[allocation] = original

    def _region(self, region: ir.Region) -> Access:
        """The region's axes are the last ones."""
        if self.in_parallel:
            raise ir.Unsupported("a reduction or T.gemm inside T.Parallel", self.memory.line)
        first = self.rank - len(region.starts)
        indices = [
            self.evaluate(start)[0] + self.along(first + axis, self.number(extent))
            for axis, (start, extent) in enumerate(zip(region.starts, region.extents, strict=True))
        ]
        return self.locate_values(region.buffer, indices).under(self.mask)

    def _read_region(self, region: ir.Region) -> tuple[np.ndarray, Any]:
        values, marks = self.memory.load(self._region(region))
        return values, None if marks is None else np.broadcast_to(
            marks, np.broadcast_shapes(marks.shape, values.shape)
        )

    def _reduce(self, reduce: ir.Reduce) -> None:
        values, marks = self._read_region(reduce.source)
        target = self._region(reduce.target)
        axis = self.rank - len(reduce.source.starts) + reduce.axis

        def to_target_shape(array: np.ndarray) -> np.ndarray:
            return array.reshape(array.shape[:2] + target.addresses.shape[2:])

        values = self.as_operand(convert(values, target.storage.values.dtype))
        values = to_target_shape(arithmetic.reduce(values, reduce.kind, axis))
        marks = None if marks is None else to_target_shape(np.bitwise_or.reduce(marks, axis=axis))
        if not reduce.clear:
            old, old_marks = self.memory.load(target)
            values, marks = (
                arithmetic.REDUCTIONS[reduce.kind.removeprefix("abs")](self.as_operand(old), values),
                merge(marks, old_marks),
            )
        self._write(target, self.as_operand(values), marks)

    def _gemm(self, gemm: ir.Gemm) -> None:
        factors, marks = [], None
        for region, transposed, inner in (
            (gemm.left, gemm.transpose_left, -1),
            (gemm.right, gemm.transpose_right, -2),
        ):
            values, its_marks = self._read_region(region)
            factors.append(values.swapaxes(-1, -2) if transposed else values)
            if its_marks is not None:
                its_marks = its_marks.swapaxes(-1, -2) if transposed else its_marks
                marks = merge(marks, np.bitwise_or.reduce(its_marks, axis=inner, keepdims=True))
        target = self._region(gemm.target)
        old, old_marks = (
            (target.storage.values.dtype.type(0), None)
            if self.number(gemm.clear)
            else self.memory.load(target)
        )
        self._write(target, tensor_cores.multiply_add(factors[0], factors[1], old), merge(marks, old_marks))


def _axes_needed(body: ir.Body) -> int:
    needed = 0
    for statement in body:
        if isinstance(statement, ir.Reduce | ir.Gemm):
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
