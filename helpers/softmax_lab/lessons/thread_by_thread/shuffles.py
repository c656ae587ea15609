"""The mistakes in a call of a shuffle: who calls it, and with what distance."""

from typing import Any

from ...checking.diagnosis.evidence import Evidence, Model, uses
from ...checking.report import Finding
from ...simulator import program as ir
from ...simulator.warps import WARP


def shuffles(statement: Any) -> bool:
    return uses(statement, "shfl", "shfl_xor", "shfl_down", "shfl_up")


def _distances(evidence: Evidence) -> list[tuple[Any, ir.Line]]:
    """Of each `T.shfl_xor`. A plain name gives way to its value."""
    statements = list(evidence.statements())
    named: dict[Any, Any] = {each.var: each.value for each in statements if isinstance(each, ir.Let)}
    return [
        (named.get(node.args[1], node.args[1]), statement.line)
        for statement in statements
        for node in ir.walk(getattr(statement, "value", None))
        if isinstance(node, ir.Op) and node.name == "shfl_xor"
    ]


def past_the_warp(evidence: Evidence) -> tuple[str, ir.Line] | None:
    """What the last shuffle with too long a distance does, and its line."""
    for distance, line in reversed(_distances(evidence)):
        if isinstance(distance, ir.Const) and distance.value >= WARP and distance.value % WARP == 0:
            return (
                f"Line {line} shuffles at distance {distance.value}. A warp has only {WARP} lanes, and each gets its "
                "own value back."
            ), line
    return None


def idle_rounds(evidence: Evidence) -> str | None:
    found = past_the_warp(evidence)
    return f"{found[0]} That does not change a maximum, but it would double a sum." if found else None


@Model
def partner_as_distance(evidence: Evidence) -> Finding | None:
    for distance, line in _distances(evidence):
        if isinstance(distance, ir.Op) and distance.name == "bitwise_xor":
            return Finding(
                "partner_as_distance",
                "The shuffle was given the partner's lane, not the distance to it.",
                f"{evidence.failures[0].sentence} `T.shfl_xor` computes `lane ^ distance` itself.",
                "If `^` is applied twice, whose value does each lane get?",
                line,
            )
    return None


@Model
def skipped_shuffle(evidence: Evidence) -> Finding | None:
    lines = {each.line for each in evidence.statements() if shuffles(each)}
    for outcome in evidence.failures:
        for hazard in outcome.fatal_hazards:
            if hazard.kind == "undefined" and hazard.line in lines:
                return Finding(
                    "shuffle_skipped",
                    "Only some lanes of a warp call a shuffle.",
                    f"{outcome.sentence} {hazard}",
                    "A lane gives its value only if it calls the shuffle too. Which condition keeps some lanes out?",
                    hazard.line,
                )
    return None


OF_SHUFFLES = (skipped_shuffle, partner_as_distance)
