"""00 · Start here: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "...device": ["where_kernels_run"],
        "...figures.matrices": ["work_by_block"],
    },
)
