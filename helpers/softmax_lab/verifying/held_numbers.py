"""A `/ 1024` in the reference, or a `scale=64 ** -0.5` in the call, is right for one size alone."""

import math
from collections.abc import Collection, Iterable

from ..checking.contract import Case
from .example import Example
from .free_sizes import FreeSize

_SMALLEST_SIZE = 8  # below it, an axis's number or a plain 0.5 would look like a size


def _goes_with(number: float, size: int) -> bool:
    formulas = size, size - 1, 1 / size, size**0.5, size**-0.5, size**-0.5 * math.log2(math.e)
    return any(math.isclose(number, each, rel_tol=1e-6) for each in formulas)


def number_of_an_old_size(
    example: Example, sizes: Iterable[FreeSize], case: Case, in_reference: Collection[float]
) -> str | None:
    """If a number goes with a size of the example and with none of this case, a sentence that says so."""
    in_call = [
        *example.run_time_numbers,
        *(each for each in example.settings.values() if type(each) is float),
    ]
    lengths = {length for x in case.tensors for length in x.shape}
    gone = [size.example for size in sizes if size.example >= _SMALLEST_SIZE and size.example not in lengths]
    for holder, numbers in (("the reference", in_reference), ("the call", in_call)):
        for number in numbers:
            old = next((size for size in gone if _goes_with(number, size)), None)
            if (
                old
                and number not in range(_SMALLEST_SIZE - 1)
                and not any(_goes_with(number, n) for n in lengths)
            ):
                return f"{holder} holds the number {number:g}, which goes with the size {old}"
    return None
