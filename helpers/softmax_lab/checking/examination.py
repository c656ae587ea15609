"""Runs an answer on every case, and writes the report."""

import contextlib
import io
from dataclasses import replace
from typing import Any

import torch

from .. import device, steps
from .. import tilelang_bridge as bridge
from ..errors import CannotRun, InvalidLaunch, RunFailed, TimedOut, Unfinished
from ..execution import generated_code, launching
from ..execution.candidate import Candidate, Send
from ..execution.explaining import explain
from ..execution.shortcuts import Shortcut, TorchShortcut
from ..simulator.record import Hazard
from ..simulator.undefined import cautions
from . import lowering, speed
from .aligned_cases import aligned_cases
from .compare import NanFault
from .contract import Case, Exercise
from .diagnosis import diagnose
from .diagnosis.evidence import Evidence
from .diagnosis.function_slips import Keep, with_slip
from .report import Finding, Report
from .tile_map import tile_map
from .trial import AnswerTrial, Outcome


def report_of_error(exercise: Exercise, error: RunFailed, evidence: str = "") -> Report:
    finding = Finding(error.mistake, error.message, evidence, line=error.line, original=error.original)
    if isinstance(error, Unfinished):
        return Report(exercise.id, "unfinished", "not attempted yet", Finding("unfinished", error.message))
    if isinstance(error, CannotRun):
        return Report(exercise.id, "unchecked", "could not be checked", finding)
    if isinstance(error, Shortcut):
        return Report(exercise.id, "wrong", "takes a shortcut", replace(finding, evidence=""))
    return Report(exercise.id, "wrong", "did not give a result", finding)


def examine(
    exercise: Exercise, send: Send, seed: int, keep: Keep = steps.send, with_speed: bool = False
) -> Report:
    """`send` reaches the answer, in this process or another. `keep` gets the report that stands if either dies."""
    trial = AnswerTrial(exercise, Candidate(send, exercise.forbidden))
    report = _examine(trial, seed, keep, with_speed)
    if report.passed and exercise.full_size and (with_speed or exercise.judge_counts):
        with _silenced():
            return speed.at_full_size(trial, report)
    if report.mistake == TorchShortcut.mistake:
        # An answer that is wrong as well learns more from the name of its mistake.
        with _silenced():
            allowed = _examine(AnswerTrial(exercise, Candidate(send)), seed, lambda _: keep(report))
        if allowed.status == "wrong" and allowed.mistake != "unknown":
            return replace(allowed, notes=(report.finding.headline,) if report.finding else ())
    return report


def _examine(trial: AnswerTrial, seed: int, keep: Keep, with_speed: bool = False) -> Report:
    exercise = trial.exercise
    cases = sorted(exercise.cases(torch.Generator().manual_seed(seed)), key=lambda case: case.size)
    outcomes = _until_stuck(trial.attempt, cases)
    cases += (aligned := aligned_cases(trial, outcomes))
    outcomes += _until_stuck(trial.attempt, aligned)
    where, notes = " (simulated on the CPU)" if trial.is_kernel else "", []
    # A wrong answer is reported at once: compiling would add a long wait and tell nothing new.
    promising = all(outcome.passed or isinstance(outcome.error, CannotRun) for outcome in outcomes)
    on_gpu = False
    if exercise.judge_method and all(outcome.passed for outcome in outcomes):
        ruled_out = exercise.judge_method(Evidence(trial, outcomes))
        if ruled_out:
            return Report(exercise.id, "wrong", "right, but not in the way that was asked", ruled_out)
    if trial.is_kernel and promising:
        features = trial.traced(outcomes[-1].case.args).features
        where = f" ({device.where_kernels_run(features)})"
        on_gpu = bool(device.gpu_for(features))
        # On a GPU a race is mostly lucky, so it is looked for in the CUDA there too.
        if all(outcome.passed for outcome in outcomes) and bridge.can_lower():
            looks = not on_gpu or generated_code.needs_a_look(trial.program(outcomes[-1].case.args))
            with _silenced(), speed.lowering_meanwhile(trial) if with_speed else contextlib.nullcontext():
                objection = lowering.objection(trial, outcomes) if looks else None
            if objection:
                return _report_of_objection(exercise, *objection)
        if on_gpu:
            outcomes = _on_gpu(trial, cases, outcomes)
    failures = [outcome for outcome in outcomes if not outcome.passed]
    if failures:
        summary = f"{len(outcomes) - len(failures)} of {len(cases)} cases pass{where}"
        counted = len(outcomes) == len(cases) > 1
        report = _report_of_failure(trial, outcomes, summary if counted else f"not right yet{where}")
        return with_slip(Evidence(trial, outcomes), cases, report, keep)
    if trial.is_kernel and not on_gpu and not bridge.can_lower():
        notes.append(
            "TileLang cannot generate CUDA on this platform, so whether it compiles, and has the barriers that it "
            "needs, was not checked."
        )
    notes += dict.fromkeys(note for each in outcomes if each.simulation for note in cautions(each.simulation))
    with _silenced():
        notes += filter(None, (remark(Evidence(trial, outcomes)) for remark in exercise.remarks))
    summary = f"all {len(cases)} cases pass" if len(cases) > 1 else "passes"
    return Report(exercise.id, "passed", summary + where, notes=(*_traffic(outcomes[-1]), *notes))


