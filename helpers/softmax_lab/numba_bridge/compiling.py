"""How the course hands a function of loops to Numba."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from .. import steps
from ..errors import DoesNotCompile
from .functions import contents, rebuilt

# Not all of fastmath: its other flags promise that no value is infinite, and a maximum starts at -inf.
REORDER_SUMS = frozenset({"reassoc", "contract"})


def as_arrays(args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Tensors as NumPy arrays in row-major order, since Numba compiles anew for each other layout."""
    plain = (arg.detach().cpu().numpy() if isinstance(arg, torch.Tensor) else arg for arg in args)
    return tuple(np.ascontiguousarray(arg) if isinstance(arg, np.ndarray) else arg for arg in plain)


def compile_for(dispatcher: Any, args: tuple[Any, ...]) -> None:
    """Compile for these arguments without running. Raises DoesNotCompile if Numba refuses."""
    import numba

    signature = tuple(map(numba.typeof, args))
    if signature in dispatcher.signatures:
        return
    steps.step(f"compiling {dispatcher.__name__} with Numba", steps.COMPILE_SECONDS, slow=True)
    try:
        dispatcher.compile(signature)
    except Exception as error:  # Numba's refusals have no common base class
        original = re.sub(r"\x1b\[[0-9;]*m", "", f"{type(error).__name__}: {error}")
        raise DoesNotCompile(
            "Numba cannot compile this function. It knows loops, numbers, `math` and much of NumPy, but not "
            "torch, nor `keepdims`, and `@` only if SciPy is installed. Its own message is below.",
            original=original[:2000],
        ) from None
    steps.step(f"running {dispatcher.__name__}")


@dataclass(frozen=True)
class _Recipe:
    function: Any = field(compare=False)
    identity: Any
    parallel: bool
    reorder_sums: bool


@lru_cache(maxsize=16)
def _dispatcher(function: Any, parallel: bool, reorder_sums: bool) -> Any:
    """Each call from a notebook brings the worker a new copy of the function, which need not be compiled again."""
    identity = contents(function)
    try:
        hash(identity)
    except TypeError:  # it names something that can change, such as an array
        identity = function
    return _made_from(_Recipe(function, identity, parallel, reorder_sums))


@lru_cache(maxsize=16)
def _made_from(recipe: _Recipe) -> Any:
    import numba

    fastmath = set(REORDER_SUMS) if recipe.reorder_sums else False
    plain = rebuilt(recipe.function, decorate=numba.njit(fastmath=fastmath))
    return numba.njit(parallel=recipe.parallel, fastmath=fastmath)(plain)


def cores() -> int:
    """How many threads a `prange` is shared among."""
    import numba

    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Compiled:
    """`function` under `numba.njit`, compiled at its first call. It takes arrays or tensors, and gives arrays.

    A decorator that the function already has is set aside, so that all forms in a comparison are treated alike.
    """

    function: Any
    parallel: bool = False  # share the steps of a `prange` among threads
    reorder_sums: bool = False
    threads: int | None = None  # None: one for each core

    @property
    def dispatcher(self) -> Any:
        return _dispatcher(self.function, self.parallel, self.reorder_sums)

    def __call__(self, *args: Any) -> Any:
        import numba

        arrays = as_arrays(args)
        if not self.dispatcher.signatures:
            compile_for(self.dispatcher, arrays)
        if self.parallel:
            numba.set_num_threads(min(self.threads or cores(), cores()))
        return self.dispatcher(*arrays)
