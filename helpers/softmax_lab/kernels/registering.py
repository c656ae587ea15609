"""Makes a kernel a PyTorch operator: `torch.ops.softmax_lab.NAME`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from torch.autograd import forward_ad

_LIBRARY = torch.library.Library("softmax_lab", "DEF")


def register(schema: str, run: Callable[..., Any], fake: Callable[..., Any], rules: type) -> Any:
    """Returns a function that calls the operator. It needs every argument, and the tensors come first.

    `rules` has the static methods of an autograd Function, all but `forward`, and its `vmap`.
    """
    return _with_shortcut(_define(schema, run, fake, rules), run, rules)


def _define(schema: str, run: Callable[..., Any], fake: Callable[..., Any], rules: type) -> Any:
    """torch.library.register_autograd gives neither forward mode nor torch.func.grad. A Function gives both.

    So the operator hands itself to one, whose `forward` calls it again below autograd.
    """
    name = _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    operator = getattr(torch.ops.softmax_lab, name).default
    defaults = [argument.default_value for argument in operator._schema.arguments]

    def forward(*args: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return operator(*args)

    function: Any = type(rules.__name__, (rules, torch.autograd.Function), {"forward": staticmethod(forward)})

    def with_defaults(kernel: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args: kernel(*args, *defaults[len(args) :])

    def with_autograd(*args: Any) -> Any:
        tensors = (each for each in args if isinstance(each, torch.Tensor))
        return function.apply(*args) if any(map(_wants_a_derivative, tensors)) else forward(*args)

    _LIBRARY.impl(name, with_defaults(run), "CompositeExplicitAutograd")
    _LIBRARY.impl(name, with_defaults(with_autograd), "Autograd")
    _LIBRARY.impl(name, with_defaults(function.apply), "FuncTorchDynamicLayerFrontMode")
    torch.library.register_fake(operator, with_defaults(fake), lib=_LIBRARY)
    return operator


def _with_shortcut(operator: Any, run: Callable[..., Any], rules: Any) -> Callable[..., Any]:
    """The way through torch's dispatcher and back into Python takes longer than a small kernel does."""
    count = sum(isinstance(argument.type, torch.TensorType) for argument in operator._schema.arguments)

    # One step, since torch inspects the signature at every call of a Function that has a `setup_context`.
    def forward(ctx: Any, *args: Any) -> Any:
        output = run(*args)
        rules.setup_context(ctx, args, output)
        return output

    methods = {"forward": staticmethod(forward), "backward": staticmethod(rules.backward)}
    plain: Any = type(rules.__name__, (torch.autograd.Function,), methods)

    def call(*args: Any) -> Any:
        if torch.compiler.is_compiling() or _is_watched(args[:count]):
            return operator(*args)
        if torch.is_grad_enabled() and torch._C._any_requires_grad(*args[:count]):
            is_inference = torch.is_inference_mode_enabled() or args[0].is_inference()
            return operator(*args) if is_inference else plain.apply(*args)
        return run(*args)

    return call


def _is_watched(tensors: tuple[torch.Tensor, ...]) -> bool:
    """Whether anything but plain autograd has a say in a call, or must see it."""
    for x in tensors:
        # Like a subclass are also meta, sparse and batched tensors, and any under a dispatch mode.
        if torch._C._dispatch_isTensorSubclassLike(x) or x.is_neg() or x._is_zerotensor():
            return True
    return bool(
        forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
        or torch.overrides.has_torch_function(tensors)
        or torch._C._is_tracing()
        or torch.autograd._profiler_enabled()
    )


def _dual(x: torch.Tensor) -> Any:
    """Forward mode has one level. Asking for the current one would miss it inside torch.compile."""
    return forward_ad.unpack_dual(x, level=0)


def _wants_a_derivative(x: torch.Tensor) -> bool:
    return (x.requires_grad and torch.is_grad_enabled()) or _dual(x).tangent is not None


def forward_rule(rule: Callable[..., Any]) -> Any:
    """A Function's `jvp`, called with its saved tensors. Without this, a jvp of a jvp would be 0."""

    @wraps(rule)
    def jvp(ctx: Any, *tangents: Any) -> Any:
        with forward_ad._set_fwd_grad_enabled(True):
            return rule(ctx, [_dual(each).primal for each in ctx.saved_tensors], *tangents)

    return staticmethod(jvp)


def save(ctx: Any, *tensors: torch.Tensor) -> None:
    ctx.save_for_backward(*tensors)
    ctx.save_for_forward(*tensors)


def batch_first(x: torch.Tensor, dim: int | None, size: int) -> torch.Tensor:
    """For a `vmap` rule: `dim` is where x has the batch, if it has."""
    return x.expand(size, *x.shape) if dim is None else x.movedim(dim, 0)