def _silenced() -> Any:
    """The learner did not ask for the probes, and should not see what their answer prints on them."""
    return contextlib.redirect_stdout(io.StringIO())


def _report_of_failure(trial: AnswerTrial, outcomes: list[Outcome], summary: str) -> Report:
    exercise, last = trial.exercise, outcomes[-1]
    first = next(outcome for outcome in outcomes if not outcome.passed)
    if isinstance(last.error, Unfinished | TimedOut | Shortcut | InvalidLaunch):
        return report_of_error(exercise, last.error, last.sentence)
    with _silenced():
        finding = diagnose(trial, outcomes)
    if finding and finding.mistake == "unfinished":
        return report_of_error(exercise, Unfinished(finding.headline))
    if finding:
        return Report(exercise.id, "wrong", summary, finding)
    lowers = (
        trial.is_kernel and bridge.can_lower() and (not first.error or isinstance(first.error, CannotRun))
    )
    if lowers and (refusal := _lowering_report(trial, outcomes)):
        return refusal
    if first.error:
        return report_of_error(exercise, first.error, first.sentence)
    return Report(exercise.id, "wrong", summary, evidence_alone(trial, first))


def first_nan(trial: AnswerTrial, outcome: Outcome) -> Hazard | None:
    """Where a NaN that spoils a kernel's result began. An input's own NaN is no fault of any line."""
    if not outcome.simulation or not isinstance(outcome.fault, NanFault):
        return None
    if any(tensor.isnan().any() for tensor in outcome.case.tensors):
        return None
    followed = trial.attempt(outcome.case, follow_nans=True).simulation
    hazards = followed.hazards if followed else []
    return next((each for each in hazards if each.kind == "nan" and each.reaches_output), None)


def evidence_alone(trial: AnswerTrial, outcome: Outcome) -> Finding:
    hazard = next(iter(outcome.fatal_hazards), None) or first_nan(trial, outcome)
    picture = tile_map(trial.exercise, outcome)
    return Finding(
        "unknown",
        outcome.sentence,
        str(hazard or ""),
        "This is none of the usual mistakes. Work that input out by hand: at which step does your code first differ?"
        if picture
        else "",
        hazard.line if hazard else None,
        picture=picture,
    )


def _until_stuck(attempt: Any, cases: list[Case]) -> list[Outcome]:
    """An endless loop or a missing construct would only happen again on the next case."""
    outcomes: list[Outcome] = []
    for case in cases:
        outcomes.append(attempt(case))
        if (error := outcomes[-1].error) and (error.mistake != "unknown" or isinstance(error, CannotRun)):
            break
        if any(hazard.kind == "data_race" for hazard in outcomes[-1].fatal_hazards):
            break  # confirming it again would cost a layout inference for each shape
    return outcomes


def _on_gpu(trial: AnswerTrial, cases: list[Case], simulated: list[Outcome]) -> list[Outcome]:
    try:
        launching.compile_all([trial.traced(case.args) for case in cases])
    except bridge.CompileError as error:
        raise explain(error) from None
    simulations = {id(outcome.case): outcome.simulation for outcome in simulated}
    return _until_stuck(
        lambda case: trial.with_hazards(trial.attempt_on_gpu(case), simulations.get(id(case))), cases
    )


def _lowering_report(trial: AnswerTrial, outcomes: list[Outcome]) -> Report | None:
    outcome = lowering.standing_for_all(outcomes)
    lowered = lowering.launchable(trial, outcome)
    return _report_of_objection(trial.exercise, outcome, lowered) if isinstance(lowered, RunFailed) else None


def _report_of_objection(exercise: Exercise, outcome: Outcome, objection: RunFailed | Finding) -> Report:
    if isinstance(objection, RunFailed):
        return report_of_error(exercise, objection, f"This happened on {outcome.case.name}.")
    return Report(exercise.id, "wrong", "right in the simulator, but not safe on a GPU", objection)


def _traffic(outcome: Outcome) -> list[str]:
    simulation = outcome.simulation
    if simulation is None or not simulation.input_names:
        return []
    name = simulation.input_names[0]
    reads = sum(
        int(counts.sum())
        for each, counts in simulation.reads.items()
        if each in (name, *simulation.output_names)
    )
    return [f"Reads from global memory per element of {name}: {reads / simulation.reads[name].size:.3g}."]
