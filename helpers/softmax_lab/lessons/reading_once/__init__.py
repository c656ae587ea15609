"""09 · Reading once: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "...execution.running": ["NO_CUDA"],
        "...figures.kernel_trace": ["draw_trace"],
        "...tilelang_bridge": ["plain_function"],
        ".figures.traffic": ["draw_bandwidths", "draw_race", "draw_row_in_registers", "draw_trips"],
        ".three_pass": ["tl_three_pass"],
        ".timing": ["TOO_WIDE", "WIDE", "race", "reading_twice", "row_settings"],
        ".widgets": ["alignment_explorer", "race_explorer"],
    },
)
