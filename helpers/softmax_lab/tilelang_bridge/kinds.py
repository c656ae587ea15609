"""The kinds of object that hold a kernel. Asking which one it is never imports TileLang."""

import sys
from dataclasses import dataclass
from typing import Any

OPTIONS = ("out_idx", "pass_configs", "compile_flags", "execution_backend")


def _is_a(item: object, module: str, name: str) -> bool:
    return isinstance(item, getattr(sys.modules.get(module), name, ()))


def is_kernel(item: object) -> bool:
    """Whether it is a function under @tilelang.jit."""
    return _is_a(item, "tilelang.jit", "JITImpl")


def is_macro(item: object) -> bool:
    return _is_a(item, "tilelang.language.eager.builder", "Macro")


def is_autotuner(item: object) -> bool:
    return _is_a(item, "tilelang.autotuner.tuner", "AutoTuneImpl")


def is_compiled(item: object) -> bool:
    return _is_a(item, "tilelang.jit.kernel", "JITKernel")


def is_ir(item: object, kind: str) -> bool:
    """`kind` is a class of TVM's, such as "PrimFunc"."""
    return _is_a(item, "tvm.tirx", kind)


def plain_function(answer: Any) -> Any:
    """The Python function under @tilelang.jit, @T.macro or Numba's @njit; anything else as it is."""
    if type(answer).__module__.startswith("numba."):
        return getattr(answer, "py_func", answer)
    return answer.func.orig_func if is_kernel(answer) else answer.orig_func if is_macro(answer) else answer


def options_of(kernel: Any) -> dict[str, Any]:
    return {name: getattr(kernel, name) for name in OPTIONS}


@dataclass(eq=False)
class BuiltKernel:
    """A PrimFunc and the options to compile it with."""

    prim_func: Any
    out_idx: Any = None
    pass_configs: dict[str, Any] | None = None
    compile_flags: list[str] | str | None = None
    execution_backend: str | None = None

    @property
    def name(self) -> str:
        return str(self.prim_func.attrs.get("global_symbol", "The kernel"))


def as_built(item: Any) -> BuiltKernel | None:
    """For a @T.prim_func, a compiled kernel and its stand-in."""
    if is_ir(item, "PrimFunc"):
        return BuiltKernel(item)
    if not isinstance(item, BuiltKernel) and not is_compiled(item):
        return None
    built = BuiltKernel(item.prim_func, **options_of(item))
    # Compiling puts the flags in the kernel's body before the others, and would do so again.
    own = list(built.prim_func.attrs.get("tilelang_compile_flags", ()))
    if own and isinstance(built.compile_flags, list) and built.compile_flags[: len(own)] == own:
        built.compile_flags = built.compile_flags[len(own) :]
    return built


def holds_kernel(item: object) -> bool:
    return is_kernel(item) or is_autotuner(item) or as_built(item) is not None
