"""From a @tilelang.jit object and its arguments to TileLang's IR.

TileLang is imported inside functions: a lesson without kernels should not wait for it.
"""

import hashlib
import inspect
import os
import re
import threading
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import torch

from .arguments import ArgumentError, EmptyKernel, Misdeclared, Place, check_inputs, outputs_of
from .kinds import OPTIONS, options_of, plain_function

_TRACING = threading.RLock()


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


@cache
def use_callers_lines() -> None:
    """T.reduce_max and its kin are macros, whose statements would get TileLang's own line numbers."""
    import tilelang
    from tilelang.language.eager.builder import Builder

    library, original = os.path.dirname(tilelang.__file__) + os.sep, Builder.set_fileline

    def set_fileline(builder: Any, filename: str, lineno: int, name: str) -> None:
        if filename.startswith(library):
            filename, lineno = builder.current_file, builder.current_line
        original(builder, filename, lineno, name)

    Builder.set_fileline = set_fileline


def bind(name: str, signature: inspect.Signature, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    try:
        return signature.bind(*args, **keywords)
    except TypeError as error:
        count = len(args) + len(keywords)
        raise ArgumentError(
            f"{name}({', '.join(signature.parameters)}) got {count} arguments: {error}."
        ) from None


def trace(kernel: Any, *args: Any, threads: int | None = None) -> Traced:
    """Tensors may be on the "meta" device. `threads` replaces the number given to T.Kernel."""
    bound = bind(plain_function(kernel).__name__, kernel.signature, args, {})
    function = traced_function(kernel, bound, {})
    if threads is not None:
        function = _with_threads(function, threads)
    declared = kernel.func.tensor_args
    positions = tuple(position for position, parameter in enumerate(bound.arguments) if parameter in declared)
    traced = Traced(function, options_of(kernel), positions)
    check_inputs(function, traced.inputs(args))
    return traced


def traced_function(kernel: Any, bound: inspect.BoundArguments, sizes: dict[str, Any]) -> Any:
    """The PrimFunc of a kernel that takes its tensors. `sizes` are values for its `T.const` names."""
    name = plain_function(kernel).__name__
    declared = kernel.func.tensor_args
    with _TRACING:
        try:
            function = kernel.get_tir(*bound.args, **bound.kwargs, **sizes)
        except NotImplementedError:
            raise  # a placeholder, which may stand where the declarations will
        except Exception as error:
            if misplaced := _misplaced_argument(name, bound.arguments, declared):
                raise ArgumentError(misplaced) from error
            if size := re.search(r"(?i)constexpr variable `(\w+)`", str(error)):
                raise Misdeclared(
                    f"TileLang learns `{size[1]}` from an input's shape, and no `T.Tensor` line has it as a size.",
                    "wrong_size",
                    _first_place(kernel, r":\s*[\w.]*Tensor\b"),
                ) from error
            # TileLang reads the sizes out of a tensor without first counting its dimensions.
            if isinstance(error, IndexError) and "_logical_s" in _last_function(error):
                tensors = [each for each in bound.arguments.values() if isinstance(each, torch.Tensor)]
                shapes = " and ".join(str(tuple(each.shape)) for each in tensors)
                raise ArgumentError(
                    f"{name} declares more dimensions than its input {shapes} has."
                ) from error
            raise
    if not function.buffer_map:
        raise EmptyKernel(f"{name} declares no tensor and returns nothing.")
    given = {parameter: value for parameter, value in bound.arguments.items() if value is not None}
    if misplaced := _misplaced_argument(name, given, declared):
        raise ArgumentError(misplaced)
    if len(set(outputs_of(function))) < len(outputs_of(function)):
        raise Misdeclared(
            f"{name} returns one tensor twice.", "wrong_variable", _first_place(kernel, r"^\s*return\b")
        )
    return function


def _first_place(kernel: Any, pattern: str) -> Place:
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
    traced = Traced(tvm.ir.load_json(text), {name: options[name] for name in OPTIONS}, tuple(positions))
    check_inputs(traced.function, traced.inputs(args))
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
    return outputs_of(traced.function)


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
