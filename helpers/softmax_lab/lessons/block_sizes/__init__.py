"""06 · Block sizes: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "...benchmark.bench": ["bench"],
        "...timing.results": ["shape_name"],
        "...timing.sweep": ["sweep"],
        ".figures.clocks": ["device_and_wall"],
        ".widgets": ["latency_explorer", "tiling_explorer"],
    },
)
