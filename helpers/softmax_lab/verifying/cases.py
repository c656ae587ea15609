"""Makes the cases that both the kernel and the reference accept, and keeps the reasons for those that they refuse."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

import torch

from .. import steps
from ..checking.small_cases import MOST_NUMBERS, literal
from ..errors import CannotRun
from ..execution.explaining import explain
from . import shapes
from .example import Args, tensors_of, with_tensors
from .free_sizes import FreeSize, filled, resized
from .held_numbers import number_of_an_old_size, numbers_in_the_call
from .indices import NoValidValues
from .pairing import tensor_inputs
from .shapes import Shape
from .trial import DerivedCase, KernelTrial
from .values import ORDINARY, ExampleValues, Recipe, Values

# In the simulator's units of work.
MOST_FOR_THE_EXAMPLE, MOST_FOR_A_CASE = 12_000, 2_500


class RuledOut(Exception):
    """Its text follows "because"."""


class _Doubted(RuledOut):
    """The case may be tried all the same, so the report does not name its shape as one that was not."""


def dimensions(tensor: torch.Tensor) -> str:
    return "×".join(map(str, tensor.shape)) or "1"


def refusal(who: str, error: BaseException) -> str:
    failed = explain(error)
    who = "the simulator" if isinstance(failed, CannotRun) else who
    if failed.line:
        return f"{who} stops at line {failed.line}: `{failed.line.text}`"
    return f"{who} refuses it ({str(error).partition(chr(10))[0][:120].rstrip('.')})"


class CaseMaker:
    def __init__(self, trial: KernelTrial, sizes: list[FreeSize]) -> None:
        self.trial, self.sizes = trial, sizes
        self.example_shape = tuple(size.example for size in sizes)
        self.names = [each.name for each in tensor_inputs(trial.program(trial.example.args))]
        tensors, roles = tensors_of(trial.example.args), trial.roles
        is_alone = len(tensors) - len(roles.only_written) == 1
        self.examples = [ExampleValues(x, n in roles.written, is_alone) for n, x in enumerate(tensors)]
        self.can_derive = True
        self.not_tried: dict[str, str] = {}  # by reason, the first thing that it ruled out
        self.doubtful: dict[Shape, DerivedCase] = {}  # set aside for a number that the reference holds
        self._args = cache(self._args_or_reason)
        name = f"your example ({self.described(trial.example.args)})"
        self.example = DerivedCase(name, trial.example.args, tiles=self._tiles(), shape=self.example_shape)

    def _inputs(self, args: Args) -> dict[str, torch.Tensor]:
        named = enumerate(zip(self.names, tensors_of(args), strict=True))
        return dict(each for n, each in named if n not in self.trial.roles.only_written)

    def _is_spelled_out(self, args: Args) -> bool:
        inputs = self._inputs(args).values()
        return sum(x.numel() for x in inputs) <= MOST_NUMBERS and not any(x.is_meta for x in inputs)

    def described(self, args: Args) -> str:
        """Such as "A of 3×7 and W of 7"."""
        if self._is_spelled_out(args):
            return listed([f"{name} = {literal(x)}" for name, x in self._inputs(args).items()])
        return listed([f"{name} of {dimensions(x)}" for name, x in self._inputs(args).items()])

    def rule_out(self, what: str, reason: str) -> None:
        self.not_tried.setdefault(reason, what)

    def _tiles(self) -> tuple[int | None, int | None]:
        rank = self.examples[0].tensor.ndim if self.examples else 0
        tiles = {axis: size.tile for size in self.sizes for axis in size.axes if size.tile > 1}
        return tiles.get((0, rank - 2)), tiles.get((0, rank - 1))

    def _args_or_reason(self, shape: Shape) -> Args | RuledOut:
        changes = dict(
            each for size, n in zip(self.sizes, shape, strict=True) for each in filled(size.places, n).items()
        )
        steps.step("trying other shapes")
        try:
            args = resized(self.trial, changes)
            self.trial.program(args)
        except Exception as error:
            return RuledOut(refusal("the kernel", error))
        return args if all(x.numel() for x in tensors_of(args)) else RuledOut("a tensor would be empty")

    def work(self, shape: Shape) -> float:
        args = self.trial.example.args if shape == self.example_shape else self._args(shape)
        return math.inf if isinstance(args, RuledOut) else shapes.estimated_work(self.trial.listing(args))

    def case(self, shape: Shape, values: Values) -> DerivedCase:
        """Raises RuledOut."""
        if isinstance(blank := self._args(shape), RuledOut):
            raise blank
        try:
            wanted = [x.shape for x in tensors_of(blank)]
            args = with_tensors(blank, values.tensors(self.examples, self.trial.roles.only_written, wanted))
        except NoValidValues as error:
            raise RuledOut(str(error)) from None
        inputs = self.described(args)
        is_plain = values.recipe is ORDINARY or self._is_spelled_out(args)
        name = inputs if is_plain else f"{inputs}, with {values.name}"
        case = DerivedCase(name, args, tiles=self._tiles(), shape=shape, values=values)
        try:
            run = self.trial.expectation(case).run
        except Exception as error:
            raise RuledOut(refusal("the reference", error)) from None
        if not all(each.numel() for each in run.returned):
            raise RuledOut("the result would be empty")
        if holds := number_of_an_old_size(numbers_in_the_call(self.trial.example), self.sizes, case):
            raise RuledOut(f"the call {holds}")
        if holds := number_of_an_old_size(run.numbers, self.sizes, case):
            doubtful = replace(case, doubt=f"the reference {holds}")
            self.doubtful.setdefault(shape, doubtful)
            raise _Doubted(doubtful.doubt)
        return case

    def _accepted(self, shape: Shape, values: Values, most_work: float) -> DerivedCase | None:
        try:
            if isinstance(refused := self._args(shape), RuledOut):
                raise refused
            return self.case(shape, values) if self.work(shape) <= most_work else None
        except _Doubted as reason:
            self.rule_out("some other shapes", str(reason))
            return None
        except RuledOut as reason:
            changed = zip(self.sizes, shape, strict=True)
            what = listed([f"{size.name} = {value}" for size, value in changed if value != size.example])
            # The fewer sizes a refused shape changes, the more it tells.
            self.not_tried[str(reason)] = min(self.not_tried.get(str(reason), what), what, key=len)
            return None

    def exactly(self, shape: Shape, values: Values) -> DerivedCase | None:
        return self._accepted(shape, values, MOST_FOR_THE_EXAMPLE)

    def nearest(self, wanted: Shape, base: Shape, values: Values) -> DerivedCase | None:
        """What is accepted of the way from `base`, which is, to `wanted`."""
        if case := self._accepted(wanted, values, MOST_FOR_A_CASE):
            return case
        limit = max(2 * MOST_FOR_A_CASE, min(self.work(base), MOST_FOR_THE_EXAMPLE))
        if MOST_FOR_A_CASE < self.work(wanted) < math.inf:
            wanted = shapes.with_few_batches(self.sizes, wanted)
            if case := self._accepted(wanted, values, limit):
                return case
        for position in sorted(range(len(base)), key=lambda n: wanted[n] / base[n]):
            for shape in self._towards(base, position, wanted[position]):
                if found := self._accepted(shape, values, limit):
                    case, base = found, shape
                    break
        return case

    def _towards(self, base: Shape, position: int, value: int) -> Iterator[Shape]:
        size = self.sizes[position]
        for each in shapes.nearby(size, value):
            if each == base[position]:
                return
            yield shapes.with_size(base, position, each)
            # The reference may need a size to stay equal to another, or half of it, that the kernel declares apart.
            for ratios in ((1,), (0.5, 1, 2)):
                yield tuple(
                    max(int(each * ratio), 1) if (ratio := other.example / size.example) in ratios else n
                    for other, n in zip(self.sizes, base, strict=True)
                )

    def cut_down(self, shape: Shape, most_work: float, positions: Iterable[int] | None = None) -> Shape:
        """With the sizes that have the most tiles halved, until it is cheap enough or none can be."""
        open_positions = set(range(len(shape)) if positions is None else positions)
        while open_positions and (work := self.work(shape)) > most_work:
            position = max(
                open_positions,
                key=lambda n: (not self.sizes[n].sizes_a_buffer, shape[n] / self.sizes[n].tile),
            )
            size, length = self.sizes[position], shape[position]
            wanted = max(length // (4 if work > 8 * most_work else 2), 1)
            smaller = (
                shapes.with_size(shape, position, n) for n in shapes.nearby(size, wanted) if n < length
            )
            if found := next((each for each in smaller if self._may_stand_in(each)), None):
                shape = found
            else:
                open_positions.remove(position)
        return shape

    def _may_stand_in(self, shape: Shape) -> bool:
        work = self.work(shape)
        return (
            work < math.inf
            if work > 4 * MOST_FOR_THE_EXAMPLE
            else bool(self._accepted(shape, Values(), math.inf))
        )

    def harder(self, shape: Shape, recipe: Recipe) -> DerivedCase | None:
        """None if the reference has no result there, or no tensor may hold such values."""
        tried, reason = set(), ""
        for keeps_signs in (False, True):
            for strength in recipe.strengths:
                values = Values(recipe, strength, keeps_signs, seed=1)
                changed = tuple(values.changed(self.examples, self.trial.roles.only_written))
                if not changed or (strength, changed) in tried:
                    continue
                tried.add((strength, changed))
                try:
                    case = self.case(shape, values)
                except RuledOut as refused:
                    reason = str(refused)
                    continue
                if self.trial.has_a_result(case):
                    return case
                reason = "the reference gives NaN there, or more than the result's type can hold"
        if reason:
            earlier, name = self.not_tried.get(reason), Values(recipe, recipe.strengths[-1]).name
            self.not_tried[reason] = f"{earlier}, or {name}" if earlier else name
        return None


def listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
