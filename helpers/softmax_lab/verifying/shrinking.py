"""From a failing case to smaller ones that fail in the same way."""

from collections.abc import Iterator

from ..checking.trial import Outcome
from .cases import CaseMaker
from .shapes import with_size
from .trial import case_of

_MOST_TRIES = 12


def _symptom(outcome: Outcome) -> tuple[object, ...]:
    starts = outcome.simulation is not None and outcome.simulation.blocks > 0
    return type(outcome.error), starts, {each.kind for each in outcome.fatal_hazards}


def smaller_failures(maker: CaseMaker, failure: Outcome) -> Iterator[Outcome]:
    """Each is smaller than the one before. The example's own values have no smaller form."""
    shape, values, tries = case_of(failure).shape, case_of(failure).values, 0
    if values is None or failure.error:
        return
    # A buffer's size comes last, since TileLang may not lay out a smaller one.
    for position in sorted(range(len(shape)), key=lambda n: maker.sizes[n].sizes_a_buffer):
        tile = maker.sizes[position].tile
        for length in sorted(each for each in {1, 2, 3, tile + 1, 2 * tile} if each < shape[position]):
            if (tries := tries + 1) > _MOST_TRIES:
                return
            smaller = maker.exactly(with_size(shape, position, length), values)
            outcome = smaller and maker.trial.attempt(smaller)
            if outcome and not outcome.passed and _symptom(outcome) == _symptom(failure):
                shape = case_of(outcome).shape
                yield outcome
                break
