"""What the simulator cannot see, and the code that TileLang generates shows: missing barriers, and refused launches."""

import contextlib
import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import steps
from .. import tilelang_bridge as bridge
from ..simulator import program as ir
from ..simulator.hand_overs import HandOver
from ..simulator.number_types import bit_width, numpy_type
from ..simulator.record import Hazard, Simulation
from ..thread_program import limits
from ..thread_program.program import Barrier, ThreadLaunch, Touch
from ..thread_program.races import Race, divergent_barrier, find_races
from ..tilelang_bridge.compiling import without_long_unrolls
from ..tilelang_bridge.moved_reads import moves_a_read
from ..tilelang_bridge.nvrtc_input import compiler_flags
from .launching import simulate_traced, target_arch

_LARGE_FRAGMENT_BYTES = 256 * 1024
_VERBS = {"load": "reads", "store": "writes", "atomic": "updates"}


@dataclass
class MissingBarrier(Hazard):
    sentence: str = ""
    divergent: bool = False  # the barrier is there, but not every thread gets to it

    def __str__(self) -> str:
        return self.sentence


def declared_bytes(program: ir.Program, scope: str) -> int:
    """The most that one of its launches asks for, before TileLang adds stages or reuses any."""
    launches = (each for each in ir.walk(program.body) if isinstance(each, ir.Launch))
    sizes = [sum(_size(each) for each in launch.allocations if each.scope == scope) for launch in launches]
    return max(sizes, default=0)


def _size(allocation: ir.Allocation) -> int:
    elements = math.prod(int(size.value) for size in allocation.shape if isinstance(size, ir.Const))
    return elements * numpy_type(allocation.dtype).itemsize


def reuses_global_memory(program: ir.Program) -> bool:
    """Whether one launch stores to a global tensor, and uses it on another line or reads it."""
    for launch in (each for each in ir.walk(program.body) if isinstance(each, ir.Launch)):
        loaded, stored_on = set(), defaultdict(set)
        for node in ir.walk(launch.body):
            if isinstance(node, ir.Load):
                loaded.add(node.buffer.allocation)
            elif isinstance(node, ir.Store) and node.buffer.allocation.scope == "global":
                stored_on[node.buffer.allocation].add(node.line)
        if any(tensor in loaded or len(lines) > 1 for tensor, lines in stored_on.items()):
            return True
    return False


def needs_a_look(program: ir.Program) -> bool:
    """Lowering takes about a second, and tells nothing new of a kernel whose threads share no memory."""
    own = declared_bytes(program, "fragment") + declared_bytes(program, "thread")
    return (
        bool(declared_bytes(program, "shared"))
        or reuses_global_memory(program)
        or own > _LARGE_FRAGMENT_BYTES
        # Two such elements may share a byte.
        or any(bit_width(numpy_type(each.dtype)) < 8 for each in ir.stored_to(program.body))
    )


def simulate_with_barriers(traced: bridge.Traced, args: tuple[Any, ...]) -> Simulation:
    """A simulation whose hazards include the missing barriers. Raises LaunchRefused."""
    simulation = simulate_traced(traced, args)
    add_missing_barriers(simulation, traced, args)
    return simulation


def add_missing_barriers(simulation: Simulation, traced: bridge.Traced, args: tuple[Any, ...]) -> None:
    if (
        simulation.blocks
        and bridge.can_lower()
        and needs_a_look(bridge.to_program(traced, target_arch(traced)))
    ):
        known = {each.buffer for each in simulation.hazards if each.kind == "data_race"}
        # A kernel that does not lower has no barriers to look at, and a learner may still want to see it run.
        with contextlib.suppress(bridge.CompileError):
            lowered = launchable(traced, args)
            found = missing_barriers(lowered)
            if not found:
                confirm_moved_read(simulation, traced, lowered)
            simulation.hazards += [each for each in found if each.buffer not in known]


