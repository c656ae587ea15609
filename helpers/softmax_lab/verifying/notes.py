"""What a report says of what was tried, and of what was not."""

from collections.abc import Iterator, Sequence
from functools import reduce

from .. import tilelang_bridge as bridge
from ..checking.trial import Outcome
from ..simulator.undefined import cautions
from .cases import CaseMaker, dimensions, listed
from .example import tensors_of
from .free_sizes import fixed_axes
from .tolerance import coarsest
from .trial import DerivedCase, KernelTrial, case_of

_MOST_REASONS = 4


def of_a_failure(maker: CaseMaker, outcomes: Sequence[Outcome]) -> Iterator[str]:
    yield from filter(None, [maker.trial.example.note])
    reference = maker.trial.reference
    for name, default in reference.other_defaults.items():
        yield f"The kernel has {name}={reference.settings[name]}, and the reference kept its default, {default}."
    failing = [case_of(each) for each in outcomes if not each.passed]
    if any(case.shape == maker.example_shape and not case.has_harder_values for case in failing):
        return
    if any(case.has_harder_values for case in failing):
        yield "If the kernel is not meant for such values, rule them out with an `assert` in the reference."
    elif len(failing) < len(outcomes):
        yield "If the kernel is not meant for such shapes, rule them out with an `assert` inside `with T.Kernel`."


def of_a_pass(maker: CaseMaker, outcomes: Sequence[Outcome], on_gpu: bool) -> Iterator[str]:
    trial, cases = maker.trial, list(map(case_of, outcomes))
    yield from filter(None, [trial.example.note])
    if maker.names:
        shown = max(range(len(maker.names)), key=lambda n: maker.example.tensors[n].numel())
        tensors = sorted((case.tensors[shown] for case in cases), key=lambda each: each.numel())
        yield f"Shapes of {maker.names[shown]}: {', '.join(dict.fromkeys(map(dimensions, tensors)))}."
    values = dict.fromkeys(case.values.name for case in cases if case.values)
    if values:
        yield f"Inputs: {listed(list(values))}."
    yield _comparison(trial)
    outputs = trial.program(trial.example.args).outputs
    if others := [each.name for each in outputs if each.name not in {pair.name for pair in trial.results}]:
        yield f"Not compared: {listed(others)}, for which the reference gives nothing."
    yield from _not_tried(maker, cases, on_gpu)
    yield from dict.fromkeys(
        note for each in outcomes[:1] if each.simulation for note in cautions(each.simulation)
    )


def _comparison(trial: KernelTrial) -> str:
    compared = f"Compared {listed([pair.name for pair in trial.results])} with the reference"
    floats = [each for each in trial.result_types if each.is_floating_point]
    if not floats and not any(x.is_floating_point() for x in tensors_of(trial.example.args)):
        return f"{compared}, exactly."
    how = "in float64" if trial.reference.is_wide else "as it is written, since it does not run in float64"
    if not floats:
        return f"{compared} {how}, exactly, except where a rounding in {trial.precision.name} decides."
    return f"{compared} {how}, at the tolerance of {reduce(coarsest, floats, trial.precision).name}."


def _not_tried(maker: CaseMaker, cases: Sequence[DerivedCase], on_gpu: bool) -> Iterator[str]:
    if not on_gpu and all(case.values for case in cases):
        yield "Not tried: the values of your example, which is too large to simulate."
    if fixed := fixed_axes(maker.trial, maker.sizes):
        yield f"Not tried: another length for {listed(fixed)}, which the kernel fixes."
    for size in maker.sizes:
        if not size.may_grow:
            longest = size.roomiest or size.example
            yield f"Not tried: {size.name} above {longest}, because no loop or grid of the kernel grows with it."
    for reason, what in list(maker.not_tried.items())[:_MOST_REASONS]:
        yield f"Not tried: {what}, because {reason}."
    if not bridge.can_lower():
        yield "Not tried: compiling, and the search for barriers, because TileLang generates no CUDA here."
