"""Integers for a derived case, inside every axis that they could be indices or lengths of."""

from collections.abc import Collection
from dataclasses import dataclass

import torch

Lengths = Collection[tuple[int, int]]  # of each axis: in the example, and in the new case


class NoValidValues(ValueError):
    pass


@dataclass(frozen=True)
class Indices:
    smallest: int  # a negative one, as -100, is a marker and stays
    largest: int
    count: int
    are_distinct: bool
    are_offsets: bool  # they rise from 0

    @classmethod
    def of(cls, x: torch.Tensor) -> "Indices | None":
        """None for integers that are plain data."""
        if x.dtype not in (torch.int16, torch.int32, torch.int64) or len(x[x < 0].unique()) > 1:
            return None
        distinct = len(x.unique())
        are_offsets = x.ndim == 1 and distinct > 2 and bool(x[0] == 0 and (x.diff() >= 0).all())
        return cls(int(x.min()), int(x.max()), x.numel(), 2 < distinct == x.numel(), are_offsets)

    def _top(self, lengths: Lengths) -> list[int]:
        return [new - (self.largest < old) for old, new in lengths if self.largest <= old]

    def in_range(self, values: torch.Tensor, lengths: Lengths, generator: torch.Generator) -> torch.Tensor:
        """`values` are drawn from the example."""
        top, count = min([self.largest, *self._top(lengths)]), values.numel()
        low = int(self.smallest > 0)  # a length of 0 is valid only if the example has one
        span, values = max(top + 1 - low, 1), values.long()
        if self.are_distinct and self.smallest >= 0:
            if self.largest == self.count - 1:
                return torch.randperm(count, generator=generator).reshape(values.shape)
            if count <= span:
                gap = span // count
                within = torch.randint(gap, (count,), generator=generator)
                values = (low + gap * torch.randperm(count, generator=generator) + within).reshape(
                    values.shape
                )
            elif self.count**2 > 6 * self.largest and not self.are_offsets:  # so they differ by design
                raise NoValidValues("there are too few distinct indices")
        values = torch.where(values > top, low + values % span, values)
        if self.are_offsets:
            values = values.sort().values
            values[-1] = min((new for old, new in lengths if old == self.largest), default=int(values[-1]))
            values[0] = 0
        return values

    def mirrored(self, values: torch.Tensor, lengths: Lengths) -> torch.Tensor:
        """Counted from the far end of the axis that they fill best in the example, to reach its last tile."""
        tightest = min((old for old, _ in lengths if self.largest <= old <= 2 * self.largest), default=None)
        if tightest is None or self.are_offsets:
            return values
        top = min(self._top([pair for pair in lengths if pair[0] == tightest]))
        return torch.where(values >= 0, top - values + int(self.smallest > 0), values)
