"""02 · The max shift: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "...data": ["gpt2_logits"],
        "...figures.float_ranges": ["bit_layouts", "exp_windows", "rows_in_window"],
        "...figures.scores": ["bars"],
        ".widgets": ["shift_slider"],
    },
)
