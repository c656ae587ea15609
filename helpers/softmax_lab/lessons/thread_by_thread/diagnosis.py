"""The mistakes of threads that divide a row, and of threads that combine what they hold."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from ...checking.compare import number
from ...checking.contract import Case
from ...checking.diagnosis.evidence import Detector, Evidence, Model, slip, updates_itself, uses
from ...checking.diagnosis.repairs import mended_line, minus_infinity_instead
from ...checking.diagnosis.softmax import softmax_mistakes
from ...checking.report import Finding
from ...checking.softmax_cases import BLOCK_M
from ...simulator import program as ir
from ...simulator.warps import WARP
from .shuffles import past_the_warp, shuffles


def _reads(scope: str) -> Callable[[Any], bool]:
    """A store of the result only passes a value on."""

    def matches(statement: Any) -> bool:
        if isinstance(statement, ir.Store) and statement.buffer.allocation.scope == "global":
            return False
        loads = (node for node in ir.walk(getattr(statement, "value", None)) if isinstance(node, ir.Load))
        return any(each.buffer.allocation.scope == scope for each in loads)

    return matches


def _start_of_maximum(evidence: Evidence) -> ir.Line | None:
    """A variable with no `init` has no store to repair, so its declaration stands in."""
    updates = (each for each in evidence.statements() if updates_itself(each) and uses(each, "max"))
    declared = next((each.buffer.allocation.line for each in updates), None)
    return mended_line(evidence, minus_infinity_instead) or declared


def in_steps(a: torch.Tensor, threads: int) -> torch.Tensor:
    """(row, step, thread), padded with -inf."""
    padded = torch.nn.functional.pad(a, (0, -a.shape[1] % threads), value=-math.inf)
    return padded.unflatten(1, (-1, threads))


def _whole_steps_only(a: torch.Tensor, threads: int) -> torch.Tensor:
    tail = torch.arange(a.shape[1]) >= a.shape[1] // threads * threads
    return in_steps(a.masked_fill(tail, -math.inf), threads).amax(1)


OF_OWN_COLUMNS = (
    slip(
        "neighbouring_columns",
        lambda a, threads: in_steps(a, threads).reshape(len(a), threads, -1).amax(2),
        wording=(
            "Each thread took a run of neighbouring columns.",
            "In one step, the block reads THREADS neighbouring columns. Where does step k start?",
        ),
        line=lambda evidence: evidence.only_line(_reads("global")),
    ),
    slip(
        "finite_sentinel",
        lambda a, threads: in_steps(a, threads).amax(1).clamp(min=0),
        "Without `init`, a variable starts from 0.",
        line=_start_of_maximum,
    ),
    slip(
        "dropped_tail_columns",
        _whole_steps_only,
        line=lambda evidence: evidence.only_line(lambda each: isinstance(each, ir.Serial)),
    ),
)


def of_a_softmax(evidence: Evidence) -> Finding | None:
    found = softmax_mistakes(lambda call, x: call(x, BLOCK_M))(evidence)
    if found and found.mistake == "finite_sentinel":
        return replace(found, line=found.line or _start_of_maximum(evidence))
    return found


@Model
def unwritten_slots(evidence: Evidence) -> Finding | None:
    """The first warp's slot is written, so there is a store, but not every warp gets to it."""
    if not any(outcome.passed and outcome.case.args[-1] == WARP for outcome in evidence.outcomes):
        return None
    for outcome in evidence.failures:
        for hazard in outcome.fatal_hazards:
            if (hazard.kind, hazard.scope, hazard.index) == ("uninitialised_read", "shared", (1,)):
                return Finding(
                    "slot_not_written",
                    "One warp works, but with more warps a slot is never written.",
                    f"{outcome.sentence} {hazard}",
                    "`thread` counts through the whole block, and `lane` starts again in each warp. Which thread of "
                    "warp 1 writes, and into which slot?",
                    hazard.line,
                )
    return None


def _result(evidence: Evidence, scores: torch.Tensor, threads: int) -> torch.Tensor | None:
    settings = (threads,) if "THREADS" in evidence.trial.exercise.parameters else ()
    outcome = evidence.trial.attempt(Case("a probe", (scores, *settings)))
    return outcome.result if isinstance(outcome.result, torch.Tensor) and not outcome.fatal_hazards else None


