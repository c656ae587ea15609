"""Lets a learner build a kernel where TileLang finds no GPU, so that `run` can take it.

`kernel.compile(...)`, `tilelang.compile(...)` and a factory's call then give an `UncompiledKernel`, and the driver
describes an H100. Beside a usable GPU, or for a target that is named in full, compiling is TileLang's own.
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import torch

from .. import device
from .assumed_card import AssumedCard, driver_answers, tracing_for
from .autotuning import configuration
from .compiling import can_lower, lower_to_cuda
from .conditional_lines import keep_lines_of_conditionals
from .kinds import OPTIONS, BuiltKernel, options_of
from .pickling import use_own_globals
from .tracing import Traced, use_callers_lines


class UncompiledKernel(BuiltKernel):
    def __repr__(self) -> str:
        return f"<TileLang kernel {self.name}, not compiled, since there is no GPU>"

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        raise RuntimeError(
            f"{self.name} was called directly, and there is no GPU here to run it. `run(kernel, ...)` from "
            "softmax_lab runs a kernel in the simulator."
        )

    def get_kernel_source(self, kernel_only: bool = True) -> str:
        """The CUDA for an H100."""
        return lower_to_cuda(Traced(self.prim_func, options_of(self), ()))


def _cannot_compile(target: Any) -> bool:
    """For want of a card, or of a compiler for it."""
    from tilelang import env

    target = target or env.get_default_target()
    is_left_open = isinstance(target, str) and target in ("auto", "cuda")
    return is_left_open and (not torch.cuda.is_available() or device.idle_card() is not None)


def _wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """`wrapper` gets the original first."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*args: Any, **keywords: Any) -> Any:
        return wrapper(original, *args, **keywords)

    setattr(owner, name, wrapped)


def _compile(original: Any, /, func: Any, **options: Any) -> Any:
    try:
        return original(func, **options)
    except Exception:  # not decided beforehand, since TileLang may find another vendor's GPU
        if not _cannot_compile(options["target"]):
            raise
    return UncompiledKernel(func, **{name: options[name] for name in OPTIONS})


def _trace(original: Any, kernel: Any, /, *args: Any, **keywords: Any) -> Any:
    if torch.cuda.is_available() or not _cannot_compile(kernel.target):
        return original(kernel, *args, **keywords)
    with tracing_for(AssumedCard()):
        return original(kernel, *args, **keywords)


def _ask_driver(assumed: Any, original: Any, /, *args: Any, **keywords: Any) -> Any:
    return (original if torch.cuda.is_available() else assumed)(*args, **keywords)


def _tune(original: Any, tuner: Any, /, *args: Any, **keywords: Any) -> Any:
    if not _cannot_compile(tuner.jit_impl.target):
        return original(tuner, *args, **keywords)
    return call_untuned(tuner, *args, **keywords)


def call_untuned(tuner: Any, /, *args: Any, **keywords: Any) -> Any:
    """In place of an autotuner's `__call__`, which its `compile` uses too."""
    only_compile = keywords.pop("__return_kernel", False)
    chosen = configuration(tuner, args, keywords)
    if chosen.note not in (said := vars(tuner).setdefault("_notes_said", set())):
        said.add(chosen.note)
        print(chosen.note)
    return (chosen.kernel.compile if only_compile else chosen.kernel)(*args, **chosen.keywords)


@functools.cache
def prepare_tilelang() -> None:
    from tilelang.autotuner.tuner import AutoTuneImpl
    from tilelang.carver.arch import driver
    from tilelang.cuda import debug

    use_callers_lines()
    keep_lines_of_conditionals()
    use_own_globals()
    jit = importlib.import_module("tilelang.jit")  # the attribute of that name is the decorator
    _wrap(jit, "cached", _compile)
    for method in ("get_tir", "_infer_jit_mode"):
        _wrap(jit.JITImpl, method, _trace)
    _wrap(AutoTuneImpl, "__call__", _tune)
    for name, assumed in driver_answers(AssumedCard()).items():
        for module in (driver, driver.cuda_driver):
            _wrap(module, name, functools.partial(_ask_driver, assumed))
    if can_lower():
        debug._IS_CUDA_AVAILABLE = True  # or T.device_assert would leave nothing in the kernel
