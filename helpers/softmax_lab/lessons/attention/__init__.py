"""13 · Attention on the CPU: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "...data.gpt2_attention": ["gpt2_attention"],
        "...figures.cpu_costs": ["draw_costs", "draw_times"],
        "...figures.loop_orders": ["draw_lanes", "draw_lines_loaded", "draw_tile_product", "draw_walks"],
        "...numba_bridge.cache_model": ["CACHE_LINES", "LINE_NUMBERS"],
        "...numba_bridge.compiling": ["Compiled", "cores"],
        "...timing.on_cpu": ["attention_costs", "measure", "measure_once"],
        ".cache_loads": ["lines_loaded"],
        ".figures": ["draw_attention_sizes", "draw_flat_layout", "draw_head_weights", "draw_shared_scratch"],
        ".widgets": ["tile_size_slider"],
    },
)
