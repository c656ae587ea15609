"""An answer, the ways to run it, and the outcome of one case."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import torch

from .. import steps
from .. import tilelang_bridge as bridge
from ..errors import RunFailed, Unfinished
from ..execution import launching
from ..execution.candidate import Candidate
from ..execution.explaining import explain
from ..execution.tasks import general as tasks
from ..simulator.interpreter import Options
from ..simulator.program import Program
from ..simulator.record import Hazard, Simulation
from ..simulator.simulate import simulate_program
from . import compare
from .contract import Case, Exercise


@dataclass(frozen=True)
class Outcome:
    case: Case
    result: Any = None
    expected: Any = None
    fault: str | None = None  # follows "On <the case>, "
    error: RunFailed | None = None
    simulation: Simulation | None = None
    wrong: torch.Tensor | None = None  # which values are, where the tolerance differs from one to the next

    @property
    def passed(self) -> bool:
        return self.fault is None and self.error is None

    @property
    def sentence(self) -> str:
        return f"On {self.case.name}, {self.fault}" if self.fault else f"This happened on {self.case.name}."

    @property
    def fatal_hazards(self) -> list[Hazard]:
        return (
            [hazard for hazard in self.simulation.hazards if hazard.makes_result_arbitrary]
            if self.simulation
            else []
        )


class AnswerTrial:
    def __init__(self, exercise: Exercise, answer: Candidate) -> None:
        self.exercise, self.answer = exercise, answer
        self.is_kernel = exercise.kind == "kernel"
        self._traced: dict[Any, bridge.Traced] = {}
        self._programs: dict[bridge.Traced, Program] = {}
        answer.apply(tasks.require_signature, exercise.function, exercise.parameters, self.is_kernel)

    def traced(self, args: tuple[Any, ...]) -> bridge.Traced:
        key = tuple((arg.shape, arg.dtype) if isinstance(arg, torch.Tensor) else arg for arg in args)
        if key not in self._traced:
            # A kernel's Python gets shapes alone, so that it cannot write a result into the IR.
            shapes = launching.moved(args, "meta")
            self._traced[key] = bridge.from_data(self.answer.apply(tasks.kernel_ir, *shapes), args)
        return self._traced[key]

    def name_uses(self, args: tuple[Any, ...]) -> list[bridge.NameUse]:
        uses = self.answer.apply(tasks.kernel_name_uses, *launching.moved(args, "meta"))
        return [bridge.NameUse(*use) for use in uses]

    def resized(self, old: int, new: int, args: tuple[Any, ...]) -> bridge.Traced:
        """With the size `new` for `old`, in a block's buffers and loops."""
        shapes = launching.moved(args, "meta")
        return bridge.from_data(self.answer.apply(tasks.resized_kernel_ir, old, new, *shapes), args)

    def program(self, args: tuple[Any, ...]) -> Program:
        traced = self.traced(args)
        if traced not in self._programs:
            self._programs[traced] = bridge.to_program(traced, launching.target_arch(traced))
        return self._programs[traced]

    def attempt(self, case: Case, program: Program | None = None, **options: Any) -> Outcome:
        """Run on the CPU. A diagnosis may swap in an altered `program`, or pass the simulator's options."""
        steps.step(f"running {case.name}")
        try:
            if not self.is_kernel:
                args = copy.deepcopy(case.args)
                result = self.exercise.caller(self.answer, *args)
                return self.judged(case, result, [arg for arg in args if isinstance(arg, torch.Tensor)])
            simulation = simulate_program(
                program or self.program(case.args),
                self.traced(case.args).inputs(case.args),
                Options(launching.SIMULATOR_SECONDS, **options),
            )
        except (Exception, SystemExit) as error:
            return Outcome(case, error=explain(error))
        return self.with_hazards(self.judged(case, simulation.result, simulation.inputs_after), simulation)

    def attempt_on_gpu(self, case: Case) -> Outcome:
        try:
            return self.judged(case, *launching.launch_on_gpu(self.traced(case.args), case.args))
        except Exception as error:
            return Outcome(case, error=explain(error))

    def with_hazards(self, outcome: Outcome, simulation: Simulation | None) -> Outcome:
        """Right values do not excuse an access that could give anything on another day."""
        outcome = replace(outcome, simulation=simulation)
        if simulation is None or outcome.error:
            return outcome
        if not simulation.blocks:
            return replace(outcome, fault="the kernel started no blocks, so nothing was written.")
        for name, unwritten in simulation.unwritten().items():
            first = compare.element(name, [axis[0] for axis in unwritten.nonzero()])
            count = f"{int(unwritten.sum()):,} of {unwritten.size:,} values"
            return replace(outcome, fault=f"{count} were never written, starting at {first}.")
        if outcome.fatal_hazards and not outcome.fault:
            return replace(outcome, fault="the result depends on luck.")
        if self.exercise.judge_traffic and not outcome.fault:
            return replace(outcome, fault=self.exercise.judge_traffic(simulation))
        return outcome

    def judged(self, case: Case, result: Any, inputs_after: list[torch.Tensor]) -> Outcome:
        exercise = self.exercise
        if result is None:
            return Outcome(
                case, error=Unfinished(f"`{exercise.function}` returned nothing. Is a `return` missing?")
            )
        if result is Ellipsis or result is NotImplemented:
            return Outcome(case, error=Unfinished(f"`{exercise.function}` still returns a placeholder."))
        expected = None
        if exercise.judge:
            fault = exercise.judge(case, result)
        else:
            expected = exercise.reference(*compare.widened(case.args))
            dtype, tolerance = compare.result_dtype(exercise, case), compare.tolerance_for(exercise, case)
            fault = compare.fault(result, expected, dtype, tolerance)
        if not fault and not all(map(launching.same_bits, case.tensors, inputs_after)):
            fault = "the result is right, but the input was changed. The caller may still need it."
        return Outcome(case, result, expected, fault)
