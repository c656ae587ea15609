"""A kernel with its arguments, however the kernel was written and however they were given."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from .. import device
from .arguments import ArgumentError, check_inputs, input_parameters
from .assumed_card import AssumedCard, tracing_for
from .autotuning import configuration
from .kinds import BuiltKernel, as_built, holds_kernel, is_autotuner, is_kernel, options_of, plain_function
from .prim_funcs import source_of, with_implied_numbers, with_outputs, without_absent
from .tracing import Traced, bind, traced_function

_ANY_ARGUMENTS = inspect.signature(lambda *args, **keywords: None)


@dataclass(frozen=True)
class TracedCall:
    traced: Traced
    args: tuple[Any, ...]  # those that are passed at run time, in the PrimFunc's order
    note: str = ""  # which configuration of an autotuner it is

    @property
    def tensors(self) -> list[tuple[str, torch.Tensor]]:
        """Each with the kernel's name for it."""
        pairs = zip(input_parameters(self.traced.function), self.args, strict=True)
        return [(str(each.name), value) for each, value in pairs if isinstance(value, torch.Tensor)]

    @property
    def source(self) -> dict[int, str]:
        return source_of(self.traced.function)

    def checked(self) -> "TracedCall":
        """Ready to run. Raises ArgumentError if the tensors do not fit."""
        check_inputs(self.traced.function, self.args)
        function, args = with_implied_numbers(self.traced.function, self.args)
        return TracedCall(Traced(function, self.traced.options, tuple(range(len(args)))), args, self.note)


