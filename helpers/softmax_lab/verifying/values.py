"""Values for a derived case: like the example's, or harder."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import torch

from .indices import Indices, Lengths

_SAMPLE = 8192


class ExampleValues:
    """What one tensor of the example shows of the values that are valid in it."""

    def __init__(self, tensor: torch.Tensor, is_written: bool, is_alone: bool) -> None:
        self.tensor, self.is_written, self.is_alone = tensor, is_written, is_alone
        flat = tensor.flatten().to(torch.float64 if tensor.is_floating_point() else torch.int64)
        if len(flat) > _SAMPLE:
            flat = flat[torch.randint(len(flat), (_SAMPLE,), generator=torch.Generator().manual_seed(0))]
        self.sample, self.distinct = flat.sort().values, len(flat.unique())
        self.indices = Indices.of(tensor)

    @property
    def is_free(self) -> bool:
        """Whether it may hold any numbers. A mask, a single setting and a cleared accumulator may not."""
        if not self.tensor.is_floating_point() or self.tensor.itemsize == 1 or self.tensor.numel() == 1:
            return False
        return not self.is_written if self.distinct == 1 else self.distinct > 3 or len(self.sample) < 8

    @property
    def has_both_signs(self) -> bool:
        return bool(self.sample[0] < 0 < self.sample[-1])

    @cached_property
    def _is_sorted(self) -> bool:
        """As the edges of bins are."""
        x = self.tensor
        if x.ndim != 1 or self.distinct < 3 or self.is_alone or len(x) < 6:
            return False
        return bool((x.double().diff() >= 0).all())

    @cached_property
    def _triangle(self) -> Callable[[torch.Tensor], torch.Tensor] | None:
        x = self.tensor
        if x.ndim < 2 or not 3 < x.shape[-1] == x.shape[-2] or self.distinct == 1 or x.itemsize == 1:
            return None
        return next((each for each in (torch.tril, torch.triu) if torch.equal(each(x), x)), None)

    def in_form(self, values: torch.Tensor) -> torch.Tensor:
        values = values.sort().values if self._is_sorted else values
        return (self._triangle(values) if self._triangle else values).to(self.tensor.dtype)

    def alike(self, shape: Sequence[int], lengths: Lengths, generator: torch.Generator) -> torch.Tensor:
        picks = torch.randint(len(self.sample), tuple(shape), generator=generator)
        values = self.sample[picks]
        if self.indices:
            return self.indices.in_range(values, lengths, generator)
        if not self.is_free:
            return values
        share = torch.rand(picks.shape, generator=generator, dtype=torch.float64)
        if self.distinct == 1:
            return values * (0.5 + share) if self.sample[0] else 2 * share - 1
        between = torch.lerp(values, self.sample[(picks + 1).clamp(max=len(self.sample) - 1)], share)
        return torch.where(between.isfinite() & (values != 0), between, values)


Change = Callable[[torch.Tensor, torch.Tensor, float], torch.Tensor]  # like the example's, normal, strength


@dataclass(frozen=True)
class Recipe:
    """Of the `strengths`, the first is used at which the reference still has a result that fits its type."""

    name: str
    change: Change | None = None
    strengths: tuple[float, ...] = (1,)
    is_extreme: bool = True
    # Two negative factors cancel, and small weights would hide what small data does. "one" is one of the largest.
    tensors: Literal["all", "largest", "one"] = "all"
    cancels: bool = False  # its values are large and nearly equal
    is_small: bool = False


def _first_row_zero(alike: torch.Tensor, _normal: torch.Tensor, _strength: float) -> torch.Tensor:
    rows = alike.clone().reshape(-1, alike.shape[-1])
    rows[0] = 0
    return rows.reshape(alike.shape)


def _scaled(alike: torch.Tensor, _normal: torch.Tensor, strength: float) -> torch.Tensor:
    return alike * strength / alike.nan_to_num(0, 0, 0).abs().median().clamp(min=1e-3)


ORDINARY = Recipe("values like the example's", is_extreme=False)
NEGATIVE = Recipe("negative values", lambda _, normal, by: -by * (0.5 + normal.abs()), (2,))
LAST_INDICES = Recipe("indices at the far end of their axis", is_extreme=False)
HARDER = (
    Recipe("values of both signs", lambda _, normal, __: normal, is_extreme=False),
    NEGATIVE,
    Recipe("values of about {:g} in size", _scaled, (100, 30, 10, 3)),
    Recipe("values of about {:g} in size", _scaled, (1e-3,), tensors="largest", is_small=True),
    Recipe(
        "values near {:g}",
        lambda _, normal, by: by + normal,
        (3000, 300, 100, 30, 10),
        tensors="one",
        cancels=True,
    ),
    Recipe(
        "values below {:g}",
        lambda _, normal, by: by * (1 + normal.abs() / 8),
        (-2e4, -1000, -200, -20),
        tensors="one",
    ),
    Recipe("a first row of zeros", _first_row_zero, tensors="one", is_small=True),
    LAST_INDICES,
)


@dataclass(frozen=True)
class Values:
    """All that makes a case's tensors again, in any shape."""

    recipe: Recipe = ORDINARY
    strength: float = 1
    keeps_signs: bool = False  # a tensor whose example has one sign, as a logarithm's input, is left alone
    seed: int = 0

    @property
    def name(self) -> str:
        return self.recipe.name.format(self.strength)

    def changed(self, examples: Sequence[ExampleValues], outputs: Collection[int]) -> list[int]:
        if self.recipe is LAST_INDICES:
            return [n for n, each in enumerate(examples) if each.indices and not each.is_written]
        free = [n for n, each in enumerate(examples) if each.is_free and n not in outputs]
        free = [n for n in free if examples[n].has_both_signs or not self.keeps_signs]
        if self.recipe.tensors != "all":
            most = max((examples[n].tensor.numel() for n in free), default=0)
            free = [n for n in free if examples[n].tensor.numel() == most]
        return [] if self.recipe.change is None else free[:1] if self.recipe.tensors == "one" else free

    def tensors(
        self, examples: Sequence[ExampleValues], outputs: Collection[int], shapes: Sequence[Sequence[int]]
    ) -> list[torch.Tensor]:
        generator = torch.Generator().manual_seed(self.seed)
        pairs = list(zip(examples, shapes, strict=True))
        lengths = [set(zip(each.tensor.shape, shape, strict=True)) for each, shape in pairs]
        tensors = [each.alike(shape, set().union(*lengths), generator) for each, shape in pairs]
        for n in self.changed(examples, outputs):
            if indices := examples[n].indices:
                tensors[n] = indices.mirrored(tensors[n], set().union(*lengths[:n], *lengths[n + 1 :]))
                continue
            assert self.recipe.change
            normal = torch.randn(tensors[n].shape, generator=generator, dtype=torch.float64)
            harder = self.recipe.change(tensors[n], normal, self.strength)
            limit = torch.finfo(examples[n].tensor.dtype).max
            tensors[n] = torch.where(tensors[n].isfinite(), harder.clamp(-limit, limit), tensors[n])
        return [each.in_form(values) for each, values in zip(examples, tensors, strict=True)]
