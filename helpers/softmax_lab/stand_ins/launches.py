"""One launch in the simulator, which gives a result only if a GPU would give that one."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .. import tilelang_bridge as bridge
from ..execution import generated_code
from ..execution.overlaps import with_aliases_merged
from ..simulator import program as ir
from ..simulator.interpreter import Options
from ..simulator.record import Hazard, Simulation
from ..simulator.simulate import simulate_program
from ..simulator.undefined import cautions
from . import limits
from .settings import KEEP_GOING_VARIABLE
from .stopping import ArbitraryResult
from .tensors import spoil


@dataclass(frozen=True)
class Effects:
    outputs: list[torch.Tensor]
    written: dict[int, torch.Tensor]  # the arguments that it stored to, by position
    warnings: list[str]
    printed: list[str]

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in (*self.outputs, *self.written.values()))


@dataclass(frozen=True)
class Launch:
    traced: bridge.Traced
    args: tuple[Any, ...]
    arch: str
    look_for_races: bool  # in the generated code; the simulator always finds those that it can

    def simulate(self) -> Effects:
        program, positions = with_aliases_merged(bridge.to_program(self.traced, self.arch), self.args)
        inputs = [self.args[position] for position in positions]
        limits.require_little_work(program, inputs)
        simulation = simulate_program(program, inputs, Options(limits.LAUNCH_SECONDS))
        result, warnings = simulation.result, cautions(simulation)
        if hazard := self._fatal_hazard(program, simulation):
            warnings.append(_excused(f"{hazard} On a GPU, the result could be anything.", hazard.line))
        outputs = [] if result is None else list(result) if isinstance(result, tuple) else [result]
        for name, unwritten in simulation.unwritten().items():
            position = simulation.output_names.index(name)
            warnings.append(_excused(_of_unwritten(name, unwritten), program.outputs[position].line))
            outputs[position] = _spoilt_where(unwritten, outputs[position])
        tensors = [position for position in positions if isinstance(self.args[position], torch.Tensor)]
        given = zip(tensors, simulation.input_names, simulation.inputs_after, strict=True)
        written = {position: after for position, name, after in given if simulation.writes[name].any()}
        return Effects(outputs, written, warnings, simulation.printed)

    def _fatal_hazard(self, program: ir.Program, simulation: Simulation) -> Hazard | None:
        if hazard := next((each for each in simulation.hazards if each.makes_result_arbitrary), None):
            return hazard
        if not (self.look_for_races and simulation.blocks and bridge.can_lower()):
            return None
        if not generated_code.needs_a_look(program):
            return None
        lowered = generated_code.launchable(self.traced, self.args, self.arch)
        races = generated_code.missing_barriers(lowered)
        return races[0] if races else generated_code.confirm_moved_read(simulation, self.traced, lowered)


def _excused(sentence: str, line: ir.Line | None) -> str:
    """The warning, if the user has asked for one in place of a stop."""
    if not os.environ.get(KEEP_GOING_VARIABLE):
        raise ArbitraryResult(f"{sentence} `simulate --keep-going` makes this a warning.", line)
    return sentence


def _of_unwritten(name: str, unwritten: np.ndarray) -> str:
    first = ", ".join(map(str, np.unravel_index(unwritten.argmax(), unwritten.shape)))
    return (
        f"{unwritten.sum():,} of the {unwritten.size:,} elements of {name} were never written, the first at "
        f"{name}[{first}]. On a GPU they could hold anything."
    )


def _spoilt_where(unwritten: np.ndarray, output: torch.Tensor) -> torch.Tensor:
    if unwritten.shape != output.shape:  # several elements share a byte
        unwritten = np.asarray(unwritten.reshape(*output.shape, -1).any(-1))
    bits = getattr(torch, f"int{8 * output.itemsize}")  # torch.where does not take every type
    spoilt = spoil(torch.empty_like(output)).view(bits)
    return torch.where(torch.as_tensor(unwritten), spoilt, output.view(bits)).view(output.dtype)
