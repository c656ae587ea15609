"""Runs a kernel on its example and on the cases derived from it, and writes the report."""

import contextlib
import io
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

from .. import device, steps
from .. import tilelang_bridge as bridge
from ..checking import lowering
from ..checking.report import Finding, Report, Status
from ..checking.trial import Outcome
from ..errors import AnswerRaised, CannotRun, RunFailed
from ..execution import generated_code, launching
from ..execution.explaining import explain
from . import notes, shapes
from .case_runs import CaseRuns
from .cases import MOST_FOR_A_CASE, MOST_FOR_THE_EXAMPLE, CaseMaker, listed
from .free_sizes import free_sizes
from .ignored_inputs import ignored_by_reference
from .naming import named, unnamed
from .narrow_sums import narrow_sum
from .one_tile import missing_loop
from .trial import DerivedCase, KernelTrial, case_of, longest_axis
from .values import HARDER, NEGATIVE, Values
from .widening import half_sums

_MOST_WORK_OF_ANY_CASE = 150_000  # more would pass the simulator's limit of time


def _report(name: str, status: Status, summary: str, finding: Finding | None, *remarks: str) -> Report:
    return Report(name, status, summary, finding, remarks, has_hints=False)


def report_of_error(name: str, error: RunFailed, evidence: str = "") -> Report:
    question = "Is there a loop that never ends?" if error.mistake == "timeout" and error.line else ""
    finding = Finding(error.mistake, error.message, evidence, question, error.line, error.original)
    if isinstance(error, CannotRun):
        return _report(name, "unchecked", "could not be verified", finding)
    return _report(name, "wrong", "did not give a result", finding)


def verification(call: bridge.KernelCall, reference: Callable[..., Any]) -> Report:
    """In the worker. A report that stands if the worker dies is sent ahead."""
    # What the kernel and the reference print would come once for each case.
    with contextlib.redirect_stdout(io.StringIO()):
        try:
            trial = KernelTrial(call, reference)
        except Exception as error:
            return report_of_error(call.name, explain(error))
        try:
            maker = CaseMaker(trial, free_sizes(trial))
            first = trial.attempt(_first_case(maker))
            if first.error:
                return report_of_error(call.name, first.error, first.sentence)
            return _Verification(maker, first).report()
        except Exception as error:
            failed = explain(error)
            # The kernel's own Python has run by now, so a stray exception is not its fault.
            if failed is not error and isinstance(failed, AnswerRaised):
                failed = CannotRun(failed.message, original=failed.original)
            return report_of_error(call.name, failed)


def _first_case(maker: CaseMaker) -> DerivedCase:
    """The example, or a smaller one like it."""
    shape = maker.example_shape
    if maker.work(shape) > MOST_FOR_THE_EXAMPLE:
        shape = maker.cut_down(shape, MOST_FOR_A_CASE)
    if maker.work(shape) > _MOST_WORK_OF_ANY_CASE:
        raise CannotRun(
            "The example is too large to simulate, and the kernel or the reference accepts no smaller one. "
            "Verify the kernel on a smaller example."
        )
    case = maker.example if shape == maker.example_shape else maker.case(shape, Values())
    try:
        maker.trial.expectation(case)
    except Exception as error:
        failed = explain(error)
        gets = "the kernel's tensors, in order"
        if isinstance(error, TypeError) and (
            names := [f"`{each}`" for each in maker.trial.reference.settings]
        ):
            gets += f", and by name those of its settings that it asks for ({', '.join(names)})"
        message = f"The reference did not run. It gets {gets}. {failed.message}"
        raise CannotRun(message, failed.line, failed.original) from None
    if ignored := ignored_by_reference(maker.trial, case):
        reason = f"the kernel reads {listed(ignored)}, which the reference does not use"
        if case is not maker.example:
            raise CannotRun(
                f"The example is too large to simulate, and no other can be derived, because {reason}."
            )
        maker.rule_out("any other input", reason)
        maker.can_derive = False
    return case


