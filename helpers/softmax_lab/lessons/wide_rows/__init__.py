"""10 · Wide rows: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "...benchmark.rivals": ["recorded_rivals"],
        "...benchmark.rivals_figure": ["draw_rivals"],
        "...data": ["gpt2_logits"],
        "...device": ["gpu"],
        ".figures.cooperation": ["draw_arrivals", "draw_barrier", "draw_busy", "draw_wide_row_times"],
        ".figures.slices": ["draw_four_stages"],
        ".listing": ["print_pieces"],
        ".timing": ["time_wide_rows"],
        ".widgets": ["slice_explorer"],
    },
)
