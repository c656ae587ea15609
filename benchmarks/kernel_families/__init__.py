"""Right kernels, good and bad, on which the speed model is fitted (half "fit") and judged (half "report").

scripts/record_kernel_families.py records them on a card. The halves are fixed: moving a family to "fit" after
seeing its error would spoil the report.
"""

from . import elementwise, matrix_products, normalisations, reductions, softmaxes, stencils, transposes
from .family import Family, Point

_MODULES = (elementwise, reductions, softmaxes, normalisations, transposes, stencils, matrix_products)
FAMILIES: list[Family] = [family for module in _MODULES for family in module.FAMILIES]


def points(every: int = 1) -> list[Point]:
    """Each family is spread over the whole list, so a run that is cut short loses evenly."""
    placed = [
        (position / len(cases), Point(family, case))
        for family in FAMILIES
        for cases in [_spread(list(family.cases[::every]))]
        for position, case in enumerate(cases)
    ]
    return [point for _, point in sorted(placed, key=lambda pair: pair[0])]


def _spread(cases: list) -> list:
    """In bit-reversed order, so that any beginning of the list samples all of it."""
    return [cases[index] for index in sorted(range(len(cases)), key=lambda index: f"{index:08b}"[::-1])]
