"""Makes a traced kernel and its input ready to run, for the softmax and its gradient alike."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from .. import tilelang_bridge as bridge
from ..simulator.program import Program
from .plans import VECTOR_BYTES


def aligned(x: torch.Tensor) -> torch.Tensor:
    """x, or a copy of it if vector loads could not read it as it lies."""
    if x.is_contiguous() and x.data_ptr() % VECTOR_BYTES == 0:
        return x
    return x.clone(memory_format=torch.contiguous_format)


@cache
def program(kernel: bridge.Traced) -> Program:
    return bridge.to_program(kernel)


@cache
def compiled(kernel: bridge.Traced, index: int) -> Callable[..., Any]:
    with torch.cuda.device(index):
        return bridge.compile_for_gpu(kernel)
