"""01 · The naive softmax: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "...data": ["gpt2_logits"],
        "...figures.matrices": ["matrices"],
        "...figures.scores": ["bars", "exp_curve"],
    },
)
