"""The options of a kernel that change its results."""

from dataclasses import dataclass

from ..simulator.program import Unsupported
from .nvrtc_input import compiler_flags
from .tracing import Traced

_UNMODELLED_CONFIGS = ("tl.Simplify", "tirx.Simplify", "tl.force_let_inline")
_UNMODELLED_FLAGS = ("ftz", "fmad", "prec-div", "prec-sqrt")


@dataclass(frozen=True)
class Semantics:
    fast_math: bool
    guarded: bool  # whether TileLang checks the indices of global tensors


def adds_barriers(traced: Traced) -> bool:
    """Whether TileLang puts its own barriers between statements that use shared memory."""
    return not traced.pass_configs.get("tl.disable_thread_storage_sync")


def semantics(traced: Traced) -> Semantics:
    configs = traced.pass_configs
    flags = {word.lstrip("-").partition("=")[0] for word in compiler_flags(traced)}
    for name in _UNMODELLED_CONFIGS:
        if configs.get(name):
            raise Unsupported(f"the pass config {name}")
    for name in _UNMODELLED_FLAGS:
        if name in flags:
            raise Unsupported(f"the compiler flag --{name}")
    return Semantics(
        fast_math="use_fast_math" in flags,
        guarded=not configs.get("tl.disable_safe_memory_legalize"),
    )
