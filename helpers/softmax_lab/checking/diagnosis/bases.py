"""Base 2 and base e, mixed up in the pass that writes the weights."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from .evidence import Detector, slip


def wrong_bases(scores_and_lse: Callable[..., tuple[torch.Tensor, torch.Tensor]]) -> tuple[Detector, ...]:
    """exp2(x * log2(e) - lse2), with the factor left out or misplaced, or with exp in place of exp2."""

    def model(exp: Callable[..., torch.Tensor], on_x: float, on_lse: float, *args: Any) -> torch.Tensor:
        x, lse2 = scores_and_lse(*args)
        return exp(x * on_x - lse2 * on_lse)

    log2_e = math.log2(math.e)
    ways = [(torch.exp2, 1, 1), (torch.exp2, log2_e, log2_e), (torch.exp, 1, 1), (torch.exp, log2_e, 1)]
    return tuple(slip("mixed_log_bases", partial(model, *way)) for way in ways)
