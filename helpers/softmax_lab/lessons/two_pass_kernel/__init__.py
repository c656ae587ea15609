"""05 · The two-pass kernel: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "...data": ["gpt2_logits"],
        "...device": ["gpu"],
        "...figures.kernel_trace": ["draw_trace"],
        ".figures": ["draw_early_weights", "draw_next_tokens", "draw_two_scans"],
    },
)
