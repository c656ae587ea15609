"""GPT-2's scores for the next token, at a few points of one passage.

The model is OpenAI's (Radford et al., 2019; MIT licence). scripts/make_gpt2_data.py makes the file.
"""

from dataclasses import dataclass
from pathlib import Path

import torch

from .archives import read_archive

FORMAT_VERSION = 1
PATH = Path(__file__).parent / "gpt2_logits.npz"


@dataclass(frozen=True)
class Logits:
    logits: torch.Tensor  # fp32; a row for each context, a column for each token of the vocabulary
    contexts: tuple[str, ...]  # the text that the model had read
    best_tokens: tuple[tuple[str, ...], ...]  # each row's highest-scoring tokens, best first

    def top(self, row: int, count: int = 5) -> tuple[list[str], torch.Tensor]:
        """A row's highest-scoring tokens, as text, and the columns that hold their scores."""
        named = self.best_tokens[row]
        if not 1 <= count <= len(named):
            raise ValueError(f"count is {count}, but the file names 1 to {len(named)} tokens a row.")
        return [_readable(token) for token in named[:count]], self.logits[row].topk(count).indices

    def endings(self, words: int = 4) -> list[str]:
        """The last few words of each context, short enough to label a row."""
        split = [context.split() for context in self.contexts]
        return [("…" if len(parts) > words else "") + " ".join(parts[-words:]) for parts in split]


def _readable(token: str) -> str:
    """Punctuation is quoted and white space spelled out, or a label could be missed."""
    word = token.strip()
    return word if word.isalnum() else repr(word or token)


def gpt2_logits(path: Path = PATH) -> Logits:
    """Load a fresh copy, so that changing it harms no other cell."""
    description, tensors = read_archive(path, FORMAT_VERSION, "scripts/make_gpt2_data.py")
    best_tokens = tuple(map(tuple, description["best_tokens"]))
    return Logits(tensors["logits"], tuple(description["contexts"]), best_tokens)
