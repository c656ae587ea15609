"""What a kernel's CUDA tells of how it would fare on a GPU: whether it compiles, starts, and has its barriers."""

from ..errors import RunFailed
from ..execution import generated_code
from ..execution.explaining import explain
from ..execution.generated_code import MissingBarrier, declared_bytes
from ..simulator import program as ir
from ..simulator.launch_sizes import LaunchRefused
from ..thread_program.limits import MOST_SHARED_BYTES
from ..tilelang_bridge import CompileError, Lowered, adds_barriers
from .diagnosis.lowering_lines import explain_refusal
from .diagnosis.wording import BETWEEN_BLOCKS
from .report import Finding
from .trial import AnswerTrial, Outcome

Objection = tuple[Outcome, RunFailed | Finding]

_BETWEEN_THREADS = (
    "One thread uses a value that another may not have written yet, or may already have replaced.",
    "TileLang adds barriers between statements that use shared memory, but none inside one statement, between "
    "the turns of a `while` loop, or for global memory. Where must all threads wait, with `T.sync_threads()`? "
    "Shared memory is the safer way to hand a value on: nvcc can move a global read before a barrier.",
)
_WITHOUT_AUTOMATIC_BARRIERS = (
    _BETWEEN_THREADS[0],
    "TileLang's own barriers are switched off in this kernel. Between which two steps must all threads wait, with "
    "`T.sync_threads()`?",
)
_MOVED_READ = (
    "The barrier is in the right place, but the compiler reads the value too early.",
    "It never does that to shared memory. Could the value be handed on there?",
)
_DIVERGENCE = (
    "Some threads of a block wait at a barrier that the others never get to.",
    "Every thread has to get to `T.sync_threads()`. Which condition around it differs between threads?",
)


def standing_for_all(outcomes: list[Outcome]) -> Outcome:
    """Lowering takes about a second, so few shapes are tried. This is the largest that no tile fits evenly."""
    ragged = [each for each in outcomes if any(x.ndim and x.shape[-1] % 2 for x in each.case.tensors)]
    return (ragged or outcomes)[-1]


def launchable(trial: AnswerTrial, outcome: Outcome) -> Lowered | RunFailed:
    try:
        return generated_code.launchable(trial.traced(outcome.case.args), outcome.case.args)
    except CompileError as error:
        return explain_refusal(error, trial, outcome.case)
    except LaunchRefused as error:
        return explain(error)


def objection(trial: AnswerTrial, outcomes: list[Outcome]) -> Objection | None:
    """Against a kernel whose values are right in the simulator."""
    first = standing_for_all(outcomes)
    lowered = launchable(trial, first)
    if found := _objection(trial, first, lowered):
        return found
    assert isinstance(lowered, Lowered)
    for outcome in _worth_a_second_look(trial, outcomes, first, lowered):
        if found := objection_to(trial, outcome):
            return found
    return None


def objection_to(trial: AnswerTrial, outcome: Outcome) -> Objection | None:
    """In this one case, which need not have been simulated."""
    return _objection(trial, outcome, launchable(trial, outcome))


def _objection(trial: AnswerTrial, outcome: Outcome, lowered: Lowered | RunFailed) -> Objection | None:
    if isinstance(lowered, RunFailed):
        return outcome, lowered
    if races := generated_code.missing_barriers(lowered):
        return outcome, _race(outcome, races[0], adds_barriers(trial.traced(outcome.case.args)))
    simulation, traced = outcome.simulation, trial.traced(outcome.case.args)
    if simulation and (moved := generated_code.confirm_moved_read(simulation, traced, lowered)):
        (headline, question), evidence = _MOVED_READ, f"This happened on {outcome.case.name}. {moved}"
        return outcome, Finding("data_race", headline, evidence, question, moved.line)
    return None


def _worth_a_second_look(
    trial: AnswerTrial, outcomes: list[Outcome], first: Outcome, lowered: Lowered
) -> list[Outcome]:
    def shared(outcome: Outcome) -> int:
        return declared_bytes(trial.program(outcome.case.args), "shared")

    program, widest = trial.program(first.case.args), max(outcomes, key=shared)
    # Which thread gets an element depends on the shape, and TileLang puts no barriers around global memory.
    chosen = [outcomes[-1]] if generated_code.reuses_global_memory(program) or names_threads(program) else []
    stages = max(each.shared_bytes for each in lowered.launches) / max(shared(first), 1)
    return [*chosen, widest] if shared(widest) * max(stages, 1) > MOST_SHARED_BYTES * 0.9 else chosen


def names_threads(program: ir.Program) -> bool:
    launches = (each for each in ir.walk(program.body) if isinstance(each, ir.Launch))
    return any(
        isinstance(node, ir.Var) and node in launch.thread_vars
        for launch in launches
        for node in ir.walk(launch.body)
    )


def _race(outcome: Outcome, race: MissingBarrier, automatic_barriers: bool) -> Finding:
    between_threads = _BETWEEN_THREADS if automatic_barriers else _WITHOUT_AUTOMATIC_BARRIERS
    headline, question = (
        _DIVERGENCE if race.divergent else BETWEEN_BLOCKS if race.between_blocks else between_threads
    )
    return Finding(
        "data_race",
        headline,
        f"On {outcome.case.name}, the result depends on luck. {race}",
        question,
        race.line,
    )
