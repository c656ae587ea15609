"""Which shapes are worth trying, and what one costs to simulate. A shape has a value for each free size."""

import math
from collections.abc import Callable, Iterator, Sequence

from ..checking.diagnosis.slips.coverage import value_of
from ..checking.diagnosis.slips.listing import Listing
from ..simulator import program as ir
from .free_sizes import FreeSize

Shape = tuple[int, ...]

_LANES_PER_UNIT = 4096
ELEMENTS_PER_UNIT = 400  # of inputs, to make them and to judge the result
_UNKNOWN_EXTENT = 8
_LONG_IN_TILES = 160  # more than a card has multiprocessors, so a persistent kernel goes round again


def estimated_work(listing: Listing) -> float:
    """In the simulator's units, of which 10,000 take about a second."""

    def count(extents: Sequence[ir.Expr]) -> int:
        values = (value_of(each, listing) for each in extents)
        return math.prod(_UNKNOWN_EXTENT if each is None else max(each, 0) for each in values)

    work = listing.case.size / ELEMENTS_PER_UNIT
    for entry in listing.entries.values():
        steps, lanes, threads = 1, 1, 1
        for outer in entry.around:
            if isinstance(outer, ir.Serial):
                steps *= count([outer.extent])
            elif isinstance(outer, ir.Parallel):
                lanes, threads = lanes * count(outer.extents), 1
            elif isinstance(outer, ir.Launch):
                lanes, threads = lanes * count(outer.grid), math.prod(outer.threads)
        if regions := [each for each in vars(entry.statement).values() if isinstance(each, ir.Region)]:
            threads = sum(count(each.extents) for each in regions)
        work += steps * (0.5 + lanes * threads / _LANES_PER_UNIT)
    return work


def _each(sizes: Sequence[FreeSize], rule: Callable[[FreeSize, int], int]) -> Shape:
    """`rule` also gets a number of the size's own, so that no two sizes come out alike."""
    wanted = (size.example if size.sizes_a_buffer else rule(size, n) for n, size in enumerate(sizes))
    return tuple(
        max(1, value if size.may_grow or value <= size.example else size.example - (-value % 8))
        for size, value in zip(sizes, wanted, strict=True)
    )


def _untiled(size: FreeSize, n: int) -> int:
    return (min(size.example, 4 if size.example <= 8 else 16) | 1) + 2 * n


def ragged(sizes: Sequence[FreeSize]) -> Shape:
    """Two whole tiles and an odd part of a third."""

    def rule(size: FreeSize, n: int) -> int:
        return (
            _untiled(size, n)
            if size.tile < 3
            else 2 * size.tile + ((size.tile // 2 + 2 * n) % (size.tile - 1) | 1)
        )

    return _each(sizes, rule)


def aligned(sizes: Sequence[FreeSize]) -> Shape:
    """Ragged in multiples of 16 bytes, as vectors and bulk copies need. Earlier sizes have more tiles."""
    return _each(sizes, lambda size, n: (3 - n % 3) * size.tile + (8 if size.tile > 8 else 1))


def whole(sizes: Sequence[FreeSize]) -> Shape:
    """Later sizes have more tiles."""
    return _each(sizes, lambda size, n: (2 + n % 3) * size.tile)


def with_size(shape: Shape, position: int, value: int) -> Shape:
    return (*shape[:position], value, *shape[position + 1 :])


def with_few_batches(sizes: Sequence[FreeSize], shape: Shape) -> Shape:
    """Cheaper, and as awkward along the axes that have tiles."""
    pairs = zip(sizes, shape, strict=True)
    return tuple(n if size.tile > 2 or size.sizes_a_buffer else min(n, 2) for size, n in pairs)


def shapes_to_try(sizes: Sequence[FreeSize], base: Shape) -> Iterator[Shape]:
    """`base` is the example's shape, or what was simulated in its place."""
    yield from (ragged(sizes), aligned(sizes), whole(sizes))
    yield _each(sizes, lambda size, n: 1)
    yield _each(sizes, lambda size, n: 3 + 2 * n)
    yield _each(sizes, lambda size, n: size.tile + 1)
    yield _each(sizes, lambda size, n: base[n] - 1)
    small = _each(sizes, lambda size, n: min(size.tile + 1, 5))
    yield from (with_size(small, n, size.roomiest) for n, size in enumerate(sizes) if size.roomiest)
    yield from (base, *with_other_buffers(sizes))


def with_other_buffers(sizes: Sequence[FreeSize]) -> Iterator[Shape]:
    small = _each(sizes, lambda size, n: min(size.tile + 1, 5))
    for position, size in enumerate(sizes):
        lengths = (size.example // 2, size.example - 3, 2 * size.example, 3) if size.sizes_a_buffer else ()
        yield from (with_size(small, position, length) for length in lengths if length > 0)


def long_shapes(sizes: Sequence[FreeSize], untiled: int) -> Iterator[tuple[int, Shape]]:
    """One size at a time is long, as a narrow sum needs to show. With its position.

    `untiled` is the length of the other axes that have no tiles.
    """
    small = _each(sizes, lambda size, n: untiled if size.tile < 3 else min(size.tile, 16))
    for position, size in enumerate(sizes):
        if size.may_grow and not size.sizes_a_buffer:
            length = max(
                size.example, _LONG_IN_TILES * size.tile if size.tile > 2 else 1024 * (size.example > 32)
            )
            yield position, with_size(small, position, length)


def nearby(size: FreeSize, value: int) -> list[int]:
    """`value`, and then values that an assertion is likelier to allow."""
    rounded = (-(-value // step) * step for step in (2, 8, 32, size.tile, 128))
    values = dict.fromkeys([value, *sorted({*rounded, 1 << (value - 1).bit_length()})])
    return [each for each in values if size.may_grow or each <= size.example]
