"""The options of a kernel that change its results."""

import shlex
from dataclasses import dataclass

from ..simulator.program import Unsupported
from .tracing import Traced

_UNMODELLED_CONFIGS = ("tl.Simplify", "tirx.Simplify", "tl.force_let_inline")
_UNMODELLED_FLAGS = ("ftz", "fmad", "prec-div", "prec-sqrt")


@dataclass(frozen=True)
class Semantics:
    fast_math: bool
    guarded: bool  # whether TileLang checks the indices of global tensors


def semantics(traced: Traced) -> Semantics:
    attributes = traced.function.attrs
    given = {**attributes.get("tilelang_pass_configs", {}), **(traced.options["pass_configs"] or {})}
    configs = {getattr(name, "value", name): value for name, value in given.items()}
    sources = (
        traced.options["compile_flags"],
        attributes.get("tilelang_compile_flags"),
        configs.get("tl.device_compile_flags"),
    )
    texts = [text for each in sources for text in ([each] if isinstance(each, str) else each or ())]
    flags = {word.lstrip("-").partition("=")[0] for text in texts for word in shlex.split(text)}
    for name in _UNMODELLED_CONFIGS:
        if configs.get(name):
            raise Unsupported(f"the pass config {name}")
    for name in _UNMODELLED_FLAGS:
        if name in flags:
            raise Unsupported(f"the compiler flag --{name}")
    return Semantics(
        fast_math=bool(configs.get("tl.enable_fast_math")) or "use_fast_math" in flags,
        guarded=not configs.get("tl.disable_safe_memory_legalize"),
    )
