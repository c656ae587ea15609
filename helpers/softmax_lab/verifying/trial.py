"""Runs any kernel on a case and judges it, in the form that the diagnosis of an exercise's kernel needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from .. import steps
from .. import tilelang_bridge as bridge
from ..checking import compare
from ..checking.contract import Case, Exercise, Tolerance
from ..checking.diagnosis.slips.listing import Listing
from ..checking.trial import AnswerTrial, Outcome
from ..execution import launching
from ..simulator.program import Program, While, walk
from ..simulator.record import Simulation
from . import widening
from .example import Args, Example, tensors_of
from .pairing import Pair, Roles, pairs, same_shape
from .reference import Reference
from .tolerance import FP32, Expectation, Precision, typical_size, working_precision
from .values import ORDINARY, Values

# A kernel whose formula is right in float64 may round so many times worse than the tolerance allows.
SLACK = 8
_ON_LONG_AXES = 1e-3  # the least relative tolerance, since errors grow with a position or a count
_REFERENCE_SECONDS = 60
_MOST_WORK_WITH_A_WHILE = 40_000  # in the simulator's units: an endless loop is stopped in a few seconds


@dataclass(frozen=True)
class DerivedCase(Case):
    shape: tuple[int, ...] = field(kw_only=True)  # the value of each free size
    values: Values | None = field(default=None, kw_only=True)  # None: the example's own
    doubt: str = field(default="", kw_only=True)  # why the reference may be wrong on this shape

    @property
    def has_harder_values(self) -> bool:
        return self.values is not None and self.values.recipe is not ORDINARY

    @property
    def is_extreme(self) -> bool:
        return self.values is not None and self.values.recipe.is_extreme


def case_of(outcome: Outcome) -> DerivedCase:
    assert isinstance(outcome.case, DerivedCase)
    return outcome.case


class ShapeFault(str):
    pass


class ChangedInput(str):
    tensor: str


def _flat(result: Any, inputs_after: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    returned = () if result is None else result if isinstance(result, tuple | list) else [result]
    return [*returned, *inputs_after]


def longest_axis(args: Args) -> int:
    return max((length for x in tensors_of(args) for length in x.shape), default=1)


def _one_or_all(values: Sequence[torch.Tensor]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)


class KernelTrial(AnswerTrial):
    is_kernel = True

    def __init__(self, call: bridge.KernelCall, reference: Callable[..., Any]) -> None:
        self.example = Example(call)
        self._programs = {}
        program = self.program(self.example.args)
        self.roles, self.precision = Roles.of(program), working_precision(program)
        self.reference = Reference(reference, self.roles.choices, self.example.settings_of(self.example.args))
        self.pairs: list[Pair] = []  # known after the first run
        self.result_types: list[torch.dtype] = []
        self._usual: Expectation | None = None
        self._usual_sizes: list[float] = []
        self._expectations: dict[int, tuple[Args, Expectation]] = {}  # holding the arguments keeps their id
        self.exercise = Exercise(
            call.name,
            call.name,
            call.name,
            parameters=(),
            kind="kernel",
            cases=lambda _: [],
            reference=self._reference_results,
            hints=(),
            tolerance=Tolerance(SLACK * self.precision.relative, SLACK * self.precision.relative),
        )

    def traced(self, args: Args) -> bridge.Traced:
        return self.example.traced(args)

    def name_uses(self, args: Args) -> list[bridge.NameUse]:
        return bridge.name_uses(self.example.call_with(args).trace)

    def resized(self, old: int, new: int, args: Args) -> bridge.Traced:
        with bridge.tiles_resized(old, new):
            return self.example.call_with(args).trace().traced

    def listing(self, args: Args) -> Listing:
        return Listing.of(self, Case("", args))

    @property
    def results(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.is_result]

    def _reference_results(self, *args: Any) -> Any:
        tensors = tensors_of(args)
        if not self.reference.is_wide:
            tensors = [x.to(old.dtype) for x, old in zip(tensors, tensors_of(self.example.args), strict=True)]
        values = self.reference.in_float64(tensors, self.example.settings_of(args)).values
        return _one_or_all([values[pair.in_reference] for pair in self.results])

    def expectation(self, case: Case) -> Expectation:
        """Raises what the reference raises."""
        assert isinstance(case, DerivedCase)
        if id(case.args) not in self._expectations:
            steps.step(f"running the reference on {case.name}", _REFERENCE_SECONDS)
            settings, is_derived = self.example.settings_of(case.args), case.values is not None
            made = Expectation(
                self.reference, case.tensors, settings, self._usual_sizes, case.is_extreme, is_derived
            )
            self._expectations[id(case.args)] = case.args, made
        return self._expectations[id(case.args)][1]

    def has_a_result(self, case: Case) -> bool:
        """Whether the reference is as finite as on the example, with room to spare in the types of the results."""
        assert self._usual
        for pair, dtype in zip(self.results, self.result_types, strict=True):
            values, usual = (
                each.run.values[pair.in_reference].double() for each in (self.expectation(case), self._usual)
            )
            if dtype.is_floating_point:
                limit = max(torch.finfo(dtype).max / 4, float(usual.nan_to_num(0, 0, 0).abs().max()))
                too_large = values.isfinite() & (values.abs() > limit)
                kinds = (torch.isnan, torch.isinf)
                if too_large.any() or any(kind(values).any() > kind(usual).any() for kind in kinds):
                    return False
        return True

    def attempt(self, case: Case, program: Program | None = None, **options: Any) -> Outcome:
        if any(isinstance(node, While) for node in walk(self.program(case.args).body)):
            options.setdefault("most_work", _MOST_WORK_WITH_A_WHILE)
        outcome = super().attempt(case, program, **options)
        if (run := outcome.simulation) and outcome.wrong is not None:
            lenient = self.with_hazards(self.judged(case, run.result, run.inputs_after, SLACK), run)
            if lenient.passed and self.is_right_in("float64", case, program):
                return lenient
        return outcome

    def attempt_on_gpu(self, case: Case) -> Outcome:
        """After the simulator has passed its formula. Raises what the launch raises."""
        return self.judged(case, *launching.launch_on_gpu(self.traced(case.args), case.args), SLACK)

    def simulate_widened(self, case: Case, program: Program) -> Simulation | None:
        inputs = self.traced(case.args).inputs(case.args)
        return widening.simulate_widened(program, self.program(case.args), inputs)

    def is_right_in(self, dtype: str, case: Case, program: Program | None = None) -> bool:
        run = self.simulate_widened(case, widening.in_type(dtype, program or self.program(case.args)))
        # Even in float64, its constants have only the digits of fp32.
        precision = FP32 if dtype == "float64" else self.precision
        return bool(run and self.judged(case, run.result, run.inputs_after, precision=precision).passed)

    def with_hazards(self, outcome: Outcome, simulation: Simulation | None) -> Outcome:
        """An output that is passed in counts as unwritten only where that leaves a wrong value."""
        if simulation and outcome.wrong is not None and len(self.results) == 1:
            name = self.results[0].name
            if (
                name in simulation.input_names
                and (outcome.wrong.numpy() & (simulation.writes[name] == 0)).any()
            ):
                simulation = replace(simulation, output_names=[*simulation.output_names, name])
        return super().with_hazards(outcome, simulation)

    def judged(
        self,
        case: Case,
        result: Any,
        inputs_after: list[torch.Tensor],
        slack: float = 1,
        precision: Precision | None = None,
    ) -> Outcome:
        got, expectation = _flat(result, inputs_after), self.expectation(case)
        right = expectation.run.values
        if self._usual is None:
            self.pairs = pairs(
                self.program(case.args), self.roles, self.reference.given, got, expectation.run
            )
            self.result_types = [got[pair.in_kernel].dtype for pair in self.results]
            self._usual, self._usual_sizes[:] = expectation, map(typical_size, right)
        precision = precision or self.precision
        if longest_axis(case.args) > max(4 * longest_axis(self.example.args), 512):
            precision = replace(precision, relative=max(precision.relative, _ON_LONG_AXES))
        outcome = Outcome(case, _one_or_all([got[pair.in_kernel] for pair in self.results]))
        for pair in self.pairs:
            value, expected = got[pair.in_kernel], right[pair.in_reference]
            if not same_shape(value, expected):
                shapes = f"{pair.name} has shape {tuple(value.shape)}, not {tuple(expected.shape)}."
                return replace(outcome, fault=ShapeFault(shapes))
        results = [right[pair.in_reference].reshape(got[pair.in_kernel].shape) for pair in self.results]
        outcome = replace(outcome, expected=_one_or_all(results))
        for pair in self.pairs:
            value, expected = got[pair.in_kernel], right[pair.in_reference].reshape(got[pair.in_kernel].shape)
            position = pair.in_reference - len(expectation.run.returned)
            if not pair.is_result and launching.same_bits(case.tensors[position].double(), expected.double()):
                if not launching.same_bits(value.double(), expected.double()):
                    fault = ChangedInput(f"the result is right, but {pair.name} was changed.")
                    fault.tensor = pair.name
                    return replace(outcome, fault=fault)
            elif (wrong := expectation.wrong(value, pair.in_reference, precision, slack)).any():
                return replace(
                    outcome, fault=compare.first_wrong(pair.name, value, expected, wrong), wrong=wrong
                )
        return outcome

    def results_of(self, run: Simulation) -> list[torch.Tensor]:
        got = _flat(run.result, run.inputs_after)
        return [got[pair.in_kernel] for pair in self.results]
