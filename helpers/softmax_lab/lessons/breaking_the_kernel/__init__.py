"""07 · Breaking the kernel: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "...data.gpt2_attention": ["gpt2_attention"],
        "...catalog": ["course_answer"],
        ".fault_matrix": ["FAULTY_KERNELS", "find_failures"],
        ".figures": ["draw_masked_result", "draw_offset_errors", "draw_test_matrix"],
    },
)
