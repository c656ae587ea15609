"""The outcomes so far, and which of them count against the kernel."""

from .. import tilelang_bridge as bridge
from ..checking.trial import Outcome
from ..errors import CannotRun, TimedOut
from ..execution import generated_code, launching
from ..simulator.launch_sizes import LaunchRefused
from ..simulator.undefined import Undefined
from .cases import CaseMaker, refusal
from .shapes import Shape
from .shrinking import smaller_failures
from .trial import DerivedCase, ShapeFault, case_of

_MOST_WORK = 60_000  # of all cases together, in the simulator's units


def _has_a_race(outcome: Outcome) -> bool:
    return any(each.kind == "data_race" for each in outcome.fatal_hazards)


def _excuse(outcome: Outcome) -> str | None:
    """Why a derived case is not held against the kernel."""
    case, error = case_of(outcome), outcome.error
    if error and not isinstance(error, TimedOut):
        return refusal("the simulator" if isinstance(error, CannotRun) else "the kernel", error)
    if isinstance(outcome.fault, ShapeFault) and case.has_harder_values:
        return "the reference's result has another shape there"
    for hazard in outcome.fatal_hazards:
        if isinstance(hazard, Undefined) and hazard.is_assumption:
            return f"the kernel assumes otherwise at line {hazard.line}: `{hazard.line.text}`"
        if isinstance(hazard, Undefined) and case.is_extreme and not hazard.always_fatal:
            return f"CUDA promises no result there (line {hazard.line} {hazard.deed})"
    return None


class CaseRuns:
    def __init__(self, maker: CaseMaker, first: Outcome) -> None:
        self.maker, self.trial, self.outcomes = maker, maker.trial, [first]
        self._spent = 0.0
        self._lowers = {maker.example_shape: True}  # if it does not, that is a failure of its own

    def run(self, case: DerivedCase | None) -> None:
        done = ((each.shape, each.values) for each in map(case_of, self.outcomes))
        if case is None or (case.shape, case.values) in done:
            return
        if any(map(_has_a_race, self.outcomes[1:])) and self.smallest_failure(shrink=False):
            return  # confirming it again would cost a layout inference for each shape
        if self._spent > _MOST_WORK:
            self.maker.rule_out(f"{case.name}, and later cases", "simulating this kernel takes long")
            return
        outcome = self.trial.attempt(case)
        self._spent += outcome.simulation.work if outcome.simulation else 0
        if reason := _excuse(outcome):
            self.maker.rule_out(case.name, reason)
        else:
            self.outcomes.append(outcome)

    def on_shape(self, shape: Shape) -> list[Outcome]:
        return [each for each in self.outcomes if case_of(each).shape == shape]

    def lowers(self, case: DerivedCase) -> bool:
        """A shape that TileLang refuses gives an error, and never a wrong result. Its outcomes are dropped."""
        if case.shape not in self._lowers and bridge.can_lower():
            try:
                generated_code.launchable(self.trial.traced(case.args), case.args)
            except (bridge.CompileError, LaunchRefused):
                self._lowers[case.shape] = False
                what = self.maker.described(launching.moved(case.args, "meta"))
                self.maker.rule_out(what, "TileLang cannot compile or launch the kernel for that shape")
        if not self._lowers.setdefault(case.shape, True):
            self.outcomes[1:] = [each for each in self.outcomes[1:] if case_of(each).shape != case.shape]
        return self._lowers[case.shape]

    def _counts(self, failure: Outcome) -> bool:
        """Lowering takes long, so it is asked only where the fault may be that TileLang finds no layout."""
        case = case_of(failure)
        sizes = zip(self.maker.sizes, case.shape, strict=True)
        resizes_a_buffer = any(size.sizes_a_buffer and value != size.example for size, value in sizes)
        is_doubtful = resizes_a_buffer or _has_a_race(failure)
        return not _excuse(failure) and (not is_doubtful or self.lowers(case))

    def smallest_failure(self, shrink: bool = True) -> Outcome | None:
        failures = sorted((each for each in self.outcomes if not each.passed), key=lambda each: each.case.size)
        failure = next((each for each in failures if each is self.outcomes[0] or self._counts(each)), None)
        if failure is None or not shrink:
            return failure
        return next(filter(self._counts, reversed(list(smaller_failures(self.maker, failure)))), failure)
