"""What a detector has to work with."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...simulator import program as ir
from .. import compare
from ..contract import Case, Exercise
from ..report import Finding
from ..tile_map import block_sizes, tile_map
from ..trial import AnswerTrial, Outcome
from .wording import WORDING

Detector = Callable[["Evidence"], Finding | None]


@dataclass(frozen=True)
class Evidence:
    trial: AnswerTrial
    outcomes: Sequence[Outcome]  # smallest first

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not outcome.passed]

    def statements(self, args: tuple[Any, ...] | None = None) -> Iterator[Any]:
        """The kernel's statements for these arguments, or for the largest case that ran. None for a function."""
        ran = [outcome.case.args for outcome in self.outcomes if outcome.simulation]
        if ran:
            nodes = ir.walk(self.trial.program(args or ran[-1]).body)
            yield from (node for node in nodes if isinstance(node, ir.Statement))

    def only_line(self, matches: Callable[[Any], Any], args: tuple[Any, ...] | None = None) -> ir.Line | None:
        """The line of the statements that match, unless there are several to choose from."""
        lines = {statement.line for statement in self.statements(args) if matches(statement)}
        return lines.pop() if len(lines) == 1 else None

    def finding(
        self, mistake: str, observed: str = "", line: ir.Line | None = None, shown_by: Outcome | None = None
    ) -> Finding:
        headline, question = WORDING[mistake]
        # With two mistakes at once, the smallest failure may be the other one's.
        could_show = (each for each in self.failures if _could_show(mistake, self.trial.exercise, each.case))
        outcome = shown_by or next(could_show, self.failures[0])
        picture = tile_map(self.trial.exercise, outcome)
        return Finding(
            mistake, headline, f"{outcome.sentence} {observed}".strip(), question, line, picture=picture
        )


def _could_show(mistake: str, exercise: Exercise, case: Case) -> bool:
    if not case.tensors or not case.tensors[0].ndim:
        return True
    scores, tile = case.tensors[0], block_sizes(exercise, case)[1]
    several_tiles = tile is None or scores.shape[-1] > tile
    finite = bool(scores.isfinite().all())
    return {
        "missing_rescale": several_tiles,
        "per_tile_normalisation": several_tiles,
        "stale_tile": several_tiles,
        "merge_overflow": several_tiles and finite and bool(scores.max() - scores.min() > 80),
        "masked_tile_nan": bool(scores.isneginf().any()),
        "cancellation": finite and bool(scores.abs().min() > 1e3),
        "no_max_shift": bool(scores.abs().max() > 80),
        "finite_sentinel": bool(scores.min() < 0),
    }.get(mistake, True)


def uses(statement: Any, *operations: str) -> bool:
    value = getattr(statement, "value", None)
    return any(isinstance(node, ir.Op) and node.name in operations for node in ir.walk(value))


def updates_itself(statement: Any) -> bool:
    """Whether a store reads the buffer that it writes."""
    return isinstance(statement, ir.Store) and any(
        isinstance(node, ir.Load) and node.buffer.allocation is statement.buffer.allocation
        for node in ir.walk(statement.value)
    )


@dataclass(frozen=True)
class Model:
    """A detector that compares the answer with a mistake made on purpose. It needs no further runs."""

    detect: Detector

    def __call__(self, evidence: Evidence) -> Finding | None:
        return self.detect(evidence)


def slip(
    mistake: str,
    model: Callable[..., Any],
    observed: str = "",
    wording: tuple[str, str] | None = None,
    line: Callable[[Evidence], ir.Line | None] = lambda _: None,
) -> Detector:
    """A detector for an answer that gives, on every case, what the mistaken function `model` gives."""

    def detect(evidence: Evidence) -> Finding | None:
        exercise = evidence.trial.exercise
        for outcome in evidence.outcomes:
            case = outcome.case
            try:
                modelled = model(*case.args)
            except (RuntimeError, IndexError, ZeroDivisionError):
                if outcome.error:
                    continue
                return None
            dtype, tolerance = compare.result_dtype(exercise, case), compare.tolerance_for(exercise, case)
            if outcome.error or compare.fault(outcome.result, modelled, dtype, tolerance):
                return None
        shown_by = next((outcome for outcome in evidence.failures if outcome.fault), None)
        if shown_by is None:
            return None
        if wording:
            details = f"{shown_by.sentence} {observed}".strip()
            picture = tile_map(exercise, shown_by)
            return Finding(mistake, wording[0], details, wording[1], line(evidence), picture=picture)
        return evidence.finding(mistake, observed, line(evidence), shown_by)

    return Model(detect)
