"""The mistakes of the briefs. Most are found by making the same mistake on purpose, in PyTorch."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from ...checking.diagnosis.evidence import Detector, Evidence, Model, slip, updates_itself, uses
from ...checking.diagnosis.precision import rounded_early
from ...checking.examination import first_nan
from ...checking.report import Finding
from ...simulator import program as ir

EPS = 1e-5
FAR_FROM_ZERO = 1000  # where fp32 cannot hold a square to within the variance

_WORDING = {
    "padded_count": (
        "A mean was divided by the width of the tiles, with their padding.",
        "The padding adds nothing to the sum. How many real values does the sum have?",
    ),
    "missing_epsilon": (
        "The divisor can be 0, or far too small.",
        "Read this line beside the reference. What keeps its divisor above 0 when the values are tiny?",
    ),
    "epsilon_outside_root": (
        "`EPS` was added after the square root.",
        "Read this line beside the reference. What is under its root?",
    ),
    "padding_in_variance": (
        "The columns past the end of the row were counted in the variance.",
        "The padding is 0 when it is loaded. What is it after the mean has been subtracted?",
    ),
    "exp_overflow": (
        "An exponential overflowed, and infinity divided by infinity is NaN.",
        "Which way of writing the sigmoid has only one exponential? What does it give when that is infinite?",
    ),
    "missing_rescale": (
        "A running sum was not rescaled when the maximum rose.",
        "Every term of both `s` and `t` has the factor exp(x - m). What must happen to each when m changes?",
    ),
    "last_tile_only": (
        "The running sums hold only the last tile's terms.",
        "A reduction overwrites its result. How did `tl_draft` keep the sum of the earlier tiles?",
    ),
    "padding_nan": (
        "The padding gave NaN, because -inf times 0 is NaN.",
        "A column past the end has the score -inf and the exponential 0. What should its term of `t` be?",
    ),
}


def _last_line(*operations: str) -> Callable[[Evidence], ir.Line | None]:
    return lambda evidence: max(
        (each.line for each in evidence.statements() if uses(each, *operations)), default=None
    )


def _slip(mistake: str, model: Callable[..., Any], line: Callable[[Evidence], ir.Line | None]) -> Detector:
    return slip(mistake, model, wording=_WORDING[mistake], line=line)


def _padded(x: torch.Tensor, block_m: int, value: float = 0) -> torch.Tensor:
    return torch.nn.functional.pad(x.double(), (0, -x.shape[1] % block_m), value=value)


_DIVISORS: dict[str | None, Callable[[torch.Tensor], torch.Tensor]] = {
    None: lambda mean_square: (mean_square + EPS).sqrt(),
    "missing_epsilon": torch.sqrt,
    "epsilon_outside_root": lambda mean_square: mean_square.sqrt() + EPS,
}
_ROOT = _last_line("rsqrt", "sqrt")


def rms_norm(
    x: torch.Tensor,
    w: torch.Tensor,
    _block_n: int,
    block_m: int,
    *,
    count: str | None = None,
    eps: str | None = None,
) -> torch.Tensor:
    """`count` and `eps` each name a mistake to make."""
    counted = _padded(x, block_m) if count else x.double()
    return x / _DIVISORS[eps](counted.square().mean(1, keepdim=True)) * w


def layer_norm(
    x: torch.Tensor,
    w: torch.Tensor,
    bias: torch.Tensor,
    block_m: int,
    *,
    count: str | None = None,
    eps: str | None = None,
) -> torch.Tensor:
    """As for `rms_norm`."""
    counted = _padded(x, block_m) if count else x.double()
    terms = counted.shape[1] if count == "padded_count" else x.shape[1]
    mean = counted.sum(1, keepdim=True) / terms
    return (x - mean) / _DIVISORS[eps]((counted - mean).square().sum(1, keepdim=True) / terms) * w + bias


def _of_a_norm(norm: Callable[..., Any], **lines: Callable[[Evidence], ir.Line | None]) -> Iterator[Detector]:
    """Each way to count, with each way to treat EPS. With two mistakes, the count's is named."""
    for count in (None, *lines):
        for eps in _DIVISORS:
            if mistake := count or eps:
                yield _slip(mistake, partial(norm, count=count, eps=eps), lines.get(mistake, _ROOT))


@Model
def _variance_cancels(evidence: Evidence) -> Finding | None:
    if not all(each.fault and each.case.tensors[0].min() > FAR_FROM_ZERO / 2 for each in evidence.failures):
        return None
    return Finding(
        "cancellation",
        "Digits were lost because the values are large and nearly equal.",
        f"{evidence.failures[0].sentence} Every case with values near 0 passes.",
        "The mean of the squares and the square of the mean are both huge, and their difference is small. What "
        "does the reference do before it squares?",
        evidence.only_line(_subtracts_a_square),
    )


