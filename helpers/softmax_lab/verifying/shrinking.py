"""From a failing case to a small one that fails in the same way."""

from ..checking.trial import Outcome
from .cases import CaseMaker
from .shapes import with_size
from .trial import DerivedCase

_MOST_TRIES = 12


def _symptom(outcome: Outcome) -> tuple[object, ...]:
    return type(outcome.error), {each.kind for each in outcome.fatal_hazards}


def shrunk(maker: CaseMaker, failure: Outcome) -> Outcome:
    case, tries = failure.case, 0
    assert isinstance(case, DerivedCase)
    shape, values = case.shape, case.values
    # A buffer's size comes last, since TileLang may not lay out a smaller one.
    order = sorted(range(len(shape)), key=lambda n: (maker.sizes[n].sizes_a_buffer, n))
    for position in order if values else ():
        tile = maker.sizes[position].tile
        for length in sorted(each for each in {1, 2, 3, tile + 1, 2 * tile} if each < shape[position]):
            if (tries := tries + 1) > _MOST_TRIES:
                return failure
            assert values
            if smaller := maker.exactly(with_size(shape, position, length), values):
                outcome = maker.trial.attempt(smaller)
                if not outcome.passed and _symptom(outcome) == _symptom(failure):
                    failure, shape = outcome, smaller.shape
                    break
    return failure
