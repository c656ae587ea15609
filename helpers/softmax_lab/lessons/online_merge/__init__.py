"""03 · The online merge: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "...data": ["gpt2_logits"],
        ".figures.merging": ["merge_trees", "rescaling"],
        ".figures.passes": ["loads_in_order", "tiled_row"],
        ".tile_loads": ["record_loads"],
        ".widgets": ["merge_stepper"],
    },
)
