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
from ..simulator.arithmetic import numpy_type
from ..simulator.record import Hazard, Simulation
from ..thread_program import limits
from ..thread_program.program import Touch
from ..thread_program.races import Race, find_races
from .launching import simulate_traced, target_arch

_LARGE_FRAGMENT_BYTES = 256 * 1024
_VERBS = {"load": "reads", "store": "writes", "atomic": "updates"}


@dataclass
class MissingBarrier(Hazard):
    sentence: str = ""
    between_blocks: bool = False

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
    )


def simulate_with_barriers(traced: bridge.Traced, args: tuple[Any, ...]) -> Simulation:
    """A simulation whose hazards include the missing barriers. Raises LaunchRefused."""
    simulation = simulate_traced(traced, args)
    if (
        simulation.blocks
        and bridge.can_lower()
        and needs_a_look(bridge.to_program(traced, target_arch(traced)))
    ):
        known = {each.buffer for each in simulation.hazards if each.kind == "data_race"}
        # A kernel that does not lower has no barriers to look at, and a learner may still want to see it run.
        with contextlib.suppress(bridge.CompileError):
            found = missing_barriers(launchable(traced, args))
            simulation.hazards += [each for each in found if each.buffer not in known]
    return simulation


def launchable(traced: bridge.Traced, args: tuple[Any, ...], arch: str | None = None) -> bridge.Lowered:
    """Raises CompileError, and LaunchRefused."""
    steps.step("lowering to CUDA", steps.COMPILE_SECONDS, compiling=True)
    lowered = bridge.lowered(traced, args, arch or target_arch(traced))
    for launch in lowered.launches:
        limits.require_resources(launch)
    return lowered


def missing_barriers(lowered: bridge.Lowered) -> list[MissingBarrier]:
    races = [race for launch in lowered.launches for race in find_races(launch, lowered.integers)]
    return [_as_hazard(race, lowered.shapes) for race in races]


def _as_hazard(race: Race, shapes: dict[str, tuple[int, ...]]) -> MissingBarrier:
    write, other = race.write, race.other
    hazard = MissingBarrier(
        "data_race",
        write.buffer,
        _index(write, race.address, shapes),
        max(write.line, other.line),
        count=1,
        reaches_output=True,
        scope=write.space.scope,
        between_blocks=race.between_blocks,
    )
    actor, place = "block" if race.between_blocks else "thread", hazard.element
    if not hazard.index:
        place = f"an element of {place}"
    same = "it" if write.buffer == other.buffer else f"the same bytes, as {other.buffer},"
    where = "on the same line" if write.line == other.line else f"at line {other.line}"
    order = "Blocks run in no order." if race.between_blocks else "The CUDA has no barrier between the two."
    hazard.sentence = (
        f"At line {write.line}, {actor} {race.writer} {_VERBS[write.kind]} {place}, and {actor} {race.rival} "
        f"{_VERBS[other.kind]} {same} {where}. {order}"
    )
    return hazard


def _index(touch: Touch, address: int, shapes: dict[str, tuple[int, ...]]) -> tuple[int, ...]:
    """Not known for shared memory, whose elements TileLang may reorder."""
    shape = shapes.get(touch.buffer) if touch.space.scope == "global" else None
    if not shape or not touch.space.size or not 0 <= address < touch.space.size:
        return ()
    return tuple(map(int, np.unravel_index(address * math.prod(shape) // touch.space.size, shape)))