def _subtracts_a_square(statement: Any) -> bool:
    nodes = ir.walk(getattr(statement, "value", None))
    subtracted = (node.args[1] for node in nodes if isinstance(node, ir.Op) and node.name == "sub")
    return any(isinstance(each, ir.Op) and each.name == "mul" for each in subtracted)


def _first_subtraction(evidence: Evidence) -> ir.Line | None:
    stores = (each for each in evidence.statements() if isinstance(each, ir.Store | ir.Let))
    return next((each.line for each in stores if uses(each, "sub") and "float" in each.value.dtype), None)


OF_RMS_NORM = tuple(_of_a_norm(rms_norm, padded_count=_ROOT))
OF_LAYER_NORM: tuple[Detector, ...] = (
    *_of_a_norm(layer_norm, padded_count=_first_subtraction, padding_in_variance=_first_subtraction),
    _variance_cancels,
)


def _swiglu_that_overflows(g: torch.Tensor, u: torch.Tensor) -> torch.Tensor:
    power = g.float().exp()
    return power / (1 + power) * g * u


OF_SWIGLU: tuple[Detector, ...] = (
    _slip("exp_overflow", _swiglu_that_overflows, _last_line("exp", "exp2")),
    rounded_early,
)


def _entropy(
    x: torch.Tensor, block_m: int, rescaled: str = "st", padding: float | None = None
) -> torch.Tensor:
    """In one pass, with only the sums in `rescaled` rescaled."""
    scores = x.double() if padding is None else _padded(x, block_m, padding)
    m, s, t = scores[:, 0], torch.zeros(()), torch.zeros(())
    for tile in scores.split(block_m, dim=1):
        old, m = m, torch.maximum(m, tile.amax(1))
        factor, terms = (old - m).exp(), (tile - m[:, None]).exp()
        s = s * (factor if "s" in rescaled else 1) + terms.sum(1)
        t = t * (factor if "t" in rescaled else 1) + (tile * terms).sum(1)
    return m + s.log() - t / s


def _entropy_of_last_tile(x: torch.Tensor, block_m: int) -> torch.Tensor:
    """In fp32, because a last tile far below the maximum must underflow as the kernel's does."""
    m, tile = x.amax(1), x.split(block_m, dim=1)[-1]
    terms = (tile - m[:, None]).exp()
    return m + terms.sum(1).log() - (tile * terms).sum(1) / terms.sum(1)


def _line_of_first_nan(evidence: Evidence) -> ir.Line | None:
    hazard = first_nan(evidence.trial, evidence.failures[0])
    return hazard.line if hazard else None


def _last_running_sum(evidence: Evidence) -> ir.Line | None:
    def adds(each: Any) -> bool:
        if isinstance(each, ir.Reduce):
            return each.kind == "sum" and not each.clear
        return updates_itself(each) and uses(each, "add") and not uses(each, "exp", "exp2", "select")

    return max((each.line for each in evidence.statements() if adds(each)), default=None)


def _last_cleared_sum(evidence: Evidence) -> ir.Line | None:
    reductions = (each for each in evidence.statements() if isinstance(each, ir.Reduce))
    return max((each.line for each in reductions if each.kind == "sum" and each.clear), default=None)


def _last_read(evidence: Evidence) -> ir.Line | None:
    first = evidence.trial.program(evidence.outcomes[-1].case.args).inputs[0]

    def reads(statement: Any) -> bool:
        nodes = ir.walk(getattr(statement, "value", None))
        return any(isinstance(node, ir.Load) and node.buffer.allocation is first for node in nodes)

    return max((each.line for each in evidence.statements() if reads(each)), default=None)


OF_ENTROPY = (
    _slip("padding_nan", partial(_entropy, padding=-math.inf), _line_of_first_nan),
    *(_slip("missing_rescale", partial(_entropy, rescaled=sums), _last_running_sum) for sums in ("s", "")),
    _slip("last_tile_only", _entropy_of_last_tile, _last_cleared_sum),
    slip("zero_padding", partial(_entropy, padding=0), line=_last_read),
)


def read_once(evidence: Evidence) -> Finding | None:
    """One more read of a few scores is allowed, as for a first value of the maximum."""
    outcome = evidence.outcomes[-1]
    assert outcome.simulation
    name = outcome.simulation.input_names[0]
    if (reads := outcome.simulation.reads[name].mean()) < 1.5:
        return None
    return Finding(
        "repeated_reads",
        f"The kernel reads {name} more than once.",
        f"The result is right. But on {outcome.case.name}, each element is read {reads:.3g} times.",
        "What could the block keep from its first read, so that it needs no second?",
        _last_read(evidence),
    )