@dataclass(frozen=True, eq=False)
class KernelCall:
    """`kernel` is under @tilelang.jit or @autotune, a `BuiltKernel`, or the `KernelCall` of a factory."""

    kernel: Any
    args: tuple[Any, ...] = ()
    keywords: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, kernel: Any, /, *args: Any, **keywords: Any) -> "KernelCall":
        """Also from a @T.prim_func, a compiled kernel or a `functools.partial`."""
        if isinstance(kernel, functools.partial):
            return cls.of(kernel.func, *kernel.args, *args, **kernel.keywords | keywords)
        return cls(as_built(kernel) or kernel, args, keywords)

    @property
    def factory(self) -> "KernelCall | None":
        return self.kernel if isinstance(self.kernel, KernelCall) else None

    @property
    def written(self) -> Any:
        """The function that the learner wrote, or the `BuiltKernel`."""
        if self.factory:
            return self.factory.written
        return plain_function(self.kernel.jit_impl if is_autotuner(self.kernel) else self.kernel)

    @property
    def name(self) -> str:
        if isinstance(self.written, BuiltKernel):
            return self.written.name
        return str(getattr(self.written, "__name__", type(self.written).__name__))

    @property
    def signature(self) -> inspect.Signature:
        """That of a factory's kernel is not known until it is made."""
        if isinstance(self.kernel, BuiltKernel):
            names = [str(each.name) for each in input_parameters(with_outputs(self.kernel))]
            kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
            return inspect.Signature([inspect.Parameter(name, kind) for name in names])
        try:
            return _ANY_ARGUMENTS if self.factory else inspect.signature(self.written)
        except (TypeError, ValueError):
            return _ANY_ARGUMENTS

    @property
    def tensors(self) -> list[torch.Tensor]:
        return [each for each in (*self.args, *self.keywords.values()) if isinstance(each, torch.Tensor)]

    def mapped(self, change: Callable[[Any], Any]) -> "KernelCall":
        """With `change` applied to each argument. A factory's arguments stay."""
        keywords = {name: change(value) for name, value in self.keywords.items()}
        return replace(self, args=tuple(map(change, self.args)), keywords=keywords)

    @property
    def settings(self) -> dict[str, Any]:
        """By name, what is no tensor among the arguments and defaults. For a factory's kernel, the factory's."""
        if self.factory:
            return self.factory.settings
        parameters = self.signature.parameters
        defaults = {name: each.default for name, each in parameters.items() if each.default is not each.empty}
        values = defaults | dict(zip(parameters, self.args, strict=False)) | self.keywords
        return {name: value for name, value in values.items() if not isinstance(value, torch.Tensor)}

    def with_settings(self, changes: dict[str, Any]) -> "KernelCall":
        if self.factory:
            return replace(self, kernel=self.factory.with_settings(changes))
        keywords, args = self.keywords | changes, list(self.args)
        for position, name in enumerate(list(self.signature.parameters)[: len(args)]):
            args[position] = keywords.pop(name, args[position])
        return replace(self, args=tuple(args), keywords=keywords)

    @property
    def may_make_kernel(self) -> bool:
        """False if it is surely no factory's call. Unlike `made`, it runs none of the learner's code."""
        kernel = self.kernel.jit_impl if is_autotuner(self.kernel) else self.kernel
        if not is_kernel(kernel):
            return not self.tensors and not isinstance(kernel, BuiltKernel)
        from tilelang.language.eager.ast import has_internal_prim_func

        return not (self.tensors or kernel.func.tensor_args) or has_internal_prim_func(self.written)

    def made(self, card: AssumedCard | None = None) -> Any:
        """The kernel that this call returns, or None if it is no factory's."""
        with _tracing(card):
            return self._direct()[0]._made()

    def trace(self, card: AssumedCard | None = None) -> TracedCall:
        """Tensors may be on the "meta" device. Without a GPU, a kernel that asks about it is told of `card`."""
        return self.trace_unchecked(card).checked()

    def trace_unchecked(self, card: AssumedCard | None = None) -> TracedCall:
        """The tensors need not have the shapes that the kernel declares."""
        with _tracing(card):
            call, note = self._direct()
            if isinstance(call.kernel, BuiltKernel):
                function = with_outputs(call.kernel)
                inputs = list(bind(self.name, call.signature, call.args, call.keywords).arguments.values())
            elif is_kernel(call.kernel):
                function, inputs = call._function_and_inputs()
            else:
                raise not_a_kernel(self.name)
        function, args = without_absent(function, inputs)
        options = options_of(call.kernel) | {"out_idx": None}
        return TracedCall(Traced(function, options, tuple(range(len(args)))), args, note)

    def _direct(self) -> tuple["KernelCall", str]:
        """The same call with no factory and no autotuner in its way, and the autotuner's note."""
        if self.factory:
            factory, note = self.factory._direct()
            if (made := factory._made()) is None:
                raise not_a_kernel(self.name)
            call, later_note = KernelCall.of(made, *self.args, **self.keywords)._direct()
            return call, note or later_note
        if is_autotuner(self.kernel):
            chosen = configuration(self.kernel, self.args, self.keywords)
            return KernelCall(chosen.kernel, self.args, chosen.keywords), chosen.note
        return self, ""

    def _made(self) -> Any:
        kernel, args, keywords = self.kernel, self.args, self.keywords
        if not self.may_make_kernel or not callable(kernel):
            return None
        try:
            bind(self.name, self.signature, args, keywords)
            if not is_kernel(kernel):
                return made if holds_kernel(made := kernel(*args, **keywords)) else None
            if kernel.initialize_jit_mode(*args, **keywords) != "lazy":
                return None
            return BuiltKernel(kernel.get_tir(*args, **keywords), **options_of(kernel))
        except Exception as error:
            if not self.tensors:
                raise
            raise ArgumentError(
                f"{self.name} is a factory: it makes a kernel, and that kernel takes the tensors. They go in a "
                f"second pair of brackets, as in `run({self.name}, ...)(x)`."
            ) from error

    def _function_and_inputs(self) -> tuple[Any, list[Any]]:
        signature = self.signature
        named = {name: value for name, value in self.keywords.items() if name in signature.parameters}
        sizes = {name: value for name, value in self.keywords.items() if name not in named}
        bound = bind(self.name, signature, self.args, named)
        function = traced_function(self.kernel, bound, sizes)
        if unknown := sorted(sizes.keys() - _constant_names(self.kernel)):  # TileLang would ignore it
            raise ArgumentError(
                f"{self.name}({', '.join(signature.parameters)}) has no parameter `{unknown[0]}`."
            )
        bound.apply_defaults()
        declared = self.kernel.func.tensor_args
        return function, [value for name, value in bound.arguments.items() if name in declared]


def _constant_names(kernel: Any) -> set[str]:
    """Those of its `T.const` sizes, once it has been traced."""
    return {
        each.orig_name for template in kernel.func.p1_cache.values() for each in template.constexprs or ()
    }


def _tracing(card: AssumedCard | None) -> Any:
    return tracing_for(None if device.gpu() else card or AssumedCard())


def not_a_kernel(name: str) -> ArgumentError:
    return ArgumentError(
        f"{name} is not a TileLang kernel. A kernel has `@tilelang.jit` on the line above its `def`."
    )
