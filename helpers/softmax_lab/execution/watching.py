"""Inside the worker: run a kernel in the simulator, and keep what each statement stored."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from .. import steps
from .. import tilelang_bridge as bridge
from ..errors import CannotRun
from ..simulator import program as ir
from ..simulator.interpreter import Options, Watcher
from ..simulator.number_types import as_float64
from ..simulator.record import UNWRITTEN, Simulation
from ..simulator.storage import Storage
from .calling import trace_aloud
from .launching import SIMULATOR_SECONDS, simulate_traced

MAX_STEPS, MAX_VALUES = 1000, 2**22  # of one block's history
MAX_STAGES = 40  # past this, a line's loop iterations share one row of the table
_MAX_TRIALS = 6  # extra runs, to learn whether an infinity matters


@dataclass
class Stage:
    """What one line left in one buffer. The range is that of the finite values."""

    line: ir.Line
    buffer: str
    when: str
    low: float = math.inf
    high: float = -math.inf
    nans: int = 0
    plus_infs: int = 0
    minus_infs: int = 0

    def count(self, values: np.ndarray) -> None:
        finite = values[np.isfinite(values)]
        self.low = min(self.low, float(finite.min(initial=math.inf)))
        self.high = max(self.high, float(finite.max(initial=-math.inf)))
        self.nans += int(np.isnan(values).sum())
        self.plus_infs += int(np.isposinf(values).sum())
        self.minus_infs += int(np.isneginf(values).sum())


@dataclass(frozen=True)
class Survey:
    stages: list[Stage]
    findings: list[str]
    blamed: list[tuple[int, str]]  # (line, buffer) where a NaN or an infinity that matters began


@dataclass(frozen=True)
class Snapshot:
    line: ir.Line
    when: str
    stored: dict[str, np.ma.MaskedArray]  # by buffer; masked where nothing has been written


@dataclass
class BlockHistory:
    block: int
    source: dict[int, str]
    steps: list[Snapshot] = field(default_factory=list)
    truncated: bool = False


def _when(counters: dict[str, int]) -> str:
    return ", ".join(f"{name}={count}" for name, count in counters.items())


def _line(statement: ir.Statement, storage: Storage) -> ir.Line:
    """The assignment's own line, where the statement is a T.Parallel loop round it."""
    stores = (node for node in ir.walk(statement) if isinstance(node, ir.Store))
    return next(
        (each.line for each in stores if each.buffer.allocation is storage.allocation), statement.line
    )


def _lasting(statement: ir.Statement, storages: list[Storage]) -> list[Storage]:
    """A thread's variable inside T.Parallel has one value an iteration, and keeps none of them."""
    in_parallel = isinstance(statement, ir.Parallel)
    return [each for each in storages if not (in_parallel and each.allocation.scope == "thread")]


class _Reader:
    """Picks out of a storage what one block, or every block, has to show."""

    def __init__(self, block: int | None) -> None:
        self.block = block
        self._writes: dict[Storage, np.ndarray] = {}

    def read(self, storage: Storage) -> np.ma.MaskedArray:
        return self._just_written(storage) if storage.allocation.scope == "global" else self._owned(storage)

    def _just_written(self, storage: Storage) -> np.ma.MaskedArray:
        fresh = storage.writes != self._writes.get(storage, 0)
        self._writes[storage] = storage.writes.copy()
        if self.block is not None:
            fresh &= storage.written_by == self.block
        if not fresh.any():
            return np.ma.masked_all(0)
        fresh = fresh.reshape(storage.shape or 1)
        box = tuple(slice(axis.min(), axis.max() + 1) for axis in fresh.nonzero())
        return np.ma.array(storage.values.reshape(fresh.shape)[box].astype(np.float64), mask=~fresh[box])

    def _owned(self, storage: Storage) -> np.ma.MaskedArray:
        blocks, threads = np.atleast_2d(storage.owner).shape[:2]
        if self.block is not None and self.block >= blocks:
            return np.ma.masked_all(0)
        shape = (blocks, *([threads] if threads > 1 else []), *(storage.shape or (1,)))
        chosen = slice(None) if self.block is None else self.block
        blank = False if storage.marks is None else storage.marks.reshape(shape)[chosen] >= UNWRITTEN
        return np.ma.array(storage.values.reshape(shape)[chosen].astype(np.float64), mask=blank)


def _watch(traced: bridge.Traced, args: tuple[Any, ...], watcher: Watcher, nans: bool = False) -> Simulation:
    steps.step("simulating")
    return simulate_traced(traced, args, Options(SIMULATOR_SECONDS, follow_nans=nans, watcher=watcher))


def _require_block(block: Any, blocks: int) -> None:
    if not isinstance(block, int) or not 0 <= block < blocks:
        raise CannotRun(f"There is no block {block!r}: this call starts {blocks}, numbered from 0.")


