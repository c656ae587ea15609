"""Inside the worker: how answers on NumPy arrays are run. Each function here serves as an `Exercise.caller`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ..execution.errors import AnswerRaised, Unfinished
from ..loops.compiling import Compiled, as_arrays, compile_for
from ..loops.functions import undecorated
from ..loops.watching import Watch
from . import compare
from .contract import Tolerance
from .diagnosis.wording import WORDING
from .report import Finding

_PLACEHOLDER = "The placeholder `raise NotImplementedError` is still there."
_ROUGHLY = Tolerance(1e-2, 1e-2)


class Flaw(AnswerRaised):
    """Something that watching showed to be wrong, whatever the values. Its evidence follows "On <the case>, "."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.headline, finding.line)
        self.finding = finding


def _as_tensor(result: Any) -> Any:
    if result is None or result is Ellipsis or isinstance(result, torch.Tensor):
        return result
    if not isinstance(result, np.ndarray):
        raise AnswerRaised(f"The result should be a NumPy array, and it is of type {type(result).__name__}.")
    # Dividing by np.sqrt(D) turns a whole result into float64, which is no mistake worth failing for.
    return torch.from_numpy(np.array(result, np.float32 if result.dtype.kind == "f" else None))


def on_arrays(answer: Any, *args: Any) -> Any:
    with np.errstate(all="ignore"):
        return _as_tensor(answer(*as_arrays(args)))


def _race_finding(watch: Watch) -> Finding | None:
    if (race := watch.race) is None:
        return None
    place = compare.element("element ", np.unravel_index(race.offset, race.memory.array.shape))
    evidence = (
        f"steps {race.steps[0]} and {race.steps[1]} of the `prange` both use {place} of {race.memory.name}, "
        "and at least one writes it. On two threads, the outcome depends on which gets there first."
    )
    if race.memory is watch.result_memory or race.memory.is_input:
        question = "Which loop's steps each have a part of the result to themselves?"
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
    demands: tuple[Callable[[Watch, tuple[Any, ...]], Finding | None], ...] = ()  # of right values
    threaded: bool = False

    def __call__(self, answer: Any, *args: Any) -> Any:
        arrays = as_arrays(args)
        try:
            watch = Watch(answer, arrays)
        except NotImplementedError:
            raise Unfinished(_PLACEHOLDER) from None
        if finding := _race_finding(watch):
            raise Flaw(finding)
        result = _as_tensor(watch.result)
        if compare.fault(result, self.reference(*compare.widened(args)), torch.float32, _ROUGHLY):
            if watch.early_read:
                headline, question = WORDING["uninitialised_read"]
                evidence = "an element of an array from `np.empty` is read before it is written."
                raise Flaw(Finding("uninitialised_read", headline, evidence, question, watch.early_read[1]))
            return result
        for demand in self.demands:
            if finding := demand(watch, arrays):
                raise Flaw(finding)
        # As the lessons compile it, whatever decorator it has.
        compiled = _as_tensor(Compiled(answer, self.threaded, self.threaded)(*arrays))
        if undecorated(answer) is answer or compare.fault(compiled, result, torch.float32, _ROUGHLY):
            return compiled
        compile_for(answer, arrays)  # with the options that the learner chose
        return _as_tensor(answer(*arrays))
