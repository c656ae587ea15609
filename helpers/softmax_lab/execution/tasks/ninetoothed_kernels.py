"""What a check asks of an answer that is built on NineToothed, in the answer's process."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ... import device
from ...errors import AnswerRaised
from ...ninetoothed_bridge import library
from ...ninetoothed_bridge.slips import slip
from ...ninetoothed_bridge.watching import Use, Watched, watch
from ..launching import moved, same_bits

_MANY = 100  # elements: more than the torch calls of any answer without a loop


def _uses_of(tensor: torch.Tensor, uses: list[Use]) -> list[Use]:
    memory = tensor.untyped_storage().data_ptr()
    return [use for use in uses if use.tensor.untyped_storage().data_ptr() == memory]


def _require_a_kernels_work(watched: Watched, inputs: list[torch.Tensor]) -> None:
    result, elements = watched.result, inputs[0].numel()
    if not watched.uses:
        if watched.torch_calls >= elements >= _MANY:
            observed = (
                f"On {elements:,} elements it called torch {watched.torch_calls:,} times, and no kernel."
            )
            raise slip("python_loop", observed)
        raise AnswerRaised(
            "No NineToothed kernel was launched. Get one from `ninetoothed.make`, and call it."
        )
    holders = _uses_of(result, watched.uses) or [  # or else the result may be a copy of the kernel's output
        use for use in watched.uses if same_bits(use.tensor.flatten().to(result), result.flatten())
    ]
    written = [use for use in holders if use.stored.any()]
    if not written and any(use.stored.any() for each in inputs for use in _uses_of(each, watched.uses)):
        raise slip("argument_order", "The kernel stored into an input, and never into the output.")
    if holders and not written:
        raise AnswerRaised(
            "The kernel never stored into the tensor that was returned. Only a plain `=` to a parameter of the "
            "application is a store: `+=` is not, and nor is `=` to a new name."
        )
    if not written:
        raise AnswerRaised("A kernel ran, but the tensor that was returned is not one that it wrote.")
    if (
        len(written) == 1
        and written[0].tensor.shape == result.shape
        and not (stored := written[0].stored).all()
    ):
        missed = int((stored == 0).sum())
        raise AnswerRaised(f"{missed:,} of the output's {stored.size:,} elements were never written.")


def call_with_kernel(answer: Callable[..., Any], *args: Any) -> Any:
    """For a function whose result must come from a NineToothed kernel."""
    library.prepare_ninetoothed()
    originals = [arg for arg in args if isinstance(arg, torch.Tensor)]
    placed = moved(args, "cuda") if device.gpu() else args
    inputs = [arg for arg in placed if isinstance(arg, torch.Tensor)]
    # Compiling takes a second for each shape. Without a card, one ragged shape stands for all.
    ragged = inputs[0].numel() > _MANY and inputs[0].shape[-1] % 2 == 1
    watched = watch(answer, *placed, compiled=ragged or bool(device.gpu()))
    if not isinstance(watched.result, torch.Tensor):
        return watched.result
    _require_a_kernels_work(watched, inputs)
    for original, tensor in zip(originals, inputs, strict=True):
        original.copy_(tensor)  # so that a changed input shows
    return watched.result.cpu()


def _call_with_pieces(arrangement: Any, application: Any, lhs: torch.Tensor, rhs: torch.Tensor) -> Any:
    """Makes a kernel on three vectors from the two pieces, and calls it."""

    def whole(lhs: torch.Tensor, rhs: torch.Tensor) -> torch.Tensor:
        import ninetoothed

        kernel = ninetoothed.make(arrangement, application, [ninetoothed.Tensor(1) for _ in range(3)])
        output = torch.full_like(lhs, math.nan)
        kernel(lhs, rhs, output)
        return output

    return call_with_kernel(whole, lhs, rhs)


def subtract(lhs, rhs, output):  # type: ignore[no-untyped-def]  # NineToothed garbles `-> None`
    output = lhs - rhs  # noqa: F841 - NineToothed turns this into a store


def in_tiles(*vectors: Any) -> tuple[Any, ...]:
    return tuple(each.tile((1024,)) for each in vectors)


def call_arrangement(arrangement: Any, lhs: torch.Tensor, rhs: torch.Tensor) -> Any:
    return _call_with_pieces(arrangement, subtract, lhs, rhs)


def call_application(application: Any, lhs: torch.Tensor, rhs: torch.Tensor) -> Any:
    return _call_with_pieces(in_tiles, application, lhs, rhs)
