"""Attention in float64, and how near to it a kernel must come."""

import math

import torch

from ...checking.contract import Tolerance

# For values of about 1. An output is a weighted mean of such values, which can cancel to nearly zero while
# the rounding of each weight to 16 bits does not: hence a floor of a few such roundings.
ATTENTION_TOLERANCES = {
    torch.float32: Tolerance(1e-4, 1e-4),
    torch.float16: Tolerance(2e-3, 3e-3),
    torch.bfloat16: Tolerance(1.2e-2, 2e-2),
}


def visible(
    queries: int, keys: int, first_query: int = 0, device: torch.device | None = None
) -> torch.Tensor:
    """The causal mask: True where a query may see a key."""
    return torch.ones(queries, keys, dtype=torch.bool, device=device).tril(first_query)


def reference_attention(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool, first_query: int = 0
) -> torch.Tensor:
    """`first_query` is the position of q's first row, when q is a query block of a longer sequence."""
    scores = q.double() @ k.double().mT / math.sqrt(q.shape[-1])
    if causal:
        scores.masked_fill_(~visible(q.shape[-2], k.shape[-2], first_query, q.device), -math.inf)
    return torch.softmax(scores, dim=-1) @ v.double()
