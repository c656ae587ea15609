"""For each kind of edit that can mend a function: the slip's name, and what to say without giving the edit."""

from typing import NamedTuple

from .wording import SLIPS


class Reading(NamedTuple):
    mistake: str
    headline: str
    question: str
    change: str  # completes "Every case would pass with ..."; {} is the learner's expression


def _shared(mistake: str, change: str) -> Reading:
    return Reading(mistake, *SLIPS[mistake], change)


_SIGN = "Work this line out by hand for that input. Which part should be positive, and which negative?"
_SHAPES = "Write down the shape of each value on this line. Which dimension is which?"
_MISSING = "Read this line beside the formula. Which part of the formula has no counterpart here?"
_EXTRA = "Read this line beside the formula. Which part of the line has no counterpart there?"
_WHEN = "Follow two steps by hand. What does each name hold when this line runs, and what should it hold?"
_KEEPDIM = (
    "A reduction dropped a dimension that is still needed.",
    "Broadcasting matches the last dimensions. Which shape does this value have, and which does it need?",
)

UNDECIDED = Reading(
    "unknown",
    "The answer is one small change away, but several different changes would do.",
    "Work that input out by hand: at which step does your code first differ?",
    "one change to {}",
)
READINGS = {
    "operator": _shared("wrong_operator", "another operator in {}"),
    "reciprocal": _shared("wrong_operator", "another operator in {}"),
    "negated": Reading("wrong_sign", "A value has the wrong sign.", _SIGN, "one sign changed in {}"),
    "swapped_quotient": _shared("swapped_operands", "another order in {}"),
    "inverse": Reading(
        "inverted_factor",
        "A factor works the wrong way round: it multiplies where it should divide, or the reverse.",
        "Work this line out by hand for that input. Which part should make the result larger, and which smaller?",
        "one part of {} turned round",
    ),
    "branch": Reading(
        "wrong_comparison",
        "A condition and its outcomes do not match.",
        "Try this line on a value for which the condition holds, and on one for which it does not. What happens?",
        "another choice made in {}",
    ),
    "sign": Reading("wrong_sign", "A value has the wrong sign.", _SIGN, "one sign changed in {}"),
    "update": Reading(
        "wrong_operator",
        "An assignment throws away a value that is still needed.",
        "What did this hold before the line ran? What should become of that?",
        "another kind of assignment in {}",
    ),
    "comparison": _shared("wrong_comparison", "another condition for {}"),
    "swap": _shared("swapped_operands", "another order in {}"),
    "swapped_difference": _shared("swapped_operands", "another order in {}"),
    "swapped_indices": _shared("swapped_operands", "another order of the indices {}"),
    "variable": _shared("wrong_variable", "one value replaced in {}"),
    "index": _shared("wrong_index", "another index in {}"),
    "one_off": _shared("off_by_one", "a change of 1 in {}"),
    "offset": _shared("missing_offset", "something added to {}"),
    "constant": _shared("wrong_constant", "another number in {}"),
    "inverted_number": _shared("wrong_constant", "another number in {}"),
    "lowest": _shared("wrong_constant", "another value for a constant in {}"),
    "flag": _shared("wrong_constant", "another setting in {}"),
    "fixed_number": Reading(
        "wrong_constant",
        "A fixed number stands where the value depends on the input.",
        SLIPS["wrong_constant"][1],
        "a variable in place of a number in {}",
    ),
    "function": _shared("wrong_function", "another function in {}"),
    "base": Reading(
        "mixed_log_bases",
        "An exponential or a logarithm is in the wrong base.",
        "A logarithm undoes the exponential of its own base. Which base is each of your values in?",
        "a change of base in {}",
    ),
    "rounding": Reading(
        "wrong_rounding",
        "A quotient is not rounded the way it should be.",
        "Try sizes that do not divide evenly. What should happen to the remainder?",
        "another rounding of {}",
    ),
    "axis": Reading(
        "wrong_axis", "A step works along the wrong dimension.", _SHAPES, "another dimension in {}"
    ),
    "missing_axis": Reading(
        "wrong_axis", "A step is not told which dimension to work along.", _SHAPES, "a dimension given to {}"
    ),
    "size": Reading(
        "wrong_axis", "A size is taken from the wrong dimension.", _SHAPES, "another dimension in {}"
    ),
    "transpose": Reading(
        "wrong_axis", "Rows and columns have changed places.", _SHAPES, "{} laid out another way"
    ),
    "keepdim": Reading("missing_keepdim", *_KEEPDIM, "another shape for the result of {}"),
    "column": Reading("missing_keepdim", "A value lacks a dimension.", _KEEPDIM[1], "another shape for {}"),
    "dtype": Reading(
        "wrong_dtype",
        "A value has the wrong type.",
        "Which type does each value on this line have? Which does the next step need?",
        "another type in {}",
    ),
    "pair": Reading(
        "wrong_type",
        "A pair of tensors was used as if it were one.",
        "Print what this call gives. Which part of it do you need?",
        "only a part of {}",
    ),
    "missing_term": Reading("missing_term", "A term is missing.", _MISSING, "one more term beside {}"),
    "missing_factor": Reading(
        "missing_term", "A factor or a divisor is missing.", _MISSING, "one more operation on {}"
    ),
    "missing_call": Reading("missing_term", "A function was left out.", _MISSING, "a function applied to {}"),
    "limit": Reading(
        "missing_term",
        "A position or a count can pass its limit.",
        "How large may this value be at most? What keeps it there?",
        "a limit on {}",
    ),
    "stale": Reading(
        "missing_term",
        "A variable keeps its first value through the whole loop.",
        "Which values must each step hand on to the next? Does it?",
        "one more assignment in this loop",
    ),
    "extra_term": Reading(
        "extra_term", "A line does one operation too many.", _EXTRA, "a part left out of {}"
    ),
    "extra_call": Reading(
        "extra_term", "A line does one operation too many.", _EXTRA, "a part left out of {}"
    ),
    "brackets": Reading(
        "wrong_order",
        "The operations on a line happen in the wrong order.",
        "Which operation does Python do first here? Which does the formula?",
        "other brackets in {}",
    ),
    "order": Reading("wrong_order", "A line runs too early.", _WHEN, "this line in another place"),
    "indent": Reading(
        "wrong_order", "A line runs at the wrong time.", _WHEN, "this line indented differently"
    ),
    "in_place": Reading(
        "changed_in_place",
        "A tensor was changed in place while its old values were still needed.",
        "Which other names refer to the same memory? Does this line make a new tensor, or overwrite one?",
        "{} working on a copy",
    ),
}
