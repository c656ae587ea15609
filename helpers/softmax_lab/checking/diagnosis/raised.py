"""Names for the errors that a Python function raises. The error itself is the evidence."""

import re
from dataclasses import replace

from ...errors import RunFailed
from ...numba_bridge.watching import OutOfBounds
from ..report import Finding

_OUT_OF_RANGE = (
    "out_of_bounds",
    "An index lies outside what it indexes.",
    "Which shape does the indexed value have on that input? Which indices does this line use?",
)
# (pattern in the original error, name, headline, question); \1 stands for the pattern's first group.
_ERRORS = [
    (
        r"^NameError: name '(\w+)'",
        "undefined_name",
        r"Nothing is called `\1` at this point.",
        "Is it spelled as where you made it? Has the line that makes or imports it run?",
    ),
    (
        r"^(?:UnboundLocalError|NameError): .*variable '(\w+)'",
        "undefined_name",
        r"`\1` is used before it has a value.",
        "Which line gives it one? Does that line run first, on every input?",
    ),
    (
        r"^AttributeError: module '([\w.]+)' has no attribute '(\w+)'",
        "undefined_name",
        r"`\1` has nothing called `\2`.",
        "Is it spelled as the library spells it?",
    ),
    (
        r"Dimension out of range|^AxisError",
        "wrong_axis",
        "A step asks for a dimension that its tensor does not have.",
        "How many dimensions does the tensor have on this line? They are numbered from 0.",
    ),
    (
        r"must match the (existing )?size|Sizes of tensors must match|broadcast|shapes cannot be multiplied|"
        r"mismatch in its core dimension|is invalid for input of size|cannot reshape|shape mismatch|"
        r"expects each tensor to be equal size|values to unpack|too many indices",
        "shape_mismatch",
        "The shapes on a line do not fit together.",
        "Write down the shape of each value on this line. Which is not the shape that you meant?",
    ),
    (r"^IndexError: .*out of (bounds|range)", *_OUT_OF_RANGE),
    (
        r"^ZeroDivisionError",
        "division_by_zero",
        "A number was divided by zero.",
        "What is the divisor on that input? What did you mean it to be?",
    ),
    (
        r"torch\.return_types|Boolean value of Tensor|only one element tensors|truth value of an array|"
        r"^TypeError: .*(unsupported operand|not (callable|subscriptable|iterable)|must be|"
        r"cannot be interpreted as an integer)|^AttributeError: '(int|float|list|tuple|NoneType)' object",
        "wrong_type",
        "A value is not of the type that a step needs.",
        "What is each value on this line: a number, a tensor, or something else? What does the step expect?",
    ),
]


def named_error(error: RunFailed, finding: Finding) -> Finding | None:
    """For a finding that has no name yet. A misspelt name is also better called that than a wrong variable."""
    is_misspelt = error.original.startswith("NameError: name") and finding.line == error.line
    if not error.line or not (
        is_misspelt or (finding.mistake, finding.headline) == ("unknown", error.message)
    ):
        return None
    if isinstance(error, OutOfBounds):
        return _named(error, finding, *_OUT_OF_RANGE)
    for pattern, mistake, headline, question in _ERRORS:
        if found := re.search(pattern, error.original):
            return _named(error, finding, mistake, found.expand(headline), question)
    return None


def _named(error: RunFailed, finding: Finding, mistake: str, headline: str, question: str) -> Finding:
    advice = "" if error.message.startswith("It raised") else error.message
    evidence = f"{finding.evidence} {advice}".strip()
    return replace(finding, mistake=mistake, headline=headline, evidence=evidence, question=question)
