"""08 · Low precision: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "...data": ["gpt2_logits"],
        ".figures.narrow_types": ["draw_mixed_precision", "draw_underflow"],
        ".figures.rounding": ["draw_additions"],
        ".figures.sums": ["draw_orders", "draw_sum_errors"],
        ".widgets": ["stall_explorer"],
    },
)
