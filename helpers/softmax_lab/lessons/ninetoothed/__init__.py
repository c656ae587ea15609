"""11 · NineToothed: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "...data": ["gpt2_logits"],
        "...ninetoothed_bridge.library": ["kernel_body", "where_it_runs"],
        ".figures.arrangements": ["draw_blocks_at_work", "draw_tiled_vector"],
        ".figures.two_languages": ["draw_add_times", "draw_softmax_times", "side_by_side"],
        "...ninetoothed_bridge.skipping": ["prepare_or_skip"],
        ".timing": ["ROWS", "time_both_languages"],
        ".widgets": ["tile_explorer"],
    },
)