def _listed(chosen: torch.Tensor) -> str:
    numbers = [str(each) for each in chosen.nonzero().flatten().tolist()]
    return ", ".join(numbers if len(numbers) <= 4 else [*numbers[:3], "…", numbers[-1]])


def lost_values(threads: int) -> Detector:
    """Puts a 1 in each thread in turn, and sees which results it reaches."""

    def detect(evidence: Evidence) -> Finding | None:
        result = _result(evidence, torch.eye(threads), threads)
        if result is None or len(result) != threads or not ((result == 0) | (result == 1)).all():
            return None
        reaches = result.reshape(threads, -1).bool()  # (from this thread, to that result)
        if reaches.all() or not reaches.any():
            return None
        failure, warp = evidence.failures[0].sentence, torch.arange(threads) // WARP
        shuffle, read = evidence.only_line(shuffles), evidence.only_line(_reads("shared"))
        if (complete := reaches.all(0)).any():
            return Finding(
                "result_not_shared",
                "Only some threads end with the result.",
                f"{failure} Of {threads} threads, these hear from all the others: {_listed(complete)}.",
                "Follow the last thread through your code. Whose values reach it?",
                read or shuffle,
            )
        if torch.equal(reaches, torch.eye(*reaches.shape, dtype=torch.bool)):
            return Finding(
                "nothing_combined",
                "No thread keeps anything from another thread.",
                f"{failure} Thread 0 ends with its own score.",
                "`T.max` and a shuffle each return a value, and change nothing. Where does your code store that value?",
                read or shuffle,
            )
        if (reaches.sum(0) == 1).all() and not reaches[0, 0]:
            return Finding(
                "own_value_lost",
                "A thread replaces its own value with another thread's.",
                f"{failure} Thread 0 ends with the score of thread {_listed(reaches[:, 0])}, whatever the others hold.",
                "In a round, a thread has two values: its own and its partner's. What should it make of them?",
                read or shuffle,
            )
        if reaches.shape[1] > WARP and torch.equal(reaches, warp[:, None] == warp):
            return Finding(
                "warps_not_combined",
                "Each warp ends with its own maximum, not the block's.",
                f"{failure} No value gets from one warp to another.",
                "A shuffle stays inside its warp. Which slots must a thread read, to hear from every warp?",
                read or shuffle,
            )
        first_warp_whole = bool(reaches[:WARP, 0].all())
        return Finding(
            "threads_left_out",
            "Some threads' values never reach the result.",
            f"{failure} Of {threads} threads, thread 0 hears only from these: {_listed(reaches[:, 0])}.",
            "Take a thread that is not in that list. In which round should its value move towards thread 0?",
            read if first_warp_whole else shuffle or read,
        )

    return Model(detect)


@Model
def wrong_share_of_sum(evidence: Evidence) -> Finding | None:
    """On equal scores every weight is 1 / s, so it tells how many terms the sum took in."""
    counted = []
    for threads in (2 * WARP, 4 * WARP):
        weights = _result(evidence, torch.zeros(1, threads), threads)
        if weights is None:
            return None
        counted.append(float(1 / weights.flatten()[0]) - threads)
    observed = (
        f"{evidence.failures[0].sentence} On {4 * WARP} equal scores, one for each thread, the sum has "
    )
    observed += f"{number(counted[1] + 4 * WARP)} terms."

    def adds_slots(statement: Any) -> bool:
        return updates_itself(statement) and _reads("shared")(statement) and not uses(statement, "max")

    if counted[0] >= 2 * WARP and (far := past_the_warp(evidence)):
        return Finding(
            "shuffle_past_warp",
            "A shuffle tried to reach a thread outside its warp.",
            f"{observed} {far[0]}",
            "Which distances does a butterfly of one warp need?",
            far[1],
        )
    if torch.allclose(torch.tensor(counted), torch.tensor(float(WARP))):
        return Finding(
            "counted_twice",
            "A thread's own warp was added to the sum twice.",
            observed,
            "What does the sum hold just before the slots are added to it? Is that in one of the slots too?",
            evidence.only_line(adds_slots),
        )
    if torch.allclose(torch.tensor(counted), torch.tensor([-1.0, -3.0]) * WARP):
        return Finding(
            "warps_not_combined",
            "Each warp divides by its own sum, not the block's.",
            observed,
            "A shuffle stays inside its warp. How did the maximum get from one warp to the others?",
            evidence.only_line(lambda each: shuffles(each) and not uses(each, "max")),
        )
    return None
