"""From a @tilelang.jit object and its arguments to TileLang's IR.

TileLang is imported inside functions: a lesson without kernels should not wait for it.
"""

import hashlib
import inspect
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch

_OPTIONS = ("out_idx", "pass_configs", "compile_flags", "execution_backend")
_TRACING = threading.RLock()


class ArgumentError(TypeError):
    """The arguments do not suit the kernel. The message is for the learner."""


class Misdeclared(ArgumentError):
    """A line that declares or returns a tensor is wrong. `place` holds its file and number, if they are known."""

    def __init__(self, message: str, mistake: str, place: list[tuple[str, int]]) -> None:
        super().__init__(message)
        self.mistake, self.place = mistake, place


class EmptyKernel(ArgumentError):
    pass


def is_kernel(answer: object) -> bool:
    return "tilelang.jit" in sys.modules and isinstance(answer, sys.modules["tilelang.jit"].JITImpl)


def _is_macro(answer: object) -> bool:
    builder = sys.modules.get("tilelang.language.eager.builder")
    return builder is not None and isinstance(answer, builder.Macro)


def plain_function(answer: Any) -> Any:
    """The Python function under @tilelang.jit, @T.macro or Numba's @njit; anything else as it is."""
    if type(answer).__module__.startswith("numba."):
        return getattr(answer, "py_func", answer)
    return answer.func.orig_func if is_kernel(answer) else answer.orig_func if _is_macro(answer) else answer


def decorate(options: dict[str, Any] | None, function: Callable[..., Any]) -> Any:
    import tilelang
    import tilelang.language as T

    return T.macro(function) if options is None else tilelang.jit(**options)(function)


def redecorator(answer: Any) -> Callable[[Callable[..., Any]], Any] | None:
    """A picklable decorator that makes this kernel or macro again from its plain function."""
    if is_kernel(answer):
        return partial(decorate, {name: getattr(answer, name) for name in _OPTIONS})
    return partial(decorate, None) if _is_macro(answer) else None


@dataclass(frozen=True, eq=False)
class Traced:
    function: Any  # the PrimFunc, not yet lowered
    options: dict[str, Any]
    input_positions: tuple[int, ...]  # which arguments are passed at run time

    def inputs(self, args: tuple[Any, ...]) -> list[Any]:
        return [args[position] for position in self.input_positions]

    @property
    def pass_configs(self) -> dict[str, Any]:
        """Those in the kernel's body, and over them the decorator's."""
        given = {
            **self.function.attrs.get("tilelang_pass_configs", {}),
            **(self.options["pass_configs"] or {}),
        }
        return {getattr(name, "value", name): value for name, value in given.items()}

    @cached_property
    def features(self) -> frozenset[str]:
        """Those that it uses, of the features that only some cards have."""
        script = self.function.script()
        signs = {"clusters": '"cluster_dims"', "T.gemm": "T.gemm("}
        return frozenset(feature for feature, sign in signs.items() if sign in script)

    @cached_property
    def fingerprint(self) -> str:
        """The same for two kernels that differ only in comments, names and line numbers."""
        from tilelang import tvm

        structure = tvm.ir.structural_hash(self.function.without_attr("global_symbol"), map_free_vars=True)
        options = sorted((name, repr(value)) for name, value in self.options.items() if value)
        return hashlib.sha256(repr((structure, options)).encode()).hexdigest()[:16]


@contextmanager
def _callers_lines() -> Iterator[None]:
    """T.reduce_max and its kin are macros, whose statements would get TileLang's own line numbers."""
    import tilelang
    from tilelang.language.eager.builder import Builder

    library, original = os.path.dirname(tilelang.__file__), Builder.set_fileline

    def set_fileline(builder: Any, filename: str, lineno: int, name: str) -> None:
        if filename.startswith(library):
            filename, lineno = builder.current_file, builder.current_line
        original(builder, filename, lineno, name)

    with _TRACING:
        Builder.set_fileline = set_fileline
        try:
            yield
        finally:
            Builder.set_fileline = original


def trace(kernel: Any, *args: Any, threads: int | None = None) -> Traced:
    """Tensors may be on the "meta" device. `threads` replaces the number given to T.Kernel."""
    signature = inspect.signature(plain_function(kernel))
    name = plain_function(kernel).__name__
    try:
        bound = signature.bind(*args)
    except TypeError as error:
        raise ArgumentError(
            f"{name}({', '.join(signature.parameters)}) got {len(args)} arguments: {error}."
        ) from None
    declared = kernel.func.tensor_args
    misplaced = _misplaced_argument(name, bound.arguments, declared)
    with _callers_lines():
        try:
            function = kernel.get_tir(*args)
        except NotImplementedError:
            raise  # a placeholder, which may stand where the declarations will
        except Exception as error:
            if misplaced:
                raise ArgumentError(misplaced) from error
            if size := re.search(r"(?i)constexpr variable `(\w+)`", str(error)):
                raise Misdeclared(
                    f"TileLang learns `{size[1]}` from an input's shape, and no `T.Tensor` line has it as a size.",
                    "wrong_size",
                    _first_place(kernel, r":\s*[\w.]*Tensor\b"),
                ) from error
            # TileLang reads the sizes out of a tensor without first counting its dimensions.
            if isinstance(error, IndexError) and "_logical_s" in _last_function(error):
                shapes = " and ".join(str(tuple(arg.shape)) for arg in args if isinstance(arg, torch.Tensor))
                raise ArgumentError(
                    f"{name} declares more dimensions than its input {shapes} has."
                ) from error
            raise
    if not function.buffer_map:
        raise EmptyKernel(f"{name} declares no tensor and returns nothing.")
    if misplaced:
        raise ArgumentError(misplaced)
    if threads is not None:
        function = _with_threads(function, threads)
    positions = tuple(position for position, parameter in enumerate(bound.arguments) if parameter in declared)
    traced = Traced(function, {name: getattr(kernel, name) for name in _OPTIONS}, positions)
    if len(set(output_positions(traced))) < len(output_positions(traced)):
        raise Misdeclared(
            f"{name} returns one tensor twice.", "wrong_variable", _first_place(kernel, r"^\s*return\b")
        )
    _check_tensors(traced, traced.inputs(args))
    return traced