class _Verification:
    def __init__(self, maker: CaseMaker, first: Outcome) -> None:
        self.maker, self.trial, self.runs = maker, maker.trial, CaseRuns(maker, first)
        self.name, self.base = self.trial.exercise.id, case_of(first).shape
        self.awkward = case_of(first)  # the case whose shape gets the harder values
        self.features = self.trial.traced(maker.example.args).features
        self.card = device.gpu_for(self.features)
        self.on_gpu: list[DerivedCase] = []
        self._lowering = self._lower_meanwhile() if first.passed and bridge.can_lower() else None

    def _lower_meanwhile(self) -> "Future[Any]":
        """On a second core. `_of_the_cuda` finds it done, and meets any error again."""
        args, pool = self.maker.example.args, ThreadPoolExecutor(1)
        traced = self.trial.traced(args)
        job = pool.submit(bridge.lowered, traced, args, launching.target_arch(traced))
        pool.shutdown(wait=False)
        return job

    def report(self) -> Report:
        derived = (self._of_shapes, self._of_harder_values, self._of_long_shapes)
        values = derived if self.maker.can_derive else (self._of_failures,)
        stages = (*values, self._of_narrow_sums, self._of_the_cuda, self._of_the_gpu)
        return next(filter(None, (stage() for stage in stages)), None) or self._of_a_pass()

    def _of_shapes(self) -> Report | None:
        wanted = dict.fromkeys(shapes.shapes_to_try(self.maker.sizes, self.base))
        for seed, shape in enumerate(wanted):
            self.runs.run(self.maker.nearest(shape, self.base, Values(seed=seed)))
        if all(each.passed for each in self.runs.outcomes):
            for shape in wanted:  # a number in the reference may equal a size by chance
                self.runs.run(self.maker.doubtful.get(shape))
            self.runs.outcomes += filter(None, [missing_loop(self.maker, self.base)])
        return self._of_failures()

    def _of_harder_values(self) -> Report | None:
        """On the most awkward shape that counts, and negative ones wherever a buffer may have padding."""
        maker, sizes = self.maker, self.maker.sizes
        for wanted in (shapes.ragged(sizes), shapes.aligned(sizes), shapes.whole(sizes), self.base):
            case = maker.nearest(wanted, self.base, Values(seed=100))
            self.runs.run(case)
            if (
                case
                and self.runs.on_shape(case.shape)
                and (not self._wants_its_cuda(case) or self.runs.lowers(case))
            ):
                self.awkward = case
                break
        padded = [
            (shape, NEGATIVE) for shape in shapes.with_other_buffers(sizes) if self.runs.on_shape(shape)
        ]
        for shape, recipe in (*((self.awkward.shape, each) for each in HARDER), *padded):
            if self.runs.can_afford(shape, Values(recipe, recipe.strengths[0]).name):
                self.runs.run(maker.harder(shape, recipe))
        return self._of_failures()

    def _of_long_shapes(self) -> Report | None:
        # The error of a 16-bit sum is random, and takes many results to measure.
        untiled = 16 if half_sums(self.trial.program(self.maker.example.args)) else 4
        for position, shape in shapes.long_shapes(self.maker.sizes, untiled):
            affordable = self.maker.cut_down(shape, MOST_FOR_A_CASE, [position])
            self.runs.run(self.maker.nearest(affordable, self.base, Values()))
        return self._of_failures()

    def _of_failures(self) -> Report | None:
        if (shown := self.runs.smallest_failure()) is None:
            return None
        outcomes = self.runs.outcomes
        remarks = tuple(notes.of_a_failure(self.maker, outcomes))
        if shown.error:
            return replace(report_of_error(self.name, shown.error, shown.sentence), notes=remarks)
        summary = (
            f"{sum(each.passed for each in outcomes)} of {len(outcomes)} cases pass (simulated on the CPU)"
        )
        report = _report(self.name, "wrong", summary, unnamed(self.trial, shown), *remarks)
        steps.send(report)
        others = sorted((each for each in outcomes if each is not shown), key=lambda each: each.case.size)
        # The verdict stands even if a probe made for the course's exercises trips over this kernel.
        with contextlib.suppress(Exception):
            return replace(report, finding=named(self.trial, [shown, *others]))
        return report

    def _of_narrow_sums(self) -> Report | None:
        ordinary = [
            each for each in self.runs.outcomes if not case_of(each).is_extreme and each.case.size >= 256
        ]
        finding = narrow_sum(
            self.trial, sorted(ordinary, key=lambda each: longest_axis(each.case.args), reverse=True)[:4]
        )
        summary = "not exact enough (simulated on the CPU)"
        return _report(self.name, "wrong", summary, finding) if finding else None

    def _wants_its_cuda(self, case: DerivedCase) -> bool:
        """Whether this shape could show a missing barrier that the example does not, or will run on a GPU."""
        program = self.trial.program(case.args)
        has_one_step = any(1 < size.example <= size.tile for size in self.maker.sizes)
        return case.shape != self.maker.example_shape and (
            bool(self.card)
            or lowering.names_threads(program)
            or generated_code.reuses_global_memory(program)
            or (has_one_step and generated_code.needs_a_look(program))
        )

    def _of_the_cuda(self) -> Report | None:
        if self._lowering is None:
            return None
        steps.step("lowering to CUDA", steps.COMPILE_SECONDS, compiling=True)
        wait([self._lowering])
        first = self.runs.outcomes[0]
        looked_at = [first if first.case is self.maker.example else Outcome(self.maker.example)]
        looked_at += self.runs.on_shape(self.awkward.shape)[:1] if self._wants_its_cuda(self.awkward) else []
        for outcome, objection in filter(
            None, (lowering.objection_to(self.trial, each) for each in looked_at)
        ):
            if isinstance(objection, RunFailed):
                return report_of_error(self.name, objection, f"This happened on {outcome.case.name}.")
            return _report(self.name, "wrong", "right in the simulator, but not safe on a GPU", objection)
        return None

    def _of_the_gpu(self) -> Report | None:
        """Compiling takes seconds a shape, so it runs the example, and the shape that has the harder values."""
        if not self.card:
            return None
        derived = [case for case in map(case_of, self.runs.on_shape(self.awkward.shape)) if case.values]
        self.on_gpu = [self.maker.example, *derived]
        launching.compile_all(self.trial.traced(case.args) for case in self.on_gpu)
        for case in self.on_gpu:
            if not (outcome := self.trial.attempt_on_gpu(case)).passed:
                summary = f"right in the simulator, but not on {self.card.name}"
                return _report(self.name, "wrong", summary, unnamed(self.trial, outcome))
        return None

    def _of_a_pass(self) -> Report:
        outcomes, where = self.runs.outcomes, device.where_kernels_run(self.features)
        where = f"simulated on the CPU; {len(self.on_gpu)} run {where}" if self.on_gpu else where
        summary = f"all {len(outcomes)} cases pass" if len(outcomes) > 1 else "passes"
        remarks = notes.of_a_pass(self.maker, outcomes, bool(self.on_gpu))
        return _report(self.name, "passed", f"{summary} ({where})", None, *remarks)
