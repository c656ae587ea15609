"""The tensors that a traced kernel asks for."""

from dataclasses import replace
from typing import Any

import torch

from .arguments import _evaluated, _layout, input_parameters, run_time_numbers
from .calls import TracedCall


def with_declared_shapes(call: TracedCall) -> TracedCall:
    """With meta tensors that fit. Where tensors disagree on a size, the first decides."""
    function = call.traced.function
    known = run_time_numbers(function, call.args)

    def fitting(buffer: Any, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        given = _layout(buffer, value)[0]  # several of the kernel's elements may share one of torch's
        lengths = zip(_evaluated(buffer.shape, given, known), given, value.shape, strict=True)
        return torch.empty([new * own // old for new, old, own in lengths], dtype=value.dtype, device="meta")

    return replace(call, args=tuple(map(fitting, input_parameters(function), call.args))).checked()
