"""The outcomes so far, and which of them count against the kernel."""

from .. import tilelang_bridge as bridge
from ..checking.diagnosis.evidence import uses
from ..checking.trial import Outcome
from ..errors import TimedOut
from ..execution import generated_code, launching
from ..simulator import program as ir
from ..simulator.launch_sizes import LaunchRefused
from ..simulator.undefined import WAVES
from .cases import CaseMaker, refusal
from .shapes import ELEMENTS_PER_UNIT, Shape
from .shrinking import smaller_failures
from .trial import DerivedCase, ShapeFault, case_of

_MOST_WORK = 50_000  # of all cases together, in the simulator's units


def _has_a_race(outcome: Outcome) -> bool:
    return any(each.kind == "data_race" for each in outcome.fatal_hazards)


def _work_of(outcome: Outcome) -> float:
    if isinstance(outcome.error, TimedOut):
        return _MOST_WORK / 2
    return outcome.case.size / ELEMENTS_PER_UNIT + (outcome.simulation.work if outcome.simulation else 0)


def _excuse(outcome: Outcome, program: ir.Program) -> str | None:
    """Why a derived case is not held against the kernel."""
    case, error = case_of(outcome), outcome.error
    stopped_at = {each.line for each in outcome.fatal_hazards if each.kind == "undefined"}
    stopped_at |= {error.line} if error and error.line else set()
    starts_no_block = outcome.simulation is not None and not outcome.simulation.blocks
    for node in ir.walk(program.body) if stopped_at or starts_no_block else ():
        is_assertion = isinstance(node, ir.Require) or uses(node, "assume")
        if is_assertion and (starts_no_block or node.line in stopped_at):
            return f"the kernel rules it out at line {node.line}: `{node.line.text}`"
        if isinstance(node, ir.Statement) and uses(node, *WAVES) and node.line in stopped_at and not error:
            return f"line {node.line} uses fast math, which promises nothing for large angles"
    if isinstance(outcome.fault, ShapeFault) and case.has_harder_values:
        return "the reference's result has another shape there"
    # A number in the reference can explain a wrong value, and never a race or a result that nothing wrote.
    is_faulty = outcome.fatal_hazards or (outcome.simulation and outcome.simulation.unwritten())
    if case.doubt and not outcome.passed and not is_faulty:
        return case.doubt
    return refusal("the kernel", error) if error and not isinstance(error, TimedOut) else None


def _how_telling(failure: Outcome) -> tuple[bool, int]:
    return not (failure.simulation and failure.simulation.blocks), failure.case.size


class CaseRuns:
    def __init__(self, maker: CaseMaker, first: Outcome) -> None:
        self.maker, self.trial, self.outcomes = maker, maker.trial, [first]
        self._spent = _work_of(first)
        self._lowers = {maker.example_shape: True}  # if it does not, that is a failure of its own

    def run(self, case: DerivedCase | None) -> None:
        done = ((each.shape, each.values) for each in map(case_of, self.outcomes))
        if case is None or (case.shape, case.values) in done:
            return
        if any(map(_has_a_race, self.outcomes[1:])) and self.smallest_failure(shrink=False):
            return  # confirming it again would cost a layout inference for each shape
        if any(each.error for each in self.outcomes):
            return  # an endless loop would only happen again
        if not self.can_afford(case.shape, case.name):
            return
        outcome = self.trial.attempt(case)
        self._spent += _work_of(outcome)
        if isinstance(outcome.error, TimedOut) and case.size > self.outcomes[0].case.size:
            self.maker.rule_out(case.name, "simulating it takes too long")
        elif reason := _excuse(outcome, self.trial.program(case.args)):
            self.maker.rule_out(case.name, reason)
        else:
            self.outcomes.append(outcome)

    def can_afford(self, shape: Shape, what: str) -> bool:
        if self._spent + min(self.maker.work(shape), self._spent) <= _MOST_WORK:
            return True
        self.maker.rule_out(f"{what}, and later cases", "simulating this kernel takes long")
        return False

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
        if _excuse(failure, self.trial.program(case.args)):
            return False
        return not (resizes_a_buffer or _has_a_race(failure)) or self.lowers(case)

    def smallest_failure(self, shrink: bool = True) -> Outcome | None:
        failures = sorted((each for each in self.outcomes if not each.passed), key=_how_telling)
        failure = next((each for each in failures if each is self.outcomes[0] or self._counts(each)), None)
        if failure is None or not shrink:
            return failure
        return next(filter(self._counts, reversed(list(smaller_failures(self.maker, failure)))), failure)
