"""A `/ 1024` in the reference, or a `scale=64 ** -0.5` in the call, is right for one size alone."""

import math
from collections.abc import Iterable

from ..checking.contract import Case
from .example import Example
from .free_sizes import FreeSize

_SMALLEST_SIZE = 8  # below it, an axis's number or a plain 0.5 would look like a size


def _goes_with(number: float, size: int) -> bool:
    formulas = size, size - 1, 1 / size, size**0.5, size**-0.5, size**-0.5 * math.log2(math.e)
    return any(math.isclose(number, each, rel_tol=1e-6) for each in formulas)


def numbers_in_the_call(example: Example) -> list[float]:
    return [*example.run_time_numbers.values(), *(n for n in example.settings.values() if type(n) is float)]


def number_of_an_old_size(numbers: Iterable[float], sizes: Iterable[FreeSize], case: Case) -> str | None:
    """If a number goes with a size of the example and with none of this case, words that say so."""
    lengths = {length for x in case.tensors for length in x.shape}
    gone = [size.example for size in sizes if size.example >= _SMALLEST_SIZE and size.example not in lengths]
    for number in numbers:
        if number in range(_SMALLEST_SIZE - 1) or any(_goes_with(number, n) for n in lengths):
            continue
        if old := next((size for size in gone if _goes_with(number, size)), None):
            return f"holds the number {number:g}, which may go with the size {old}"
    return None
