"""What one attention head of GPT-2 took and gave, on one passage.

The model is OpenAI's (Radford et al., 2019; MIT licence). scripts/make_gpt2_attention.py makes the file.
"""

from dataclasses import dataclass
from pathlib import Path

import torch

from .archives import read_archive

FORMAT_VERSION = 1
PATH = Path(__file__).parent / "gpt2_attention.npz"


@dataclass(frozen=True)
class AttentionHead:
    """Each tensor is fp32, with a row of 64 numbers for each token."""

    q: torch.Tensor
    k: torch.Tensor
    v: torch.Tensor
    output: torch.Tensor  # the model's own softmax(q @ k.T / 8, under a causal mask) @ v
    tokens: tuple[str, ...]
    layer: int  # counted from 0, like `head`
    head: int


def gpt2_attention(path: Path = PATH) -> AttentionHead:
    """Load a fresh copy, so that changing it harms no other cell."""
    description, tensors = read_archive(path, FORMAT_VERSION, "scripts/make_gpt2_attention.py")
    q, k, v, output = (tensors[name] for name in ("q", "k", "v", "output"))
    return AttentionHead(
        q, k, v, output, tuple(description["tokens"]), description["layer"], description["head"]
    )
