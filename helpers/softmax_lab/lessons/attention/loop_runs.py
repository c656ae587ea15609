"""How answers on NumPy arrays are run. Each callable here serves as an `Exercise.caller`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ...checking import compare
from ...checking.contract import Tolerance
from ...checking.diagnosis.wording import WORDING
from ...checking.report import Finding
from ...errors import AnswerRaised
from ...execution.candidate import Candidate
from ...execution.tasks import numba_loops as tasks
from ...execution.tasks.numba_loops import Seen, SeenRace

_ROUGHLY = Tolerance(1e-2, 1e-2)


class Flaw(AnswerRaised):
    """Something that watching showed to be wrong, whatever the values. Its evidence follows "On <the case>, "."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.headline, finding.line)
        self.finding = finding


def on_arrays(answer: Candidate, *args: Any) -> Any:
    return answer.apply(tasks.as_written, *args)


def watched(answer: Candidate, *args: Any) -> Seen:
    return Seen(*answer.apply(tasks.watched, *args))


def _race_finding(race: SeenRace) -> Finding:
    evidence = (
        f"steps {race.steps[0]} and {race.steps[1]} of the `prange` both use "
        f"{compare.element('element ', race.element)} of {race.array}, "
        "and at least one writes it. On two threads, the outcome depends on which gets there first."
    )
    if not race.in_scratch:
        question = "In which loop does each step write a different part of the result?"
        return Finding("data_race", WORDING["data_race"][0], evidence, question, race.line)
    return Finding(
        "shared_scratch",
        "Threads share one scratch array.",
        evidence,
        "An array made before the `prange` exists once. Where would you make it so that each step has its own?",
        race.line,
    )


@dataclass(frozen=True)
class WatchedThenCompiled:
    """Only loops that were seen to be safe and right are compiled, since compiled code checks no index."""

    reference: Callable[..., torch.Tensor]
    demands: tuple[Callable[[Seen, tuple[Any, ...]], Finding | None], ...] = ()  # of right values
    threaded: bool = False

    def __call__(self, answer: Candidate, *args: Any) -> Any:
        seen = watched(answer, *args)
        if seen.race:
            raise Flaw(_race_finding(SeenRace(*seen.race)))
        if compare.fault(seen.result, self.reference(*compare.widened(args)), torch.float32, _ROUGHLY):
            if seen.reads_unwritten:
                headline, question = WORDING["uninitialised_read"]
                evidence = "an element of an array from `np.empty` is read before it is written."
                raise Flaw(Finding("uninitialised_read", headline, evidence, question, seen.unwritten_line))
            return seen.result
        for demand in self.demands:
            if finding := demand(seen, args):
                raise Flaw(finding)
        compiled = answer.apply(tasks.as_the_lessons_compile_it, self.threaded, *args)
        has_decorator = answer.apply(tasks.numba_options) is not None
        if has_decorator and not compare.fault(compiled, seen.result, torch.float32, _ROUGHLY):
            return on_arrays(answer, *args)
        return compiled
