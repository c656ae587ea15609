"""Runs a kernel on its example and on the cases derived from it, and writes the report."""

import contextlib
import io
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .. import device, steps
from .. import tilelang_bridge as bridge
from ..checking import lowering
from ..checking.examination import evidence_alone
from ..checking.report import Finding, Report, Status
from ..checking.trial import Outcome
from ..errors import CannotRun, RunFailed, TimedOut
from ..execution import generated_code, launching
from ..execution.explaining import explain
from ..simulator.launch_sizes import LaunchRefused
from ..simulator.undefined import Undefined
from . import notes, shapes
from .cases import MOST_FOR_A_CASE, MOST_FOR_THE_EXAMPLE, CaseMaker, refusal
from .free_sizes import free_sizes
from .naming import named
from .narrow_sums import narrow_sum
from .shapes import Shape
from .shrinking import shrunk
from .trial import DerivedCase, KernelTrial
from .values import HARDER, Values

_MOST_WORK = 60_000  # of all cases together, in the simulator's units
_MOST_WORK_AT_ALL = 150_000  # of one case: more would pass the simulator's limit of time


def report_of(
    name: str, status: Status, summary: str, finding: Finding | None = None, *remarks: str
) -> Report:
    return Report(name, status, summary, finding, remarks, has_hints=False)


def report_of_error(name: str, error: RunFailed, evidence: str = "") -> Report:
    finding = Finding(error.mistake, error.message, evidence, line=error.line, original=error.original)
    if isinstance(error, CannotRun):
        return report_of(name, "unchecked", "could not be verified", finding)
    return report_of(name, "wrong", "did not give a result", finding)


def verification(call: bridge.KernelCall, reference: Callable[..., Any]) -> Report:
    """In the worker. A report that stands if the worker dies is sent ahead."""
    # What the kernel and the reference print would come once for each case.
    with contextlib.redirect_stdout(io.StringIO()):
        try:
            return _Verification(KernelTrial(call, reference)).report()
        except Exception as error:
            return report_of_error(call.name, explain(error))


def _shape_of(outcome: Outcome) -> Shape:
    assert isinstance(outcome.case, DerivedCase)
    return outcome.case.shape


