"""The only code that touches TileLang's internals, so that a version bump changes this folder alone."""

from .arguments import ArgumentError, EmptyKernel, Misdeclared
from .assumed_card import AssumedCard, assuming
from .calls import KernelCall, TracedCall
from .compiling import CompileError, can_lower, compile_for_gpu, entry_point, lower_to_cuda
from .declared_shapes import with_declared_shapes
from .kinds import BuiltKernel, holds_kernel, is_kernel, plain_function
from .lowering import Lowered, lowered
from .options import adds_barriers
from .pickling import redecorator
from .python_names import NameUse, name_uses
from .resizing import tiles_resized, trace_resized, with_threads
from .tracing import Traced, as_data, from_data, trace
from .translating import to_program

__all__ = [
    "ArgumentError",
    "AssumedCard",
    "BuiltKernel",
    "CompileError",
    "EmptyKernel",
    "KernelCall",
    "Lowered",
    "Misdeclared",
    "NameUse",
    "Traced",
    "TracedCall",
    "adds_barriers",
    "as_data",
    "assuming",
    "can_lower",
    "compile_for_gpu",
    "entry_point",
    "from_data",
    "holds_kernel",
    "is_kernel",
    "lower_to_cuda",
    "lowered",
    "name_uses",
    "plain_function",
    "redecorator",
    "tiles_resized",
    "to_program",
    "trace",
    "trace_resized",
    "with_declared_shapes",
    "with_threads",
]