def record_block(call: bridge.KernelCall, block: int) -> BlockHistory:
    made = trace_aloud(call)
    traced, args, history = made.traced, made.args, BlockHistory(block, made.source)
    reader, kept = _Reader(block), 0

    def watcher(statement: ir.Statement, counters: dict[str, int], storages: list[Storage]) -> None:
        nonlocal kept
        if history.truncated or not (storages := _lasting(statement, storages)):
            return
        stored = {each.allocation.name: reader.read(each) for each in storages}
        stored = {name: values for name, values in stored.items() if values.size}
        kept += sum(values.size for values in stored.values())
        history.truncated = kept > MAX_VALUES or len(history.steps) == MAX_STEPS
        if stored and not history.truncated:
            history.steps.append(Snapshot(_line(statement, storages[-1]), _when(counters), stored))

    _require_block(block, _watch(traced, args, watcher).blocks)
    if history.truncated and not history.steps:
        raise CannotRun(
            f"The first step stores over {MAX_VALUES:,} values, too many to keep. Use smaller tiles."
        )
    if not history.steps:
        raise CannotRun(f"Block {block} stores nothing, so there is nothing to step through.")
    return history


def survey(call: bridge.KernelCall, block: int | None) -> Survey:
    made = trace_aloud(call)
    traced, args, reader = made.traced, made.args, _Reader(block)
    each_time: list[Stage] = []
    merged: dict[tuple[int, str], Stage] = {}

    def watcher(statement: ir.Statement, counters: dict[str, int], storages: list[Storage]) -> None:
        for storage in _lasting(statement, storages):
            line, name, values = _line(statement, storage), storage.allocation.name, reader.read(storage)
            every = ", ".join(f"every {counter}" for counter in counters)
            merged.setdefault((line, name), Stage(line, name, every)).count(values.compressed())
            if len(each_time) <= MAX_STAGES:
                each_time.append(Stage(line, name, _when(counters)))
                each_time[-1].count(values.compressed())

    simulation = _watch(traced, args, watcher, nans=True)
    if block is not None:
        _require_block(block, simulation.blocks)
    findings = [str(hazard) for hazard in simulation.hazards if hazard.makes_result_arbitrary]
    findings += [
        f"{cells.sum():,} values of {name} were never written."
        for name, cells in simulation.unwritten().items()
    ]
    for name, tensor in made.tensors:
        if (values := as_float64(tensor)).isnan().any() or values.isposinf().any():
            findings.append(f"The input {name} already holds NaN or +inf.")
    blamed: list[tuple[int, str]] = []
    for hazard in simulation.hazards:
        if hazard.kind == "nan" and hazard.reaches_output:
            blamed.append((hazard.line, hazard.buffer))
            findings.append(
                f"A NaN that reaches the output begins at line {hazard.line}, in {hazard.buffer}."
            )
    if not blamed:
        harmless = any(stage.nans for stage in merged.values())
        findings.append(
            "The NaNs in this table never reach the output, as is usual in padded rows."
            if harmless
            else "No stage makes a NaN that reaches the output."
        )
    for infinity in (math.inf, -math.inf):
        if stage := _origin_of(infinity, list(merged.values()), traced, args, _outputs(simulation)):
            blamed.append((stage.line, stage.buffer))
            findings.append(
                f"A {infinity:+} that affects the output begins at line {stage.line}, in {stage.buffer}."
            )
    if block is not None and simulation.blocks > 1:
        findings.append(
            f"The table is of block {block} alone. NaNs were followed in all {simulation.blocks} blocks."
        )
    return Survey(each_time if len(each_time) <= MAX_STAGES else list(merged.values()), findings, blamed)


def _outputs(simulation: Simulation) -> torch.Tensor:
    """A kernel that returns nothing writes into its arguments."""
    result = simulation.inputs_after if simulation.result is None else simulation.result
    tensors = [result] if isinstance(result, torch.Tensor) else result
    return torch.cat([torch.empty(0), *(as_float64(tensor).flatten() for tensor in tensors)])


def _origin_of(
    infinity: float, stages: list[Stage], traced: bridge.Traced, args: tuple[Any, ...], outputs: torch.Tensor
) -> Stage | None:
    """An infinity can spoil a result and vanish, as in 1 / inf. So swap it for NaN, and see what changes.

    Masks and padding are made of -inf, so that counts only where the output is -inf too.
    """
    if infinity < 0 and not outputs.isneginf().any():
        return None
    suspects = [stage for stage in stages if (stage.plus_infs if infinity > 0 else stage.minus_infs)]
    for stage in suspects[:_MAX_TRIALS]:

        def swap(statement: ir.Statement, _: Any, storages: list[Storage], stage: Stage = stage) -> None:
            for storage in storages:
                if (_line(statement, storage), storage.allocation.name) == (stage.line, stage.buffer):
                    storage.values[storage.values == infinity] = np.nan

        changed = ~torch.isclose(_outputs(_watch(traced, args, swap)), outputs, 0, 0, equal_nan=True)
        if changed.any() and (infinity > 0 or outputs[changed].isneginf().all()):
            return stage
    return None