class _Verification:
    def __init__(self, trial: KernelTrial) -> None:
        self.trial, self.name = trial, trial.exercise.id
        self.maker = CaseMaker(trial, free_sizes(trial))
        self.example = self.maker.example()
        self.outcomes: list[Outcome] = []
        self.spent = 0.0
        self._lowers: dict[Shape, bool] = {self.example.shape: True}  # if not, that is a failure of its own

    def report(self) -> Report:
        first = self._first_outcome()
        if first.error:
            return report_of_error(self.name, first.error, first.sentence)
        self.outcomes.append(first)
        base, sizes = _shape_of(first), self.maker.sizes
        for seed, shape in enumerate(dict.fromkeys(shapes.shapes_to_try(sizes, base))):
            self._try(self.maker.nearest(shape, base, Values(seed=seed)))
        if report := self._report_of_failures():
            return report
        for position, shape in shapes.long_shapes(sizes):
            shape = self.maker.cut_down(shape, MOST_FOR_A_CASE, [position])
            self._try(self.maker.nearest(shape, base, Values()))
        return (
            self._report_of_failures()
            or self._on_harder_values(base)
            or self._beyond_values()
            or self._pass()
        )

    def _first_outcome(self) -> Outcome:
        """On the example, or on a smaller one like it."""
        case: DerivedCase | None = self.example
        if self.maker.work(self.example.shape) > MOST_FOR_THE_EXAMPLE:
            shape = self.maker.cut_down(self.example.shape, MOST_FOR_A_CASE)
            if self.maker.work(shape) > _MOST_WORK_AT_ALL:
                raise CannotRun(
                    "The example is too large to simulate, and the kernel or the reference accepts no smaller one. "
                    "Verify the kernel on a smaller example."
                )
            case = self.maker.case(shape, Values()) if shape != self.example.shape else case
        assert case
        try:
            self.trial.expectation(case)
        except Exception as error:
            failed = explain(error)
            message = f"The reference did not run. It gets the kernel's tensors, in order. {failed.message}"
            raise CannotRun(message, failed.line, failed.original) from None
        return self.trial.attempt(case)

    def _try(self, case: DerivedCase | None) -> None:
        if case is None or any(_is_like(case, each) for each in self.outcomes):
            return
        if any(each.kind == "data_race" for outcome in self.outcomes[1:] for each in outcome.fatal_hazards):
            return  # confirming it again would cost a layout inference for each shape
        if self.spent > _MOST_WORK:
            self.maker.not_tried.setdefault(
                "simulating this kernel takes long", f"{case.name}, and later cases"
            )
            return
        outcome = self.trial.attempt(case)
        self.spent += outcome.simulation.work if outcome.simulation else 0
        if reason := _excuse(outcome):
            self.maker.not_tried.setdefault(reason, case.name)
        else:
            self.outcomes.append(outcome)

    def _runs_on_a_gpu(self, outcome: Outcome) -> bool:
        """A shape that TileLang refuses gives an error, and never a wrong result."""
        shape, args = _shape_of(outcome), outcome.case.args
        if shape not in self._lowers and bridge.can_lower():
            try:
                generated_code.launchable(self.trial.traced(args), args)
            except (bridge.CompileError, LaunchRefused):
                self._lowers[shape] = False
                what = self.maker.described(launching.moved(args, "meta"))
                self.maker.not_tried.setdefault(
                    "TileLang cannot compile or launch the kernel for that shape", what
                )
                self.outcomes = [each for each in self.outcomes if _shape_of(each) != shape]
        return self._lowers.setdefault(shape, True)

    def _report_of_failures(self) -> Report | None:
        failures = sorted(
            (each for each in self.outcomes if not each.passed), key=lambda each: each.case.size
        )
        if not failures:
            return None
        is_certain = any(_shape_of(each) == self.example.shape for each in failures)
        smallest = shrunk(self.maker, failures[0])
        shown = next(
            (each for each in (smallest, *failures) if is_certain or self._runs_on_a_gpu(each)), None
        )
        if shown is None:
            return None
        passed = sum(each.passed for each in self.outcomes)
        summary = f"{passed} of {len(self.outcomes)} cases pass (simulated on the CPU)"
        remarks = notes.of_a_failure(self.maker, self.outcomes)
        if shown.error:
            return replace(report_of_error(self.name, shown.error, shown.sentence), notes=tuple(remarks))
        report = report_of(self.name, "wrong", summary, evidence_alone(self.trial, shown), *remarks)
        steps.send(report)
        others = sorted(
            (each for each in self.outcomes if each is not shown), key=lambda each: each.case.size
        )
        # The verdict stands even if a probe made for the course's exercises trips over this kernel.
        with contextlib.suppress(Exception):
            return replace(report, finding=named(self.trial, [shown, *others]))
        return report

    def _on_harder_values(self, base: Shape) -> Report | None:
        """On the most awkward shape that TileLang lowers. Its CUDA is then searched for missing barriers."""
        sizes = self.maker.sizes
        wanted = (shapes.ragged(sizes), shapes.aligned(sizes), shapes.whole(sizes))
        cases = (self.maker.nearest(each, base, Values(seed=100)) for each in (*wanted, base))
        for case in filter(None, cases):
            if not self._lowers.get(case.shape, True):
                continue
            self._try(case)
            for recipe in HARDER:
                self._try(self.maker.harder(case.shape, recipe))
            if report := self._report_of_failures():
                return report
            outcome = next((each for each in self.outcomes if _shape_of(each) == case.shape), None)
            if outcome is None:
                continue
            if case.shape == self.example.shape or not self._is_worth_lowering(case):
                return None
            if self._runs_on_a_gpu(outcome):
                return self._objection(outcome)
        return None

    def _is_worth_lowering(self, case: DerivedCase) -> bool:
        program = self.trial.program(case.args)
        return generated_code.needs_a_look(program) or lowering.names_threads(program) or bool(self._card)

    @property
    def _card(self) -> device.Card | None:
        return device.gpu_for(self.trial.traced(self.example.args).features)

    def _objection(self, outcome: Outcome) -> Report | None:
        found = lowering.objection_to(self.trial, outcome) if bridge.can_lower() else None
        if found is None:
            return None
        if isinstance(found[1], RunFailed):
            return report_of_error(self.name, found[1], f"This happened on {outcome.case.name}.")
        return report_of(self.name, "wrong", "right in the simulator, but not safe on a GPU", found[1])

    def _beyond_values(self) -> Report | None:
        ordinary = [each for each in self.outcomes if not _is_extreme(each) and each.case.size >= 256]
        if finding := narrow_sum(self.trial, sorted(ordinary, key=_longest_axis, reverse=True)[:4]):
            return report_of(self.name, "wrong", "not exact enough (simulated on the CPU)", finding)
        first = self.outcomes[0] if self.outcomes and self.outcomes[0].case is self.example else None
        return self._objection(first or Outcome(self.example)) or (self._on_gpu() if self._card else None)

    def _on_gpu(self) -> Report | None:
        """Compiling takes seconds a shape, so it runs the example, and the shape that has the harder values."""
        last = _shape_of(self.outcomes[-1])
        cases = [self.example, *(each.case for each in self.outcomes[1:] if _shape_of(each) == last)]
        launching.compile_all(self.trial.traced(case.args) for case in cases)
        for case in cases:
            steps.step("running the reference", steps.COMPILE_SECONDS)
            self.trial.expectation(case)
            if not (outcome := self.trial.attempt_on_gpu(case)).passed:
                summary = f"right in the simulator, but not {device.where_kernels_run()}"
                return report_of(self.name, "wrong", summary, evidence_alone(self.trial, outcome))
        self.on_gpu = len(cases)
        return None

    on_gpu = 0  # how many cases ran there

    def _pass(self) -> Report:
        features = self.trial.traced(self.example.args).features
        where = device.where_kernels_run(features)
        where = f"simulated on the CPU, and {self.on_gpu} {where}" if self.on_gpu else where
        count = len(self.outcomes)
        summary = f"{f'all {count} cases pass' if count > 1 else 'passes'} ({where})"
        return report_of(
            self.name, "passed", summary, None, *notes.of_a_pass(self.maker, self.outcomes, self.on_gpu)
        )


def _is_like(case: DerivedCase, outcome: Outcome) -> bool:
    other = outcome.case
    return isinstance(other, DerivedCase) and (other.shape, other.values) == (case.shape, case.values)


def _is_extreme(outcome: Outcome) -> bool:
    values = getattr(outcome.case, "values", None)
    return bool(values and values.recipe.is_extreme)


def _longest_axis(outcome: Outcome) -> int:
    return max(length for x in outcome.case.tensors for length in (1, *x.shape))


def _excuse(outcome: Outcome) -> str | None:
    """Why a derived case is not held against the kernel."""
    if outcome.error and not isinstance(outcome.error, TimedOut):
        return refusal(
            "the simulator" if isinstance(outcome.error, CannotRun) else "the kernel", outcome.error
        )
    for hazard in outcome.fatal_hazards:
        if isinstance(hazard, Undefined) and hazard.is_assumption:
            return f"the kernel assumes otherwise at line {hazard.line}: `{hazard.line.text}`"
        if isinstance(hazard, Undefined) and _is_extreme(outcome) and not hazard.always_fatal:
            return f"CUDA promises no result there (line {hazard.line} {hazard.deed})"
    return None
