"""In place of the course's words for a mistake, where those speak of scores and weights."""

from dataclasses import replace

from ..checking.diagnosis import wording
from ..checking.report import Finding

WORDING = {
    "no_max_shift": (
        "An exponential overflowed, or all of a sum's exponentials became 0.",
        "How large can this exponent get, and how small? Can the formula be written so that none is above 0?",
    ),
    "zero_padding": (
        "Places past the end of a tensor were counted as 0.",
        "What does a 0 there do to each later step? Which value, or which mask, would leave the result as it is?",
    ),
    "finite_sentinel": (
        "A running value starts from a finite number, and some inputs lie beyond it.",
        "What should it be before the first element? Which value does every number beat?",
    ),
    "cancellation": (
        "Digits were lost, or a value overflowed, on the way to a result that its type can hold.",
        "The same kernel is right in float64. Which step makes large values, or subtracts two that are nearly equal?",
    ),
    "dropped_tail_rows": (
        "The last, partly filled tile belongs to no block.",
        "If a length is not a multiple of the tile size, how many blocks does it need? What does `//` give?",
    ),
    "changed_in_place": (
        "The kernel changed an input, and the reference does not.",
        "The caller may still need that tensor. Where else could this value go?",
    ),
}
SWAPPED_GRID = (
    "The blocks do not fit the tensor: two things on the grid's line are in each other's place.",
    "Which axis does each block index walk along, and how many tiles has that axis?",
)


def for_any_kernel(finding: Finding) -> Finding:
    """A question that the finding has of its own stays."""
    if finding.mistake not in WORDING.keys() & wording.WORDING.keys():
        return finding
    (old_headline, old_question), (headline, question) = (
        wording.WORDING[finding.mistake],
        WORDING[finding.mistake],
    )
    return replace(
        finding,
        headline=headline if finding.headline == old_headline else finding.headline,
        question=question if finding.question == old_question else finding.question,
    )
