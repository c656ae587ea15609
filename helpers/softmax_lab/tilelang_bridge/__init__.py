"""The only code that touches TileLang's internals, so that a version bump changes this folder alone."""

from .compiling import CompileError, can_lower, compile_for_gpu, lower_to_cuda
from .lowering import Lowered, lowered
from .options import adds_barriers
from .python_names import NameUse, name_uses
from .resizing import trace_resized, with_threads
from .tracing import (
    ArgumentError,
    EmptyKernel,
    Misdeclared,
    Traced,
    as_data,
    from_data,
    is_kernel,
    plain_function,
    redecorator,
    trace,
)
from .translating import to_program

__all__ = [
    "ArgumentError",
    "CompileError",
    "EmptyKernel",
    "Lowered",
    "Misdeclared",
    "NameUse",
    "Traced",
    "adds_barriers",
    "as_data",
    "can_lower",
    "compile_for_gpu",
    "from_data",
    "is_kernel",
    "lower_to_cuda",
    "lowered",
    "name_uses",
    "plain_function",
    "redecorator",
    "to_program",
    "trace",
    "trace_resized",
    "with_threads",
]
