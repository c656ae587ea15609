"""14 · FlashAttention: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "...data.gpt2_attention": ["gpt2_attention"],
        "...device": ["where_kernels_run"],
        "...figures.cpu_costs": ["draw_costs"],
        "...numba_bridge.compiling": ["Compiled"],
        "...timing.on_cpu": ["attention_costs"],
        ".figures.flash_results": ["draw_gpu_costs", "draw_outputs", "draw_settings"],
        ".figures.flash_tiles": ["draw_flash_step"],
        ".timing": ["time_flash"],
        ".widgets": ["causal_explorer", "output_stepper"],
    },
)
