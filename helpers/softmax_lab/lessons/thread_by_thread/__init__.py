"""16 · Thread by thread: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(
    __name__,
    {
        ".figures.reductions": ["draw_butterfly", "draw_columns", "draw_tree", "draw_two_levels"],
        ".figures.shared_memory": ["draw_shared_memory"],
        ".widgets": ["race_explorer"],
    },
)