def launchable(traced: bridge.Traced, args: tuple[Any, ...], arch: str | None = None) -> bridge.Lowered:
    """Raises CompileError, and LaunchRefused."""
    steps.step("lowering to CUDA", steps.COMPILE_SECONDS, compiling=True)
    lowered = bridge.lowered(traced, args, arch or target_arch(traced))
    for launch in lowered.launches:
        limits.require_resources(launch)
    return lowered


def confirm_moved_read(
    simulation: Simulation, traced: bridge.Traced, lowered: bridge.Lowered
) -> HandOver | None:
    """If a value is handed on through global memory and the compiler does move its read, that hazard becomes fatal."""
    suspect = next((each for each in simulation.hazards if isinstance(each, HandOver)), None)
    if suspect is None:
        return None
    steps.step("asking the compiler", steps.COMPILE_SECONDS, compiling=True)
    arch = target_arch(traced).replace("sm_90", "sm_90a")  # as TileLang compiles for Hopper
    with contextlib.suppress(bridge.CompileError):
        suspect.always_fatal = bool(
            moves_a_read(without_long_unrolls(lowered.source), suspect.buffer, arch, compiler_flags(traced))
        )
    return suspect if suspect.always_fatal else None


def missing_barriers(lowered: bridge.Lowered) -> list[MissingBarrier]:
    found = []
    for launch in lowered.launches:
        if divergent := divergent_barrier(launch, lowered.integers):
            found.append(_of_divergence(launch, *divergent))
        found += [_of_race(each, launch, lowered.shapes) for each in find_races(launch, lowered.integers)]
    return found


def _of_divergence(launch: ThreadLaunch, barrier: Barrier, present: int) -> MissingBarrier:
    sentence = (
        f"Only {present} of a block's {launch.block_size} threads get to the barrier at line {barrier.line}. CUDA "
        "does not say what happens then."
    )
    return MissingBarrier(
        "data_race",
        "",
        (),
        barrier.line,
        1,
        reaches_output=True,
        sentence=sentence,
        divergent=True,
    )


def _of_race(race: Race, launch: ThreadLaunch, shapes: dict[str, tuple[int, ...]]) -> MissingBarrier:
    first, second = race.first, race.second
    hazard = MissingBarrier(
        "data_race",
        first.buffer,
        _index(first, race.address, shapes),
        second.line,
        count=1,
        reaches_output=True,
        scope=first.space.scope,
        between_blocks=race.between_blocks,
    )
    noun, sizes = ("block", launch.grid) if race.between_blocks else ("thread", launch.threads)
    one, other = (f"{noun} {_coordinates(each, sizes)}" for each in race.actors)
    place = hazard.element if hazard.index else f"an element of {first.buffer}"
    same = "it" if first.buffer == second.buffer else f"the same bytes, as {second.buffer},"
    where = "on the same line" if first.line == second.line else f"at line {second.line}"
    if race.between_blocks:
        ending = ". Blocks run in no order."
    else:
        ending = (
            ", in a later turn of the loop" * race.in_a_later_turn
            + ". The CUDA has no barrier from one to the other."
        )
    hazard.sentence = (
        f"At line {first.line}, {one} {_VERBS[first.kind]} {place}, and {other} {_VERBS[second.kind]} {same} "
        f"{where}{ending}"
    )
    return hazard


def _coordinates(number: int, sizes: tuple[int, ...]) -> str:
    if math.prod(sizes[1:]) == 1:
        return str(number)
    return str(tuple(map(int, np.unravel_index(number, sizes if sizes[2] > 1 else sizes[:2], order="F"))))


def _index(touch: Touch, address: int, shapes: dict[str, tuple[int, ...]]) -> tuple[int, ...]:
    """Not known for shared memory, whose elements TileLang may reorder."""
    shape = shapes.get(touch.buffer) if touch.space.scope == "global" else None
    if not shape or not touch.space.size or not 0 <= address < touch.space.size:
        return ()
    return tuple(map(int, np.unravel_index(address * math.prod(shape) // touch.space.size, shape)))