def _place_of(buffer: Any) -> list[tuple[str, int]]:
    import tilelang

    span = tilelang.ir.get_buffer_span(buffer)
    return [(str(span.source_name.name), int(span.line))] if span else []


def _first_place(kernel: Any, pattern: str) -> list[tuple[str, int]]:
    """For a line that leaves nothing in the IR."""
    function = plain_function(kernel)
    lines, first = inspect.getsourcelines(function)
    numbers = [number for number, line in enumerate(lines, first) if re.search(pattern, line)]
    return [(function.__code__.co_filename, number) for number in numbers[:1]]


def as_data(traced: Traced) -> tuple[str, dict[str, Any], tuple[int, ...]]:
    from tilelang import tvm

    return tvm.ir.save_json(traced.function), traced.options, traced.input_positions


def from_data(data: Any, args: tuple[Any, ...]) -> Traced:
    """The other process may have sent anything, so the arguments are held to the IR again."""
    from tilelang import tvm

    text, options, positions = data
    traced = Traced(tvm.ir.load_json(text), {name: options[name] for name in _OPTIONS}, tuple(positions))
    _check_tensors(traced, traced.inputs(args))
    return traced


def _misplaced_argument(name: str, arguments: dict[str, Any], declared: dict[str, Any]) -> str | None:
    for parameter, value in arguments.items():
        if isinstance(value, torch.Tensor) and parameter not in declared:
            return (
                f"{name} got a tensor for {parameter}, but does not declare it as one. Check the order of the "
                f"parameters, and that the kernel has a line `{parameter}: T.Tensor(shape, dtype)`."
            )
        takes_tensor = parameter in declared and (
            hasattr(declared[parameter], "shape") or str(declared[parameter].dtype) == "handle"
        )
        if takes_tensor and not isinstance(value, torch.Tensor):
            return f"{name} needs a torch tensor for {parameter}, and got {type(value).__name__}."
    return None


def _last_function(error: BaseException) -> str:
    return inspect.getinnerframes(error.__traceback__, 0)[-1].function if error.__traceback__ else ""


def output_positions(traced: Traced) -> list[int]:
    attributes = traced.function.attrs
    count = len(traced.function.params)
    return [int(index) % count for index in attributes.get("tilelang_out_idx", [])]


def _check_tensors(traced: Traced, inputs: list[Any]) -> None:
    """What a compiled kernel checks at its call, so that the simulator refuses the same inputs."""
    function, outputs = traced.function, output_positions(traced)
    parameters = [each for position, each in enumerate(function.params) if position not in outputs]
    if len(parameters) != len(inputs):
        raise ArgumentError(
            "The course runs kernels that take their tensors as arguments and make their result with T.empty, "
            "not ones that return a T.prim_func."
        )
    sizes: dict[Any, int] = {}
    for parameter, tensor in zip(parameters, inputs, strict=True):
        if (buffer := function.buffer_map.get(parameter)) is None:
            continue
        name, dtype = buffer.name, str(tensor.dtype).removeprefix("torch.")
        if dtype != str(buffer.dtype):
            raise Misdeclared(
                f"The kernel declares {name} as {str(buffer.dtype)}, but the tensor is {dtype}. Declare it as "
                f"T.{dtype}, or convert the tensor with .to(torch.{str(buffer.dtype)}).",
                "wrong_dtype",
                _place_of(buffer),
            )
        wanted = tuple(
            int(size) if hasattr(size, "value") else sizes.setdefault(size, actual)
            for size, actual in zip(buffer.shape, [*tensor.shape, *[1] * len(buffer.shape)], strict=False)
        )
        if wanted != tuple(tensor.shape):
            raise Misdeclared(
                f"The kernel declares {name} with shape {wanted}, but the tensor's is {tuple(tensor.shape)}.",
                "wrong_size",
                _place_of(buffer),
            )
        if not tensor.is_contiguous():
            raise ArgumentError(
                f"The kernel expects the rows of {name} to lie one after another in memory, but this tensor is a "
                "transposed or sliced view. Pass a copy made with .contiguous()."
            )


def _with_threads(function: Any, threads: int) -> Any:
    from tilelang import tvm

    def change(block: Any) -> Any:
        if block.name_hint != "tilelang_root":
            return None
        sizes = [tvm.tirx.IntImm("int32", size) for size in (threads, 1, 1)]
        return tvm.tirx.SBlock(
            block.iter_vars,
            block.reads,
            block.writes,
            block.name_hint,
            block.body,
            block.init,
            block.alloc_buffers,
            block.match_buffers,
            {**block.annotations, "tl.launch_threads": sizes},
        )

    return function.with_body(
        tvm.tirx.stmt_functor.ir_transform(function.body, None, change, ["tirx.SBlock"])
    )
