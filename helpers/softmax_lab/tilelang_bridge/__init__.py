"""The only code that touches TileLang's internals, so that a version bump changes this folder alone."""

from .arguments import ArgumentError, EmptyKernel, Misdeclared
from .assumed_card import AssumedCard, assuming
from .calls import KernelCall, TracedCall
from .compiling import CompileError, can_lower, compile_for_gpu, lower_to_cuda
from .kinds import BuiltKernel, holds_kernel, is_kernel, plain_function
from .lowering import Lowered, lowered
from .options import adds_barriers
from .pickling import redecorator
from .python_names import NameUse, name_uses
from .resizing import tiles_resized, trace_resized, with_threads
from .tracing import Traced, as_data, from_data, trace
from .translating import to_program

__all__ = [
    "AssumedCard",
    "assuming",
    "KernelCall",
    "TracedCall",
    "BuiltKernel",
    "holds_kernel",
    "tiles_resized",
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
