"""A sum that is kept in 16 bits, found by comparing the kernel with itself with that sum in fp32."""

from collections.abc import Iterable

import torch

from ..checking import compare
from ..checking.contract import TOLERANCES
from ..checking.diagnosis.wording import WORDING
from ..checking.report import Finding
from ..checking.trial import Outcome
from . import widening
from .trial import KernelTrial

# Rounding n times makes the error about sqrt(n / 2) times that of rounding once, so this allows some 30 steps.
_MOST_TIMES_WORSE = 4


def _error(got: torch.Tensor, expected: torch.Tensor) -> float:
    gap = (got.double() - expected)[expected.isfinite()]
    return float(gap.nan_to_num(torch.inf).square().mean().sqrt())


def narrow_sum(trial: KernelTrial, outcomes: Iterable[Outcome]) -> Finding | None:
    for outcome in outcomes:
        case, program = outcome.case, trial.program(outcome.case.args)
        if not (sums := widening.half_sums(program)):
            return None
        if outcome.expected is None or not outcome.simulation or outcome.fatal_hazards:
            continue
        wide = trial.simulate_widened(case, widening.with_fp32_sums(program, sums))
        if wide is None or not trial.judged(case, wide.result, wide.inputs_after).passed:
            continue
        half = getattr(torch, next(iter(sums.values())).dtype)
        wanted = outcome.expected if isinstance(outcome.expected, tuple) else (outcome.expected,)
        results = zip(
            trial.results, trial.results_of(outcome.simulation), trial.results_of(wide), wanted, strict=True
        )
        for pair, got, better, expected in results:
            unavoidable = max(_error(better.to(got.dtype), expected), _error(expected.to(half), expected))
            wrong = compare.mismatches(got, expected, TOLERANCES[half])
            if outcome.passed and not (
                wrong.any() and _error(got, expected) > _MOST_TIMES_WORSE * unavoidable
            ):
                continue
            fault = outcome.fault or compare.first_wrong(pair.name, got, expected, wrong)
            headline, question = WORDING["low_precision_sum"]
            evidence = f"On {case.name}, {fault} With its sums in fp32, the kernel passes this case."
            return Finding("low_precision_sum", headline, evidence, question, list(sums)[-1].line)
    return None
