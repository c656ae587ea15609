"""04 · A first kernel: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "...figures.kernel_trace": ["draw_trace"],
        ".figures.gpu_model": ["draw_grid", "draw_loops", "draw_processors", "draw_walk"],
        ".figures.tile_reduction": ["draw_reduction"],
    },
)
