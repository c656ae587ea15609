"""What "by hand" rules out. Each rule looks at a kernel whose values are right."""

from collections.abc import Callable
from typing import Any

from ...checking import lowering
from ...checking.diagnosis.evidence import Detector, Evidence, updates_itself
from ...checking.report import Finding
from ...simulator import program as ir
from ...tilelang_bridge import adds_barriers, can_lower
from .shuffles import shuffles

# Anything else, such as a reduction, a scan or T.gemm, combines values for the learner.
_CONTROL = (ir.Launch, ir.If, ir.Serial, ir.While, ir.Jump, ir.Parallel, ir.Barrier)
_PLAIN = (*_CONTROL, ir.Let, ir.Store, ir.Print, ir.Require)


def held_to(*rules: Detector) -> Detector:
    return lambda evidence: next(filter(None, (rule(evidence) for rule in (_by_hand, *rules))), None)


def _first(evidence: Evidence, matches: Callable[[Any], Any]) -> Any:
    statements = (each for outcome in evidence.outcomes for each in evidence.statements(outcome.case.args))
    return next(filter(matches, statements), None)


def _launch(evidence: Evidence) -> ir.Launch:
    launch: ir.Launch = _first(evidence, lambda each: isinstance(each, ir.Launch))
    return launch


def _is_ready_made(statement: Any) -> bool:
    if not isinstance(statement, _PLAIN) or getattr(statement, "atomic", None):
        return True
    own = tuple(getattr(statement, part, ()) for part in ("value", "condition"))
    return any(isinstance(node, ir.Op) and node.name.startswith("warp_reduce") for node in ir.walk(own))


def _by_hand(evidence: Evidence) -> Finding | None:
    if (statement := _first(evidence, _is_ready_made)) is None:
        return None
    return Finding(
        "ready_made_reduction",
        "TileLang combined the values for you.",
        "The result is right, but this exercise is to do that by hand, with no reduction and no atomic update.",
        "Which values does one thread hold here? How does it get to see the others?",
        statement.line,
    )


def own_barriers(evidence: Evidence) -> Finding | None:
    if not adds_barriers(evidence.trial.traced(evidence.outcomes[-1].case.args)):
        return None
    return Finding(
        "automatic_barriers",
        "TileLang's own barriers are switched on, so they would hide a missing one.",
        "This exercise needs `@tilelang.jit(pass_configs=NO_AUTOMATIC_BARRIERS)` above the `def`.",
        "With that line back in place, where must the threads wait for each other?",
    )


def with_shuffles(evidence: Evidence) -> Finding | None:
    if _first(evidence, shuffles):
        return None
    return Finding(
        "no_shuffle",
        "The lanes of a warp never read each other's registers.",
        "The result is right, but this exercise asks for shuffles.",
        "Which call gives a lane the value that its partner holds?",
        _launch(evidence).line,
    )


def in_registers(evidence: Evidence) -> Finding | None:
    shared = next((each for each in _launch(evidence).allocations if each.scope == "shared"), None)
    if shared is None:
        return None
    return Finding(
        "needless_shared_memory",
        f"The kernel uses shared memory, `{shared.name}`.",
        "The result is right, but the lanes of one warp can do without it.",
        "After a butterfly, which lanes hold the result?",
        shared.line,
    )


def _idle_threads_work(observed: str, line: ir.Line | None) -> Finding:
    return Finding(
        "idle_threads_work",
        "Threads that should be idle in a round work too.",
        observed,
        "In the picture of the tree, which threads work at distance 4? And at distance 2?",
        line,
    )


def partners_exist(evidence: Evidence) -> Finding | None:
    """Slot 0 is right even if every thread works in every round, as long as they all move together."""
    for outcome in evidence.outcomes:
        for hazard in outcome.simulation.hazards if outcome.simulation else ():
            if hazard.kind == "out_of_bounds_read" and hazard.scope == "shared":
                return _idle_threads_work(
                    f"This happened on {outcome.case.name}. {hazard} They also change slots that others are reading.",
                    hazard.line,
                )
    return None


def partners_rest(evidence: Evidence) -> Finding | None:
    """TileLang puts barriers between rounds that are written out, so a race is inside one, and no barrier mends it."""
    outcomes = list(evidence.outcomes)
    if not can_lower() or not adds_barriers(evidence.trial.traced(outcomes[-1].case.args)):
        return None
    if _first(evidence, lambda each: isinstance(each, ir.Serial | ir.While)):
        return None
    outcome, race = lowering.objection(evidence.trial, outcomes) or (outcomes[-1], None)
    if not isinstance(race, Finding) or not _first(
        evidence, lambda each: each.line == race.line and updates_itself(each)
    ):
        return None
    return _idle_threads_work(
        f"On {outcome.case.name}, one thread changes a slot while another reads it, in the same round. On a GPU, "
        "either may come first.",
        race.line,
    )


def shared_work(evidence: Evidence) -> Finding | None:
    """In the largest block, a tree takes tens of steps, and a thread that works alone a thousand."""
    case = max((each.case for each in evidence.outcomes), key=lambda each: each.args[-1])
    threads = case.args[-1]
    lines: list[ir.Line] = []
    evidence.trial.attempt(case, watcher=lambda statement, *_: lines.append(statement.line))
    if len(lines) < threads // 2:
        return None
    line = max(set(lines), key=lines.count)
    return Finding(
        "one_thread_works",
        "One thread goes through all the values, one after another.",
        f"The result is right. But on {case.name}, line {line} runs {lines.count(line):,} times in a row.",
        "Which of those steps could different threads take at the same time?",
        line,
    )
