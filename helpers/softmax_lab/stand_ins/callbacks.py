"""A script's code that torch or a thread calls, where the mode that knows of CUDA tensors would be missing."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import checkpoint

from ..execution.explaining import is_learners
from .tensors import CudaTensors, any_on_gpu, put_on_gpu


def _follow_backward() -> None:
    """Autograd runs without the mode that saw `backward()`, and makes gradients out of its sight."""
    run_backward, apply = torch.autograd._engine_run_backward, torch.autograd.function.BackwardCFunction.apply
    state = threading.local()

    def run_in_mode(outputs: Any, *args: Any, **kwargs: Any) -> Any:
        state.on_gpu = any_on_gpu(outputs)
        with CudaTensors():
            return run_backward(outputs, *args, **kwargs)

    def apply_on_gpu(context: Any, *gradients: Any) -> Any:
        return apply(context, *(put_on_gpu(gradients) if getattr(state, "on_gpu", False) else gradients))

    torch.autograd._engine_run_backward = run_in_mode  # type: ignore[assignment]
    torch.autograd.function.BackwardCFunction.apply = apply_on_gpu  # type: ignore[method-assign, assignment]


def _follow_threads() -> None:
    """A mode belongs to one thread."""
    bootstrap = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def bootstrap_in_mode(thread: threading.Thread) -> None:
        with CudaTensors():
            bootstrap(thread)

    threading.Thread._bootstrap_inner = bootstrap_in_mode  # type: ignore[attr-defined]


def _follow_custom_ops() -> None:
    """torch's dispatcher sees CPU tensors, so the CPU's entry has to choose between an operator's kernels."""
    register = torch.library.CustomOpDef.register_kernel

    def register_kernel(operator: Any, device_types: Any, function: Any = None, /) -> Any:
        if function is None:
            return functools.partial(register_kernel, operator, device_types)
        if not is_learners(getattr(getattr(function, "__code__", None), "co_filename", "")):
            return register(operator, device_types, function)
        kinds = [device_types] if isinstance(device_types, str | None) else list(device_types)
        kernels = vars(operator).setdefault("_kernels_by_device", {})
        kernels.update(dict.fromkeys(kinds, function))

        def chosen(*args: Any, **kwargs: Any) -> Any:
            kind = "cuda" if any_on_gpu([args, *kwargs.values()]) else "cpu"
            with CudaTensors():
                return kernels.get(kind, kernels.get(None, function))(*args, **kwargs)

        for kind in kinds:
            register(operator, "cpu" if kind == "cuda" else kind, chosen)
        return function

    torch.library.CustomOpDef.register_kernel = register_kernel  # type: ignore[method-assign, assignment]


def _outside_the_mode(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        with torch._C.DisableTorchFunction():
            return function(*args)

    return call


def install() -> None:
    _follow_backward()
    _follow_threads()
    _follow_custom_ops()
    # A checkpoint compares a tensor's device as seen from inside an operation, and from outside.
    checks = checkpoint._allowed_determinism_checks_to_fns
    checks["default"] = _outside_the_mode(checks["default"])
