"""Calls a function and records what the NineToothed kernels that it launches do to their tensors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from .. import device, steps
from ..errors import AnswerRaised, DoesNotCompile, RunFailed, Unfinished
from . import library
from .slips import slip

MOST_LAUNCHES = 8  # more than any exercise needs, and fewer than a loop over its elements or rows makes


@dataclass(frozen=True)
class Use:
    """One tensor of one launch."""

    tensor: torch.Tensor
    stored: np.ndarray  # how often each element was written, in the tensor's shape


@dataclass(frozen=True)
class Watched:
    result: Any
    uses: list[Use]
    torch_calls: int


class _Counter(TorchFunctionMode):
    calls = 0

    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.calls += 1
        return function(*args, **(kwargs or {}))


def _on_cpu(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().to("cpu", copy=True).contiguous()


def _interpret(kernel: Any, copies: list[Any], options: dict[str, Any]) -> list[np.ndarray]:
    """Each tensor's count of stores. An access outside every tensor is refused before it happens."""
    from .triton_internals import interpreting

    tensors = [copy for copy in copies if isinstance(copy, torch.Tensor)]
    stored = [np.zeros(tensor.numel(), dtype=int) for tensor in tensors]
    spans = [(tensor.data_ptr(), tensor.nbytes, tensor.itemsize) for tensor in tensors]

    def listener(kind: str, addresses: np.ndarray) -> None:
        found = 0
        for (start, size, itemsize), counts in zip(spans, stored, strict=True):
            inside = addresses[(addresses >= start) & (addresses < start + size)]
            found += inside.size
            if kind == "store":
                np.add.at(counts, ((inside - start) // itemsize).astype(int), 1)
        if found < addresses.size:
            raise AnswerRaised(f"The kernel tried a {kind} outside the tensors that it was given.")

    try:
        with interpreting(listener):
            kernel._launch(*copies, **options)
    except RunFailed:
        raise
    except NotImplementedError as error:
        if str(error):
            raise
        raise Unfinished("The placeholder `raise NotImplementedError` is still there.") from None
    except Exception as error:
        original = f"{type(error).__name__}: {error}"
        advice = (
            " An application sees only its parameters and `ntl`: not `torch`, and no variable from outside."
            if isinstance(error, NameError)
            else ""
        )
        raise AnswerRaised(f"The kernel raised {original[:300]}.{advice}", original=original) from None
    return [counts.reshape(tensor.shape) for counts, tensor in zip(stored, tensors, strict=True)]


def _compile(kernel: Any, args: tuple[Any, ...], options: dict[str, Any]) -> None:
    """The interpreter is plain Python, and allows much that the compiler does not."""
    from .triton_internals import CompilationError, compiling_only

    steps.step("compiling for the GPU", steps.COMPILE_SECONDS, slow=True)
    try:
        if device.gpu():
            library.launch(kernel, args, options)
        else:
            with compiling_only():
                kernel._launch(*args, **options)
    except CompilationError as error:
        reason = (
            (getattr(error, "error_message", None) or str(error.__cause__ or error)).strip().splitlines()[-1]
        )
        message = f"It runs in the interpreter, but Triton cannot compile it for a GPU: {reason[:300]}"
        raise DoesNotCompile(message, original=str(error)[-3000:]) from None


def watch(function: Callable[..., Any], *args: Any, compiled: bool = True) -> Watched:
    """Each launch is interpreted. If `compiled`, it then runs on the GPU, or is compiled for one."""
    library.prepare_ninetoothed()
    uses: list[Use] = []
    launches = 0

    def launcher(kernel: Any, given: tuple[Any, ...], options: dict[str, Any]) -> None:
        nonlocal launches
        if found := getattr(kernel, "slip", None):
            raise found
        if (launches := launches + 1) > MOST_LAUNCHES:
            raise slip("python_loop", f"One call launched a kernel more than {MOST_LAUNCHES} times.")
        copies = [_on_cpu(arg) if isinstance(arg, torch.Tensor) else arg for arg in given]
        tensors = [pair for pair in zip(given, copies, strict=True) if isinstance(pair[0], torch.Tensor)]
        stored = _interpret(kernel, copies, options)
        if compiled:
            _compile(kernel, given, options)
        for (tensor, copy), counts in zip(tensors, stored, strict=True):
            uses.append(Use(tensor, counts))
            if counts.any() and not (compiled and device.gpu()):
                tensor.detach().copy_(copy)

    with library.launching_through(launcher), _Counter() as counter:
        result = function(*args)
    return Watched(result, uses, counter.calls)
