"""15 · Making it fast: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(
    __name__,
    {
        ".figures.memory": ["draw_sectors", "draw_transpose"],
        ".figures.limits": ["draw_roof", "draw_waiting"],
        ".widgets": ["bank_explorer", "occupancy_explorer"],
    },
)
