"""A small transformer that takes its softmax and its loss as arguments, so that two kinds can be compared."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import nn

Function = Callable[..., torch.Tensor]


class ModelSize(NamedTuple):
    layers: int = 4
    width: int = 512
    heads: int = 8
    vocabulary: int = 50257
    batch: int = 8
    tokens: int = 1024


class Layer(nn.Module):
    def __init__(self, size: ModelSize) -> None:
        super().__init__()
        width, self.heads = size.width, size.heads
        self.queries_keys_values = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: torch.Tensor, future: torch.Tensor, softmax: Function) -> torch.Tensor:
        q, k, v = self.queries_keys_values(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        weights = softmax((q / math.sqrt(q.shape[-1]) @ k.mT).masked_fill(future, -math.inf), -1)
        x = x + self.mix((weights @ v).transpose(1, 2).flatten(2))
        result: torch.Tensor = x + self.feed_forward(x)
        return result


class LanguageModel(nn.Module):
    def __init__(self, size: ModelSize) -> None:
        super().__init__()
        self.vocabulary = size.vocabulary
        self.words, self.places = (
            nn.Embedding(size.vocabulary, size.width),
            nn.Embedding(size.tokens, size.width),
        )
        self.layers = nn.ModuleList(Layer(size) for _ in range(size.layers))
        # Padded to a multiple of 64, as is usual, since the matrix product is slow at an odd width.
        self.head = nn.Sequential(
            nn.LayerNorm(size.width), nn.Linear(size.width, -(-size.vocabulary // 64) * 64)
        )

    def forward(
        self, tokens: torch.Tensor, targets: torch.Tensor, softmax: Function, cross_entropy: Function
    ) -> torch.Tensor:
        places = torch.arange(tokens.shape[1], device=tokens.device)
        x = self.words(tokens) + self.places(places)
        for layer in self.layers:
            x = layer(x, places > places[:, None], softmax)
        return cross_entropy(self.head(x).flatten(0, 1)[:, : self.vocabulary], targets.flatten())
