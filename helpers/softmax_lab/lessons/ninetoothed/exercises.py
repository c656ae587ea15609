"""Lesson 11: NineToothed. Triton's interpreter runs one block at a time, so cases have few blocks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from ...checking.contract import Case, Exercise
from ...checking.diagnosis.evidence import slip
from ...checking.diagnosis.softmax import IN_ONE_TILE, softmax_mistakes
from ...checking.softmax_cases import BLOCK_M, level_1_tolerance, reference_softmax, staircase
from ...execution.tasks import ninetoothed_kernels as tasks
from ...execution.tasks.variants import ninetoothed_model
from ...ninetoothed_bridge.slips import WORDING
from .diagnosis import ninetoothed_slips, where_it_ran


def _vectors(lengths: tuple[int, ...], generator: torch.Generator) -> list[Case]:
    def pair(length: int) -> tuple[torch.Tensor, ...]:
        return tuple(torch.randn(length, generator=generator).half() for _ in range(2))

    return [Case(f"vectors of length {length:,}", pair(length)) for length in lengths]


def _through(task: Callable[..., Any]) -> Callable[..., Any]:
    return lambda answer, *args: answer.apply(task, *args)


def _softmax_cases(tiled: bool, generator: torch.Generator) -> list[Case]:
    def between(low: float, high: float) -> torch.Tensor:
        return torch.rand(2, 513, generator=generator) * (high - low) + low

    inputs = {f"a random {n}×{m} matrix": torch.randn(n, m, generator=generator) for n, m in ((1, 1), (3, 7))}
    for row in ([-1, -2, -3], [1000, 1000.1, 1000.2]):
        inputs[str([row])] = torch.tensor([row], dtype=torch.float32)
    for low, high in ((-1, 1), (80, 100), (-160, -140)):
        inputs[f"2×513 scores between {low} and {high}"] = between(low, high)
    inputs["rows that rise by 10 every 256 columns"] = staircase(2, 4, 10, generator)
    inputs["rows that fall by 40 every 256 columns"] = staircase(2, 4, -40, generator)
    cases = [Case(name, (x,), level_1_tolerance(x)) for name, x in inputs.items()]
    return list(map(_in_tiles, cases)) if tiled else cases


def _in_tiles(case: Case) -> Case:
    """Two widths only, since each makes a kernel anew."""
    width = 4 if case.args[0].shape[1] == 7 else BLOCK_M
    return Case(f"{case.name}, in tiles of {width}", (*case.args, width), case.tolerance)


def _padded_with_zeros(x: torch.Tensor) -> torch.Tensor:
    """Triton rounds a tile up to a power of two."""
    columns = x.shape[1]
    padding = (1 << (columns - 1).bit_length()) - columns
    return torch.nn.functional.pad(x, (0, padding)).softmax(dim=1)[:, :columns]


def _probe(*block_m: int) -> Callable[[Callable[..., Any], torch.Tensor], Any]:
    """Most probes repeat one row, and the interpreter need not work through the repeats."""

    def as_softmax(call: Callable[..., Any], x: torch.Tensor) -> Any:
        return call(x[:1], *block_m).expand_as(x) if x.equal(x[:1].expand_as(x)) else call(x, *block_m)

    return as_softmax


_exercise = partial(
    Exercise, kind="function", caller=_through(tasks.call_with_kernel), remarks=(where_it_ran,)
)

NUMBER = "11"
EXERCISES = [
    _exercise(
        id="ninetoothed_arrangement",
        title="Arrange three vectors",
        function="arrangement",
        parameters=("lhs", "rhs", "output"),
        cases=partial(_vectors, (2048, 2501)),
        reference=torch.sub,
        caller=_through(tasks.call_arrangement),
        variant_caller=ninetoothed_model.call_arrangement,
        detectors=(ninetoothed_slips,),
        hints=(
            "Block k gets tile k of every tensor that you return. Which tensors does a block need a piece of?",
            "All three, the output too. Cut them in the same way, and return them in the same order. A tile's shape "
            "is a tuple, even when it has one size.",
            "The first of the three is `lhs.tile((BLOCK_SIZE,))`. Do not forget the comma.",
        ),
    ),
    _exercise(
        id="ninetoothed_application",
        title="Subtract one tile from another",
        function="application",
        parameters=("lhs", "rhs", "output"),
        cases=partial(_vectors, (2048, 2501)),
        reference=torch.sub,
        caller=_through(tasks.call_application),
        variant_caller=ninetoothed_model.call_application,
        detectors=(
            ninetoothed_slips,
            slip(
                "argument_order",
                lambda lhs, rhs: rhs - lhs,
                "That is the second tensor minus the first.",
                WORDING["argument_order"],
            ),
        ),
        hints=(
            "Each parameter is one whole tile. How did the doubling kernel get its result into memory?",
            "You need no loop, no index and no `return`. An operator acts on every element of a tile at once.",
            "Assign the difference of the first two parameters to the third, with a plain `=`.",
        ),
    ),
    _exercise(
        id="ninetoothed_add",
        title="Add two vectors in NineToothed",
        function="nt_add_1d",
        parameters=("lhs", "rhs"),
        cases=partial(_vectors, (1, 1024, 2501, 98_432)),
        reference=torch.add,
        detectors=(ninetoothed_slips,),
        hints=(
            "There are four parts: an arrangement, an application, `ninetoothed.make`, and a caller that "
            "provides the memory for the result.",
            "`make_add` defines the first two and returns the result of `make` on them and three `Tensor(1)`. "
            "A kernel returns nothing: it fills the last tensor that you pass.",
            "In `nt_add_1d`, make `output` with `torch.empty_like(lhs)`, call `make_add()(lhs, rhs, output)`, "
            "and return `output`.",
        ),
    ),
    _exercise(
        id="ninetoothed_softmax",
        title="A row to a block, in NineToothed",
        function="nt_softmax",
        parameters=("x",),
        cases=partial(_softmax_cases, False),
        reference=reference_softmax,
        detectors=(
            ninetoothed_slips,
            slip("zero_padding", _padded_with_zeros),
            softmax_mistakes(_probe(), IN_ONE_TILE),
        ),
        hints=(
            "What shape is a tile that holds exactly one row? Once a block has it, this is lesson 02's softmax.",
            "A tile is 1 high, and -1 means the whole width. With one row per tile, `ntl.max` and "
            "`ntl.sum` need no axis.",
            "Cut both tensors with `.tile((1, -1))`. Take `ntl.exp` of `x - ntl.max(x)`, divide that by its "
            "own `ntl.sum`, and assign the result to `output`.",
        ),
    ),
    _exercise(
        id="ninetoothed_online",
        title="The online softmax in NineToothed",
        function="nt_online_softmax",
        parameters=("x", "block_m"),
        cases=partial(_softmax_cases, True),
        reference=reference_softmax,
        detectors=(ninetoothed_slips, softmax_mistakes(_probe(BLOCK_M))),
        hints=(
            "Two loops, one after the other, each over `range(x.shape[1])`. Which of them writes?",
            "The first loop needs the old and the new maximum at once, so give the new one its own name until "
            "`s` is rescaled. `ntl.max` reduces a tile, and `ntl.maximum` compares two values.",
            "With `new_m = ntl.maximum(m, ntl.max(x[0, k]))`, multiply `s` by `ntl.exp(m - new_m)` and add the "
            "tile's own sum. The second loop assigns to `output[0, k]`.",
        ),
    ),
]
